/* walk-events.c - what a walk writes: steps, times, threads and gaps. */
#include "x86/pt/walk.h"

#include <inttypes.h>

static void emit_index(struct ptk_walk *w, enum ptk_flow_type type,
		       size_t index)
{
	*PTK_PUSH(w->flow->events) = index << PTK_FLOW_SHIFT | type;
}

void ptk_walk_emit(struct ptk_walk *w, struct ptk_step *step)
{
	w->last_step = w->flow->events.count;
	*PTK_PUSH(w->flow->events) = (uintptr_t)step | PTK_FLOW_STEP;
}

void ptk_walk_advance(struct ptk_walk *w, uint64_t time)
{
	if (time < w->stamp.time)
		return;
	w->stamp.time = time;
	emit_index(w, PTK_FLOW_TIME, 0);
	*PTK_PUSH(w->flow->events) = time;
}

void ptk_walk_stamp(struct ptk_walk *w, uint64_t tsc)
{
	if (tsc <= w->tsc)
		return;
	w->tsc = tsc;
	ptk_walk_advance(w, ptk_setup_time(w->setup, tsc));
}

void ptk_walk_emit_thread(struct ptk_walk *w)
{
	atomic_fetch_add(&w->graph->references, 1);
	emit_index(w, PTK_FLOW_THREAD, w->flow->threads.count);
	*PTK_PUSH(w->flow->threads) =
		(struct ptk_flow_thread){ w->stamp.pid, w->stamp.tid,
					  w->graph };
}

void ptk_walk_settle(struct ptk_walk *w)
{
	struct ptk_step part = { .block = w->block,
				 .count = (uint16_t)w->reached.count };

	if (part.count)
		ptk_walk_emit(w, ptk_graph_step(w->graph, part));
	w->reached = (struct ptk_position){ 0 };
}

void ptk_walk_enter(struct ptk_walk *w, enum ptk_mode mode, uint64_t ip)
{
	ptk_walk_locate(w, ip, PTK_BY_ENTER);
	w->block = ptk_graph_block(w->graph, mode, ip);
	ptk_walk_emit(w, ptk_graph_enter(w->graph, w->block));
}

void ptk_walk_retarget(struct ptk_walk *w, struct ptk_block *next)
{
	uint64_t *event = &w->flow->events.at[w->last_step];
	struct ptk_step step;

	if (!w->last_step || w->last_step + 1 != w->flow->events.count)
		return;
	step = *(ptk_flow_type(*event) == PTK_FLOW_PAIR ?
			 ptk_flow_pair_step(w->graph, *event) :
			 (struct ptk_step *)ptk_flow_pointer(*event));
	if (step.next != w->block)
		return;
	step.next = next;
	*event = (uintptr_t)ptk_graph_step(w->graph, step) | PTK_FLOW_STEP;
}

void ptk_walk_gap(struct ptk_walk *w, const char *what, const char *detail)
{
	struct ptk_flow_gap gap = { .stamp = w->stamp, .what = what };
	const struct ptk_block *b = w->block;

	if (b) {
		gap.has_ip = true;
		gap.ip = b->ip + w->reached.distance;
		gap.module = b->module;
		gap.offset = b->offset + w->reached.distance;
	}
	gap.detail =
		ptk_format("%s (in the trace after the PSB at 0x%" PRIx64 ")",
			   detail, w->period->position);
	ptk_walk_settle(w);
	emit_index(w, PTK_FLOW_GAP, w->flow->gaps.count);
	*PTK_PUSH(w->flow->gaps) = gap;
	w->block = NULL;
	w->depth = 0;
	/* A gap needs a time, which a walk that counts does not have. */
	if (w->weight)
		w->state = PTK_WALK_FAILED;
}

void ptk_walk_fail(struct ptk_walk *w, const char *what, const char *detail)
{
	ptk_walk_gap(w, what, detail);
	w->state = PTK_WALK_FAILED;
	if (w->item->end <= w->period->resume)
		w->repeated = w->flow->events.count;
}

void ptk_walk_lose_sight(struct ptk_walk *w, const char *detail)
{
	ptk_walk_fail(w, "no-code", detail);
	w->state = PTK_WALK_BLIND;
}

bool ptk_walk_decode(struct ptk_walk *w)
{
	if (ptk_graph_decode(w->graph, w->block))
		return true;
	if (w->block->state == PTK_BLOCK_BAD_CODE)
		ptk_walk_fail(w, "desync",
			      "the bytes here are no known instruction");
	else
		ptk_walk_lose_sight(
			w, w->block->module ?
				   "the module's code is not available" :
				   "nothing is known to be mapped here");
	return false;
}
