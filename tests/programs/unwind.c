/* unwind - spend time under the kinds of frame that are hard to unwind.
 *
 * Usage: unwind signal|vdso|aligned|thread|deep MILLISECONDS
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline, noclone))

static volatile unsigned long sink;
static long limit;

static APART int running(void)
{
	return clock() < limit * (CLOCKS_PER_SEC / 1000);
}

static APART void burn(void)
{
	while (running())
		for (unsigned long i = 0; i < 200000; i++)
			sink += i;
}

static APART void handler(int number)
{
	burn();
	sink += (unsigned long)number;
}

static APART void in_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	sink++;
}

static APART void in_vdso(void)
{
	struct timespec now;

	while (running())
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

/* The compiler describes this frame's CFA with an expression. */
static APART void in_aligned(size_t size)
{
	_Alignas(128) volatile char aligned[128];
	volatile char varying[size];

	aligned[0] = varying[0] = 1;
	burn();
	sink += (unsigned long)(aligned[0] + varying[0]);
}

static APART void *in_thread(void *unused)
{
	burn();
	sink++;
	return unused;
}

static APART void in_deep(void)
{
	volatile char large[32768];

	large[0] = 1;
	burn();
	sink += (unsigned long)large[0];
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	limit = strtol(argv[2], NULL, 10);
	if (strcmp(argv[1], "signal") == 0)
		in_signal();
	else if (strcmp(argv[1], "vdso") == 0)
		in_vdso();
	else if (strcmp(argv[1], "aligned") == 0)
		in_aligned(strlen(argv[0]));
	else if (strcmp(argv[1], "deep") == 0)
		in_deep();
	else if (pthread_create(&thread, NULL, in_thread, NULL) == 0)
		pthread_join(thread, NULL);
	return sink == 1;
}
