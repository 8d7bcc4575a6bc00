/* entry.h - the ways back from the kernel and from untraced code, and signals.
 */
#ifndef PTK_CALLS_ENTRY_H
#define PTK_CALLS_ENTRY_H

#include "calls/moves.h"

/* How a thread got to the place at which tracing starts again. */
enum ptk_arrival {
	PTK_ARRIVAL_NONE, /* the branch is of another kind */
	PTK_ARRIVAL_RESUMED, /* where a system call or an interrupt had left */
	PTK_ARRIVAL_RETURNED, /* from a call that had left the traced code */
	PTK_ARRIVAL_LANDED, /* at an exception's landing pad */
	PTK_ARRIVAL_JUMPED, /* as longjmp does */
	PTK_ARRIVAL_SWITCHED, /* on a stack that was waiting there */
	PTK_ARRIVAL_SIGNALLED, /* at a signal handler */
	PTK_ARRIVAL_CALLED, /* at a function that untraced code calls */
	PTK_ARRIVAL_STAYED, /* elsewhere in the function that was running */
	PTK_ARRIVAL_LOST, /* no open call explains it */
};

/* Follows a "sysret" or an "iret". */
void ptk_thread_leave_kernel(struct ptk_thread *th,
			     const struct ptk_transfer *t);
/* Follows an "enter" branch. */
enum ptk_arrival ptk_thread_enter(struct ptk_thread *th,
				  const struct ptk_transfer *t);

#endif
