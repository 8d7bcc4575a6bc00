/* unwind.h - branches that leave several calls at once: exceptions, longjmp
 * and stack switches. */
#ifndef PTK_CALLS_UNWIND_H
#define PTK_CALLS_UNWIND_H

#include "calls/moves.h"

/* Unwinds to the call whose exceptions land at t's target. */
void ptk_thread_land(struct ptk_thread *th, const struct ptk_transfer *t);
/* Counts the open calls of the target's function, and finds the innermost.
 * With saved, only those in which a callee has returned to the target count,
 * as setjmp has. */
size_t ptk_stack_count_calls(const struct ptk_stack *s,
			     const struct ptk_transfer *t, bool saved,
			     size_t reach, size_t *innermost);
/* Parks the running stack, and goes on with the one that t's target proves. */
void ptk_thread_switch(struct ptk_thread *th, const struct ptk_transfer *t);
/* The branch leaves by no call's return address. Most often that is a longjmp
 * within the thread's only stack. */
void ptk_thread_jump_away(struct ptk_thread *th, const struct ptk_transfer *t);

#endif
