/* flow.c - run an engine over a period, and keep the graphs that it builds. */
#include "pt/tally.h"
#include "pt/walk.h"

#include <stdlib.h>

#define GRAPHS_KEPT 128

struct ptk_engine *ptk_engine_new(const struct ptk_engine_options *opt)
{
	struct ptk_engine *e = PTK_NEW(struct ptk_engine);

	e->opt = *opt;
	e->decoder = ptk_insn_decoder_new();
	return e;
}

static void drop_oldest(struct ptk_engine *e, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (e->opt.counts)
			ptk_tally_spread(e->graphs.at[i]);
		if (e->opt.retire)
			e->opt.retire(e->opt.user, e->graphs.at[i]);
		ptk_graph_release(e->graphs.at[i]);
	}
	e->graphs.count -= count;
	if (count)
		memmove(e->graphs.at, e->graphs.at + count,
			e->graphs.count * sizeof(struct ptk_graph *));
}

void ptk_engine_free(struct ptk_engine *e)
{
	if (!e)
		return;
	drop_oldest(e, e->graphs.count);
	free(e->graphs.at);
	ptk_feed_clear(&e->feed);
	ptk_insn_decoder_free(e->decoder);
	free(e);
}

void ptk_engine_trim(struct ptk_engine *e)
{
	size_t old = e->graphs.count, bytes = 0;

	while (old && e->graphs.count - old < GRAPHS_KEPT &&
	       (bytes += ptk_graph_bytes(e->graphs.at[old - 1])) <=
		       e->opt.cache_bytes)
		old--;
	drop_oldest(e, old);
}

struct ptk_graph *ptk_engine_graph(struct ptk_engine *e, int32_t pid,
				   uint64_t time)
{
	struct ptk_revision now =
		ptk_machine_revision(e->opt.machine, pid, time);
	struct ptk_graph *g;

	for (size_t i = e->graphs.count; i--;) {
		g = e->graphs.at[i];
		if (g->pid != pid || g->revision.epoch != now.epoch ||
		    (g->provisional && g->revision.version != now.version))
			continue;
		memmove(e->graphs.at + i, e->graphs.at + i + 1,
			(e->graphs.count - i - 1) * sizeof(struct ptk_graph *));
		g->revision = now;
		return e->graphs.at[e->graphs.count - 1] = g;
	}
	g = ptk_graph_new(e->opt.machine, e->decoder, pid, now);
	return *PTK_PUSH(e->graphs) = g;
}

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

/* Starts a walk over the feed as it has been scanned. */
static void begin(struct ptk_walk *w)
{
	const struct ptk_psb *psb = &w->period->psb;

	*w = (struct ptk_walk){
		.engine = w->engine,
		.setup = w->engine->opt.setup,
		.period = w->period,
		.stream = w->stream,
		.flow = w->flow,
		.item = w->engine->feed.items.at,
		.mark = w->engine->feed.marks.at,
		.stamp = { .cpu = w->stream->cpu },
	};
	ptk_walk_stamp(w, psb->tsc);
	ptk_walk_locate(w);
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

/* A period cannot know whether tracing was on just before its PSB, so it is
 * the one before that writes the "enter". */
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

/* Whether the time decides which code or which thread a step belongs to. */
static bool needs_clock(const struct ptk_engine *e,
			const struct ptk_stamp *stream,
			const struct ptk_period *period)
{
	const struct ptk_engine_options *opt = &e->opt;
	uint64_t first = ptk_setup_time(opt->setup, period->psb.tsc);
	uint64_t last = ptk_setup_time(opt->setup, period->next.tsc);

	return !opt->counts || period->resume ||
	       !opt->counts(opt->user, stream->pid, stream->tid) ||
	       opt->reference || (stream->pid < 0) != (stream->tid < 0) ||
	       (stream->tid < 0 && stream->cpu >= 0) ||
	       first < opt->span->begin ||
	       (last > first ? last : PTK_END_OF_TIME - 1) >= opt->span->end ||
	       ptk_machine_revision(opt->machine, stream->pid, first).version !=
		       ptk_machine_revision(opt->machine, stream->pid, last)
			       .version;
}

static void keep_pebs(const struct ptk_feed *feed, size_t resume,
		      struct ptk_flow *flow)
{
	for (size_t i = 0, first = 0; i < feed->pebs.count; i++)
		for (; feed->pebs.at[i].last && first <= i; first++)
			if (feed->pebs.at[i].end > resume)
				*PTK_PUSH(flow->pebs) = feed->pebs.at[first];
}

/* Where the time does not matter, a period is one thread's and in the span. If
 * it has no gap either, it can be counted as it is walked. */
static bool count_untimed(struct ptk_walk *w, struct extent start)
{
	struct ptk_engine *e = w->engine;

	ptk_feed_scan(&e->feed, e->opt.setup, w->period, false);
	if (e->feed.peculiar)
		return false;
	begin(w);
	w->weight = 1;
	ptk_walk_fast(w);
	if (w->flow->gaps.count == start.gaps)
		return true;
	/* Walking it again takes back what the paths have counted, though it
	 * may split the steps among them in another way. */
	ptk_tally_count(&e->opt, w->flow, start.events, 1);
	truncate_flow(w->flow, start);
	begin(w);
	w->weight = UINT64_MAX;
	ptk_walk_fast(w);
	ptk_tally_count(&e->opt, w->flow, start.events, UINT64_MAX);
	truncate_flow(w->flow, start);
	return false;
}

static void walk_timed(struct ptk_walk *w, struct extent start)
{
	struct ptk_engine *e = w->engine;

	ptk_feed_scan(&e->feed, e->opt.setup, w->period, true);
	if (!e->opt.reference && (!e->feed.peculiar || e->feed.foreign)) {
		begin(w);
		ptk_walk_fast(w);
		if (w->state == PTK_WALK_DONE || e->feed.foreign)
			return;
		truncate_flow(w->flow, start);
	}
	begin(w);
	ptk_walk_reference(w);
}

void ptk_engine_decode(struct ptk_engine *e, const struct ptk_stamp *stream,
		       const struct ptk_period *period, struct ptk_flow *flow)
{
	const struct extent start = { flow->events.count, flow->threads.count,
				      flow->gaps.count };
	struct ptk_walk w = {
		.engine = e, .period = period, .stream = stream, .flow = flow
	};

	if (needs_clock(e, stream, period) || !count_untimed(&w, start))
		walk_timed(&w, start);
	hand_over(&w);
	if (w.repeated)
		drop_repeats(flow, start.events, w.repeated);
	if (e->opt.counts) {
		ptk_tally_count(&e->opt, flow, start.events, 1);
	} else {
		ptk_tally_publish(flow, start.events);
		keep_pebs(&e->feed, period->resume, flow);
	}
}
