/* moves.c - the ways in which calls begin and end. */
#include "calls/moves.h"

#include "calls/shortcuts.h"

struct ptk_code_point ptk_point_after(const struct ptk_transfer *t)
{
	return (struct ptk_code_point){ t->from.ip + t->len, t->from.owner };
}

struct ptk_call *ptk_stack_begin(struct ptk_stack *s,
				 const struct ptk_transfer *t,
				 struct ptk_code_point resume, bool interrupts)
{
	struct ptk_call *call = ptk_stack_push(s, t, resume);

	call->state = ptk_state_after(t);
	call->interrupts = interrupts;
	s->hooks->begun(s->hooks->user, s);
	return call;
}

/* Ends the outermost call. During a search it stands for a parked call, which
 * is ended later, once it is known which. */
static void end_outermost(struct ptk_thread *th, enum ptk_call_end how)
{
	struct ptk_stack *s = &th->stack;
	const struct ptk_call *call = s->calls.at;

	if (s->unidentified && call->unseen)
		*PTK_PUSH(th->search.ends) =
			(struct ptk_late_end){ s->stamp.time, s->insns,
					       s->insns - call->callee_insns,
					       how };
	ptk_stack_pop_to(s, 0, how);
}

void ptk_thread_end_top(struct ptk_thread *th, enum ptk_call_end how)
{
	if (th->stack.calls.count == 1)
		end_outermost(th, how);
	else
		ptk_stack_pop_to(&th->stack, th->stack.calls.count - 1, how);
}

void ptk_thread_start_again(struct ptk_thread *th, const struct ptk_transfer *t,
			    enum ptk_call_end how)
{
	uint64_t since = th->stack.since;

	ptk_thread_lose_track(th, how);
	/* What calls were unwound to has been open all along. */
	th->stack.since = how == PTK_END_UNWOUND ? since : th->stack.stamp.time;
	ptk_stack_push_unseen(&th->stack, t->to, t->to_function);
}

bool ptk_is_near(uint64_t resume, uint64_t to)
{
	return to - resume + PTK_SYSCALL_LENGTH <= 2 * PTK_SYSCALL_LENGTH;
}

bool ptk_call_resumes_at(const struct ptk_call *call, uint64_t to)
{
	return call->interrupts ? ptk_is_near(call->resume.ip, to) :
				  to && to == call->resume.ip;
}

const struct ptk_call *ptk_thread_expecting(const struct ptk_thread *th,
					    uint64_t address)
{
	const struct ptk_stack *s = &th->stack;

	for (size_t n = 1; n <= PTK_MIN(s->calls.count, PTK_REACH); n++)
		if (ptk_call_resumes_at(&s->calls.at[s->calls.count - n],
					address))
			return &s->calls.at[s->calls.count - n];
	return NULL;
}

void ptk_thread_search_on(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;

	if (s->unidentified &&
	    (ptk_search_settle(&th->search, &th->process->parked, s) || t->off))
		ptk_thread_stop_search(th);
	if (t->off)
		return;
	if (!s->calls.count) {
		ptk_stack_push_unseen(s, t->to, t->to_function);
		s->calls.at->watched &= !s->unidentified;
	}
	ptk_stack_top(s)->returns |= ptk_return_bits(t->to.ip);
}

void ptk_thread_return_from(struct ptk_thread *th, const struct ptk_call *call,
			    const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	size_t keep = (size_t)(call - s->calls.at);

	/* A callback that untraced code jumped to returns in its stead. */
	ptk_stack_pop_to(s, keep + 1,
			 ptk_stack_top(s)->resume.ip ? PTK_END_UNWOUND :
						       PTK_END_RETURN);
	ptk_thread_end_top(th, PTK_END_RETURN);
	if (keep) {
		ptk_stack_top(s)->returns |= ptk_return_bits(t->to.ip);
		return;
	}
	ptk_search_narrow(&th->search, &th->process->parked,
			  t->off ? 0 : t->to.ip);
	ptk_thread_search_on(th, t);
}
