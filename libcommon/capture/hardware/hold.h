/* hold.h - make a command and its children wait, by ptrace, whenever they get
 * new code, so that address filters can be set before that code runs.
 *
 * A thread of its own answers the stops that need nothing, such as signals.
 */
#ifndef PTK_CAPTURE_HARDWARE_HOLD_H
#define PTK_CAPTURE_HARDWARE_HOLD_H

#include <stdbool.h>
#include <sys/types.h>

/* A thread that waits. It is new, or has done an exec, or has mapped code. */
struct ptk_hold {
	pid_t pid, tid;
};

/* Mappings are seen only by stopping at every system call, which is slow. */
enum ptk_hold_answer {
	PTK_HOLD_WATCH_MAPPINGS, /* of this process */
	PTK_HOLD_IGNORE_MAPPINGS,
	PTK_HOLD_IGNORE_ALL_MAPPINGS, /* of every process */
};

/* Takes on a child that has yet to exec. Returns a descriptor that is readable
 * while a thread waits, and that lets them all go when it is closed; or -1 and
 * errno. The child's exit is left for the caller to collect. */
int ptk_hold_open(pid_t child);

/* Never blocks. Each hold that it gives needs one answer. */
bool ptk_hold_next(int fd, struct ptk_hold *hold);
void ptk_hold_answer(int fd, enum ptk_hold_answer answer);

#endif
