/* collatz - which number up to LIMIT takes the most steps to reach 1?
 *
 * Usage: collatz [LIMIT]
 */
#include <stdio.h>
#include <stdlib.h>

struct flight {
	unsigned long start, steps;
};

static unsigned long next(unsigned long n)
{
	return n % 2 ? 3 * n + 1 : n / 2;
}

static unsigned long count_steps(unsigned long n)
{
	unsigned long steps = 0;

	for (; n != 1; n = next(n))
		steps++;
	return steps;
}

static int longest_first(const void *a, const void *b)
{
	const struct flight *x = a, *y = b;

	return (x->steps < y->steps) - (x->steps > y->steps);
}

int main(int argc, char **argv)
{
	unsigned long limit = argc > 1 ? strtoul(argv[1], NULL, 10) : 10000;
	struct flight *flights = limit ? calloc(limit, sizeof(*flights)) : NULL;

	if (!flights) {
		fputs("usage: collatz [LIMIT]\n", stderr);
		return 2;
	}
	for (unsigned long n = 1; n <= limit; n++)
		flights[n - 1] = (struct flight){ n, count_steps(n) };
	qsort(flights, limit, sizeof(*flights), longest_first);
	printf("%lu takes %lu steps\n", flights->start, flights->steps);
	free(flights);
	return 0;
}
