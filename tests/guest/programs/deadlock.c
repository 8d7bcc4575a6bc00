/* deadlock.c - two threads wait for each other's lock, one of them in a signal
 * handler, while the first thread spins on another CPU and then on theirs.
 *
 * deadlock FILE spins until FILE exists, and then aborts. It says "stuck" once
 * the ring that held the two threads' trace has been overwritten.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
/* Its caller can be found only from RBP. */
#define FRAMED                                                                 \
	__attribute__((noipa, optimize("no-omit-frame-pointer",                \
				       "no-optimize-sibling-calls")))

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER,
				    PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t both_locked;

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* The thread's trace on CPU 0 ends in here, and is not overwritten. */
static KEPT void prepare(int lock)
{
	pthread_mutex_lock(&locks[lock]);
	pthread_barrier_wait(&both_locked);
	move_to(1);
}

static FRAMED void take_second(void)
{
	pthread_mutex_lock(&locks[1]);
}

static KEPT void *forward(void *unused)
{
	prepare(0);
	take_second();
	return unused;
}

static KEPT void take_first(int number)
{
	(void)number;
	pthread_mutex_lock(&locks[0]);
}

static KEPT void *backward(void *unused)
{
	prepare(1);
	raise(SIGUSR1);
	return unused;
}

static KEPT void leaf(void)
{
	__asm__ volatile("");
}

static KEPT void spin(void)
{
	for (int i = 0; i < 500000; i++)
		leaf();
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	if (argc != 2)
		return 2;
	move_to(0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = take_first },
		  NULL);
	pthread_barrier_init(&both_locked, NULL, 2);
	pthread_create(&threads[0], NULL, forward, NULL);
	pthread_create(&threads[1], NULL, backward, NULL);
	sleep(2);
	move_to(1);
	spin();
	puts("stuck");
	fflush(stdout);
	do {
		usleep(100000);
		spin();
	} while (access(argv[1], F_OK));
	abort();
}
