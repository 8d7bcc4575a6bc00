/* moves.h - the ways in which calls begin and end, for the rules that choose
 * among them. */
#ifndef PTK_CALLS_MOVES_H
#define PTK_CALLS_MOVES_H

#include "calls/tracker.h"

/* How far down the stack a search goes that may fail again and again. */
#define PTK_REACH ((size_t)4096)
#define PTK_NO_POINT ((struct ptk_code_point){ 0 })

/* The address after the branch's instruction. */
struct ptk_code_point ptk_point_after(const struct ptk_transfer *t);
/* Pushes a call, and tells the feeder. */
struct ptk_call *ptk_stack_begin(struct ptk_stack *s,
				 const struct ptk_transfer *t,
				 struct ptk_code_point resume, bool interrupts);
void ptk_thread_end_top(struct ptk_thread *th, enum ptk_call_end how);
/* Gives all calls up, and goes on in the function of t's target. */
void ptk_thread_start_again(struct ptk_thread *th, const struct ptk_transfer *t,
			    enum ptk_call_end how);
/* An interrupted system call may be restarted, or a faulting int3 passed. */
bool ptk_is_near(uint64_t resume, uint64_t to);
bool ptk_call_resumes_at(const struct ptk_call *call, uint64_t to);
/* The thread is in the function of t's target, and the stack is empty. */
void ptk_thread_search_on(struct ptk_thread *th, const struct ptk_transfer *t);
/* Ends a call that returns to t's target, and those above it. */
void ptk_thread_return_from(struct ptk_thread *th, const struct ptk_call *call,
			    const struct ptk_transfer *t);

/* The call that returns to address, or NULL. */
const struct ptk_call *ptk_thread_expecting(const struct ptk_thread *th,
					    uint64_t address);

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

#endif
