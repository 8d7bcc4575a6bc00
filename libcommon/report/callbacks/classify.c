/* classify.c - the rules that give an entry its kind.
 *
 * The call tracker says which open call an entry belongs to. This adds what the
 * module's file and the names of the outside functions show.
 */
#include "report/callbacks/classify.h"

#include "calls/follow.h"
#include "calls/line.h"
#include "report/callbacks/dispatched.h"

#include <stdlib.h>

struct thread {
	struct ptk_thread tracked;
	struct ptk_callback_frame
		base; /* stands for the calls from before the trace */
	struct ptk_callback_frame
		other_base; /* and for those below a coroutine */
	enum ptk_doubt base_doubt;
	bool inside, traced;
	bool unbroken; /* the next entry follows from the branches before */
	const char *stub; /* the PLT stub that was last reached */
	const struct ptk_callee
		*binding; /* inside, but reached by the loader */
	const char *after_jump; /* the first callback since a tail jump */
};

struct ptk_classifier {
	struct ptk_tracker tracker;
	struct ptk_sites *sites;
	struct ptk_dispatchers *dispatchers;
	struct ptk_callback_ranking *ranking;
};

/* The frame of the innermost of the first count calls. */
static struct ptk_callback_frame *frame_below(struct thread *t, size_t count)
{
	const struct ptk_call *calls = t->tracked.stack.calls.at;

	if (count)
		return ptk_frame_of(&calls[count - 1]);
	return t->tracked.stack.number ? &t->other_base : &t->base;
}

static struct ptk_callback_frame *top_frame(struct thread *t)
{
	return frame_below(t, t->tracked.stack.calls.count);
}

/* The running stack is the first member of its thread. */
static void begun(void *user, struct ptk_stack *stack)
{
	const struct ptk_call *call = ptk_stack_top(stack);
	size_t below = stack->calls.count - 1;
	const struct ptk_callback_frame *outer;

	(void)user;
	while (below && stack->calls.at[below - 1].state == PTK_CALL_HIDDEN)
		below--;
	outer = frame_below((struct thread *)stack, below);
	*ptk_frame_of(call) = (struct ptk_callback_frame){
		.tally = outer->tally,
		.doubt = outer->doubt,
		.depth = outer->depth + outer->out + call->interrupts
	};
}

/* Only callbacks are watched. */
static void ended(void *user, const struct ptk_stack *stack,
		  const struct ptk_call *call, enum ptk_call_end how)
{
	(void)user;
	(void)how;
	if (!ptk_frame_of(call)->withdrawn)
		ptk_tally_end(ptk_frame_of(call)->tally, call->start,
			      stack->stamp.time);
}

struct ptk_classifier *ptk_classifier_new(struct ptk_sites *sites,
					  struct ptk_dispatchers *dispatchers,
					  struct ptk_callback_ranking *ranking)
{
	struct ptk_classifier *c = PTK_NEW(struct ptk_classifier);

	c->tracker.hooks = (struct ptk_call_hooks){ begun, ended, NULL };
	c->tracker.thread_size = sizeof(struct thread);
	c->sites = sites;
	c->dispatchers = dispatchers;
	c->ranking = ranking;
	return c;
}

void ptk_classifier_free(struct ptk_classifier *c)
{
	if (c)
		ptk_tracker_clear(&c->tracker);
	free(c);
}

struct ptk_tracker *ptk_classifier_tracker(struct ptk_classifier *c)
{
	return &c->tracker;
}

/* Branches that start inside */

static enum ptk_callee_role role_of(const struct ptk_callee *callee)
{
	return callee ? callee->role : PTK_CALLEE_PLAIN;
}

/* The first call through the PLT is by way of the dynamic linker, even if the
 * function is inside too. */
static bool only_binds(struct ptk_classifier *c,
		       const struct ptk_callback_step *step,
		       const struct ptk_callee *callee)
{
	struct ptk_site *site;

	if (!callee || !ptk_site_insn(step->from)->to_resolver)
		return false;
	site = ptk_sites_get(c->sites, ptk_str_of(callee->place));
	return site->inside && !ptk_site_stub(c->sites, site);
}

static void leave(struct ptk_classifier *c, struct thread *t,
		  const struct ptk_callback_step *step,
		  struct ptk_transfer *transfer)
{
	const struct ptk_callee *callee =
		ptk_sites_callee(c->sites, step->from, step->to, t->stub);
	struct ptk_stack *stack = &t->tracked.stack;
	size_t before = stack->calls.count;
	struct ptk_callback_frame old = *top_frame(t);

	if (only_binds(c, step, callee)) {
		t->binding = callee;
		return;
	}
	if (top_frame(t)->tally && callee)
		ptk_tally_call(top_frame(t)->tally, callee->place);
	transfer->switches = role_of(callee) == PTK_CALLEE_SWITCHES;
	if (transfer->switches)
		t->other_base = (struct ptk_callback_frame){ .callee = callee,
							     .out = true };
	ptk_thread_follow(&t->tracked, transfer);
	if (stack->calls.count >= before) {
		top_frame(t)->cause = old.cause;
		top_frame(t)->cause_len = old.cause_len;
		top_frame(t)->out = true;
		top_frame(t)->callee = callee;
	} else if (role_of(callee) != PTK_CALLEE_LEAF) {
		/* A callback has jumped out. The callee will return to that
		 * one's caller unseen, and may call back before it does. */
		top_frame(t)->after_tail_jump = true;
		t->after_jump = NULL;
	}
}

static void follow(struct ptk_classifier *c, struct thread *t,
		   const struct ptk_callback_step *step,
		   struct ptk_transfer *transfer)
{
	struct ptk_stack *stack = &t->tracked.stack;
	const char *stub = step->to ? ptk_site_stub(c->sites, step->to) : NULL;
	bool jump = transfer->kind <= PTK_BRANCH_JMP ||
		    transfer->kind == PTK_BRANCH_ABORT;

	ptk_thread_prepare(&t->tracked, transfer);
	if (transfer->kind == PTK_BRANCH_RET &&
	    ptk_site_insn(step->from)->retpoline) {
		ptk_stack_pop_to(stack, PTK_MAX(stack->calls.count - 1, 1),
				 PTK_END_RETURN);
		transfer->kind = PTK_BRANCH_JMP;
		jump = true;
	}
	if (stub || transfer->kind == PTK_BRANCH_CALL)
		t->stub = stub				      ? stub :
			  ptk_site_stub(c->sites, step->from) ? t->stub :
								NULL;
	if (transfer->kind == PTK_BRANCH_INT)
		transfer->len = (uint8_t)ptk_site_insn(step->from)->trap_size;
	if (jump && !transfer->off)
		/* A callback lasts through its tail calls. */
		ptk_stack_top(stack)->function = transfer->to_function;
	else if (jump && step->to && ptk_site_is_cold(c->sites, step->to))
		top_frame(t)->in_cold = true;
	else if (transfer->off && (jump || transfer->kind == PTK_BRANCH_CALL))
		leave(c, t, step, transfer);
	else
		ptk_thread_follow(&t->tracked, transfer);
}

/* Returns true, with *entry filled, if the branch shows which callback a
 * dispatcher runs. */
static bool follow_dispatch(struct ptk_classifier *c, struct thread *t,
			    const struct ptk_callback_step *step,
			    struct ptk_transfer *transfer,
			    struct ptk_entry *entry)
{
	struct ptk_dispatch_step d = { c->sites, c->dispatchers, c->ranking,
				       &t->tracked.stack, .entry = entry };

	ptk_dispatched_before(&d, step->from);
	follow(c, t, step, transfer);
	ptk_dispatched_after(&d, step->from, step->to, transfer);
	return d.found;
}

/* Entries */

struct arrival {
	struct ptk_classifier *c;
	struct thread *t;
	struct ptk_site *site;
	struct ptk_entry *entry;

	/* From before the tracker has followed it. */
	struct ptk_transfer paused;
	struct ptk_call expected; /* the call that returns here, if any */
	struct ptk_callback_frame top;
	bool had_calls, after_handler;
};

static void decide(const struct arrival *a, enum ptk_entry_kind kind,
		   const char *basis)
{
	a->entry->kind = kind;
	a->entry->basis = basis;
}

static bool cannot_return(enum ptk_callee_role role)
{
	return role == PTK_CALLEE_ENDS || role == PTK_CALLEE_UNWINDS;
}

/* A function that unwinds does not call back, so outside code has caught the
 * jump, and the callback that made it is over. */
static void end_unwinding(struct thread *t)
{
	struct ptk_stack *stack = &t->tracked.stack;
	size_t keep = stack->calls.count;

	if (role_of(top_frame(t)->callee) != PTK_CALLEE_UNWINDS)
		return;
	while (keep && !stack->calls.at[--keep].watched)
		;
	ptk_stack_pop_to(stack, keep, PTK_END_UNWOUND);
	top_frame(t)->after_unwind = true;
}

/* Whether a switch has led to a stack whose outer calls are not known. */
static bool is_unknown(const struct ptk_stack *stack)
{
	return stack->number && stack->partial;
}

/* What a tail jump reached most likely calls one function back, or none. So
 * the doubt ends with the first callback of another. */
static enum ptk_doubt doubt_of(const struct arrival *a,
			       struct ptk_callback_frame *caller,
			       const char *name)
{
	struct thread *t = a->t;

	if (caller->after_tail_jump) {
		t->after_jump = t->after_jump ? t->after_jump : name;
		caller->after_tail_jump = t->after_jump == name;
	}
	if (is_unknown(&t->tracked.stack))
		return PTK_DOUBT_CONTEXT;
	if (caller->after_unwind)
		return PTK_DOUBT_UNWIND;
	if (caller == &t->base && t->base_doubt)
		return t->base_doubt;
	return caller->after_tail_jump ? PTK_DOUBT_TAIL_JUMP : PTK_DOUBT_NONE;
}

static void begin_callback(const struct arrival *a, bool signal)
{
	struct ptk_stack *stack = &a->t->tracked.stack;
	const char *name = ptk_site_name(a->c->sites, a->site);
	struct ptk_callback_frame *frame = top_frame(a->t), none = { 0 };
	struct ptk_entry *entry = a->entry;

	if (signal) {
		frame->cause = a->paused.kind ?: a->top.cause;
		frame->cause_len =
			a->paused.kind ? a->paused.len : a->top.cause_len;
		entry->via = NULL;
	}
	frame->doubt = (uint8_t)doubt_of(
		a, signal ? &none : frame_below(a->t, stack->calls.count - 1),
		name);
	entry->uncertain = ptk_doubt_name(frame->doubt);
	frame->tally = entry->tally = ptk_ranking_count(
		a->c->ranking, name, entry->via, entry->uncertain);
	frame->dispatch = ptk_dispatch_of(a->c->dispatchers, a->site) & 3;
	ptk_stack_top(stack)->watched = true;
	decide(a, PTK_ENTRY_CALLBACK, signal ? "signal" : "function-start");
}

/* The tracker allows for a few bytes either way. Here the lengths are known. */
static void resume(const struct arrival *a, uint64_t address)
{
	const struct ptk_callback_frame *handler = ptk_frame_of(&a->expected);
	uint64_t resume = a->expected.resume.ip;
	uint8_t cause = a->paused.kind;

	a->entry->via = NULL;
	if (a->expected.interrupts &&
	    (!cause || address != a->paused.from.ip + a->paused.len))
		cause = address == resume ||
					address == resume - handler->cause_len ?
				handler->cause :
				PTK_BRANCH_NONE;
	if (cause)
		decide(a, PTK_ENTRY_RESUME,
		       cause == PTK_BRANCH_SYSCALL ? "syscall" : "interrupt");
	else
		decide(a, PTK_ENTRY_NONLOCAL, "signal");
}

/* The way out was before the trace began, or in a gap, or on another stack. */
static void by_code_alone(const struct arrival *a, enum ptk_arrival how)
{
	struct ptk_insn_facts before = { 0 };
	enum ptk_callee_role role;

	if (a->site->code)
		before = ptk_code_insn_before(a->site->code, a->site->offset);
	role = ptk_callee_role(before.callee);
	if (how == PTK_ARRIVAL_LOST && a->had_calls)
		a->t->base_doubt = PTK_DOUBT_CONTEXT;
	if (role == PTK_CALLEE_SAVES ||
	    (how == PTK_ARRIVAL_JUMPED && !a->site->code)) {
		decide(a, PTK_ENTRY_NONLOCAL, "setjmp");
	} else if (role == PTK_CALLEE_SWITCHES ||
		   (how == PTK_ARRIVAL_SWITCHED && !a->site->code)) {
		decide(a, PTK_ENTRY_NONLOCAL, "context-switch");
	} else if (before.syscall) {
		decide(a, PTK_ENTRY_RESUME, "after-syscall");
	} else if (before.call && !cannot_return(role) &&
		   !ptk_site_arrival(a->site)->after_dead_end) {
		a->entry->via = NULL;
		decide(a, PTK_ENTRY_RETURN, "after-call");
	} else {
		a->entry->via = NULL;
		decide(a, PTK_ENTRY_UNKNOWN,
		       !a->t->traced   ? "trace-start" :
		       !a->t->unbroken ? "gap" :
		       a->site->code   ? "no-match" :
					 "no-file");
	}
}

static void name_kind(const struct arrival *a, enum ptk_arrival how,
		      uint64_t address)
{
	const struct ptk_callee *callee = ptk_frame_of(&a->expected)->callee;

	if (how == PTK_ARRIVAL_RESUMED) {
		resume(a, address);
	} else if (how == PTK_ARRIVAL_RETURNED) {
		a->entry->via = callee ? callee->place : NULL;
		decide(a, PTK_ENTRY_RETURN, "pending-call");
	} else if (how == PTK_ARRIVAL_LANDED) {
		a->t->base.after_unwind |= a->t->tracked.stack.calls.at->unseen;
		decide(a, PTK_ENTRY_NONLOCAL, "landing-pad");
	} else if (how == PTK_ARRIVAL_CALLED || how == PTK_ARRIVAL_SIGNALLED) {
		begin_callback(a, how == PTK_ARRIVAL_SIGNALLED);
	} else if (how == PTK_ARRIVAL_STAYED && a->top.in_cold) {
		top_frame(a->t)->in_cold = false;
		decide(a, PTK_ENTRY_RESUME, "cold-part");
	} else if (how == PTK_ARRIVAL_STAYED && a->after_handler) {
		decide(a, PTK_ENTRY_NONLOCAL, "signal");
	} else {
		by_code_alone(a, how);
	}
}

static void arrive(struct ptk_classifier *c, struct thread *t,
		   struct ptk_site *site, struct ptk_transfer *transfer,
		   struct ptk_entry *entry)
{
	const struct ptk_arrival_facts *facts = ptk_site_arrival(site);
	struct ptk_stack *stack = &t->tracked.stack;
	struct arrival a = { c, t, site, entry, .paused = t->tracked.paused };
	const struct ptk_call *call;

	ptk_ranking_activity(c->ranking, stack->stamp.time);
	if (t->binding && t->binding->place == ptk_site_name(c->sites, site)) {
		*entry = (struct ptk_entry){ PTK_ENTRY_CALLBACK, "lazy-binding",
					     .via = t->binding->place,
					     .depth = top_frame(t)->depth };
		ptk_stack_top(stack)->function = transfer->to_function;
		t->binding = NULL;
		return;
	}
	if (facts->function_start && !facts->catch_count && !a.paused.kind)
		end_unwinding(t);
	if ((call = ptk_thread_expecting(&t->tracked, transfer->to.ip)))
		a.expected = *call;
	call = ptk_stack_top(stack);
	a.top = *top_frame(t);
	a.had_calls = call;
	a.after_handler = call && call->state == PTK_CALL_HIDDEN;
	*entry = (struct ptk_entry){ .via = a.top.callee ? a.top.callee->place :
							   NULL };

	transfer->into = facts->function_start ? PTK_INTO_ENTRY : PTK_INTO_BODY;
	transfer->catches = facts->catches;
	transfer->catch_count = facts->catch_count;
	transfer->dead_end =
		facts->after_dead_end ||
		cannot_return(role_of(ptk_frame_of(&a.expected)->callee));
	name_kind(&a, ptk_thread_follow(&t->tracked, transfer),
		  transfer->to.ip);
	entry->depth = top_frame(t)->depth;
	if (is_unknown(stack))
		entry->uncertain = ptk_doubt_name(PTK_DOUBT_CONTEXT);
}

/* The branch as a trace of the scope alone would show it. */
static struct ptk_transfer filter(struct ptk_classifier *c,
				  const struct ptk_callback_step *step,
				  bool from_inside, bool to_inside)
{
	const struct ptk_transfer *t = &step->transfer;

	return (struct ptk_transfer){
		.from.ip =
			from_inside && (t->len || t->kind != PTK_BRANCH_CALL) ?
				t->from.ip :
				0,
		.to.ip = to_inside ? t->to.ip : 0,
		.from_function = from_inside ?
					 ptk_site_function(c->sites, step->from,
							   t->from.ip) :
					 0,
		.to_function = to_inside ? ptk_site_function(c->sites, step->to,
							     t->to.ip) :
					   0,
		.kind = from_inside ? t->kind : PTK_BRANCH_ENTER,
		.into = t->kind == PTK_BRANCH_CALL ? PTK_INTO_ENTRY :
						     PTK_INTO_BODY,
		.len = t->len,
		.off = !to_inside,
		.watched = true,
	};
}

bool ptk_classify(struct ptk_classifier *c,
		  const struct ptk_callback_step *step, struct ptk_entry *entry)
{
	bool from_inside = step->from && step->from->inside;
	bool to_inside = !step->transfer.off && step->to && step->to->inside;
	struct thread *t = (struct thread *)ptk_tracker_thread(&c->tracker,
							       &step->stamp, 0);
	struct ptk_transfer transfer = filter(c, step, from_inside, to_inside);
	bool dispatched = false;

	ptk_thread_check_order(&t->tracked, &step->stamp);
	c->tracker.breaks += t->inside != from_inside && t->traced &&
			     !t->tracked.fresh && !t->tracked.after_gap;
	/* No way out was seen, so some of the trace is missing. */
	if (t->inside && !from_inside && !t->tracked.fresh)
		ptk_tracker_gap(&c->tracker, &step->stamp);
	if (t->tracked.fresh) {
		t->traced = false;
		t->base_doubt = PTK_DOUBT_NONE;
	} else if (t->tracked.after_gap) {
		t->unbroken = false;
		t->base_doubt = PTK_DOUBT_GAP;
	}
	if (t->tracked.fresh || t->tracked.after_gap)
		t->base = (struct ptk_callback_frame){ 0 };
	t->tracked.after_gap = false;
	t->tracked.stack.stamp = step->stamp;
	t->inside = to_inside;
	if (from_inside)
		dispatched = follow_dispatch(c, t, step, &transfer, entry);
	else if (to_inside)
		arrive(c, t, step->to, &transfer, entry);
	if (from_inside || to_inside)
		t->traced = t->unbroken = true;
	return dispatched || (to_inside && !from_inside);
}
