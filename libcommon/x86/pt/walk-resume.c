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

/* Takes the next item. Returns whether the walk has gone to its target. */
static bool resume_at_item(struct ptk_walk *w, int32_t tid)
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
	/* Another thread needs a gap of its own. */
	if (w->stamp.tid == tid && !has_code(w, item))
		return false;
	ptk_walk_enter(w, item->mode, item->target);
	return true;
}

bool ptk_walk_resume(struct ptk_walk *w)
{
	int32_t tid = w->stamp.tid;

	if (w->state != PTK_WALK_BLIND)
		return false;
	w->resumed = true;
	while (w->item->type < PTK_ITEM_END) {
		if (resume_at_item(w, tid)) {
			w->state = PTK_WALK_GOING;
			return true;
		}
	}
	w->state = PTK_WALK_DONE;
	return false;
}
