/* covered - a program whose lines run a known number of times, or never. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static volatile long sink;

static inline long square(long n)
{
	return n * sink + n * n; /* inlined */
}

APART long never_called(long n)
{
	if (n > 3)
		return n - 1;
	return n + 1;
}

APART void rare(long n)
{
	sink = n; /* rare */
}

APART long classify(long n)
{
	if (n % 100 == 0) /* one in a hundred */
		rare(n);
	if (n < 0)
		return never_called(n); /* never */
	switch (n % 4) {
	case 0:
		sink += 3;
		break;
	case 7:
		sink += 5;
		break;
	default:
		sink -= 1;
	}
	return square(n); /* calls square */
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000, sum = 0;

	for (long i = 0; i < rounds; i++)
		sum += classify(i); /* calls classify */
	if (argc > 2)
		puts("too many arguments");
	printf("%ld\n", sum);
	return 0;
}
