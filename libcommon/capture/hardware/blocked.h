/* blocked.h - unwind a thread that is blocked in a system call, without
 * stopping it. Only return addresses come out, and none of the stack's data. */
#ifndef PTK_CAPTURE_HARDWARE_BLOCKED_H
#define PTK_CAPTURE_HARDWARE_BLOCKED_H

#include "base/buf.h"

#include <sys/types.h>

struct ptk_blocked {
	pid_t pid, tid;
	int32_t syscall;
	uint64_t ip, sp, bp;
	bool has_bp; /* /proc does not tell it */
};

/* Given pid and tid, fills in syscall, ip and sp. Returns 1; 0 if the thread is
 * not blocked in a 64-bit system call; or -1 if it has gone or is not ours. */
int ptk_blocked_find(struct ptk_blocked *at);

/* The mappings and files of the process that was last read; all zero is empty.
 */
struct ptk_blocked_reader {
	pid_t pid;
	char *root;
	struct ptk_modules *modules;
	struct ptk_machine *machine;
};

/* Appends the body and frames of a PTK_THREAD_STACK event. */
void ptk_blocked_stack(struct ptk_blocked_reader *r,
		       const struct ptk_blocked *at, struct ptk_buf *event);
void ptk_blocked_reader_clear(struct ptk_blocked_reader *r);

#endif
