/* fast.c - the default engine: follow cached paths for as long as nothing
 * happens but branches, and leave the rest to ptk_walk_step(). */
#include "pt/walk.h"

#define PATH_STEPS 24
/* Events that one call of run_paths() has room for. */
#define STRIDE 4096

enum progress {
	EXTENDED,
	COMPLETE,
	UNPROVEN
};

/* Adds the step out of path->end. pattern holds the bits that are left. */
static enum progress extend(struct ptk_walk *w, struct ptk_path *path,
			    struct ptk_step **steps, uint64_t pattern,
			    size_t proven)
{
	struct ptk_block *b = path->end;
	bool taken = b->exit != PTK_EXIT_FALL;
	bool returns = b->exit == PTK_EXIT_RETURN && path->call_count &&
		       !w->setup->no_ret_compression;
	bool calls = b->exit == PTK_EXIT_CALL &&
		     b->target != b->ip + b->last + b->last_len;
	struct ptk_step *step;

	if ((b->exit > PTK_EXIT_CONDITIONAL && !returns) ||
	    (calls && path->call_count == PTK_PATH_CALLS) ||
	    path->step_count == PATH_STEPS)
		return COMPLETE;
	if (b->exit >= PTK_EXIT_CONDITIONAL) {
		if (path->bits == PTK_PATH_BITS)
			return COMPLETE;
		taken = pattern >> path->bits & 1;
		if (path->bits++ >= proven || (returns && !taken))
			return UNPROVEN;
	}
	if (calls)
		path->calls[path->call_count++] = ptk_graph_after(w->graph, b);
	step = returns ? ptk_graph_edge(w->graph, b,
					path->calls[--path->call_count]->ip) :
			 ptk_graph_direct(w->graph, b, taken);
	steps[path->step_count++] = step;
	path->count += step->count;
	path->end = step->next;
	return EXTENDED;
}

static void install(struct ptk_graph *g, struct ptk_block *b, uint64_t pattern,
		    const struct ptk_path *draft, struct ptk_step *const *steps)
{
	size_t size = draft->step_count * sizeof(struct ptk_step *);
	struct ptk_path *path =
		ptk_arena_alloc(&g->arena, sizeof(*path) + size);
	unsigned period = 1U << draft->bits;

	*path = *draft;
	memcpy(path->steps, steps, size);
	*PTK_PUSH(g->paths) = path;
	if (!b->has_paths)
		b->paths = ptk_arena_alloc(
			&g->arena, PTK_PATH_SLOTS * sizeof(struct ptk_path *));
	b->has_paths = true;
	/* It serves every pattern that starts with the bits that it used. */
	for (size_t i = pattern % period; i < PTK_PATH_SLOTS; i += period)
		b->paths[i] = path;
}

/* Caches the path that the walk is about to take. Only bits from before the
 * next item are sure to belong to it, so no path leads into code that never
 * ran. Returns false if there is none to be had. */
static bool learn_path(struct ptk_walk *w)
{
	uint64_t pattern = ptk_feed_peek(w->engine->feed.bits.at, w->bit);
	struct ptk_path path = { .end = w->block };
	struct ptk_step *steps[PATH_STEPS];
	enum progress progress = EXTENDED;

	if (w->block->paths[pattern % PTK_PATH_SLOTS] ||
	    (w->bit == w->item->bit && w->item->type != PTK_ITEM_TIP))
		return false;
	while (progress == EXTENDED)
		progress = ptk_graph_decode(w->graph, path.end) ?
				   extend(w, &path, steps, pattern,
					  w->item->bit - w->bit) :
				   UNPROVEN;
	if (progress == UNPROVEN)
		return false;
	if (path.end->exit > PTK_EXIT_CONDITIONAL)
		path.exit = path.end->exit;
	else if (!path.bits)
		path.exit =
			PTK_EXIT_FAR; /* it might loop: the slow way checks */
	install(w->graph, w->block, pattern, &path, steps);
	return true;
}

/* How far paths may take the bits. Anything but a TIP can strike right after
 * the bit before it, so that bit is not theirs. */
static inline int64_t path_limit(const struct ptk_item *item, uint64_t mark_bit)
{
	return PTK_MIN((int64_t)item->bit - (item->type != PTK_ITEM_TIP),
		       (int64_t)mark_bit);
}

static inline struct ptk_step *return_step(struct ptk_graph *g,
					   struct ptk_block *from,
					   struct ptk_block *to)
{
	if (!to->arrival || to->arrival->block != from)
		to->arrival = ptk_graph_edge(g, from, to->ip);
	return to->arrival;
}

/* The hot loop. Returns whether it stopped for want of a path. */
static bool run_paths(struct ptk_walk *w)
{
	const uint8_t *bits = w->engine->feed.bits.at;
	const uint64_t mark_bit = w->mark->bit, tsc = w->tsc;
	uint64_t *out = w->flow->events.at + w->flow->events.count;
	const uint64_t *out_end = out + STRIDE - 2;
	struct ptk_block *b = w->block, **top = w->returns + w->depth;
	struct ptk_item *item = w->item;
	int64_t limit = path_limit(item, mark_bit);
	size_t bit = w->bit;
	bool missed = false;

	while (out < out_end && top < w->returns + PTK_RETURNS_ROOM) {
		uint64_t pattern = ptk_feed_peek(bits, bit);
		const struct ptk_path *path =
			b->paths[pattern % PTK_PATH_SLOTS];
		struct ptk_step *step;

		missed = !path;
		if (missed || (int64_t)(bit + path->bits) > limit)
			break;
		*out++ = (uintptr_t)path;
		bit += path->bits;
		memcpy(top, path->calls, sizeof(path->calls));
		top += path->call_count;
		b = path->end;
		if (path->exit == PTK_EXIT_FALL)
			continue;

		if (path->exit == PTK_EXIT_RETURN && bit < item->bit) {
			if ((int64_t)bit >= limit || top == w->returns ||
			    !(pattern >> path->bits & 1))
				break;
			bit++;
			step = return_step(w->graph, b, *--top);
			b = *top;
		} else {
			if (path->exit == PTK_EXIT_FAR ||
			    item->type != PTK_ITEM_TIP || item->tsc > tsc ||
			    item->bit - bit > item->slack ||
			    item->mode != b->mode)
				break;
			if (path->exit == PTK_EXIT_INDIRECT_CALL)
				*top++ = b->after ?
						 b->after :
						 ptk_graph_after(w->graph, b);
			else if (path->exit == PTK_EXIT_RETURN &&
				 top > w->returns)
				top--;
			step = ptk_graph_edge(w->graph, b, item++->target);
			b = step->next;
			limit = path_limit(item, mark_bit);
		}
		*out++ = (uintptr_t)step | PTK_FLOW_STEP;
	}
	if (item != w->item && out[-1] & PTK_FLOW_STEP)
		w->last_step = (size_t)(out - 1 - w->flow->events.at);
	w->flow->events.count = (size_t)(out - w->flow->events.at);
	w->block = b;
	w->depth = (size_t)(top - w->returns);
	w->item = item;
	w->bit = bit;
	return missed;
}

void ptk_walk_fast(struct ptk_walk *w)
{
	while (w->state == PTK_WALK_GOING) {
		if (w->block && !w->reached.count &&
		    w->flow->events.count < PTK_EVENTS_MAX) {
			PTK_RESERVE(w->flow->events,
				    w->flow->events.count + STRIDE);
			if (run_paths(w) && learn_path(w))
				continue;
		}
		ptk_walk_step(w);
	}
}
