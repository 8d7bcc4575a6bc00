/* frame.h - an entry into the scope, and what is kept of it in each call. */
#ifndef PTK_REPORT_CALLBACKS_FRAME_H
#define PTK_REPORT_CALLBACKS_FRAME_H

#include "calls/stack.h"
#include "report/callbacks/ranking.h"
#include "report/callbacks/sites.h"

enum ptk_entry_kind {
	PTK_ENTRY_CALLBACK,
	PTK_ENTRY_RETURN,
	PTK_ENTRY_RESUME,
	PTK_ENTRY_NONLOCAL,
	PTK_ENTRY_UNKNOWN,
};

struct ptk_entry {
	enum ptk_entry_kind kind;
	const char *basis;
	const char
		*inlined; /* the callback, if it is not the target; or NULL */
	const char *via; /* a place, or NULL */
	uint32_t depth;
	const char *uncertain; /* why via and depth may be wrong, or NULL */
	struct ptk_callback_count *tally; /* of a callback, if it is ranked */
};

/* Why via= and depth= may be wrong. */
enum ptk_doubt {
	PTK_DOUBT_NONE,
	PTK_DOUBT_TAIL_JUMP,
	PTK_DOUBT_UNWIND,
	PTK_DOUBT_CONTEXT,
	PTK_DOUBT_GAP,
};

static inline const char *ptk_doubt_name(enum ptk_doubt doubt)
{
	static const char *const names[] = { NULL, "tail-jump", "unwind",
					     "context", "gap" };

	return names[doubt];
}

/* What is kept in each call's user words. */
struct __attribute__((may_alias)) ptk_callback_frame {
	struct ptk_callback_count *tally; /* of the innermost callback */
	const struct ptk_callee *callee; /* if out; may be NULL */
	uint32_t depth; /* how many of the calls below it are out */
	/* Of a signal handler: the branch at which the signal came. */
	uint8_t cause, cause_len;
	bool out : 1; /* control has left the scope in this call */
	bool in_cold : 1; /* it has jumped to its cold part, which is outside */
	bool after_unwind : 1; /* outside code has caught a longjmp or a throw
				*/
	bool after_tail_jump : 1; /* the function jumped to may still run */
	bool withdrawn : 1; /* it is a dispatcher that has run a callback */
	uint8_t dispatch : 2; /* enum ptk_dispatch, if it is a dispatcher */
	uint8_t doubt; /* of the innermost callback, for ptk_doubt_name() */
};

_Static_assert(sizeof(struct ptk_callback_frame) <=
		       sizeof((struct ptk_call){ 0 }.user),
	       "a frame fits into a call");

static inline struct ptk_callback_frame *ptk_frame_of(
	const struct ptk_call *call)
{
	return (struct ptk_callback_frame *)call->user;
}

#endif
