/* 10,000 calls of handle(). One of them does extra work, and one sleeps. With
 * an argument, two more threads call scan(), with ever more work. */
#include <pthread.h>
#include <time.h>

#define KEEP __attribute__((noipa))

static volatile long sink;

KEEP static void parse(long length)
{
	for (long i = 0; i < length; i++)
		sink++;
}

KEEP static void rehash(void)
{
	for (int i = 0; i < 100000; i++)
		sink++;
}

KEEP static void handle(long request)
{
	parse(10 + request % 3);
	if (request == 513)
		rehash();
	if (request == 7000)
		nanosleep(&(struct timespec){ 0, 50000000 }, NULL);
	sink++;
}

KEEP static void scan(long length)
{
	for (long i = 0; i < length; i++)
		sink++;
}

static void *work(void *unused)
{
	for (long i = 1; i <= 1000; i++)
		scan(i);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	(void)argv;
	for (long request = 1; request <= 10000; request++)
		handle(request);
	for (int i = 0; argc > 1 && i < 2; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; argc > 1 && i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
