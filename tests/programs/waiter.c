/* waiter - one function sleeps for 50 ms, and one only computes. It prints the
 * nanoseconds that the sleep took by its own clock. */
#include <stdio.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile long sink;

static long now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000L + t.tv_nsec;
}

APART void sleeps(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 50000000 }, NULL);
	sink++;
}

APART void computes(void)
{
	for (int i = 0; i < 1000; i++)
		sink += i;
}

int main(void)
{
	long start = now();

	sleeps();
	printf("%ld\n", now() - start);
	computes();
	return 0;
}
