/* callbacks N [FIFO] - sort N numbers in each of two threads, and then in a
 * child, after a byte from FIFO if given. With a FIFO there is no child. Each
 * process prints how often the C library has called compare(). */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_long calls;
static size_t count;

static int compare(const void *a, const void *b)
{
	calls++;
	return *(const int *)a - *(const int *)b;
}

static void *sort(void *unused)
{
	int *numbers = calloc(count, sizeof(*numbers));

	for (size_t i = 0; i < count; i++)
		numbers[i] = (int)(i * 7919 % 1009);
	qsort(numbers, count, sizeof(*numbers), compare);
	free(numbers);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char byte;

	if (argc < 2)
		return 2;
	count = strtoul(argv[1], NULL, 10);
	if ((argc > 2 && read(open(argv[2], O_RDONLY), &byte, 1) != 1) ||
	    pthread_create(&thread, NULL, sort, NULL))
		return 1;
	sort(NULL);
	pthread_join(thread, NULL);
	if (argc == 2 && fork() == 0) {
		calls = 0;
		sort(NULL);
	}
	wait(NULL);
	fprintf(stderr, "compared %ld\n", (long)calls);
	return 0;
}
