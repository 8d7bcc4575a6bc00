/* stack.h - the open calls on one stack, and how they begin and end. */
#ifndef PTK_CALLS_STACK_H
#define PTK_CALLS_STACK_H

#include "base/alloc.h"
#include "calls/transfer.h"
#include "text/put.h"

/* Past this depth the outer half of a stack is given up. */
#define PTK_CALLS_MAX ((size_t)1 << 20)
#define PTK_TOO_DEEP                                                           \
	"a stack was more than 1,048,576 calls deep; its outer calls were "    \
	"ended early, and may appear twice"

enum ptk_call_state {
	PTK_CALL_NAMED,
	PTK_CALL_IN_STUB, /* it has yet to reach its function */
	/* A return address with no call to show for it: a retpoline's own, or
	 * that of a signal whose handler has returned. */
	PTK_CALL_HIDDEN,
};

struct ptk_call {
	struct ptk_code_point site; /* the call, or the jump of a tail call */
	struct ptk_code_point entry; /* if unseen, where it was first seen */
	struct ptk_code_point resume; /* the return address */
	uint64_t function;
	/* A Bloom filter of the addresses to which its callees have returned.
	 * longjmp comes back to one of those. */
	uint64_t returns;
	uint64_t start; /* the stack's time when it began */
	uint64_t insns; /* the stack's count when it began */
	uint64_t callee_insns; /* in the callees that have ended */
	uint64_t user[4]; /* the feeder's; all zero at first */
	uint32_t depth; /* the calls below it that are not hidden */
	uint8_t state; /* enum ptk_call_state */
	bool watched; /* ended() is to see it */
	bool unseen; /* when it began is not known */
	bool interrupts; /* resume is an interrupted ip, and follows no call
			  */
	bool on_other_stack; /* its caller loaded the stack pointer for it
			      */
	bool left_its_stack; /* it has made such a call */
};

enum ptk_call_end {
	PTK_END_RETURN,
	PTK_END_TAIL,
	PTK_END_UNWOUND,
	PTK_END_OPEN, /* the trace ended or broke off first */
};

static inline const char *ptk_call_end_name(enum ptk_call_end how)
{
	static const char *const names[] = { "return", "tail", "unwound",
					     "open" };

	return names[how];
}

struct ptk_stack;

/* What the feeder is told. ended() may be NULL if no call is watched. */
struct ptk_call_hooks {
	/* The top call has begun, or has got from its stub to
	 * its function. It sets watched. A plain call whose transfer is not
	 * watched is left out. */
	void (*begun)(void *user, struct ptk_stack *stack);
	/* A watched call ends, at the stack's stamp and count. */
	void (*ended)(void *user, const struct ptk_stack *stack,
		      const struct ptk_call *call, enum ptk_call_end how);
	void *user;
};

struct ptk_stack {
	/* The feeder keeps these two up to date while the stack runs. */
	struct ptk_stamp stamp;
	uint64_t insns;

	PTK_VEC(struct ptk_call) calls; /* the outermost first */
	uint64_t since; /* the time from which no branch is missing */
	uint32_t number; /* 0 for a thread's first stack */
	bool partial; /* calls are missing at the outer end */
	bool too_deep; /* and that is because of PTK_CALLS_MAX */
	bool unidentified; /* it is one of several that were parked */
	const struct ptk_call_hooks *hooks;
};

static inline struct ptk_call *ptk_stack_top(const struct ptk_stack *s)
{
	return s->calls.count ? &s->calls.at[s->calls.count - 1] : NULL;
}

/* An address's two bits in the filter of returns. */
static inline uint64_t ptk_return_bits(uint64_t address)
{
	uint64_t hash = address * 0x9e3779b97f4a7c15ULL;

	return 1ULL << (hash >> 58) | 1ULL << (hash >> 52 & 63);
}

/* Sets all but resume, depth and state. A compound literal would be cleared by
 * a slow string instruction first. */
static inline void ptk_call_start(struct ptk_call *call,
				  const struct ptk_stack *s,
				  const struct ptk_transfer *t)
{
	call->site = t->from;
	call->entry = t->to;
	call->function = t->to_function;
	call->returns = call->callee_insns = 0;
	call->start = s->stamp.time;
	call->insns = s->insns;
	memset(call->user, 0, sizeof(call->user));
	call->watched = call->unseen = call->interrupts = false;
	call->on_other_stack = call->left_its_stack = false;
}

/* Adds a call of t's target, which returns to resume. It tells no hook. */
struct ptk_call *ptk_stack_push(struct ptk_stack *s,
				const struct ptk_transfer *t,
				struct ptk_code_point resume);
/* Starts an empty stack with a call that was open already. */
void ptk_stack_push_unseen(struct ptk_stack *s, struct ptk_code_point at,
			   uint64_t function);
/* Ends the calls above the first keep. */
void ptk_stack_pop_to(struct ptk_stack *s, size_t keep, enum ptk_call_end how);
/* Tells that the top call ends, and keeps its return address. */
void ptk_stack_hide_top(struct ptk_stack *s);

/* The copy's calls are unseen. */
void ptk_stack_copy(struct ptk_stack *to, const struct ptk_stack *from);
/* Ends every call as open, and frees the memory. */
void ptk_stack_clear(struct ptk_stack *s);

#endif
