/* relay.c - run two programs, one after the other, without a library.
 *
 * usage: relay FIRST SECOND [ARGUMENT]. Build it with -nostdlib.
 */
#include <sys/syscall.h>

static long call_kernel(long number, long a, long b)
{
	register long r10 __asm__("r10") = 0;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(0L), "r"(r10)
			 : "rcx", "r11", "memory");
	return number;
}

void relay(char **argv);

void relay(char **argv)
{
	char *first[] = { argv[1], argv[3], 0 };

	if (call_kernel(SYS_fork, 0, 0) == 0) {
		call_kernel(SYS_execve, (long)argv[1], (long)first);
	} else {
		call_kernel(SYS_wait4, -1, 0);
		call_kernel(SYS_execve, (long)argv[2], (long)(argv + 2));
	}
	call_kernel(SYS_exit_group, 127, 0);
}

__asm__(".globl _start\n"
	"_start: lea 8(%rsp), %rdi\n"
	"call relay\n");
