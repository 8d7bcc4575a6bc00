/* calls - leaves its functions in every way that C has, and prints how often it
 * has called each. probe() marks the places at which stacks are compared. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define OWN __attribute__((noinline))
#else
#define OWN __attribute__((noipa))
#endif
#define COUNT(name) (counts[name]++)

enum name {
	FIB,
	LEAF,
	TAIL,
	COMPARE,
	JUMPER,
	THROWER,
	HANDLER,
	NAMES
};

static const char *const names[] = { "own_fib",	    "own_leaf",	  "own_tail",
				     "own_compare", "own_jumper", "own_thrower",
				     "own_handler" };
static volatile int counts[NAMES], sink;
static jmp_buf points[3];

OWN void probe(void)
{
	sink++;
}

OWN int own_fib(int n)
{
	COUNT(FIB);
	sink = n < 2 ? n : own_fib(n - 1) + own_fib(n - 2);
	return sink;
}

OWN void own_leaf(void)
{
	COUNT(LEAF);
	probe();
	sink++;
}

static void (*volatile pointer)(void) = own_leaf;

OWN void own_tail(void)
{
	COUNT(TAIL);
	pointer();
}

OWN int own_compare(const void *a, const void *b)
{
	if (!COUNT(COMPARE))
		probe();
	return *(const char *)a - *(const char *)b;
}

OWN void own_sort(void)
{
	char text[] = "the quick brown fox";

	qsort(text, sizeof(text) - 1, 1, own_compare);
	sink = (unsigned char)text[3];
}

/* It loads the stack pointer to free the array, and switches nothing. */
OWN void own_arrays(int count)
{
	for (int i = 1; i <= count; i++) {
		{
			volatile char array[i * 64];

			array[0] = 1;
			pointer();
			sink += array[0];
		}
		own_leaf();
	}
}

OWN void own_thrower(int to)
{
	COUNT(THROWER);
	longjmp(points[to], 1);
}

/* Every level calls setjmp, so the target alone does not tell the level. */
OWN void own_jumper(int level, int to)
{
	COUNT(JUMPER);
	if (setjmp(points[level]))
		own_leaf();
	else if (level == 2)
		own_thrower(to);
	else
		own_jumper(level + 1, to);
	sink++;
}

OWN void own_handler(int number)
{
	COUNT(HANDLER);
	/* NOLINTNEXTLINE(bugprone-signal-handler): it only counts */
	own_leaf();
	sink += number;
}

OWN void own_signals(void)
{
	static char memory[1 << 16];
	stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };
	struct sigaction action = { .sa_handler = own_handler,
				    .sa_flags = SA_ONSTACK };

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	own_leaf();
	sink++;
}

__attribute__((cold)) OWN void own_rare(void)
{
	probe();
	sink++;
}

OWN void own_split(int rare)
{
	if (rare) {
		own_rare();
		own_leaf();
	}
	sink++;
	own_leaf();
	sink++;
}

int main(void)
{
	own_fib(12);
	own_tail();
	own_sort();
	own_arrays(2);
	own_signals();
	own_split(1);
	for (int to = 0; to < 3; to++)
		own_jumper(0, to);
	own_leaf();
	for (int i = 0; i < NAMES; i++)
		printf("%s %d\n", names[i], counts[i]);
	return 0;
}
