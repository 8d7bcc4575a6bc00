/* period-decode.c - decode one period, with its times. */
#include "x86/pt/period-decode.h"

#include "x86/pt/packet-scan.h"
#include "x86/pt/period-result.h"

#include <stdlib.h>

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

void ptk_flow_empty(struct ptk_flow *flow)
{
	truncate_flow(flow, (struct extent){ 0 });
}

void ptk_flow_clear(struct ptk_flow *flow)
{
	ptk_flow_empty(flow);
	free(flow->events.at);
	free(flow->threads.at);
	free(flow->gaps.at);
	free(flow->pebs.at);
	*flow = (struct ptk_flow){ 0 };
}

void ptk_walk_begin(struct ptk_walk *w)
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

void ptk_walk_hand_over(struct ptk_walk *w)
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
		ptk_walk_begin(w);
		do
			ptk_walk_fast(w);
		while (ptk_walk_resume(w));
		if (w->state == PTK_WALK_DONE || w->queue->foreign)
			return;
		truncate_flow(w->flow, start);
	}
	ptk_walk_begin(w);
	ptk_walk_reference(w);
}

void ptk_period_decode(struct ptk_engine *e, const struct ptk_stamp *stream,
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
	ptk_walk_hand_over(&w);
	if (w.repeated)
		drop_repeats(flow, start.events, w.repeated);
	if (e->opt.counts) {
		ptk_period_count(&e->opt, flow, start.events, 1);
	} else {
		ptk_period_publish(flow, start.events);
		keep_pebs(&e->queue, period->resume, flow);
	}
}
