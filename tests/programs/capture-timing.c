/* Functions that work for long, and then go to a trivial one, each in its own
 * way. With an argument, it jumps in a circle until an alarm ends it. */
#include <signal.h>
#include <sys/time.h>

void by_call(void), by_jump(void), by_jump_after_loop(void);
void by_conditional(void), by_pointer(void), endless(void);

/* The work has no branch, and so no packet. */
__asm__(".macro function name; .type \\name, @function; \\name:; .endm\n"
	".macro work; lea area(%rip), %rdi; mov $20000, %ecx; rep stosb; "
	".endm\n"
	".lcomm area, 20000; .text\n"
	"function trivial; ret; .size trivial, . - trivial\n"
	"function by_call; work; call trivial; ret\n"
	"function by_jump; work; jmp trivial\n"
	"function by_jump_after_loop; mov $3, %edx\n"
	"1: work; dec %edx; jnz 1b; jmp trivial\n"
	"function by_conditional; work; test %rsp, %rsp; {disp32} jnz trivial\n"
	"function by_pointer; work; lea trivial(%rip), %rax; jmp *%rax\n"
	"function endless; nop; jmp endless; .size endless, . - endless");

int main(int argc, char **argv)
{
	if (argc > 1) {
		signal(SIGALRM, SIG_DFL);
		setitimer(ITIMER_REAL,
			  &(struct itimerval){ .it_value.tv_usec = 100000 }, 0);
		endless();
	}
	for (int i = 0; i < 21; i++) {
		by_call();
		by_jump();
		by_jump_after_loop();
		by_conditional();
		by_pointer();
	}
}
