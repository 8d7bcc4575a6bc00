/* spin - spend time in known functions, under known callers, for a sampler.
 *
 * Usage: spin MILLISECONDS [DEPTH]
 */
#include <stdlib.h>
#include <time.h>

#ifndef HOT
#define HOT hot
#endif
#define APART __attribute__((noinline))

static volatile unsigned long sink;

static long cpu_ms(void)
{
	return clock() / (CLOCKS_PER_SEC / 1000);
}

static APART void HOT(void)
{
	for (unsigned long i = 0; i < 300000; i++)
		sink += i;
}

static APART void warm(void)
{
	for (unsigned long i = 0; i < 100000; i++)
		sink ^= i;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static APART void sort(void)
{
	int values[512];

	for (int i = 0; i < 512; i++)
		values[i] = i * 7919 % 509;
	qsort(values, 512, sizeof(values[0]), compare);
	sink += (unsigned long)values[0];
}

static APART void descend(long depth)
{
	if (depth) {
		descend(depth - 1);
	} else {
		HOT();
		warm();
		sort();
	}
	sink++; /* keeps the calls from becoming jumps */
}

int main(int argc, char **argv)
{
	long ms = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
	long depth = argc > 2 ? strtol(argv[2], NULL, 10) : 3;

	for (long round = 0; cpu_ms() < ms; round++)
		descend(depth + round % 8);
	return 0;
}
