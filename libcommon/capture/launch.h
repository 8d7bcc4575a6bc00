/* launch.h - start the traced command, and watch it and our own signals. */
#ifndef PTK_CAPTURE_LAUNCH_H
#define PTK_CAPTURE_LAUNCH_H

#include "capture/capture.h"

/* What ptk-capture returns when the status is not the command's own. */
enum ptk_capture_status {
	PTK_CAPTURE_FAILED = 125,
	PTK_CANNOT_RUN = 126,
	PTK_NOT_FOUND = 127,
};

/* Finds a command as a shell would. Returns its path, which the caller frees;
 * or NULL, with err filled and *status 126 or 127. */
char *ptk_launch_find(const char *name, int *status, struct ptk_error *err);

struct ptk_launch;

/* Blocks the signals that concern a capture, for good; they then arrive
 * through ptk_launch_events. A closed pipe and a file size limit become write
 * errors. Call it before any thread starts. Returns NULL on failure. */
struct ptk_launch *ptk_launch_new(struct ptk_error *err);
/* A command that was never released ends without running. One that is running
 * is left to run. */
void ptk_launch_free(struct ptk_launch *l);

/* Forks the command's process, which then waits for ptk_launch_release. It
 * gets the signal mask and dispositions that we were started with. Returns
 * its pid, or -1. */
pid_t ptk_launch_fork(struct ptk_launch *l, const char *path, char **argv,
		      bool stdout_to_stderr, struct ptk_error *err);

/* Lets the process exec, and waits until it has. Returns 0, or -1 if it could
 * not; ptk_launch_status is then 126 or 127. */
int ptk_launch_release(struct ptk_launch *l, struct ptk_error *err);

/* Recording has begun, and is to end after so many nanoseconds; 0 is never. */
void ptk_launch_limit(struct ptk_launch *l, uint64_t duration);
/* Whether the time is up, and the command has not ended. */
bool ptk_launch_is_overdue(const struct ptk_launch *l);
/* If so, sends it SIGTERM and waits for it. */
void ptk_launch_end_overdue(struct ptk_launch *l);

enum ptk_launch_event {
	/* The command has ended. With no command: a signal came that would
	 * have ended us. With one, such a signal is passed on to it instead,
	 * unless the terminal sent it to both of us. Or the time is up. */
	PTK_LAUNCH_ENDED = 1 << 0,
	PTK_LAUNCH_SNAPSHOT = 1 << 1, /* SIGUSR2 came */
};

/* Readable (POLLIN) when ptk_launch_events has news. */
int ptk_launch_fd(const struct ptk_launch *l);
/* The events since the last call; ENDED stays set. Never blocks. */
unsigned ptk_launch_events(struct ptk_launch *l);

/* For a capture that has failed with cause: waits for the command, which runs
 * on untraced, and warns that it does. If the cause is a closed pipe, nobody
 * waits for the result, so the command gets SIGTERM. */
void ptk_launch_abandon(struct ptk_launch *l, const struct ptk_error *cause,
			ptk_warn_fn *warn);

/* The status of a command that has ended, as a shell gives it; else 0. */
int ptk_launch_status(const struct ptk_launch *l);
/* How the command ended: with a status, or if *killed by the signal of that
 * number. Returns -1 if it has not. */
int ptk_launch_ending(const struct ptk_launch *l, bool *killed);
/* Writes how the command ended as a fact, if it has. Returns 0 or -1. */
int ptk_launch_write_ending(const struct ptk_launch *l, struct ptk_writer *w,
			    struct ptk_error *err);

/* Raises our limit on open files as far as it goes. Call it after the fork, so
 * that the command keeps its own. */
void ptk_launch_raise_file_limit(void);

#endif
