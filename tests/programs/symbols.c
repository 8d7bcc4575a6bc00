/* symbols.c - one of each thing that ptk-symbolize has to name. It is linked
 * with symbols-twin.c. Run, it spends its time in spin(), under main(). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

int twin_entry(int x);

volatile int counters[8] = { 1 };
volatile int zeroed;

static APART int twin(int x)
{
	return x * counters[1];
}

APART int __fetch_impl(int x)
{
	return x + counters[2];
}

int fetch(int x) __attribute__((weak, alias("__fetch_impl")));
int fetch64(int x) __attribute__((weak, alias("__fetch_impl")));

static int picked(int x)
{
	return x - counters[3];
}

static __attribute__((used)) int (*pick(void))(int)
{
	return picked;
}

int indirect(int x) __attribute__((ifunc("pick")));

INLINED void innermost(int x)
{
	counters[4] += x;
}

INLINED void middle(int x)
{
	innermost(x);
	counters[5] += twin(x);
}

APART void spin(int rounds)
{
	for (int i = 0; i < rounds; i++)
		middle(i);
	zeroed = rounds;
}

/* Its call is its last instruction, so the return address lies outside it. */
APART void gives_up(void)
{
	abort();
}

int main(int argc, char **argv)
{
	/* Taking its address moves a function's stub to .plt.got. */
	int (*volatile say)(const char *) = puts;

	if (argc > 2)
		gives_up();
	spin(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1);
	zeroed = fetch(1) + indirect(2) + twin_entry((int)strlen(argv[0]));
	return say("done") < 0 || puts("") < 0;
}
