/* follow.c - what one branch does to a thread's calls.
 *
 * Where the rules here cannot prove which calls are still open, they give all
 * of them up. The stack then starts again with the function that runs, and
 * finds its callers as it returns to them.
 */
#include "calls/follow.h"

#include "calls/shortcuts.h"
#include "calls/unwind.h"

/* A retpoline's call, trap and return lie within this many bytes. */
#define RETPOLINE_BYTES 32

/* The top call was on its way to a function, and this branch takes it on. */
static void leave_stub(struct ptk_stack *s, const struct ptk_transfer *t)
{
	struct ptk_call *top = ptk_stack_top(s);

	if (!t->to.ip)
		return;
	top->entry = t->to;
	top->function = t->to_function;
	top->state = ptk_state_after(t);
	s->hooks->begun(s->hooks->user, s);
}

static void tail_call(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_call old = *ptk_stack_top(&th->stack);

	ptk_thread_end_top(th, PTK_END_TAIL);
	ptk_stack_begin(&th->stack, t, old.resume, old.interrupts)
		->on_other_stack = old.on_other_stack;
}

static void follow_jump(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	const struct ptk_call *top = ptk_stack_top(s);
	bool on_its_way = top->state == PTK_CALL_IN_STUB ||
			  (top->state == PTK_CALL_HIDDEN && !top->interrupts);
	size_t found;

	if (t->off && !top->resume.ip) {
		/* No branch will show when the untraced code returns. */
		ptk_thread_end_top(th,
				   top->state ? PTK_END_OPEN : PTK_END_TAIL);
		if (!s->calls.count)
			ptk_thread_stop_search(th);
		return;
	}
	if (t->into == PTK_INTO_PART || t->into == PTK_INTO_BINDER ||
	    (!on_its_way && t->into == PTK_INTO_BODY &&
	     t->to_function == top->function))
		return;
	if (on_its_way) {
		leave_stub(s, t);
	} else if (t->into == PTK_INTO_BODY && !t->off &&
		   ((t->other_module && s->partial) ||
		    ptk_stack_count_calls(s, t, !t->other_module, PTK_REACH,
					  &found))) {
		ptk_thread_jump_away(th, t);
	} else {
		tail_call(th, t);
	}
}

/* A retpoline calls itself, replaces the return address, and returns. */
static bool ends_retpoline(const struct ptk_call *top,
			   const struct ptk_transfer *t)
{
	return !top->interrupts &&
	       (top->state == PTK_CALL_HIDDEN ||
		t->from.ip - top->resume.ip < RETPOLINE_BYTES);
}

static void follow_return(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	const struct ptk_call *top = ptk_stack_top(s), *call;

	if (t->switches && !top->left_its_stack) {
		ptk_thread_jump_away(th, t);
		return;
	}
	if (ptk_call_resumes_at(top, t->to.ip) ||
	    (!top->resume.ip && (t->off || s->calls.count == 1))) {
		ptk_thread_return_from(th, top, t);
	} else if (top->interrupts && top->state != PTK_CALL_HIDDEN) {
		/* A signal handler returns to the code that calls sigreturn. */
		ptk_stack_hide_top(s);
	} else if (s->calls.count > 1 && ends_retpoline(top, t)) {
		ptk_thread_end_top(th, PTK_END_RETURN);
		if (ptk_call_resumes_at(ptk_stack_top(s), t->to.ip) &&
		    t->into != PTK_INTO_ENTRY)
			ptk_thread_return_from(th, ptk_stack_top(s), t);
		else
			follow_jump(th, t);
	} else if (!ptk_parked_waits_at(&th->process->parked, t->to.ip) &&
		   (call = ptk_thread_expecting(th, t->to.ip))) {
		ptk_thread_return_from(th, call, t);
	} else if (t->off) {
		/* Only a call that untraced code made can return there. */
		while (top > s->calls.at && top->resume.ip)
			top--;
		ptk_thread_return_from(th, top, t);
	} else if (!top->resume.ip) {
		/* The call was not seen, so its caller is none of those below.
		 */
		ptk_thread_end_top(th, PTK_END_RETURN);
		ptk_thread_start_again(th, t, PTK_END_OPEN);
	} else {
		ptk_thread_jump_away(th, t);
	}
}

static void follow_call(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	struct ptk_call *top = ptk_stack_top(s);
	bool switches = t->switches && !t->off;

	/* A call to the next instruction only reads the ip. */
	if (t->to.ip == t->from.ip + t->len)
		return;
	if ((t->into == PTK_INTO_BODY && t->to_function == t->from_function) ||
	    (t->into == PTK_INTO_BINDER && top->state == PTK_CALL_IN_STUB)) {
		ptk_stack_push(s, t, ptk_point_after(t))->state =
			PTK_CALL_HIDDEN;
		return;
	}
	top->left_its_stack |= switches;
	ptk_stack_begin(s, t, ptk_point_after(t), false)->on_other_stack =
		switches;
}

/* The loader sets the stack pointer back, and jumps to the program. */
static bool starts_program(const struct ptk_thread *th,
			   const struct ptk_transfer *t)
{
	return th->stack.calls.count == 1 && !th->stack.number &&
	       !th->stack.calls.at->resume.ip && t->into != PTK_INTO_BODY &&
	       t->other_module;
}

enum ptk_arrival ptk_thread_follow(struct ptk_thread *th,
				   const struct ptk_transfer *t)
{
	if (ptk_shortcut(&th->stack, ptk_shortcut_for(t), t->to.ip, t))
		return PTK_ARRIVAL_NONE;
	ptk_thread_prepare(th, t);
	if (t->kind == PTK_BRANCH_ENTER)
		return ptk_thread_enter(th, t);
	if (t->catch_count) {
		ptk_thread_land(th, t);
	} else if (t->kind == PTK_BRANCH_CALL) {
		follow_call(th, t);
	} else if (t->kind == PTK_BRANCH_RET) {
		follow_return(th, t);
	} else if (t->kind == PTK_BRANCH_SYSCALL || t->kind == PTK_BRANCH_INT) {
		if (t->off)
			th->paused = *t;
		else
			ptk_stack_begin(&th->stack, t, ptk_point_after(t),
					true);
	} else if (t->kind == PTK_BRANCH_SYSRET || t->kind == PTK_BRANCH_IRET) {
		ptk_thread_leave_kernel(th, t);
	} else if (t->switches && !t->off && !starts_program(th, t)) {
		ptk_thread_jump_away(th, t);
	} else if (!ptk_transfer_stays_in_call(t)) {
		follow_jump(th, t);
	}
	th->outside = t->off;
	th->switching = t->off && t->switches;
	th->fresh = false;
	return PTK_ARRIVAL_NONE;
}
