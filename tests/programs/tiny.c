/* tiny.c - a program with no library, for sample files and fuzzing seeds.
 *
 * Build it with -nostdlib. With no argument it runs a few dozen instructions,
 * some of them generated. With one it spins for some milliseconds, and with
 * two, for ever.
 */
#include <sys/mman.h>
#include <sys/syscall.h>

static volatile unsigned long total;

static long call_kernel(long number, long a, long b, long c, long d)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = -1;
	register long r9 __asm__("r9") = 0;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

__attribute__((noinline)) static void leaf(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++)
		total += i;
}

__attribute__((noinline)) static void branch(unsigned long rounds)
{
	leaf(rounds);
	leaf(rounds + 1);
	total++;
}

__attribute__((noinline)) static void generate(void)
{
	union {
		long address;
		unsigned char *bytes;
		void (*run)(void);
	} page = { call_kernel(SYS_mmap, 0, 4096,
			       PROT_READ | PROT_WRITE | PROT_EXEC,
			       MAP_PRIVATE | MAP_ANONYMOUS) };

	page.bytes[0] = 0x90; /* nop */
	page.bytes[1] = 0xc3; /* ret */
	page.run();
	total++;
}

void start(long argc);

void start(long argc)
{
	/* NOLINTNEXTLINE(bugprone-infinite-loop) */
	do
		branch(argc > 1 ? 10000000 : 2);
	while (argc > 2);
	if (argc == 1)
		generate();
	call_kernel(SYS_exit_group, 0, 0, 0, 0);
}

__asm__(".globl _start\n"
	".type _start, @function\n"
	"_start: .cfi_startproc\n"
	".cfi_undefined rip\n"
	"mov (%rsp), %rdi\n"
	"call start\n"
	".cfi_endproc\n"
	".size _start, . - _start\n");
