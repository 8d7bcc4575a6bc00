/* shortcuts.h - what nearly every branch does to a stack, inline.
 *
 * Each shortcut does what calls/follow.c would, where no hook has to be told.
 * It returns false, having done nothing, if the stack is not as it expects.
 */
#ifndef PTK_CALLS_SHORTCUTS_H
#define PTK_CALLS_SHORTCUTS_H

#include "calls/stack.h"

enum ptk_shortcut {
	PTK_SHORTCUT_NONE,
	PTK_SHORTCUT_CALL,
	PTK_SHORTCUT_RETURN,
	PTK_SHORTCUT_JUMP,
};

static inline enum ptk_shortcut ptk_shortcut_for(const struct ptk_transfer *t)
{
	if (t->off || t->switches || t->catch_count)
		return PTK_SHORTCUT_NONE;
	if (t->kind == PTK_BRANCH_RET)
		return t->to.ip ? PTK_SHORTCUT_RETURN : PTK_SHORTCUT_NONE;
	if (t->watched ||
	    (t->into != PTK_INTO_ENTRY && t->into != PTK_INTO_STUB))
		return PTK_SHORTCUT_NONE;
	if (t->kind == PTK_BRANCH_CALL && t->to.ip != t->from.ip + t->len)
		return PTK_SHORTCUT_CALL;
	return t->kind <= PTK_BRANCH_JMP && !ptk_transfer_stays_in_call(t) ?
		       PTK_SHORTCUT_JUMP :
		       PTK_SHORTCUT_NONE;
}

static inline uint8_t ptk_state_after(const struct ptk_transfer *t)
{
	return t->into >= PTK_INTO_STUB ? PTK_CALL_IN_STUB : PTK_CALL_NAMED;
}

static inline bool ptk_shortcut_call(struct ptk_stack *s,
				     const struct ptk_transfer *t)
{
	struct ptk_call *call;

	if (!s->calls.count ||
	    s->calls.count >= PTK_MIN(s->calls.room, PTK_CALLS_MAX))
		return false;
	call = &s->calls.at[s->calls.count++];
	ptk_call_start(call, s, t);
	call->resume =
		(struct ptk_code_point){ t->from.ip + t->len, t->from.owner };
	call->depth = call[-1].depth + (call[-1].state != PTK_CALL_HIDDEN);
	call->state = ptk_state_after(t);
	return true;
}

static inline bool ptk_shortcut_return(struct ptk_stack *s, uint64_t to)
{
	struct ptk_call *top = ptk_stack_top(s);

	if (s->calls.count < 2 || top->resume.ip != to || top->watched ||
	    top->state != PTK_CALL_NAMED)
		return false;
	top[-1].callee_insns += s->insns - top->insns;
	top[-1].returns |= ptk_return_bits(to);
	s->calls.count--;
	return true;
}

/* Out of a stub, or a tail call. */
static inline bool ptk_shortcut_jump(struct ptk_stack *s,
				     const struct ptk_transfer *t)
{
	struct ptk_call *top = ptk_stack_top(s);

	if (s->calls.count < 2 || top->watched ||
	    top->state == PTK_CALL_HIDDEN || top->interrupts ||
	    top->on_other_stack)
		return false;
	if (top->state == PTK_CALL_NAMED) {
		top[-1].callee_insns += s->insns - top->insns;
		ptk_call_start(top, s, t);
	}
	top->entry = t->to;
	top->function = t->to_function;
	top->state = ptk_state_after(t);
	return true;
}

/* to is t's target, which a return needs without the rest of t. */
static inline bool ptk_shortcut(struct ptk_stack *s, enum ptk_shortcut which,
				uint64_t to, const struct ptk_transfer *t)
{
	if (which == PTK_SHORTCUT_RETURN)
		return ptk_shortcut_return(s, to);
	if (which == PTK_SHORTCUT_CALL)
		return ptk_shortcut_call(s, t);
	return which == PTK_SHORTCUT_JUMP && ptk_shortcut_jump(s, t);
}

#endif
