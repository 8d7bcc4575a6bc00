/* classify.c - the rules that give an entry its kind. */
#include "report/callbacks/classify.h"

#include "report/callbacks/frames.h"

#include <stdlib.h>

/* The most stacks that a thread keeps for swapcontext to come back to. */
#define SUSPENDED_MAX 1024
#define SYSCALL_SIZE 2

struct thread {
	struct ptk_frames frames;
	PTK_VEC(struct ptk_frames) suspended; /* oldest first */
	bool switching; /* the last of those was suspended just now */
	bool inside;
	bool handled; /* a handler has run since the last interrupt */
	const char *broke; /* why the next entry may be anywhere, or NULL */
	uint64_t gaps; /* of the classifier's, those that it has taken */
	uint64_t now;
};

struct ptk_classifier {
	struct ptk_sites *sites;
	struct ptk_callback_ranking *ranking;
	struct ptk_map threads;
	uint64_t gaps; /* that may be in any thread */
};

static const char *const doubt_names[] = {
	[PTK_DOUBT_TAIL_JUMP] = "tail-jump",
	[PTK_DOUBT_UNWIND] = "unwind",
	[PTK_DOUBT_CONTEXT] = "context",
	[PTK_DOUBT_GAP] = "gap",
};

/* Threads */

static void drop_suspended(struct thread *t)
{
	for (size_t i = 0; i < t->suspended.count; i++)
		ptk_frames_free(&t->suspended.at[i], t->now);
	t->suspended.count = 0;
	t->switching = false;
}

static void free_thread(void *thread)
{
	struct thread *t = thread;

	if (!t)
		return;
	drop_suspended(t);
	free(t->suspended.at);
	ptk_frames_free(&t->frames, t->now);
	free(t);
}

static void lose_track(struct thread *t)
{
	drop_suspended(t);
	ptk_frames_reset(&t->frames, PTK_DOUBT_GAP, t->now);
	t->inside = false;
	t->broke = "gap";
}

static struct thread *thread_of(struct ptk_classifier *c, int32_t tid)
{
	struct thread *t = ptk_map_get(&c->threads, (uint32_t)tid);

	if (!t) {
		t = PTK_NEW(struct thread);
		t->broke = "trace-start";
		t->gaps = c->gaps;
		ptk_frames_reset(&t->frames, PTK_DOUBT_NONE, PTK_NO_TIME);
		ptk_map_put(&c->threads, (uint32_t)tid, t);
	}
	if (t->gaps != c->gaps)
		lose_track(t);
	t->gaps = c->gaps;
	return t;
}

struct ptk_classifier *ptk_classifier_new(struct ptk_sites *sites,
					  struct ptk_callback_ranking *ranking)
{
	struct ptk_classifier *c = PTK_NEW(struct ptk_classifier);

	c->sites = sites;
	c->ranking = ranking;
	return c;
}

void ptk_classifier_free(struct ptk_classifier *c)
{
	if (c)
		ptk_classifier_end(c, -1);
	free(c);
}

void ptk_classifier_gap(struct ptk_classifier *c, int32_t tid)
{
	if (tid < 0)
		c->gaps++;
	else
		lose_track(thread_of(c, tid));
}

void ptk_classifier_end(struct ptk_classifier *c, int32_t tid)
{
	if (tid < 0)
		ptk_map_clear(&c->threads, free_thread);
	else
		free_thread(ptk_map_remove(&c->threads, (uint32_t)tid));
}

/* Branches that start inside */

static enum ptk_callee_role role_of(const struct ptk_callee *callee)
{
	return callee ? callee->role : PTK_CALLEE_PLAIN;
}

static void pop(struct thread *t)
{
	if (t->frames.list.count > 1)
		ptk_frames_cut(&t->frames, t->frames.list.count - 1, t->now);
}

static struct ptk_entry_frame *push(struct thread *t, enum ptk_frame_kind kind,
				    const struct ptk_callback_step *step,
				    unsigned size)
{
	struct ptk_entry_frame *frame =
		ptk_frames_push(&t->frames, kind, t->now);

	frame->ip = step->ip;
	frame->resume = step->ip + size;
	frame->code = step->from->code;
	frame->offset = step->from->offset;
	return frame;
}

static void follow_call(struct thread *t, const struct ptk_callback_step *step)
{
	/* A call to the next instruction only fetches the ip. */
	if (step->len && step->target == step->ip + step->len)
		return;
	if (step->len)
		push(t, PTK_FRAME_CALL, step, step->len);
	else
		push(t, PTK_FRAME_CALL, step, 0)->resume = 0;
}

static void follow_return(struct thread *t,
			  const struct ptk_callback_step *step, bool leaves)
{
	size_t index = leaves ? ptk_frames_callback(&t->frames) :
				ptk_frames_expecting(&t->frames, step->target);

	if (index)
		ptk_frames_cut(&t->frames, index, t->now);
	else if (leaves)
		ptk_frames_reset(&t->frames, t->frames.list.at[0].doubt,
				 t->now);
	else if (ptk_frames_top(&t->frames)->kind == PTK_FRAME_CALLBACK)
		pop(t);
}

/* Puts the stack aside, and starts one for whatever runs next. */
static void suspend(struct thread *t, const struct ptk_callee *callee)
{
	struct ptk_entry_frame *frame;

	if (t->suspended.count == SUSPENDED_MAX)
		drop_suspended(t);
	*PTK_PUSH(t->suspended) = t->frames;
	t->switching = true;
	t->frames = (struct ptk_frames){ 0 };
	ptk_frames_reset(&t->frames, PTK_DOUBT_NONE, t->now);
	frame = ptk_frames_push(&t->frames, PTK_FRAME_CALL, t->now);
	frame->out = true;
	frame->callee = callee;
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

/* The function under the top frame is now an outside one. */
static void leave_by_jump(struct ptk_classifier *c, struct thread *t,
			  const struct ptk_callback_step *step)
{
	struct ptk_entry_frame *top = ptk_frames_top(&t->frames);
	const struct ptk_callee *callee =
		ptk_sites_callee(c->sites, step->from, step->to, top->stub);

	if (only_binds(c, step, callee)) {
		top = ptk_frames_push(&t->frames, PTK_FRAME_BINDING, t->now);
		top->out = true;
		top->callee = callee;
		return;
	}
	if (top->tally && callee)
		ptk_tally_call(top->tally, callee->place);
	if (top->kind == PTK_FRAME_CALL) {
		top->out = true;
		top->callee = callee;
		if (role_of(callee) == PTK_CALLEE_SWITCHES)
			suspend(t, callee);
		return;
	}
	/* The callee will return to the callback's caller, unseen. Keeping the
	 * frame would make every later callback look nested in this one. */
	if (top->kind == PTK_FRAME_CALLBACK)
		pop(t);
	top = ptk_frames_top(&t->frames);
	if (role_of(callee) != PTK_CALLEE_LEAF && !top->doubt)
		top->doubt = PTK_DOUBT_TAIL_JUMP;
}

static void follow_jump(struct ptk_classifier *c, struct thread *t,
			const struct ptk_callback_step *step, bool leaves)
{
	const char *stub = step->to ? ptk_site_stub(c->sites, step->to) : NULL;

	if (stub)
		ptk_frames_top(&t->frames)->stub = stub;
	if (!leaves)
		return;
	if (step->kind != PTK_BRANCH_CALL && step->to &&
	    ptk_site_is_cold(c->sites, step->to))
		push(t, PTK_FRAME_COLD, step, 0)->resume = 0;
	else
		leave_by_jump(c, t, step);
}

static void interrupt(struct thread *t, const struct ptk_callback_step *step)
{
	if (step->kind == PTK_BRANCH_SYSCALL)
		push(t, PTK_FRAME_SYSCALL, step, SYSCALL_SIZE)->out = true;
	else
		push(t, PTK_FRAME_INTERRUPT, step,
		     ptk_site_insn(step->from)->trap_size)
			->out = true;
	t->handled = false;
}

static void follow(struct ptk_classifier *c, struct thread *t,
		   const struct ptk_callback_step *step, bool leaves)
{
	switch (step->kind) {
	case PTK_BRANCH_CALL:
		follow_call(t, step);
		follow_jump(c, t, step, leaves);
		break;
	case PTK_BRANCH_RET:
		if (!ptk_site_insn(step->from)->retpoline) {
			follow_return(t, step, leaves);
			break;
		}
		pop(t);
		follow_jump(c, t, step, leaves);
		break;
	case PTK_BRANCH_INT:
	case PTK_BRANCH_SYSCALL:
		interrupt(t, step);
		break;
	case PTK_BRANCH_IRET:
	case PTK_BRANCH_SYSRET:
		follow_return(t, step, leaves);
		break;
	default:
		follow_jump(c, t, step, leaves);
	}
}

/* Entries. Each rule returns false if it does not apply. */

struct arrival {
	struct ptk_classifier *c;
	struct thread *t;
	struct ptk_frames *frames;
	uint64_t address;
	struct ptk_site *site;
	const struct ptk_arrival *facts;
	struct ptk_entry *entry;
};

static bool decide(const struct arrival *a, enum ptk_entry_kind kind,
		   const char *basis)
{
	a->entry->kind = kind;
	a->entry->basis = basis;
	return true;
}

static bool is_pause(const struct ptk_entry_frame *frame)
{
	return frame->kind == PTK_FRAME_INTERRUPT ||
	       frame->kind == PTK_FRAME_SYSCALL;
}

/* Control comes back to a frame that was waiting for it. */
static bool come_back(const struct arrival *a, size_t index)
{
	struct ptk_entry_frame frame = a->frames->list.at[index];

	ptk_frames_cut(a->frames, index, a->t->now);
	a->entry->via = frame.callee ? frame.callee->place : NULL;
	if (is_pause(&frame))
		return decide(a, PTK_ENTRY_RESUME,
			      frame.kind == PTK_FRAME_SYSCALL ? "syscall" :
								"interrupt");
	if (role_of(frame.callee) == PTK_CALLEE_SAVES)
		ptk_frames_save_point(a->frames, a->address);
	return decide(a, PTK_ENTRY_RETURN, "pending-call");
}

/* First, since an interrupt may strike anywhere. A system call may be run
 * again; and if it is sigreturn, it goes to the pause before it. */
static bool after_pause(const struct arrival *a)
{
	size_t i = a->frames->list.count - 1;

	for (int tries = 0; tries < 2; tries++, i--) {
		const struct ptk_entry_frame *frame = &a->frames->list.at[i];

		if (!is_pause(frame))
			break;
		if (frame->ip == a->address || frame->resume == a->address)
			return come_back(a, i);
	}
	return false;
}

/* Before returns, since a pad often follows the call that throws; and before
 * callbacks, since it may start a .cold part. */
static bool at_landing_pad(const struct arrival *a)
{
	size_t i = a->frames->list.count - 1;

	if (!a->facts->landing_pad)
		return false;
	for (; i; i--) {
		const struct ptk_entry_frame *frame = &a->frames->list.at[i];

		if (frame->code == a->site->code &&
		    ptk_code_lands_at(frame->code, frame->offset,
				      a->site->offset))
			break;
	}
	if (i)
		ptk_frames_cut(a->frames, i, a->t->now);
	else
		ptk_frames_reset(a->frames, PTK_DOUBT_UNWIND, a->t->now);
	return decide(a, PTK_ENTRY_NONLOCAL, "landing-pad");
}

static bool cannot_return(const struct arrival *a, enum ptk_callee_role role)
{
	return role == PTK_CALLEE_ENDS || role == PTK_CALLEE_UNWINDS ||
	       a->facts->after_dead_end;
}

/* What follows a call that never returns may be the next function. */
static bool after_last_call(const struct arrival *a)
{
	const struct ptk_entry_frame *top = ptk_frames_top(a->frames);

	return top->resume && top->resume == a->address &&
	       !cannot_return(a, role_of(top->callee)) &&
	       come_back(a, a->frames->list.count - 1);
}

static bool after_setjmp(const struct arrival *a)
{
	return ptk_frames_restore_point(a->frames, a->address, a->t->now) &&
	       decide(a, PTK_ENTRY_NONLOCAL, "setjmp");
}

/* Coroutines often wait at one address. The one that has waited longest is
 * the likeliest, and the one that has just left is the least likely. */
static bool after_switch(const struct arrival *a)
{
	struct thread *t = a->t;
	size_t count = t->suspended.count, first = count, rivals = 0;

	for (size_t i = 0; i < count; i++) {
		if (ptk_frames_top(&t->suspended.at[i])->resume != a->address)
			continue;
		if (first == count)
			first = i;
		else if (!t->switching || i + 1 < count)
			rivals++;
	}
	if (first == count)
		return false;
	ptk_frames_free(a->frames, t->now);
	*a->frames = t->suspended.at[first];
	memmove(&t->suspended.at[first], &t->suspended.at[first + 1],
		(--t->suspended.count - first) * sizeof(*a->frames));
	pop(t);
	if (rivals) {
		a->frames->guessed = a->frames->list.count;
		for (size_t i = 0; i < t->suspended.count; i++)
			if (ptk_frames_top(&t->suspended.at[i])->resume ==
			    a->address)
				t->suspended.at[i].guessed =
					t->suspended.at[i].list.count;
	}
	return decide(a, PTK_ENTRY_NONLOCAL, "context-switch");
}

/* A function that unwinds does not call back, so outside code has caught the
 * jump, and the callback that made it is over. */
static void end_unwinding(const struct arrival *a)
{
	size_t index;

	if (role_of(ptk_frames_top(a->frames)->callee) != PTK_CALLEE_UNWINDS)
		return;
	index = ptk_frames_callback(a->frames);
	ptk_frames_cut(a->frames, PTK_MAX(index, 1), a->t->now);
	ptk_frames_top(a->frames)->doubt = PTK_DOUBT_UNWIND;
}

static bool at_function_start(const struct arrival *a)
{
	const char *name, *basis = "function-start";
	struct ptk_entry *entry = a->entry;
	struct ptk_entry_frame *top;

	if (!a->facts->function_start)
		return false;
	end_unwinding(a);
	top = ptk_frames_top(a->frames);
	name = ptk_site_name(a->c->sites, a->site);
	entry->via = top->callee ? top->callee->place : NULL;
	if (top->kind == PTK_FRAME_BINDING && entry->via == name) {
		pop(a->t);
		return decide(a, PTK_ENTRY_CALLBACK, "lazy-binding");
	}
	if (is_pause(top)) {
		a->t->handled = true;
		basis = "signal";
	}
	entry->uncertain = doubt_names[a->frames->guessed ? PTK_DOUBT_CONTEXT :
							    top->doubt];
	entry->tally = ptk_ranking_count(a->c->ranking, name, entry->via,
					 entry->uncertain);
	ptk_frames_push(a->frames, PTK_FRAME_CALLBACK, a->t->now)->tally =
		entry->tally;
	return decide(a, PTK_ENTRY_CALLBACK, basis);
}

/* Outside code has abandoned the frames above. */
static bool after_earlier_call(const struct arrival *a)
{
	size_t index = ptk_frames_expecting(a->frames, a->address);

	return index &&
	       !cannot_return(a, role_of(a->frames->list.at[index].callee)) &&
	       come_back(a, index);
}

/* Control comes back, but not to where it left. */
static bool after_detour(const struct arrival *a)
{
	const struct ptk_entry_frame *top = ptk_frames_top(a->frames);
	bool cold = top->kind == PTK_FRAME_COLD;

	if (!cold && !(is_pause(top) && a->t->handled && !top->doubt))
		return false;
	pop(a->t);
	return cold ? decide(a, PTK_ENTRY_RESUME, "cold-part") :
		      decide(a, PTK_ENTRY_NONLOCAL, "signal");
}

/* The way out was before the trace began, or in a gap, or on another stack.
 * The frames that there are, then, are not this code's. */
static bool by_code_alone(const struct arrival *a)
{
	struct ptk_insn_facts before = { 0 };
	enum ptk_callee_role role;
	enum ptk_doubt doubt = a->frames->list.count > 1 ?
				       PTK_DOUBT_CONTEXT :
				       a->frames->list.at[0].doubt;

	if (a->site->code)
		before = ptk_code_insn_before(a->site->code, a->site->offset);
	role = ptk_callee_role(before.callee);
	ptk_frames_reset(a->frames, doubt, a->t->now);
	if (before.syscall)
		return decide(a, PTK_ENTRY_RESUME, "after-syscall");
	if (!before.call || cannot_return(a, role))
		return decide(a, PTK_ENTRY_UNKNOWN,
			      a->t->broke   ? a->t->broke :
			      a->site->code ? "no-match" :
					      "no-file");
	if (role == PTK_CALLEE_SAVES) {
		ptk_frames_save_point(a->frames, a->address);
		return decide(a, PTK_ENTRY_NONLOCAL, "setjmp");
	}
	if (role == PTK_CALLEE_SWITCHES)
		return decide(a, PTK_ENTRY_NONLOCAL, "context-switch");
	a->entry->via = NULL;
	return decide(a, PTK_ENTRY_RETURN, "after-call");
}

static void arrive(struct ptk_classifier *c, struct thread *t,
		   const struct ptk_callback_step *step,
		   struct ptk_entry *entry)
{
	static bool (*const rules[])(const struct arrival *) = {
		after_pause,	    at_landing_pad, after_last_call,
		after_setjmp,	    after_switch,   at_function_start,
		after_earlier_call, after_detour,   by_code_alone,
	};
	struct arrival a = { .c = c,
			     .t = t,
			     .frames = &t->frames,
			     .address = step->target,
			     .site = step->to,
			     .facts = ptk_site_arrival(step->to),
			     .entry = entry };
	const struct ptk_callee *callee = ptk_frames_top(a.frames)->callee;

	*entry = (struct ptk_entry){ .via = callee ? callee->place : NULL };
	ptk_ranking_activity(c->ranking, t->now);
	for (size_t i = 0; !rules[i](&a);)
		i++;
	if (entry->kind == PTK_ENTRY_UNKNOWN)
		entry->via = NULL;
	entry->depth = ptk_frames_top(a.frames)->depth;
	t->switching = false;
}

bool ptk_classify(struct ptk_classifier *c,
		  const struct ptk_callback_step *step, struct ptk_entry *entry)
{
	bool from_inside = step->from && step->from->inside;
	bool to_inside = !step->off && step->to && step->to->inside;
	struct thread *t = thread_of(c, step->stamp.tid);

	/* No way out was seen, so some of the trace is missing. */
	if (t->inside && !from_inside)
		lose_track(t);
	t->now = step->stamp.time;
	t->inside = to_inside;
	if (from_inside)
		follow(c, t, step, !to_inside);
	else if (to_inside)
		arrive(c, t, step, entry);
	if (from_inside || to_inside)
		t->broke = NULL;
	return to_inside && !from_inside;
}
