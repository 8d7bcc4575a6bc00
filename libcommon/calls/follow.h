/* follow.h - what one branch does to a thread's calls. */
#ifndef PTK_CALLS_FOLLOW_H
#define PTK_CALLS_FOLLOW_H

#include "calls/tracker.h"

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

/* Makes sure that the call which makes a branch is on the stack. */
static inline void ptk_thread_prepare(struct ptk_thread *th,
				      const struct ptk_transfer *t)
{
	if (th->stack.calls.count)
		return;
	if (!th->stack.since)
		th->stack.since = th->stack.stamp.time;
	if (t->kind != PTK_BRANCH_ENTER)
		ptk_stack_push_unseen(&th->stack, t->from, t->from_function);
}

/* The stack's stamp and count must include the branch already. */
enum ptk_arrival ptk_thread_follow(struct ptk_thread *th,
				   const struct ptk_transfer *t);

/* The call that returns to address, or NULL. */
const struct ptk_call *ptk_thread_expecting(const struct ptk_thread *th,
					    uint64_t address);

#endif
