/* mark.h - how ptk-mark reaches a running capture of the same user.
 *
 * Each capture listens on a socket in the user's private directory: the first
 * of $XDG_RUNTIME_DIR/ptkit, /run/user/UID/ptkit and /tmp/ptkit-run-UID that
 * can be had. Each side checks the other's user. The socket of a capture that
 * was killed is removed by whoever looks there next.
 */
#ifndef PTK_CAPTURE_MARK_H
#define PTK_CAPTURE_MARK_H

#include "base/alloc.h"
#include "file/container/writer.h"

#include <sys/types.h>

/* The longest text, in bytes. */
#define PTK_MARK_MAX 1024

struct ptk_mark_listener;

/* Call it before the command starts, which may itself run ptk-mark. On
 * failure fills err, which is worth only a warning, and returns NULL. Every
 * function below takes a NULL listener, and then does nothing. */
struct ptk_mark_listener *ptk_mark_listen(struct ptk_error *err);
void ptk_mark_close(struct ptk_mark_listener *l);

/* Lets "ptk-mark -p" find the capture by the traced process too. */
void ptk_mark_set_target(struct ptk_mark_listener *l, pid_t target);

/* Readable (POLLIN) when ptk_mark_next has work; -1 for a NULL listener. */
int ptk_mark_fd(const struct ptk_mark_listener *l);

struct ptk_mark_request {
	bool snapshot;
	char text[PTK_MARK_MAX + 1]; /* may be empty for a snapshot */
};

/* Takes one request, if there is one. Never blocks. Its sender waits for
 * ptk_mark_answer, which must come before the next call. */
bool ptk_mark_next(struct ptk_mark_listener *l, struct ptk_mark_request *req);

/* Answer once the time has been read or the snapshot saved, so that what the
 * sender does next comes after it. refusal is NULL, or a clause that says why
 * it was not done: "it was not started with --snapshot". */
void ptk_mark_answer(struct ptk_mark_listener *l, const char *refusal);

/* Writes a MARK chunk. time is on the recording's clock, and not before the
 * last watermark. Returns 0 or -1. */
int ptk_mark_write(struct ptk_writer *w, uint64_t time, bool snapshot,
		   const char *text, struct ptk_error *err);

/* A running capture, as the sender sees it. */
struct ptk_mark_capture {
	pid_t pid;
	pid_t target; /* 0: none */
	int fd; /* connected; -1 if it has too many senders waiting */
};

/* All zero is empty. */
struct ptk_mark_captures {
	PTK_VEC(struct ptk_mark_capture) list; /* by pid */
	char *directory;
};

/* Finds this user's captures. Returns 0 or -1; free found either way. */
int ptk_mark_find(struct ptk_mark_captures *found, struct ptk_error *err);
void ptk_mark_captures_free(struct ptk_mark_captures *found);

/* Sends a request and waits up to timeout nanoseconds for the answer. Returns
 * 0 if it was done, or -1. */
int ptk_mark_send(const struct ptk_mark_capture *to, bool snapshot,
		  const char *text, uint64_t timeout, struct ptk_error *err);

#endif
