/* loader LIBRARY N [FIFO] - open LIBRARY, and call its work(N) at once in a
 * thread that was there before. With a FIFO, it waits for a byte from that
 * before it opens the library, and for another before the call. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void (*work)(long);
static sem_t loaded;

static void *call(void *n)
{
	sem_wait(&loaded);
	work(atol(n));
	return NULL;
}

static void wait_for(int fifo)
{
	char byte;

	if (fifo >= 0 && read(fifo, &byte, 1) != 1)
		exit(1);
}

int main(int argc, char **argv)
{
	int fifo = argc > 3 ? open(argv[3], O_RDWR) : -1;
	pthread_t thread;
	void *library;

	sem_init(&loaded, 0, 0);
	if (argc < 3 || pthread_create(&thread, NULL, call, argv[2]))
		return 2;
	wait_for(fifo);
	library = dlopen(argv[1], RTLD_NOW);
	work = library ? dlsym(library, "work") : NULL;
	if (!work) {
		fprintf(stderr, "loader: %s\n", dlerror());
		return 1;
	}
	wait_for(fifo);
	sem_post(&loaded);
	return pthread_join(thread, NULL) != 0;
}
