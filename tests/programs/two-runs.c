/* Two runs of this part where its arguments say. The length of argv[1] changes
 * the heap's layout, argv[2] is the round in which check() goes the other way,
 * and argv[3] is how many rounds there are. With a fourth, threads do the work.
 * EXTRA makes a build that is slower by about that many percent. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noipa))
#ifndef EXTRA
#define EXTRA 0
#endif

static volatile long sink;
static long odd_round, rounds;

KEEP static void repair(void)
{
	for (int i = 0; i < 10; i++)
		sink++;
}

KEEP static void check(long round, long odd)
{
	if (round == odd) /* the if */
		repair();
	sink++; /* after the if */
}

KEEP static void retry(long times)
{
	while (times--) /* the loop */
		sink++;
}

KEEP static void encode(void)
{
	for (long i = 0; i < rounds * EXTRA / 45; i++)
		sink++;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEEP static void *work(void *odd)
{
	int numbers[] = { 3, 1, 2 };

	for (long round = 0; round < rounds; round++)
		check(round, (long)odd); /* the call */
	for (int i = 0; i < 3; i++)
		retry(i == 1 && (long)odd >= 0 ? 7 : 2);
	qsort(numbers, 3, sizeof(int), compare);
	encode();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[3];
	void *blocks[64];

	odd_round = atol(argv[2]);
	rounds = atol(argv[3]);
	for (size_t i = 0; i < 64; i++)
		blocks[i] = memset(malloc(strlen(argv[1]) * 97 * (i + 1)), 0,
				   strlen(argv[1]) * 97);
	for (size_t i = 0; i < 64; i++)
		free(blocks[i]);
	if (argc < 5)
		return work((void *)odd_round) != NULL; /* the work */
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, work,
			       (void *)(i == 1 ? odd_round : -1));
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
