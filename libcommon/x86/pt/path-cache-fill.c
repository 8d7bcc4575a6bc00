/* path-cache-fill.c - build the path that a walk is about to take, and put it
 * in the path cache. */
#include "x86/pt/walk.h"

struct draft {
	struct ptk_block *end;
	struct ptk_block *calls[PTK_PATH_CALLS];
	struct ptk_step *steps[PTK_PATH_STEPS];
	struct ptk_step *item_step; /* the one that takes the item, or NULL */
	unsigned bits, most_bits, call_count, step_count;
	int effect; /* but for the open calls */
	uint64_t pattern;
	size_t proven; /* how many of its bits come before the next item */
};

enum progress {
	EXTENDED,
	COMPLETE,
	UNPROVEN
};

static enum progress end_with(struct draft *d, enum ptk_slot_effect effect)
{
	d->effect = effect;
	return COMPLETE;
}

/* A path that consumes nothing might loop for ever. It is left to
 * ptk_walk_step(), which detects that. */
static enum progress end_here(const struct draft *d)
{
	return d->bits ? COMPLETE : UNPROVEN;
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
	if (b->exit > PTK_EXIT_RETURN || d->step_count == PTK_PATH_STEPS ||
	    (calls && d->call_count == PTK_PATH_CALLS) ||
	    (b->exit >= PTK_EXIT_CONDITIONAL && d->bits == d->most_bits))
		return end_here(d);
	if (b->exit >= PTK_EXIT_CONDITIONAL) {
		taken = d->pattern << d->bits >> 63;
		if (d->bits++ >= d->proven ||
		    (returns && (!taken || !w->graph->cache.compresses)))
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

static enum progress end_with_item(struct ptk_walk *w, struct draft *d,
				   struct ptk_step *step)
{
	d->item_step = step;
	d->end = step->off ? NULL : step->next;
	d->effect += PTK_SLOT_ITEM;
	return d->end && ptk_setup_is_switch(w->setup, d->end->ip) ? UNPROVEN :
								     COMPLETE;
}

static enum progress extend_to_tip(struct ptk_walk *w, struct draft *d)
{
	struct ptk_block *b = d->end;

	if (b->exit != PTK_EXIT_RETURN && b->exit != PTK_EXIT_INDIRECT_JUMP &&
	    (b->exit != PTK_EXIT_INDIRECT_CALL ||
	     d->call_count == PTK_PATH_CALLS))
		return b->exit < PTK_EXIT_CONDITIONAL ? extend(w, d) :
							end_here(d);
	if (b->exit == PTK_EXIT_INDIRECT_CALL)
		d->calls[d->call_count++] = ptk_graph_after(w->graph, b);
	if (b->exit == PTK_EXIT_RETURN && d->call_count)
		d->call_count--;
	else if (b->exit == PTK_EXIT_RETURN)
		d->effect = -1;
	return end_with_item(
		w, d,
		ptk_graph_edge(w->graph, b,
			       ptk_graph_block(w->graph, w->item->mode,
					       w->item->target)));
}

/* Tracing may also stop inside a block, which is left to ptk_walk_step(). */
static enum progress extend_to_stop(struct ptk_walk *w, struct draft *d)
{
	struct ptk_block *b = d->end;
	struct ptk_step *step;

	if (b->exit == PTK_EXIT_FAR ||
	    (w->item->has_target ? w->item->target - b->ip <= b->last :
				   b->traits & PTK_INSN_MOV_CR3))
		return end_here(d);
	step = ptk_walk_stop_step(w, b);
	return step ? end_with_item(w, d, step) : extend(w, d);
}

static bool can_end_path(const struct ptk_queued_packet *item)
{
	return item->type == PTK_ITEM_TIP || item->type == PTK_ITEM_OFF ||
	       item->type == PTK_ITEM_ON;
}

/* As extend(), for a draft that has all the bits before the item. */
static enum progress extend_to_item(struct ptk_walk *w, struct draft *d)
{
	const struct ptk_queued_packet *item = w->item;

	if (!d->end != (item->type == PTK_ITEM_ON) || !can_end_path(item) ||
	    (d->end && !ptk_graph_decode(w->graph, d->end)))
		return end_here(d);
	if (item->type == PTK_ITEM_TIP)
		return extend_to_tip(w, d);
	if (item->type == PTK_ITEM_OFF)
		return extend_to_stop(w, d);
	return end_with_item(
		w, d,
		ptk_graph_enter(w->graph, ptk_graph_block(w->graph, item->mode,
							  item->target)));
}

static struct ptk_slot keep_path(struct ptk_graph *g, const struct draft *d)
{
	struct ptk_path *path = ptk_arena_alloc(
		&g->arena, sizeof(*path) + (d->step_count + !!d->item_step) *
						   sizeof(struct ptk_step *));
	struct ptk_cached_path entry = { 0 };

	for (; path->step_count < d->step_count; path->step_count++) {
		path->steps[path->step_count] = d->steps[path->step_count];
		path->count += d->steps[path->step_count]->count;
	}
	if (d->item_step)
		path->steps[path->step_count] = d->item_step;
	for (unsigned i = 0; i < PTK_PATH_CALLS && d->calls[i]; i++)
		entry.calls[i] = ptk_path_cache_state(&g->cache, d->calls[i]);
	return ptk_slot(d->bits, ptk_path_cache_number(&g->cache, path, entry),
			(int)d->call_count + d->effect,
			ptk_path_cache_state(&g->cache, d->end));
}

static bool cache_slot(struct ptk_walk *w, struct draft d)
{
	struct ptk_path_cache *m = &w->graph->cache;
	enum progress progress = EXTENDED;
	struct ptk_slot slot;
	size_t first, count;

	d.most_bits = PTK_PATH_BITS;
	while (progress == EXTENDED)
		progress = ptk_graph_decode(w->graph, d.end) ? extend(w, &d) :
							       UNPROVEN;
	if (progress == UNPROVEN)
		return false;
	slot = keep_path(w->graph, &d);
	/* The path fills the slot of every pattern that starts with the bits
	 * that it consumed. */
	count = PTK_PATH_SLOTS >> d.bits;
	first = (size_t)ptk_path_cache_state(m, w->block) * PTK_STATE_STRIDE +
		(d.pattern >> (64 - PTK_PATH_BITS) & -count);
	while (count--)
		m->slots[first + count] = slot;
	return true;
}

static void cache_ending(struct ptk_walk *w, struct draft d)
{
	struct ptk_path_cache *m = &w->graph->cache;
	struct ptk_ending ending = {
		.key = ptk_ending_key(ptk_path_cache_state(m, w->block),
				      ptk_ending_rest(d.pattern, d.proven,
						      ptk_item_kind(w->item))),
		.target = w->item->target,
	};
	enum progress progress = EXTENDED;

	d.most_bits = PTK_ENDING_BITS;
	while (progress == EXTENDED) {
		if (d.bits == d.proven)
			progress = extend_to_item(w, &d);
		else if (d.end && ptk_graph_decode(w->graph, d.end))
			progress = extend(w, &d);
		else
			progress = UNPROVEN;
	}
	if (progress == COMPLETE)
		ending.slot = keep_path(w->graph, &d);
	ptk_path_cache_add_ending(m, ending);
}

bool ptk_walk_cache_path(struct ptk_walk *w, bool slot_is_free)
{
	const struct draft d = {
		.end = w->block,
		.proven = w->item->bit - w->bit,
		.pattern = ptk_packet_queue_peek(w->queue->tnt.bits, w->bit),
	};

	if (!d.proven && !can_end_path(w->item))
		return false;
	/* Only a TIP cannot come between two direct branches. */
	if (slot_is_free && d.end &&
	    (d.proven > PTK_PATH_BITS || w->item->type == PTK_ITEM_TIP) &&
	    cache_slot(w, d))
		return true;
	if (d.proven > PTK_ENDING_BITS)
		return false;
	cache_ending(w, d);
	return true;
}
