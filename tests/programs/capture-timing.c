/* Functions that work for long, and then go to a trivial one, each in its own
 * way. With an argument, it jumps in a circle until an alarm ends it. */
#include <signal.h>
#include <sys/time.h>

void by_call(void), by_jump(void), by_jump_after_loop(void);
void by_conditional(void), by_pointer(void), by_call_after_switch(void);
void by_jump_after_switch(void), by_jump_inward(void), endless(void);

/* The work has no branch, and so no packet. */
__asm__(".macro function name; .type \\name, @function; \\name:; .endm\n"
	".macro end name; .size \\name, . - \\name; .endm\n"
	".macro work; lea area(%rip), %rdi; mov $20000, %ecx; rep stosb; "
	".endm\n"
	".macro switch; lea 1f(%rip), %rax; jmp *%rax; 1: work; jmp 1f; 1:\n"
	".endm\n"
	".lcomm area, 20000; .text\n"
	"function by_jump_inward; work; jmp trivial\n"
	"function trivial; ret; end trivial; end by_jump_inward\n"
	"function by_call; work; call trivial; ret; end by_call\n"
	"function by_jump; work; jmp trivial; end by_jump\n"
	"function by_jump_after_loop; mov $3, %edx\n"
	"1: work; dec %edx; jnz 1b; jmp trivial; end by_jump_after_loop\n"
	"function by_conditional; work; test %rsp, %rsp; {disp32} jnz trivial\n"
	"end by_conditional\n"
	"function by_pointer; work; lea trivial(%rip), %rax; jmp *%rax\n"
	"end by_pointer\n"
	"function by_call_after_switch; switch; call trivial; ret\n"
	"end by_call_after_switch\n"
	"function by_jump_after_switch; switch; jmp trivial\n"
	"end by_jump_after_switch\n"
	"function endless; nop; jmp endless; end endless");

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
		by_call_after_switch();
		by_jump_after_switch();
		by_jump_inward();
	}
}
