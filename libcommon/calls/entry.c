/* entry.c - the ways back from the kernel and from untraced code, and signals.
 */
#include "calls/entry.h"

#include "calls/unwind.h"

/* After sigreturn, the next handler takes the place of the one before. */
static void begin_handler(struct ptk_thread *th, const struct ptk_transfer *t,
			  struct ptk_transfer cause)
{
	const struct ptk_call *top = ptk_stack_top(&th->stack);
	struct ptk_code_point resume = ptk_point_after(&cause);
	struct ptk_transfer call = *t;

	call.from = cause.from;
	if (top && top->interrupts &&
	    (top->state == PTK_CALL_HIDDEN || !cause.kind)) {
		call.from = top->site;
		resume = top->resume;
		ptk_thread_end_top(th, PTK_END_RETURN);
	}
	ptk_stack_begin(&th->stack, &call, resume, true);
}

void ptk_thread_leave_kernel(struct ptk_thread *th,
			     const struct ptk_transfer *t)
{
	const struct ptk_call *call = ptk_thread_expecting(th, t->to.ip);

	if (call)
		ptk_thread_return_from(th, call, t);
	else if (t->into == PTK_INTO_ENTRY &&
		 ptk_stack_top(&th->stack)->interrupts)
		begin_handler(th, t, (struct ptk_transfer){ 0 });
	else
		ptk_thread_start_again(th, t, PTK_END_OPEN);
}

static enum ptk_arrival enter_empty(struct ptk_thread *th,
				    const struct ptk_transfer *t, bool fresh)
{
	struct ptk_stack *s = &th->stack;
	bool is_main = s->stamp.pid == s->stamp.tid;

	/* A thread starts inside clone(). A program does not start inside a
	 * function, but what a ring has left of its trace may. */
	if (fresh && (!is_main || t->into != PTK_INTO_BODY)) {
		s->partial = false;
		th->process->parked.complete |= is_main;
	} else if (t->into != PTK_INTO_ENTRY || t->catch_count) {
		ptk_stack_push_unseen(s, t->to, t->to_function);
		return t->catch_count ? PTK_ARRIVAL_LANDED : PTK_ARRIVAL_LOST;
	}
	ptk_stack_begin(s, t, PTK_NO_POINT, false);
	return t->into == PTK_INTO_BODY ? PTK_ARRIVAL_LOST : PTK_ARRIVAL_CALLED;
}

/* The target is not where the top call expects it, and starts no function. */
static enum ptk_arrival enter_body(struct ptk_thread *th,
				   const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	const struct ptk_call *call = ptk_thread_expecting(th, t->to.ip);
	size_t found;

	if (call && !t->dead_end) {
		bool interrupted = call->interrupts;

		ptk_thread_return_from(th, call, t);
		return interrupted ? PTK_ARRIVAL_RESUMED : PTK_ARRIVAL_RETURNED;
	}
	if (ptk_stack_count_calls(s, t, true, SIZE_MAX, &found)) {
		ptk_thread_jump_away(th, t);
		return PTK_ARRIVAL_JUMPED;
	}
	/* A handler may change the ip that sigreturn goes to. */
	if (s->calls.count > 1 && ptk_stack_top(s)->state == PTK_CALL_HIDDEN)
		ptk_thread_end_top(th, PTK_END_RETURN);
	if (t->to_function && t->to_function == ptk_stack_top(s)->function)
		return PTK_ARRIVAL_STAYED;
	ptk_thread_jump_away(th, t);
	return PTK_ARRIVAL_LOST;
}

/* The order matters. An interrupt may strike at any address. A landing pad
 * may follow the call that throws, and a function one that never returns. */
enum ptk_arrival ptk_thread_enter(struct ptk_thread *th,
				  const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	struct ptk_transfer paused = th->paused;
	bool switching = th->switching, fresh = th->fresh;
	const struct ptk_call *top;

	/* On a CPU whose thread is unknown, this may be any thread. */
	if (s->stamp.tid < 0 && s->stamp.cpu >= 0) {
		ptk_thread_lose_track(th, PTK_END_OPEN);
		ptk_thread_prepare(th, t);
	}
	th->paused.kind = PTK_BRANCH_NONE;
	th->outside = th->switching = th->fresh = false;
	top = ptk_stack_top(s);
	if (top && paused.kind &&
	    ptk_is_near(ptk_point_after(&paused).ip, t->to.ip))
		return PTK_ARRIVAL_RESUMED;
	if (top && top->interrupts && ptk_call_resumes_at(top, t->to.ip)) {
		ptk_thread_return_from(th, top, t);
		return PTK_ARRIVAL_RESUMED;
	}
	if (top && t->catch_count) {
		ptk_thread_land(th, t);
		return PTK_ARRIVAL_LANDED;
	}
	if (top && !paused.kind && !switching && !t->dead_end &&
	    ptk_call_resumes_at(top, t->to.ip)) {
		ptk_thread_return_from(th, top, t);
		return PTK_ARRIVAL_RETURNED;
	}
	if (switching || ptk_parked_waits_at(&th->process->parked, t->to.ip)) {
		ptk_thread_switch(th, t);
		return s->calls.count == 1 && !s->partial &&
				       !s->calls.at->returns ?
			       PTK_ARRIVAL_CALLED :
			       PTK_ARRIVAL_SWITCHED;
	}
	if (!top)
		return enter_empty(th, t, fresh);
	if (t->into != PTK_INTO_ENTRY &&
	    (t->into != PTK_INTO_UNKNOWN || ptk_thread_expecting(th, t->to.ip)))
		return enter_body(th, t);
	if (paused.kind || (top->interrupts && top->state == PTK_CALL_HIDDEN)) {
		begin_handler(th, t, paused);
		return PTK_ARRIVAL_SIGNALLED;
	}
	ptk_stack_begin(s, t, PTK_NO_POINT, false);
	return PTK_ARRIVAL_CALLED;
}
