/* interrupt.c - let a pipeline finish after Ctrl-C.
 *
 * The terminal interrupts every command of a pipeline. Only the first should
 * stop then; the others have yet to pass on, or to sum up, what it wrote.
 */
#include "cli/interrupt.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number)
{
	(void)number;
	interrupted = 1;
}

/* A shell stops its script only if the command died of the signal. */
static void end_as_interrupted(void)
{
	if (interrupted)
		raise(SIGINT);
}

void ptk_cli_defer_interrupt(void)
{
	const struct sigaction once = {
		.sa_handler = note_interrupt,
		.sa_flags = (int)(SA_RESTART | SA_RESETHAND),
	};
	struct sigaction old;
	struct stat st;

	if (fstat(STDIN_FILENO, &st) == 0 &&
	    (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)) &&
	    sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler == SIG_DFL) {
		atexit(end_as_interrupted);
		sigaction(SIGINT, &once, NULL);
	}
}
