/* path-cache-fill.c - build the path that a walk is about to take, and put it
 * in the path cache. */
#include "x86/pt/walk.h"

struct draft {
	struct ptk_block *end;
	struct ptk_block *calls[PTK_PATH_CALLS];
	struct ptk_step *steps[PTK_PATH_STEPS];
	unsigned bits, call_count, step_count;
	enum ptk_slot_effect ending;
	uint64_t pattern;
	size_t proven; /* how many of its bits come before the next item */
};

enum progress {
	EXTENDED,
	COMPLETE,
	UNPROVEN
};

static enum progress end_with(struct draft *d, enum ptk_slot_effect ending)
{
	d->ending = ending;
	return COMPLETE;
}

/* Adds the step out of the block at the draft's end. */
static enum progress extend(struct ptk_walk *w, struct draft *d)
{
	struct ptk_block *b = d->end;
	bool returns = b->exit == PTK_EXIT_RETURN,
	     taken = b->exit != PTK_EXIT_FALL;
	bool calls = b->exit == PTK_EXIT_CALL && !ptk_block_only_reads_ip(b);

	if (b->exit == PTK_EXIT_INDIRECT_JUMP)
		return end_with(d, PTK_SLOT_TIP_JUMP);
	if (b->exit == PTK_EXIT_INDIRECT_CALL &&
	    d->call_count < PTK_PATH_CALLS) {
		/* The return address is stored above the stack's top, and
		 * becomes part of the stack when the TIP is taken. */
		d->calls[d->call_count] = ptk_graph_after(w->graph, b);
		return end_with(d, PTK_SLOT_TIP_CALL);
	}
	if (returns && w->setup->no_ret_compression)
		return end_with(d, PTK_SLOT_TIP_RETURN);
	if (b->exit > PTK_EXIT_RETURN || d->step_count == PTK_PATH_STEPS ||
	    (calls && d->call_count == PTK_PATH_CALLS) ||
	    (b->exit >= PTK_EXIT_CONDITIONAL && d->bits == PTK_PATH_BITS))
		/* A path that consumes no TNT bit might loop for ever. Leave it
		 * to ptk_walk_step(), which detects that. */
		return d->bits ? COMPLETE : UNPROVEN;
	if (b->exit >= PTK_EXIT_CONDITIONAL) {
		taken = d->pattern << d->bits >> 63;
		if (d->bits++ >= d->proven || (returns && !taken))
			return UNPROVEN;
	}
	if (returns && !d->call_count)
		return end_with(d, PTK_SLOT_POP);
	if (calls)
		d->calls[d->call_count++] = ptk_graph_after(w->graph, b);
	d->steps[d->step_count] =
		returns ?
			ptk_graph_edge(w->graph, b, d->calls[--d->call_count]) :
			ptk_graph_direct(w->graph, b, taken);
	d->end = d->steps[d->step_count++]->next;
	/* The thread changes there, which only ptk_walk_step() sees to. */
	return ptk_setup_is_switch(w->setup, d->end->ip) ? UNPROVEN : EXTENDED;
}

static uint32_t keep_path(struct ptk_graph *g, const struct draft *d)
{
	struct ptk_path *path = ptk_arena_alloc(
		&g->arena,
		sizeof(*path) + d->step_count * sizeof(struct ptk_step *));
	struct ptk_cached_path entry = { 0 };

	for (; path->step_count < d->step_count; path->step_count++) {
		path->steps[path->step_count] = d->steps[path->step_count];
		path->count += d->steps[path->step_count]->count;
	}
	for (unsigned i = 0; i < PTK_PATH_CALLS && d->calls[i]; i++)
		entry.calls[i] = ptk_path_cache_state(&g->cache, d->calls[i]);
	return ptk_path_cache_number(&g->cache, path, entry);
}

bool ptk_walk_cache_path(struct ptk_walk *w)
{
	struct ptk_path_cache *m = &w->graph->cache;
	struct draft d = { .end = w->block,
			   .proven = w->item->bit - w->bit,
			   .pattern = ptk_packet_queue_peek(w->queue->bits.at,
							    w->bit) };
	enum progress progress = EXTENDED;
	struct ptk_slot slot;
	size_t first, count;

	if (!d.proven && w->item->type != PTK_ITEM_TIP)
		return false;
	while (progress == EXTENDED)
		progress = ptk_graph_decode(w->graph, d.end) ? extend(w, &d) :
							       UNPROVEN;
	if (progress == UNPROVEN)
		return false;
	slot = ptk_slot(d.bits, keep_path(w->graph, &d),
			(int)d.call_count | d.ending,
			ptk_path_cache_state(m, d.end));
	/* The path fills the slot of every pattern that starts with the bits
	 * that it consumed. */
	count = PTK_PATH_SLOTS >> d.bits;
	first = (size_t)ptk_path_cache_state(m, w->block) * PTK_STATE_STRIDE +
		(d.pattern >> (64 - PTK_PATH_BITS) & -count);
	while (count--)
		m->slots[first + count] = slot;
	return true;
}
