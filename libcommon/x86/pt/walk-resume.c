/* walk-resume.c - go on after code that is not available.
 *
 * The branches in that code cannot be followed, so its TNT bits are passed over
 * up to the next packet that gives an address with code.
 */
#include "x86/pt/walk.h"

static bool has_code(struct ptk_walk *w, const struct ptk_queued_packet *item)
{
	return ptk_graph_decode(
		w->graph, ptk_graph_block(w->graph, item->mode, item->target));
}

/* When a thread next arrives on the walk's CPU. */
static uint64_t next_arrival(const struct ptk_walk *w)
{
	return ptk_stream_follows_cpu(w->stream) ?
		       ptk_machine_switch(w->engine->opt.machine,
					  w->stream->cpu, w->stamp.time)
			       .arrived :
		       PTK_END_OF_TIME;
}

/* Takes the next item. Returns whether the walk has gone to its target. */
static bool resume_at_item(struct ptk_walk *w, int32_t tid, uint64_t arrival)
{
	const struct ptk_queued_packet *item = w->item;

	w->bit = item->bit;
	if (item->type == PTK_ITEM_OVERFLOW) {
		ptk_walk_overflow(w);
		return false;
	}
	w->item++;
	ptk_walk_stamp(w, item->tsc);
	if (item->off && item->end <= w->period->resume)
		w->repeated = w->flow->events.count;
	if (!item->has_target || item->off)
		return false;
	ptk_walk_locate(w, item->target,
			item->type == PTK_ITEM_ON ? PTK_BY_ENTER :
						    PTK_BY_SKIPPING);
	/* Another thread needs a gap of its own, and so does one that may have
	 * run on another CPU since the last. */
	if (w->stamp.tid == tid &&
	    (item->type != PTK_ITEM_ON || w->stamp.time < arrival) &&
	    !has_code(w, item))
		return false;
	ptk_walk_enter(w, item->mode, item->target);
	return true;
}

bool ptk_walk_resume(struct ptk_walk *w)
{
	int32_t tid = w->stamp.tid;
	uint64_t arrival;

	if (w->state != PTK_WALK_BLIND)
		return false;
	w->resumed = true;
	arrival = next_arrival(w);
	while (w->item->type < PTK_ITEM_END) {
		if (resume_at_item(w, tid, arrival)) {
			w->state = PTK_WALK_GOING;
			return true;
		}
	}
	w->state = PTK_WALK_DONE;
	return false;
}
