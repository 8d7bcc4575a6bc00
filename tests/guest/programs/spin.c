/* spin FILE - stay busy under SCHED_FIFO until FILE is removed, or for a minute
 * at most. It creates FILE itself, and fails if the minute passes. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sched_param priority = { .sched_priority = 1 };
	time_t end = time(NULL) + 60;

	if (argc != 2)
		return 2;
	if (sched_setscheduler(0, SCHED_FIFO, &priority) ||
	    creat(argv[1], 0666) < 0) {
		perror("spin");
		return 1;
	}
	/* PAUSE is slow in QEMU, which keeps the trace small. */
	while (access(argv[1], F_OK) == 0 && time(NULL) < end)
		__asm__ volatile(".rept 4096; pause; .endr");
	return access(argv[1], F_OK) == 0;
}
