/* unwind.c - exceptions, longjmp and stack switches. */
#include "calls/unwind.h"

/* Exceptions */

static bool lands_from(const struct ptk_call *call,
		       const struct ptk_transfer *t)
{
	uint64_t at = call->resume.ip - !call->interrupts - t->to.ip;

	for (size_t i = 0; i < t->catch_count; i++)
		if (at - (uint64_t)t->catches[i].start < t->catches[i].size)
			return true;
	return false;
}

void ptk_thread_land(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	size_t i = s->calls.count;

	while (i && !lands_from(&s->calls.at[i - 1], t))
		i--;
	if (i > 1)
		ptk_stack_pop_to(s, i - 1, PTK_END_UNWOUND);
	else
		ptk_thread_start_again(th, t, PTK_END_UNWOUND);
}

/* longjmp and stack switches */

size_t ptk_stack_count_calls(const struct ptk_stack *s,
			     const struct ptk_transfer *t, bool saved,
			     size_t reach, size_t *innermost)
{
	uint64_t bits = saved ? ptk_return_bits(t->to.ip) : 0;
	size_t count = 0;

	if (!t->to_function || t->into == PTK_INTO_ENTRY)
		return 0;
	for (size_t n = 1; n <= PTK_MIN(s->calls.count, reach); n++) {
		const struct ptk_call *call = &s->calls.at[s->calls.count - n];

		if (call->function == t->to_function &&
		    call->state == PTK_CALL_NAMED &&
		    (call->returns & bits) == bits && !count++)
			*innermost = s->calls.count - n;
	}
	return count;
}

/* Calls that were made on another stack wait apart from their callers. */
static void park(struct ptk_thread *th)
{
	struct ptk_stack *s = &th->stack, upper = *s;
	size_t split = 1;

	ptk_thread_stop_search(th);
	while (split < s->calls.count && !s->calls.at[split].on_other_stack)
		split++;
	if (split < s->calls.count) {
		/* The first of them is the call that switched. */
		upper.calls.room = upper.calls.count = s->calls.count - split;
		upper.calls.at =
			ptk_memdup(s->calls.at + split,
				   upper.calls.count * sizeof(struct ptk_call));
		upper.number = s->number;
		upper.unidentified = false;
		upper.partial = true;
		upper.calls.at->on_other_stack = false;
		s->calls.at[split - 1].callee_insns +=
			s->insns - upper.calls.at->insns;
		s->calls.count = split;
		ptk_parked_add(&th->process->parked, &upper);
	}
	th->tracker->too_deep |= s->too_deep;
	ptk_parked_add(&th->process->parked, s);
	s->insns = 0;
	s->since = s->stamp.time;
	s->too_deep = false;
}

void ptk_thread_switch(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_parked *parked = &th->process->parked;
	struct ptk_stack *s = &th->stack;

	park(th);
	if (t->into == PTK_INTO_ENTRY &&
	    !ptk_parked_waits_at(parked, t->to.ip)) {
		s->number = ++th->tracker->stacks;
		s->partial = false;
		ptk_stack_begin(s, t, PTK_NO_POINT, false);
		return;
	}
	if (!th->unidentified_number)
		th->unidentified_number = ++th->tracker->stacks;
	s->number = th->unidentified_number;
	s->unidentified = true;
	ptk_search_start(&th->search, parked, t, s->stamp.time);
	ptk_thread_search_on(th, t);
}

void ptk_thread_jump_away(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	size_t found = 0;

	if (!th->process->parked.groups.count && !s->unidentified &&
	    !ptk_call_resumes_at(ptk_stack_top(s), t->to.ip)) {
		size_t saved =
			ptk_stack_count_calls(s, t, true, SIZE_MAX, &found);
		size_t open = saved ?:
				      ptk_stack_count_calls(s, t, false,
							    SIZE_MAX, &found);
		/* Lines from before there were tags do not tell a longjmp. */
		bool unwinds = t->after_setjmp ||
			       (!t->switches && t->kind <= PTK_BRANCH_JMP);

		if (saved == 1 || (open == 1 && (unwinds || !t->switches))) {
			ptk_stack_pop_to(s, found + 1, PTK_END_UNWOUND);
			return;
		}
		if (!open && ((unwinds && s->partial) ||
			      (t->kind == PTK_BRANCH_ENTER))) {
			ptk_thread_start_again(th, t,
					       unwinds ? PTK_END_UNWOUND :
							 PTK_END_OPEN);
			return;
		}
	}
	ptk_thread_switch(th, t);
}
