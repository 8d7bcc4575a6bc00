/* stack.c - the open calls on one stack, and how they begin and end. */
#include "calls/stack.h"

#include <stdlib.h>

static void drop_outer_half(struct ptk_stack *s)
{
	size_t half = s->calls.count / 2;
	uint32_t depth = s->calls.at[half].depth;

	for (size_t i = half; i--;)
		if (s->calls.at[i].watched)
			s->hooks->ended(s->hooks->user, s, &s->calls.at[i],
					PTK_END_OPEN);
	s->calls.count -= half;
	for (size_t i = 0; i < s->calls.count; i++) {
		s->calls.at[i] = s->calls.at[half + i];
		s->calls.at[i].depth -= depth;
	}
	s->partial = s->too_deep = true;
}

struct ptk_call *ptk_stack_push(struct ptk_stack *s,
				const struct ptk_transfer *t,
				struct ptk_code_point resume)
{
	struct ptk_call *call;
	uint32_t depth = 0;

	if (s->calls.count == PTK_CALLS_MAX)
		drop_outer_half(s);
	if ((call = ptk_stack_top(s)))
		depth = call->depth + (call->state != PTK_CALL_HIDDEN);
	call = PTK_PUSH(s->calls);
	ptk_call_start(call, s, t);
	call->resume = resume;
	call->depth = depth;
	call->state = PTK_CALL_NAMED;
	return call;
}

void ptk_stack_push_unseen(struct ptk_stack *s, struct ptk_code_point at,
			   uint64_t function)
{
	*PTK_PUSH(s->calls) = (struct ptk_call){ .entry = at,
						 .function = function,
						 .start = s->since,
						 .callee_insns = s->insns,
						 .unseen = true };
	s->partial = true;
	s->hooks->begun(s->hooks->user, s);
}

void ptk_stack_pop_to(struct ptk_stack *s, size_t keep, enum ptk_call_end how)
{
	while (s->calls.count > keep) {
		struct ptk_call *call = ptk_stack_top(s);

		if (call->watched)
			s->hooks->ended(s->hooks->user, s, call, how);
		if (--s->calls.count)
			call[-1].callee_insns +=
				call->state == PTK_CALL_HIDDEN ?
					call->callee_insns :
					s->insns - call->insns;
	}
}

void ptk_stack_hide_top(struct ptk_stack *s)
{
	struct ptk_call *call = ptk_stack_top(s);

	if (call->watched)
		s->hooks->ended(s->hooks->user, s, call, PTK_END_RETURN);
	call->watched = false;
	call->state = PTK_CALL_HIDDEN;
	call->callee_insns = s->insns - call->insns;
}

void ptk_stack_copy(struct ptk_stack *to, const struct ptk_stack *from)
{
	PTK_RESERVE(to->calls, from->calls.count);
	for (size_t i = 0; i < from->calls.count; i++) {
		struct ptk_call *call = &to->calls.at[i];

		*call = from->calls.at[i];
		call->start = to->since;
		call->insns = to->insns;
		call->callee_insns = 0;
		call->unseen = true;
	}
	to->calls.count = from->calls.count;
	to->partial = from->partial;
	to->too_deep = from->too_deep;
}

void ptk_stack_clear(struct ptk_stack *s)
{
	ptk_stack_pop_to(s, 0, PTK_END_OPEN);
	free(s->calls.at);
	memset(&s->calls, 0, sizeof(s->calls));
}
