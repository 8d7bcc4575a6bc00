/* dies.c - make known system calls, handle a signal, and then end as told:
 * "fault" in a second thread, "abort", "term", or else with status 7. With
 * "many", it makes more calls than a ring of tracepoints holds. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static int *volatile nowhere = (int *)0x1234;

static KEPT void store(void)
{
	*nowhere = 1;
}

static KEPT void prepare(void)
{
	store();
}

static KEPT void *second(void *faults)
{
	printf("%d\n", gettid());
	fflush(stdout);
	/* Until the first thread waits. */
	usleep(100000);
	if (faults)
		prepare();
	return NULL;
}

static void handle(int number)
{
	(void)number;
}

KEPT int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";
	int turns = strcmp(way, "many") == 0 ? 3000 : 100;
	pthread_t thread;

	/* One instruction makes all of these. */
	for (int i = 0; i < turns; i++) {
		syscall(SYS_getppid);
		syscall(SYS_getpgrp);
		syscall(SYS_getegid);
	}
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
	pthread_create(&thread, NULL, second,
		       strcmp(way, "fault") == 0 ? &thread : NULL);
	pthread_join(thread, NULL);
	if (strcmp(way, "abort") == 0)
		abort();
	if (strcmp(way, "term") == 0)
		raise(SIGTERM);
	return 7;
}
