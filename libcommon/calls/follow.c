/* follow.c - what one branch does to a thread's calls.
 *
 * Where the rules here cannot prove which calls are still open, they give all
 * of them up. The stack then starts again with the function that runs, and
 * finds its callers as it returns to them.
 */
#include "calls/follow.h"

#include "calls/shortcuts.h"

#define NOWHERE SIZE_MAX
/* How far down the stack a search goes that may fail again and again. */
#define REACH ((size_t)4096)
/* A retpoline's call, trap and return lie within this many bytes. */
#define RETPOLINE_BYTES 32

static const struct ptk_code_point no_point;

static struct ptk_code_point after(const struct ptk_transfer *t)
{
	return (struct ptk_code_point){ t->from.ip + t->len, t->from.owner };
}

static void tell_begun(struct ptk_stack *s)
{
	s->hooks->begun(s->hooks->user, s);
}

static struct ptk_call *begin(struct ptk_stack *s, const struct ptk_transfer *t,
			      struct ptk_code_point resume, bool interrupts)
{
	struct ptk_call *call = ptk_stack_push(s, t, resume);

	call->state = ptk_state_after(t);
	call->interrupts = interrupts;
	tell_begun(s);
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

static void end_top(struct ptk_thread *th, enum ptk_call_end how)
{
	if (th->stack.calls.count == 1)
		end_outermost(th, how);
	else
		ptk_stack_pop_to(&th->stack, th->stack.calls.count - 1, how);
}

static void start_again(struct ptk_thread *th, const struct ptk_transfer *t,
			enum ptk_call_end how)
{
	uint64_t since = th->stack.since;

	ptk_thread_lose_track(th, how);
	/* What calls were unwound to has been open all along. */
	th->stack.since = how == PTK_END_UNWOUND ? since : th->stack.stamp.time;
	ptk_stack_push_unseen(&th->stack, t->to, t->to_function);
}

/* An interrupted system call may be restarted, or a faulting int3 passed. */
static bool is_near(uint64_t resume, uint64_t to)
{
	return to - resume + PTK_SYSCALL_LENGTH <= 2 * PTK_SYSCALL_LENGTH;
}

static bool resumes(const struct ptk_call *call, uint64_t to)
{
	return call->interrupts ? is_near(call->resume.ip, to) :
				  to && to == call->resume.ip;
}

const struct ptk_call *ptk_thread_expecting(const struct ptk_thread *th,
					    uint64_t address)
{
	const struct ptk_stack *s = &th->stack;

	for (size_t n = 1; n <= PTK_MIN(s->calls.count, REACH); n++)
		if (resumes(&s->calls.at[s->calls.count - n], address))
			return &s->calls.at[s->calls.count - n];
	return NULL;
}

/* The thread is in the function of t's target, and the stack is empty. */
static void search_on(struct ptk_thread *th, const struct ptk_transfer *t)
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

/* Ends a call that returns to t's target, and those above it. */
static void return_from(struct ptk_thread *th, const struct ptk_call *call,
			const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	size_t keep = (size_t)(call - s->calls.at);

	/* A callback that untraced code jumped to returns in its stead. */
	ptk_stack_pop_to(s, keep + 1,
			 ptk_stack_top(s)->resume.ip ? PTK_END_UNWOUND :
						       PTK_END_RETURN);
	end_top(th, PTK_END_RETURN);
	if (keep) {
		ptk_stack_top(s)->returns |= ptk_return_bits(t->to.ip);
		return;
	}
	ptk_search_narrow(&th->search, &th->process->parked,
			  t->off ? 0 : t->to.ip);
	search_on(th, t);
}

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

static void land(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	size_t i = s->calls.count;

	while (i && !lands_from(&s->calls.at[i - 1], t))
		i--;
	if (i > 1)
		ptk_stack_pop_to(s, i - 1, PTK_END_UNWOUND);
	else
		start_again(th, t, PTK_END_UNWOUND);
}

/* longjmp and stack switches */

/* Counts the open calls of the target's function, and finds the innermost.
 * With saved, only those in which a callee has returned to the target count,
 * as setjmp has. */
static size_t count_calls(const struct ptk_stack *s,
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

static void switch_stack(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_parked *parked = &th->process->parked;
	struct ptk_stack *s = &th->stack;

	park(th);
	if (t->into == PTK_INTO_ENTRY &&
	    !ptk_parked_waits_at(parked, t->to.ip)) {
		s->number = ++th->tracker->stacks;
		s->partial = false;
		begin(s, t, no_point, false);
		return;
	}
	if (!th->unidentified_number)
		th->unidentified_number = ++th->tracker->stacks;
	s->number = th->unidentified_number;
	s->unidentified = true;
	ptk_search_start(&th->search, parked, t, s->stamp.time);
	search_on(th, t);
}

/* The branch leaves by no call's return address. Most often that is a longjmp
 * within the thread's only stack. */
static void jump_away(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	size_t found = NOWHERE;

	if (!th->process->parked.groups.count && !s->unidentified &&
	    !resumes(ptk_stack_top(s), t->to.ip)) {
		size_t saved = count_calls(s, t, true, SIZE_MAX, &found);
		size_t open =
			saved ?: count_calls(s, t, false, SIZE_MAX, &found);
		/* Lines from before there were tags do not tell a longjmp. */
		bool unwinds = t->after_setjmp ||
			       (!t->switches && t->kind <= PTK_BRANCH_JMP);

		if (saved == 1 || (open == 1 && (unwinds || !t->switches))) {
			ptk_stack_pop_to(s, found + 1, PTK_END_UNWOUND);
			return;
		}
		if (!open && ((unwinds && s->partial) ||
			      (t->kind == PTK_BRANCH_ENTER))) {
			start_again(th, t,
				    unwinds ? PTK_END_UNWOUND : PTK_END_OPEN);
			return;
		}
	}
	switch_stack(th, t);
}

/* Jumps and returns */

/* The top call was on its way to a function, and this branch takes it on. */
static void leave_stub(struct ptk_stack *s, const struct ptk_transfer *t)
{
	struct ptk_call *top = ptk_stack_top(s);

	if (t->into == PTK_INTO_BINDER || !t->to.ip)
		return;
	top->entry = t->to;
	top->function = t->to_function;
	top->state = ptk_state_after(t);
	tell_begun(s);
}

static void tail_call(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_call old = *ptk_stack_top(&th->stack);

	end_top(th, PTK_END_TAIL);
	begin(&th->stack, t, old.resume, old.interrupts)->on_other_stack =
		old.on_other_stack;
}

static void follow_jump(struct ptk_thread *th, const struct ptk_transfer *t)
{
	struct ptk_stack *s = &th->stack;
	const struct ptk_call *top = ptk_stack_top(s);
	size_t found;

	if (t->off && !top->resume.ip) {
		/* No branch will show when the untraced code returns. */
		end_top(th, top->state ? PTK_END_OPEN : PTK_END_TAIL);
		if (!s->calls.count)
			ptk_thread_stop_search(th);
	} else if (t->into == PTK_INTO_PART) {
		return;
	} else if (top->state == PTK_CALL_IN_STUB ||
		   (top->state == PTK_CALL_HIDDEN && !top->interrupts)) {
		leave_stub(s, t);
	} else if (t->into == PTK_INTO_BINDER ||
		   (t->into == PTK_INTO_BODY &&
		    t->to_function == top->function)) {
		return;
	} else if (t->into == PTK_INTO_BODY && !t->off &&
		   ((t->other_module && s->partial) ||
		    count_calls(s, t, !t->other_module, REACH, &found))) {
		jump_away(th, t);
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
		jump_away(th, t);
	} else if (resumes(top, t->to.ip) ||
		   (!top->resume.ip && (t->off || s->calls.count == 1))) {
		return_from(th, top, t);
	} else if (top->interrupts && top->state != PTK_CALL_HIDDEN) {
		/* A signal handler returns to the code that calls sigreturn. */
		ptk_stack_hide_top(s);
	} else if (s->calls.count > 1 && ends_retpoline(top, t)) {
		end_top(th, PTK_END_RETURN);
		if (resumes(ptk_stack_top(s), t->to.ip) &&
		    t->into != PTK_INTO_ENTRY)
			return_from(th, ptk_stack_top(s), t);
		else
			follow_jump(th, t);
	} else if (!ptk_parked_waits_at(&th->process->parked, t->to.ip) &&
		   (call = ptk_thread_expecting(th, t->to.ip))) {
		return_from(th, call, t);
	} else if (t->off) {
		/* Only a call that untraced code made can return there. */
		while (top > s->calls.at && top->resume.ip)
			top--;
		return_from(th, top, t);
	} else {
		jump_away(th, t);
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
		ptk_stack_push(s, t, after(t))->state = PTK_CALL_HIDDEN;
		return;
	}
	top->left_its_stack |= switches;
	begin(s, t, after(t), false)->on_other_stack = switches;
}

/* Signals, and the ways back from the kernel and from untraced code */

/* After sigreturn, the next handler takes the place of the one before. */
static void begin_handler(struct ptk_thread *th, const struct ptk_transfer *t,
			  struct ptk_transfer cause)
{
	const struct ptk_call *top = ptk_stack_top(&th->stack);
	struct ptk_code_point resume = after(&cause);
	struct ptk_transfer call = *t;

	call.from = cause.from;
	if (top && top->interrupts &&
	    (top->state == PTK_CALL_HIDDEN || !cause.kind)) {
		call.from = top->site;
		resume = top->resume;
		end_top(th, PTK_END_RETURN);
	}
	begin(&th->stack, &call, resume, true);
}

static void follow_kernel_return(struct ptk_thread *th,
				 const struct ptk_transfer *t)
{
	const struct ptk_call *call = ptk_thread_expecting(th, t->to.ip);

	if (call)
		return_from(th, call, t);
	else if (t->into == PTK_INTO_ENTRY &&
		 ptk_stack_top(&th->stack)->interrupts)
		begin_handler(th, t, (struct ptk_transfer){ 0 });
	else
		start_again(th, t, PTK_END_OPEN);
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
	begin(s, t, no_point, false);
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

		return_from(th, call, t);
		return interrupted ? PTK_ARRIVAL_RESUMED : PTK_ARRIVAL_RETURNED;
	}
	if (count_calls(s, t, true, SIZE_MAX, &found)) {
		jump_away(th, t);
		return PTK_ARRIVAL_JUMPED;
	}
	/* A handler may change the ip that sigreturn goes to. */
	if (s->calls.count > 1 && ptk_stack_top(s)->state == PTK_CALL_HIDDEN)
		end_top(th, PTK_END_RETURN);
	if (t->to_function && t->to_function == ptk_stack_top(s)->function)
		return PTK_ARRIVAL_STAYED;
	jump_away(th, t);
	return PTK_ARRIVAL_LOST;
}

/* The order matters. An interrupt may strike at any address. A landing pad
 * may follow the call that throws, and a function one that never returns. */
static enum ptk_arrival follow_entry(struct ptk_thread *th,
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
	if (top && paused.kind && is_near(after(&paused).ip, t->to.ip))
		return PTK_ARRIVAL_RESUMED;
	if (top && top->interrupts && resumes(top, t->to.ip)) {
		return_from(th, top, t);
		return PTK_ARRIVAL_RESUMED;
	}
	if (top && t->catch_count) {
		land(th, t);
		return PTK_ARRIVAL_LANDED;
	}
	if (top && !paused.kind && !switching && !t->dead_end &&
	    resumes(top, t->to.ip)) {
		return_from(th, top, t);
		return PTK_ARRIVAL_RETURNED;
	}
	if (switching || ptk_parked_waits_at(&th->process->parked, t->to.ip)) {
		switch_stack(th, t);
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
	begin(s, t, no_point, false);
	return PTK_ARRIVAL_CALLED;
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
		return follow_entry(th, t);
	if (t->catch_count) {
		land(th, t);
	} else if (t->kind == PTK_BRANCH_CALL) {
		follow_call(th, t);
	} else if (t->kind == PTK_BRANCH_RET) {
		follow_return(th, t);
	} else if (t->kind == PTK_BRANCH_SYSCALL || t->kind == PTK_BRANCH_INT) {
		if (t->off)
			th->paused = *t;
		else
			begin(&th->stack, t, after(t), true);
	} else if (t->kind == PTK_BRANCH_SYSRET || t->kind == PTK_BRANCH_IRET) {
		follow_kernel_return(th, t);
	} else if (t->switches && !t->off && !starts_program(th, t)) {
		jump_away(th, t);
	} else if (!ptk_transfer_stays_in_call(t)) {
		follow_jump(th, t);
	}
	th->outside = t->off;
	th->switching = t->off && t->switches;
	th->fresh = false;
	return PTK_ARRIVAL_NONE;
}
