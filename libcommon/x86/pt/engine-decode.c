/* engine-decode.c - run an engine over periods. Those whose times do not matter
 * are only counted, several at once; the others go to period-decode.c. */
#include "x86/pt/engine.h"

#include "x86/pt/packet-scan.h"
#include "x86/pt/period-decode.h"
#include "x86/pt/period-result.h"

/* With fewer states than this, the path cache fits the CPU's cache, and
 * interleaving gains nothing. */
#define INTERLEAVED_STATES 12000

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

static void decode_first(struct ptk_counter *c, struct ptk_flow *flow)
{
	struct ptk_engine *e = c->walk.engine;
	struct ptk_period first = ptk_period_take(e->opt.setup, &c->period);

	ptk_period_decode(e, c->walk.stream, &first, flow);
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
	ptk_walk_begin(w);
	w->weight = 1;
	w->stackless = alone && !w->graph->cache.compresses;
	return true;
}

static void settle_count(struct ptk_walk *w)
{
	ptk_period_count(&w->engine->opt, w->flow, 0, w->weight);
	ptk_flow_empty(w->flow);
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
	ptk_walk_begin(w);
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
			ptk_walk_hand_over(w);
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
