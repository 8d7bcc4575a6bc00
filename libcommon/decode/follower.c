/* follower.c - feed the steps of a decode to the call tracker. */
#include "decode/follower.h"

#include "calls/follow.h"
#include "calls/shortcuts.h"
#include "decode/branch.h"
#include "decode/call-records.h"
#include "decode/counts.h"
#include "decode/edges.h"
#include "decode/stacks.h"

#include <stdlib.h>

#define EVENTS_AT_ONCE 128

struct thread {
	struct ptk_thread tracked;
	uint64_t since_sample; /* instructions */
	bool left_stack; /* the next branch that can switch stacks does */
};

/* What the user field of a step or a path points to: its branches that can
 * change a stack. */
struct moves {
	struct step_details *details; /* of a step, once they are needed */
	uint32_t insns;
	uint32_t rest; /* those after the last move */
	uint32_t count;
	bool leaves_stack;
	struct move {
		const struct ptk_transfer *transfer;
		uint64_t to; /* the transfer's */
		uint32_t insns; /* since the move before, with the branch */
		uint8_t shortcut;
	} at[];
};

struct step_details {
	const uint16_t *distances; /* of its instructions */
	const struct ptk_transfer *switching;
	/* What --within passes on: the step with a user field of its own, and
	 * its branch without its instructions. */
	struct ptk_step whole, branch;
};

struct ptk_follower {
	struct ptk_session *s;
	struct ptk_call_records *records;
	struct ptk_insn_decoder *decoder;
	uint64_t period; /* between samples, or UINT64_MAX */
	bool passes_steps;
	size_t reach; /* how many events to look at next, at most */
};

/* The steps that are being followed. */
struct batch {
	struct ptk_follower *f;
	const struct ptk_run *run;
	struct thread *thread;
	struct ptk_stack *stack;
	bool selected;
};

static void *allocate(const struct batch *b, size_t size)
{
	return ptk_arena_alloc(&b->run->graph->user_arena, size);
}

/* NULL if the branch changes no stack. */
static const struct ptk_transfer *study_branch(const struct batch *b,
					       const struct ptk_step *step,
					       bool switches)
{
	struct ptk_branch branch = ptk_branch_of(step);
	struct ptk_transfer t = ptk_step_transfer(b->run, step, switches);

	if (ptk_transfer_stays_in_call(&t))
		return NULL;
	/* A return or a jump into no code is about to fault. It ends no call,
	 * so that the stack shows where it came from. */
	if (b->f->s->stacks && !t.off && !branch.to.module &&
	    (t.kind == PTK_BRANCH_RET || t.kind == PTK_BRANCH_JMP))
		t = (struct ptk_transfer){ .from = t.from,
					   .to = t.to,
					   .from_function = t.from_function,
					   .kind = PTK_BRANCH_INT };
	ptk_call_records_prepare(b->f->records, b->run->stamp.pid, &branch.from,
				 &branch.to, &t);
	return memcpy(allocate(b, sizeof(t)), &t, sizeof(t));
}

static struct moves *moves_of_step(const struct batch *b, struct ptk_step *step)
{
	const struct ptk_transfer *t;
	struct moves *moves;

	if (step->user)
		return step->user;
	t = step->kind ? study_branch(b, step, false) : NULL;
	moves = allocate(b, sizeof(*moves) + (t ? sizeof(struct move) : 0));
	moves->insns = step->count;
	moves->leaves_stack = ptk_step_leaves_stack(step);
	if (t)
		moves->at[moves->count++] =
			(struct move){ t, t->to.ip, step->count,
				       (uint8_t)ptk_shortcut_for(t) };
	else
		moves->rest = step->count;
	return step->user = moves;
}

static struct moves *study_path(const struct batch *b,
				const struct ptk_path *path)
{
	struct moves *moves;
	size_t count = 0;

	for (unsigned i = 0; i < path->step_count; i++)
		count += moves_of_step(b, path->steps[i])->count;
	moves = allocate(b, sizeof(*moves) + count * sizeof(struct move));
	moves->insns = path->count;
	for (unsigned i = 0; i < path->step_count; i++) {
		const struct moves *one = path->steps[i]->user;

		moves->leaves_stack |= one->leaves_stack;
		moves->rest += path->steps[i]->count;
		if (!one->count)
			continue;
		moves->at[moves->count] = one->at[0];
		moves->at[moves->count++].insns = moves->rest;
		moves->rest = 0;
	}
	return moves;
}

static struct step_details *details_of(const struct batch *b,
				       const struct ptk_step *step)
{
	struct moves *moves = step->user;
	struct step_details *d = moves->details;

	if (d)
		return d;
	d = moves->details = allocate(b, sizeof(*d));
	d->whole = (struct ptk_step){ .block = step->block,
				      .next = step->next,
				      .count = step->count,
				      .from = step->from,
				      .kind = step->kind,
				      .len = step->len,
				      .off = step->off };
	d->branch = d->whole;
	d->branch.count = 0;
	return d;
}

static const uint16_t *measure(const struct batch *b,
			       const struct ptk_block *block)
{
	uint16_t *distances = allocate(b, block->count * sizeof(*distances));
	uint8_t bytes[PTK_BLOCK_BYTES];
	size_t have = ptk_module_read(block->module, block->offset, bytes,
				      block->last);
	struct ptk_insn insn;

	for (unsigned i = 1, at = 0;
	     i < block->count &&
	     ptk_insn_decode(b->f->decoder, block->mode, bytes + at, have - at,
			     0, &insn) > 0;
	     i++)
		distances[i] = (uint16_t)(at += insn.len);
	return distances;
}

/* Of a step's instruction number index. */
static void emit_sample(const struct batch *b, const struct ptk_step *step,
			uint64_t index)
{
	struct ptk_session *s = b->f->s;
	const struct ptk_stamp *stamp = &b->run->stamp;
	const char *comm =
		ptk_machine_comm(s->machine, stamp->tid, stamp->time);
	struct step_details *d = details_of(b, step);
	struct ptk_trace_record rec;

	if (!d->distances)
		d->distances = measure(b, step->block);
	ptk_record_start(&rec, PTK_RECORD_SAMPLE, stamp, "instructions");
	rec.ip = ptk_block_place(step->block, d->distances[index]);
	if (comm)
		ptk_tag_text(&rec, "comm", comm);
	ptk_tag_dec(&rec, "period", b->f->period);
	ptk_tag_dec(&rec, "exact", 1);
	ptk_call_records_chain(b->f->records, b->stack, &rec);
	ptk_session_emit(s, &rec);
}

static void take_samples(const struct batch *b, const struct ptk_step *step,
			 bool wanted)
{
	struct thread *t = b->thread;
	uint64_t done = 0;

	while (b->f->period - t->since_sample <= step->count - done) {
		done += b->f->period - t->since_sample;
		t->since_sample = 0;
		if (wanted)
			emit_sample(b, step, done - 1);
	}
	t->since_sample += step->count - done;
}

static void pass_on(const struct batch *b, struct ptk_step *step)
{
	struct ptk_session *s = b->f->s;
	uint64_t event = (uintptr_t)step | PTK_FLOW_STEP;

	if (s->edges)
		ptk_edges_count(s->edges, b->run->stamp.pid, step);
	else if (s->counts)
		ptk_counts_count(s->counts, b->run->stamp.pid, step);
	else if (s->consumer->steps)
		s->consumer->steps(s->consumer, b->run, &event, &event + 1);
}

static bool is_wanted(const struct batch *b)
{
	return b->selected && ptk_stack_is_within(b->f->s->opt, b->stack);
}

static void take_step(const struct batch *b, struct ptk_step *step)
{
	const struct moves *moves = moves_of_step(b, step);
	const struct ptk_transfer *t =
		moves->count ? moves->at->transfer : NULL;
	bool wanted = is_wanted(b);

	take_samples(b, step, wanted);
	b->thread->left_stack |= moves->leaves_stack;
	if (b->thread->left_stack && ptk_step_can_switch(step)) {
		struct step_details *d = details_of(b, step);

		t = d->switching = d->switching ?: study_branch(b, step, true);
		b->thread->left_stack = false;
	}
	b->stack->insns += step->count;
	if (t)
		ptk_thread_follow(&b->thread->tracked, t);
	if (b->f->passes_steps && wanted)
		pass_on(b, &details_of(b, step)->whole);
	else if (b->f->passes_steps && t && is_wanted(b))
		pass_on(b, &details_of(b, step)->branch);
}

/* Takes events up to one whose steps must be taken one by one, and returns how
 * many. There is one pass for each pointer to follow, so that cache misses
 * overlap, and the last sees only the events that have moves. */
static size_t take_quickly(const struct batch *b, const uint64_t *events,
			   size_t most, const uint64_t *last)
{
	const struct moves *found[EVENTS_AT_ONCE];
	uint64_t before[EVENTS_AT_ONCE]; /* instructions, since the last move */
	struct ptk_stack *stack = b->stack;
	struct thread *t = b->thread;
	uint64_t left = b->f->period - t->since_sample, idle = 0;
	uint32_t most_moves = b->f->passes_steps ? 0 : UINT32_MAX;
	size_t known = 0, taken = 0, busy = 0;

	if (t->left_stack || (b->f->passes_steps && is_wanted(b)))
		return 0;
	for (; known < most && ptk_flow_is_steps(events[known]); known++) {
		if (!(found[known] = ptk_flow_user(events[known])))
			break;
		__builtin_prefetch(found[known]);
	}
	for (; taken < known; taken++) {
		const struct moves *moves = found[taken];

		/* For the next time. A word that is no pointer does no harm. */
		__builtin_prefetch(ptk_flow_pointer(events[PTK_MIN(
			taken + known, (size_t)(last - events))]));
		if (moves->leaves_stack || moves->insns >= left ||
		    moves->count > most_moves)
			break;
		left -= moves->insns;
		found[busy] = moves;
		before[busy] = idle;
		busy += moves->count != 0;
		idle = (idle & -(uint64_t)!moves->count) + moves->rest;
	}
	t->since_sample = b->f->period - left;
	for (size_t i = 0; i < busy; i++) {
		const struct move *m = found[i]->at, *end = m + found[i]->count;

		if (i + 4 < busy)
			__builtin_prefetch(found[i + 4]->at->transfer);
		stack->insns += before[i];
		do {
			stack->insns += m->insns;
			if (!ptk_shortcut(stack, m->shortcut, m->to,
					  m->transfer))
				ptk_thread_follow(&t->tracked, m->transfer);
		} while (++m < end);
	}
	stack->insns += idle;
	return taken;
}

static void take_slowly(const struct batch *b, uint64_t event)
{
	struct ptk_path *path = ptk_flow_pointer(event);

	if (ptk_flow_type(event) == PTK_FLOW_STEP) {
		take_step(b, ptk_flow_pointer(event));
		return;
	}
	if (!path->user)
		path->user = study_path(b, path);
	for (unsigned i = 0; i < path->step_count; i++)
		take_step(b, path->steps[i]);
}

/* A stamp belongs to the packet after it. If the first step has a packet of its
 * own, a call that it begins has begun by then. */
static const uint64_t *take_stamp(const struct batch *b, const uint64_t *event)
{
	const struct ptk_path *path = ptk_flow_pointer(*event);
	struct ptk_step *only = ptk_flow_pointer(*event);
	bool is_path = ptk_flow_type(*event) == PTK_FLOW_PATH;

	ptk_call_records_stamp(b->stack);
	for (unsigned i = 0; i < (is_path ? path->step_count : 1); i++) {
		struct ptk_step *step = is_path ? path->steps[i] : only;

		take_step(b, step);
		if (!i &&
		    (!step->block || step->block->exit >= PTK_EXIT_CONDITIONAL))
			ptk_call_records_stamp(b->stack);
	}
	return event + 1;
}

const uint64_t *ptk_follower_steps(struct ptk_follower *f,
				   const struct ptk_run *run,
				   const uint64_t *event, const uint64_t *end)
{
	struct ptk_thread *th =
		ptk_tracker_thread(&f->s->tracker, &run->stamp, run->stream);
	struct batch b = { f, run, (struct thread *)th, &th->stack,
			   ptk_selection_has(&f->s->selection, &run->stamp) };
	bool stamped = th->stack.stamp.time != run->stamp.time;

	th->stack.stamp = run->stamp;
	/* A ring keeps the record of a fork or an exec after the trace that
	 * followed it is gone. */
	if (th->fresh && ptk_info_text(&f->s->info, "pt-snapshot"))
		th->fresh = ptk_flow_type(*event) == PTK_FLOW_STEP &&
			    ptk_step_starts_thread(ptk_flow_pointer(*event));
	if (stamped && f->s->opt->mode == PTK_DECODE_SPANS &&
	    !f->s->stamps_calls)
		event = take_stamp(&b, event);
	while (event < end && ptk_flow_is_steps(*event)) {
		size_t most = PTK_MIN((size_t)(end - event), f->reach);
		size_t taken = take_quickly(&b, event, most, end - 1);

		event += taken;
		if (taken < most && ptk_flow_is_steps(*event))
			take_slowly(&b, *event++);
		/* Looking further than can be taken is wasted. */
		f->reach = PTK_MIN(2 * taken + 4, EVENTS_AT_ONCE);
	}
	if (f->s->stacks)
		ptk_stacks_ran(f->s->stacks, th, event[-1]);
	return event;
}

struct ptk_follower *ptk_follower_new(struct ptk_session *s)
{
	struct ptk_follower *f = PTK_NEW(struct ptk_follower);
	enum ptk_decode_mode mode = s->opt->mode;

	f->s = s;
	f->reach = EVENTS_AT_ONCE;
	f->records = ptk_call_records_new(s);
	f->decoder = ptk_insn_decoder_new();
	f->period = mode == PTK_DECODE_PROFILE ? s->opt->period : UINT64_MAX;
	f->passes_steps = mode != PTK_DECODE_PROFILE &&
			  mode != PTK_DECODE_SPANS && mode != PTK_DECODE_STACKS;
	if (mode == PTK_DECODE_STACKS)
		s->stacks = ptk_stacks_new(s, f->records);
	s->tracker.thread_size = sizeof(struct thread);
	return f;
}

void ptk_follower_finish(struct ptk_follower *f)
{
	struct ptk_session *s = f->s;

	if (s->stacks)
		ptk_stacks_at_end(s->stacks);
	ptk_tracker_clear(&s->tracker);
	if (s->consumer->stopped)
		return;
	if (s->tracker.too_deep)
		s->opt->warn("%s: " PTK_TOO_DEEP, ptk_source_name(s->src));
	ptk_call_records_report(f->records);
}

void ptk_follower_free(struct ptk_follower *f)
{
	if (!f)
		return;
	ptk_stacks_free(f->s->stacks);
	ptk_call_records_free(f->records);
	ptk_insn_decoder_free(f->decoder);
	free(f);
}
