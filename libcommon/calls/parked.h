/* parked.h - the stacks that a process has switched away from, and which of
 * them a switch comes back to.
 *
 * Branches do not show the stack pointer, only the addresses that control
 * returns to. Many coroutines may wait at one address. They are all candidates
 * at first, and each later return rules out those whose callers differ.
 */
#ifndef PTK_CALLS_PARKED_H
#define PTK_CALLS_PARKED_H

#include "base/table.h"
#include "calls/stack.h"

/* All zero is empty. */
struct ptk_parked {
	/* Every stack that the process can resume is here. Without that, no
	 * address proves anything. */
	bool complete;
	struct ptk_map groups; /* by a hash of the return addresses */
	struct ptk_map waiting; /* an address: the groups that wait at it */
	size_t calls; /* in the groups' patterns */
	unsigned generation; /* changes when groups are freed */
};

/* Takes over the stack's calls, and leaves it empty. */
void ptk_parked_add(struct ptk_parked *p, struct ptk_stack *stack);
bool ptk_parked_waits_at(const struct ptk_parked *p, uint64_t address);
/* Ends all their calls as open. The set is not complete afterwards. */
void ptk_parked_clear(struct ptk_parked *p);

/* A group of parked stacks, of which a thread may be running one. */
struct ptk_candidate {
	struct ptk_stack_group *group;
	size_t arrival; /* the calls that the switch left open */
	size_t keep; /* those that are open by now */
};

/* The end of a call whose stack was not known at the time. */
struct ptk_late_end {
	uint64_t time, insns, self;
	enum ptk_call_end how;
};

/* The search for the stack that a thread runs on; all zero is none. */
struct ptk_stack_search {
	PTK_VEC(struct ptk_candidate) candidates;
	PTK_VEC(struct ptk_late_end) ends; /* since the switch */
	uint64_t address, time; /* of the switch */
	unsigned generation;
};

/* Starts with the stacks whose top call returns to t's target or, if there is
 * none, those in which a call may have saved it with setjmp. */
void ptk_search_start(struct ptk_stack_search *search, struct ptk_parked *p,
		      const struct ptk_transfer *t, uint64_t time);
/* The outermost call of the running stack has returned to address, which is 0
 * if that is not traced. */
void ptk_search_narrow(struct ptk_stack_search *search,
		       const struct ptk_parked *p, uint64_t address);

/* Takes the running stack while it is empty. If one candidate is left, that
 * becomes the running stack, after its calls that are over have been ended.
 * Returns false if the search must go on. */
bool ptk_search_settle(struct ptk_stack_search *search, struct ptk_parked *p,
		       struct ptk_stack *running);
/* Stops without an answer. The candidates' calls end as open. */
void ptk_search_give_up(struct ptk_stack_search *search, struct ptk_parked *p);

#endif
