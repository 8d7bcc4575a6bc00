/* Is entered from outside in every way that C has, and prints how often each
 * cb_ function ran, and under what. */
#include "callbacks.h"

#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static jmp_buf back;
static sigjmp_buf signal_back;
static char *guarded;

/* What no compiler can be relied on to write. */
void tail_to_nested(void), tail_to_nothing(void);
int starts_with_load(const void *, const void *);
void ends_with_call(callback *f, jmp_buf to), after_the_end(void);
void falls_through(void), through_retpoline(callback *f, void (*)(callback *));
__asm__(".macro function name\n"
	".type \\name, @function\n"
	"\\name: .cfi_startproc\n"
	".endm\n"
	".macro end name\n"
	".cfi_endproc\n"
	".size \\name, . - \\name\n"
	".endm\n"
	".text\n"

	"function tail_to_nested\n"
	"	lea cb_under_tail(%rip), %rdi\n"
	"	jmp host_nested@PLT\n"
	"end tail_to_nested\n"

	"function tail_to_nothing\n"
	"	jmp *host_nothing@GOTPCREL(%rip)\n"
	"end tail_to_nothing\n"

	"function starts_with_load\n"
	"	movb (%rdi), %al\n"
	"	ret\n"
	"end starts_with_load\n"

	"function ends_with_call\n"
	"	push %rax\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	call host_quit@PLT\n"
	"end ends_with_call\n"
	"function after_the_end\n"
	"	jmp count_after_the_end\n"
	"end after_the_end\n"

	"function falls_through\n"
	"	call *host_nothing@GOTPCREL(%rip)\n"
	"end falls_through\n"
	"function fallen_into\n"
	"	ret\n"
	"end fallen_into\n"

	"function through_retpoline\n"
	"	call 1f\n"
	"0:	pause\n"
	"	jmp 0b\n"
	"1:	mov %rsi, (%rsp)\n"
	"	ret\n"
	"end through_retpoline\n");

CALLBACK __attribute__((constructor)) void cb_constructor(void)
{
	RAN("__libc_start_main");
}

CALLBACK void cb_at_exit(void)
{
	RAN("exit");
}

CALLBACK __attribute__((destructor)) void cb_destructor(void)
{
	RAN("exit");
	print_runs();
}

CALLBACK int cb_compare(const void *a, const void *b)
{
	RAN("qsort");
	return strcmp(*(char *const *)a, *(char *const *)b);
}

CALLBACK void cb_inner(void)
{
	RAN("host_nested");
}

CALLBACK void cb_outer(void)
{
	RAN("host_call");
	host_nested(cb_inner);
	getpid();
}

CALLBACK void cb_under_tail(void)
{
	RAN("host_nested");
}

CALLBACK void cb_jumped_to(void)
{
	RAN("host_tail");
}

CALLBACK void cb_retpoline(void)
{
	RAN("host_nested");
}

CALLBACK void count_after_the_end(void)
{
	count_run(__COUNTER__, "after_the_end", "host_quit");
}

static void calls(void)
{
	const char *words[] = { "d", "b", "e", "a", "c" };

	/* The first call of each goes through the lazy binder. */
	for (int i = 0; i < 2; i++) {
		qsort(words, 5, sizeof(*words), cb_compare);
		host_call(cb_outer, 3);
		host_tail(cb_jumped_to);
		host_call(tail_to_nothing, 300);
		host_call(tail_to_nested, 2);
		through_retpoline(cb_retpoline, host_nested);
		falls_through();
	}
}

CALLBACK void cb_jumps_out(void)
{
	RAN("host_nested");
	longjmp(back, 1);
}

CALLBACK void cb_jumped_over(void)
{
	RAN("host_call");
	host_nested(cb_jumps_out);
	abort();
}

CALLBACK void cb_jumps_to_host(void)
{
	RAN("host_protect");
	longjmp(*host_handler, 1);
}

static void jumps(void)
{
	for (volatile int i = 0; i < 3; i++)
		if (!setjmp(back))
			host_call(cb_jumped_over, 1);
	if (!setjmp(back))
		ends_with_call(after_the_end, back);
	host_protect(cb_jumps_to_host, 3);
}

static ucontext_t contexts[3];

/* All three wait at one address. */
static __attribute__((noinline)) void yield(int from)
{
	if (swapcontext(&contexts[from], &contexts[(from + 1) % 3]))
		abort();
}

CALLBACK void cb_in_context(void)
{
	RAN("host_nested");
	yield(1);
}

CALLBACK void cb_context(int self)
{
	RAN("swapcontext");
	for (int i = 0; i < 2; i++) {
		if (self == 1)
			host_nested(cb_in_context);
		else
			yield(self);
	}
}

static void switches(void)
{
	static char stacks[3][64 << 10];

	for (int i = 1; i < 3; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack.ss_sp = stacks[i];
		contexts[i].uc_stack.ss_size = sizeof(stacks[i]);
		contexts[i].uc_link = &contexts[(i + 1) % 3];
		makecontext(&contexts[i], (callback *)cb_context, 1, i);
	}
	for (int i = 0; i < 3; i++)
		yield(0);
}

CALLBACK void cb_in_thread(void)
{
	RAN("host_call");
}

CALLBACK void *cb_thread(void *unused)
{
	RAN("-");
	host_call(cb_in_thread, 2);
	return unused;
}

static void threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 2; i++) {
		pthread_create(&thread, NULL, cb_thread, NULL);
		pthread_join(thread, NULL);
	}
}

CALLBACK void cb_raised(int number)
{
	RAN("raise");
	if (number == SIGUSR2)
		siglongjmp(signal_back, 1);
}

CALLBACK void cb_killed(int number)
{
	(void)number;
	RAN("-");
}

CALLBACK void cb_fault(int number)
{
	(void)number;
	RAN("-");
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is a bare system call */
	mprotect(guarded, 1, PROT_READ);
}

static void signals(void)
{
	long call = SYS_kill, self = getpid();
	size_t one = 1;

	signal(SIGUSR1, cb_raised);
	signal(SIGUSR2, cb_raised);
	raise(SIGUSR1);
	if (!sigsetjmp(signal_back, 1))
		raise(SIGUSR2);

	signal(SIGUSR1, cb_killed);
	__asm__ volatile("syscall"
			 : "+a"(call)
			 : "D"(self), "S"(SIGUSR1)
			 : "rcx", "r11", "memory");

	signal(SIGSEGV, cb_fault);
	guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	starts_with_load(guarded, NULL);
	mprotect(guarded, 1, PROT_NONE);
	/* Again, as a callback. */
	lfind(guarded, guarded, &one, 1, starts_with_load);
}

int main(void)
{
	atexit(cb_at_exit);
	calls();
	jumps();
	switches();
	threads();
	signals();
	exit(0);
}
