/* engine-decode.c - run an engine over periods. */
#include "x86/pt/engine.h"

#include "x86/pt/packet-scan.h"
#include "x86/pt/period-result.h"
#include "x86/pt/walk.h"

#include <stdlib.h>

/* With fewer states than this, the path cache fits the CPU's cache, and
 * interleaving gains nothing. */
#define INTERLEAVED_STATES 12000

struct extent {
	size_t events, threads, gaps;
};

static void truncate_flow(struct ptk_flow *flow, struct extent to)
{
	flow->events.count = to.events;
	while (flow->threads.count > to.threads)
		ptk_graph_release(
			flow->threads.at[--flow->threads.count].graph);
	while (flow->gaps.count > to.gaps)
		free(flow->gaps.at[--flow->gaps.count].detail);
}

void ptk_flow_clear(struct ptk_flow *flow)
{
	truncate_flow(flow, (struct extent){ 0 });
	free(flow->events.at);
	free(flow->threads.at);
	free(flow->gaps.at);
	free(flow->pebs.at);
	*flow = (struct ptk_flow){ 0 };
}

/* Starts a walk over the packet queue as it has been scanned. */
static void begin(struct ptk_walk *w)
{
	const struct ptk_psb *psb = &w->period->psb;

	*w = (struct ptk_walk){
		.engine = w->engine,
		.queue = w->queue,
		.setup = w->engine->opt.setup,
		.period = w->period,
		.stream = w->stream,
		.flow = w->flow,
		.item = w->queue->items.at,
		.mark = w->queue->marks.at,
		.stamp = { .cpu = w->stream->cpu },
	};
	ptk_walk_stamp(w, psb->tsc);
	ptk_walk_locate(w, psb->valid && psb->on ? psb->ip : 0, PTK_BY_PSB);
	if (!psb->valid || !psb->on)
		return;
	if (w->period->fresh)
		ptk_walk_enter(w, psb->mode, psb->ip);
	else
		w->block = ptk_graph_block(w->graph, psb->mode, psb->ip);
}

/* Generated code is announced between the branch to it and its first
 * instruction, at a PSB. So the target's place is the one after that PSB. */
static void place_last_target(struct ptk_walk *w)
{
	const struct ptk_machine *machine = w->engine->opt.machine;
	uint64_t time = ptk_setup_time(w->setup, w->period->next.tsc);
	struct ptk_block *target;
	struct ptk_mapping map;

	if (w->block->ip != w->period->next.ip ||
	    !ptk_machine_locate(machine, w->stamp.pid, time, w->block->ip,
				&map) ||
	    map.module == w->block->module)
		return;
	target = ptk_arena_dup(&w->graph->arena, w->block, sizeof(*target));
	target->module = map.module;
	target->offset = target->ip - map.start + map.offset;
	ptk_walk_retarget(w, target);
}

/* A period cannot know whether tracing was on just before its PSB. So when
 * tracing is off at a period's end and on at the next PSB, the earlier period
 * writes the "enter". */
static void hand_over(struct ptk_walk *w)
{
	const struct ptk_psb *next = &w->period->next;

	if (!w->period->continued || !next->valid || !next->on)
		return;
	if (w->block) {
		place_last_target(w);
	} else {
		ptk_walk_stamp(w, next->tsc);
		ptk_walk_enter(w, next->mode, next->ip);
	}
}

/* Removes the steps and gaps among the events from first up to end. */
static void drop_repeats(struct ptk_flow *flow, size_t first, size_t end)
{
	uint64_t *events = flow->events.at, time = 0, thread = 0;
	size_t kept = first;

	for (size_t i = first; i < end; i++) {
		if (ptk_flow_type(events[i]) == PTK_FLOW_TIME)
			time = events[++i];
		else if (ptk_flow_type(events[i]) == PTK_FLOW_THREAD)
			thread = events[i];
	}
	if (time) {
		events[kept++] = PTK_FLOW_TIME;
		events[kept++] = time;
	}
	events[kept++] = thread;
	memmove(events + kept, events + end,
		(flow->events.count - end) * sizeof(*events));
	flow->events.count -= end - kept;
}

static uint64_t version_at(const struct ptk_engine *e, int32_t pid,
			   uint64_t tsc)
{
	return ptk_machine_revision(e->opt.machine, pid,
				    ptk_setup_time(e->opt.setup, tsc))
		.version;
}

/* Fills in the thread of a CPU's stream, if it had the CPU from first to last.
 * A traced kernel may switch before it writes the record. */
static bool find_lone_thread(const struct ptk_engine_options *opt,
			     uint64_t first, uint64_t last,
			     struct ptk_stamp *stamp)
{
	const struct ptk_machine *m = opt->machine;
	struct ptk_switch next = ptk_machine_switch(m, stamp->cpu, first);

	stamp->tid = ptk_machine_running(m, stamp->cpu, first);
	if (opt->setup->switch_ip || stamp->tid < 0 || stamp->pid >= 0 ||
	    !first || last < first || next.under_way || next.arrived <= last ||
	    ptk_machine_switch(m, stamp->cpu, last).under_way ||
	    ptk_machine_running(m, stamp->cpu, last) != stamp->tid)
		return false;
	stamp->pid = ptk_machine_pid(m, stamp->tid, first);
	return stamp->pid == ptk_machine_pid(m, stamp->tid, last);
}

/* Whether the time decides which code or which thread a step belongs to. */
static bool needs_clock(const struct ptk_engine *e, struct ptk_stamp thread,
			const struct ptk_period *period)
{
	const struct ptk_engine_options *opt = &e->opt;
	uint64_t first = ptk_setup_time(opt->setup, period->psb.tsc);
	uint64_t last = ptk_setup_time(opt->setup, period->next.tsc);

	return !opt->counts || opt->reference || period->resume ||
	       (ptk_stream_follows_cpu(&thread) &&
		!find_lone_thread(opt, first, last, &thread)) ||
	       (thread.pid < 0) != (thread.tid < 0) ||
	       !opt->counts(opt->user, thread.pid, thread.tid) ||
	       first < opt->span->begin ||
	       (last > first ? last : PTK_END_OF_TIME - 1) >= opt->span->end ||
	       version_at(e, thread.pid, period->psb.tsc) !=
		       version_at(e, thread.pid, period->next.tsc);
}

static void keep_pebs(const struct ptk_packet_queue *queue, size_t resume,
		      struct ptk_flow *flow)
{
	for (size_t i = 0, first = 0; i < queue->pebs.count; i++)
		for (; queue->pebs.at[i].last && first <= i; first++)
			if (queue->pebs.at[i].end > resume)
				*PTK_PUSH(flow->pebs) = queue->pebs.at[first];
}

static void walk_timed(struct ptk_walk *w, struct extent start)
{
	ptk_packet_scan_period(w->queue, w->engine->opt.setup, w->period, true);
	if (!w->engine->opt.reference &&
	    (!w->queue->peculiar || w->queue->foreign)) {
		begin(w);
		do
			ptk_walk_fast(w);
		while (ptk_walk_resume(w));
		if (w->state == PTK_WALK_DONE || w->queue->foreign)
			return;
		truncate_flow(w->flow, start);
	}
	begin(w);
	ptk_walk_reference(w);
}

static void decode_timed(struct ptk_engine *e, const struct ptk_stamp *stream,
			 const struct ptk_period *period, struct ptk_flow *flow)
{
	const struct extent start = { flow->events.count, flow->threads.count,
				      flow->gaps.count };
	struct ptk_walk w = { .engine = e,
			      .queue = &e->queue,
			      .period = period,
			      .stream = stream,
			      .flow = flow };

	walk_timed(&w, start);
	hand_over(&w);
	if (w.repeated)
		drop_repeats(flow, start.events, w.repeated);
	if (e->opt.counts) {
		ptk_period_count(&e->opt, flow, start.events, 1);
	} else {
		ptk_period_publish(flow, start.events);
		keep_pebs(&e->queue, period->resume, flow);
	}
}

static void decode_first(struct ptk_counter *c, struct ptk_flow *flow)
{
	struct ptk_engine *e = c->walk.engine;
	struct ptk_period first = ptk_period_take(e->opt.setup, &c->period);

	decode_timed(e, c->walk.stream, &first, flow);
}

/* Starts a walk that counts the steps of its period and writes none. That is
 * possible if all of it is one thread's and inside the selected time span;
 * until then, periods are taken off its front and decoded with their times.
 * Returns whether any is left. */
static bool begin_count(struct ptk_counter *c, bool alone,
			struct ptk_flow *flow)
{
	struct ptk_walk *w = &c->walk;

	while (c->period.size && needs_clock(w->engine, *w->stream, &c->period))
		decode_first(c, flow);
	if (!c->period.size)
		return false;
	ptk_packet_scan_period(w->queue, w->engine->opt.setup, &c->period,
			       false);
	begin(w);
	w->weight = 1;
	w->stackless = alone && !w->graph->cache.compresses;
	return true;
}

static void settle_count(struct ptk_walk *w)
{
	ptk_period_count(&w->engine->opt, w->flow, 0, w->weight);
	truncate_flow(w->flow, (struct extent){ 0 });
}

/* The last PSB item that a walk has passed, or NULL. */
static struct ptk_queued_packet *last_psb(const struct ptk_walk *w)
{
	for (struct ptk_queued_packet *item = w->item;
	     item > w->queue->items.at;)
		if ((--item)->type == PTK_ITEM_PSB)
			return item;
	return NULL;
}

/* Subtracts what a walk has counted since its last PSB, by walking that once
 * more. The counter's period then starts at that PSB. */
static void undo_count(struct ptk_counter *c)
{
	struct ptk_walk *w = &c->walk;
	struct ptk_queued_packet *psb = last_psb(w);
	const bool stackless = w->stackless;

	settle_count(w);
	c->period.fresh &= !psb;
	begin(w);
	if (psb)
		ptk_walk_start_after(w, psb);
	w->weight = UINT64_MAX;
	w->stackless = stackless;
	ptk_walk_fast(w);
	settle_count(w);
	if (psb)
		ptk_period_skip(w->setup, &c->period, psb->end);
}

static void finish_count(struct ptk_counter *c, struct ptk_flow *flow)
{
	struct ptk_walk *w = &c->walk;

	do {
		if (w->state == PTK_WALK_GOING)
			ptk_walk_fast(w);
		if (!w->flow->gaps.count) {
			hand_over(w);
			settle_count(w);
			return;
		}
		/* The gap needs a timed walk, which counts again. */
		undo_count(c);
		decode_first(c, flow);
	} while (begin_count(c, true, flow));
}

/* Whether these periods share one graph, and it is large enough that walking
 * several at a time pays. */
static bool goes_interleaved(struct ptk_engine *e,
			     const struct ptk_stamp *stream,
			     const struct ptk_period *periods, size_t count)
{
	uint64_t version = version_at(e, stream->pid, periods->psb.tsc);
	const struct ptk_path_cache *cache;

	/* What is counted of a joined period may start at any PSB inside it. */
	for (size_t i = 0; i < count; i++)
		if (version_at(e, stream->pid, periods[i].psb.tsc) != version ||
		    (periods[i].joined &&
		     version_at(e, stream->pid, periods[i].next.tsc) !=
			     version))
			return false;
	cache = e->graphs.count ? &e->graphs.at[e->graphs.count - 1]->cache :
				  NULL;
	return e->opt.counts && count > 1 && !ptk_stream_follows_cpu(stream) &&
	       cache && cache->compresses &&
	       cache->blocks.count > INTERLEAVED_STATES;
}

/* Runs the walks until one is done, and moves that one to the end of the array.
 */
static void finish_one(struct ptk_walk **walks, size_t count,
		       struct ptk_flow *flow)
{
	size_t done = count > 1 ? ptk_walk_interleaved(walks, count) : 0;
	struct ptk_walk *w = walks[done];

	finish_count((struct ptk_counter *)w, flow);
	walks[done] = walks[count - 1];
	walks[count - 1] = w;
}

void ptk_engine_decode(struct ptk_engine *e, const struct ptk_stamp *stream,
		       const struct ptk_period *periods, size_t count,
		       struct ptk_flow *flow)
{
	size_t most = goes_interleaved(e, stream, periods, count) ?
			      PTK_INTERLEAVED :
			      1;
	struct ptk_walk *walks[PTK_INTERLEAVED];
	size_t begun = 0;

	for (size_t i = 0; i < PTK_INTERLEAVED; i++) {
		struct ptk_counter *c = &e->counters[i];

		c->walk.engine = e;
		c->walk.period = &c->period;
		c->walk.queue = &c->queue;
		c->walk.flow = &c->flow;
		c->walk.stream = stream;
		walks[i] = &c->walk;
	}
	for (size_t i = 0; i < count; i++) {
		struct ptk_counter *c = (struct ptk_counter *)walks[begun];

		c->period = periods[i];
		if (begin_count(c, most == 1, flow) && ++begun == most)
			finish_one(walks, begun--, flow);
	}
	while (begun)
		finish_one(walks, begun--, flow);
}
