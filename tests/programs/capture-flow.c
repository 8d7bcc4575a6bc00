/* Control flow of each kind that a tracer can get wrong. The argument names
 * one; each takes the same path on every run. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile unsigned sink;

KEEP static unsigned pick(unsigned n)
{
	switch (n % 9) {
	case 0:
		return sink + 3;
	case 1:
		return sink ^ n;
	case 2:
		sink = n;
		return 7;
	case 3:
		return n / 3 + sink;
	case 4:
		return n << 2 | sink;
	case 5:
		return sink - n;
	case 7:
		return sink * n;
	default:
		return 1;
	}
}

KEEP static unsigned twice(unsigned n)
{
	return 2 * n;
}

static unsigned (*volatile const choices[])(unsigned) = { pick, twice };

/* Long enough for several PSBs. */
static void tables(void)
{
	for (unsigned i = 0, n = 1; i < 3000; i++) {
		n = n * 1103515245 + 12345;
		sink += choices[(n >> 20 & 3) == 0](n >> 8);
	}
}

KEEP static void descend(unsigned depth)
{
	if (depth)
		descend(depth - 1);
	sink++;
}

/* Around and far past the 64 calls that RET compression remembers. */
static void recursion(void)
{
	for (unsigned depth = 60; depth < 68; depth++)
		descend(depth);
	descend(1000);
}

static unsigned is_odd(unsigned n);
static unsigned (*volatile odd)(unsigned) = is_odd;

KEEP static unsigned is_even(unsigned n)
{
	return n ? odd(n - 1) : 1;
}

KEEP static unsigned is_odd(unsigned n)
{
	return n ? is_even(n - 1) : 0;
}

static void tail_calls(void)
{
	sink = is_even(201);
}

static sigjmp_buf back;

KEEP static void dive(unsigned depth)
{
	if (depth)
		dive(depth - 1);
	else if (sink != 0xdead)
		siglongjmp(back, 1);
	sink++;
}

KEEP static void dive_and_return(unsigned depth)
{
	if (!sigsetjmp(back, 0))
		dive(depth);
	descend(2);
}

static void longjmps(void)
{
	for (unsigned depth = 0; depth < 100; depth += 33)
		dive_and_return(depth);
}

static ucontext_t first, second;

static void coroutine(void)
{
	for (;;) {
		descend(3);
		swapcontext(&second, &first);
	}
}

static void contexts(void)
{
	static char stack[1 << 16];

	getcontext(&second);
	second.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&second, coroutine, 0);
	for (int i = 0; i < 5; i++)
		swapcontext(&first, &second);
}

static char *volatile guarded;

static void on_signal(int number)
{
	descend(2);
	if (number == SIGUSR1)
		raise(SIGUSR2);
	else if (number == SIGSEGV && guarded)
		mprotect(guarded, 1, PROT_READ | PROT_WRITE);
	else if (number != SIGUSR2)
		siglongjmp(back, 1);
}

KEEP static void fault(int how)
{
	void (*volatile nowhere)(void) = NULL;
	volatile unsigned zero = 0;

	sink += 5;
	if (how == 0)
		sink = sink / zero; /* NOLINT: the fault is the point */
	else if (how == 1)
		__asm__ volatile("nop; ud2");
	else if (how == 2)
		nowhere(); /* NOLINT */
	else if (how == 3)
		__asm__ volatile("xor %%eax, %%eax; call *(%%rax)" ::: "rax");
	else
		__asm__ volatile(
			"xor %%eax, %%eax; cmpl $0, (%%rax); je 1f; nop; 1:" ::
				: "rax");
	sink++;
}

KEEP static void survive(int how)
{
	if (!sigsetjmp(back, 1))
		fault(how);
}

/* Nested handlers, a fault that is repaired, and faults that are not. */
static void signals(void)
{
	static const int numbers[] = { SIGUSR1, SIGUSR2, SIGSEGV, SIGFPE,
				       SIGILL };

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		sigaction(numbers[i],
			  &(struct sigaction){ .sa_handler = on_signal }, NULL);
	raise(SIGUSR1);
	guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*(volatile char *)guarded = 1;
	guarded = NULL;
	for (int how = 0; how < 5; how++)
		survive(how);
}

static void crash(void)
{
	descend(5);
	fault(4);
}

static void prefixes(void)
{
	static char from[40] = "the same until here", to[40];

	for (unsigned long n = 0; n < 30; n += 7) {
		void *source = from, *target = to;
		unsigned long count = n;
		unsigned expected = n & 1 ? sink : 0;

		__asm__ volatile("rep movsb"
				 : "+S"(source), "+D"(target),
				   "+c"(count)::"memory");
		source = from, target = to, count = 30;
		__asm__ volatile("repe cmpsb; je 1f; nop; 1:"
				 : "+S"(source), "+D"(target),
				   "+c"(count)::"memory");
		target = from, count = 40;
		__asm__ volatile("repne scasb"
				 : "+D"(target), "+c"(count)
				 : "a"(0)
				 : "memory");
		__atomic_fetch_add(&sink, 1, __ATOMIC_SEQ_CST);
		if (__atomic_compare_exchange_n(&sink, &expected, 3, 0,
						__ATOMIC_SEQ_CST,
						__ATOMIC_SEQ_CST))
			__atomic_exchange_n(&sink, 9, __ATOMIC_SEQ_CST);
	}
}

/* Branches that VEX folds, inverts or leaves in the middle of a block. */
static void oddities(void)
{
	__asm__ volatile("sub $128, %%rsp\n"
			 "mov $70, %%ecx; 1: loop 1b\n"
			 "jrcxz 1f; ud2; 1:\n"
			 "inc %%ecx; jrcxz 1f; nop; jecxz 1f; nop; 1:\n"
			 "mov $5, %%ecx; 1: cmp $2, %%ecx; loopne 1b\n"
			 "xor %%eax, %%eax; jz 1f; ud2; 1:\n"
			 "xor %%eax, %%eax; jnz 1f; nop; 1:\n"
			 "stc; jnc 1f; nop; 1: jc 1f; 1: jnc 1f; 1:\n"
			 "call 1f; 1: pop %%rax\n"
			 "push %%rax; call 2f; jmp 1f; 2: ret $8; 1:\n"
			 "call 2f; bnd jmp 1f; 2: rep ret; 1:\n"
			 "lea 1f(%%rip), %%rax; notrack jmp *%%rax; 1:\n"
			 "lea 1f(%%rip), %%rax; push %%rax; ret; 1:\n"
			 ".rept 200; nop; .endr; pause\n"
			 "add $128, %%rsp" ::
				 : "rax", "rcx", "memory");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "tables", tables },	      { "recursion", recursion },
		{ "tail-calls", tail_calls }, { "longjmp", longjmps },
		{ "contexts", contexts },     { "signals", signals },
		{ "crash", crash },	      { "prefixes", prefixes },
		{ "oddities", oddities },
	};

	for (int arg = 1; arg < argc; arg++)
		for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
			if (strcmp(argv[arg], cases[i].name) == 0)
				cases[i].run();
	return 0;
}
