/* fast.c - the default engine: follow cached paths for as long as nothing
 * happens but branches, and leave the rest to ptk_walk_step(). */
#include "pt/walk.h"

#define PATH_STEPS 24
/* Events that one call of run_paths() has room for. */
#define STRIDE 4096

struct draft {
	struct ptk_block *end;
	struct ptk_block *calls[PTK_PATH_CALLS];
	struct ptk_step *steps[PATH_STEPS];
	unsigned bits, call_count, step_count;
	enum ptk_slot_end slot_end;
	uint64_t pattern;
	size_t proven; /* how many of its bits come before the next item */
};

enum progress {
	EXTENDED,
	COMPLETE,
	UNPROVEN
};

static enum progress end_with(struct draft *d, enum ptk_slot_end end)
{
	d->slot_end = end;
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
		/* It lands above the stack's top, until the TIP is taken. */
		d->calls[d->call_count] = ptk_graph_after(w->graph, b);
		return end_with(d, PTK_SLOT_TIP_CALL);
	}
	if (returns && w->setup->no_ret_compression)
		return end_with(d, PTK_SLOT_TIP_RETURN);
	if (b->exit > PTK_EXIT_RETURN || d->step_count == PATH_STEPS ||
	    (calls && d->call_count == PTK_PATH_CALLS) ||
	    (b->exit >= PTK_EXIT_CONDITIONAL && d->bits == PTK_PATH_BITS))
		/* A path that takes no bit might loop; the slow way checks. */
		return d->bits ? end_with(d, PTK_SLOT_ONWARD) : UNPROVEN;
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
	return EXTENDED;
}

static uint32_t keep_path(struct ptk_graph *g, const struct draft *d)
{
	struct ptk_path *path = ptk_arena_alloc(
		&g->arena,
		sizeof(*path) + d->step_count * sizeof(struct ptk_step *));
	struct ptk_route route = { 0 };

	for (; path->step_count < d->step_count; path->step_count++) {
		path->steps[path->step_count] = d->steps[path->step_count];
		path->count += d->steps[path->step_count]->count;
	}
	for (unsigned i = 0; i < PTK_PATH_CALLS && d->calls[i]; i++)
		route.calls[i] = ptk_routes_state(&g->routes, d->calls[i]);
	return ptk_routes_number(&g->routes, path, route);
}

/* Caches the path that the walk is about to take. Only bits from before the
 * next item are sure to belong to it, so no path leads into code that never
 * ran. Returns false if there is none to be had. */
static bool learn_path(struct ptk_walk *w)
{
	struct ptk_routes *m = &w->graph->routes;
	struct draft d = { .end = w->block,
			   .proven = w->item->bit - w->bit,
			   .pattern = ptk_feed_peek(w->engine->feed.bits.at,
						    w->bit) };
	enum progress progress = EXTENDED;
	size_t first, count;
	uint64_t slot;

	if (!d.proven && w->item->type != PTK_ITEM_TIP)
		return false;
	while (progress == EXTENDED)
		progress = ptk_graph_decode(w->graph, d.end) ? extend(w, &d) :
							       UNPROVEN;
	if (progress == UNPROVEN)
		return false;
	slot = keep_path(w->graph, &d);
	slot = ptk_slot(d.bits, d.slot_end, d.call_count, slot,
			ptk_routes_state(m, d.end));
	/* It serves every pattern that starts with the bits that it took. */
	count = PTK_PATH_SLOTS >> d.bits;
	first = (size_t)ptk_routes_state(m, w->block) * PTK_STATE_STRIDE +
		(d.pattern >> (64 - PTK_PATH_BITS) & -count);
	while (count--)
		m->slots[first + count] = slot;
	return true;
}

/* How far paths may take the bits. Anything but a TIP can strike right after
 * the bit before it, so that bit is not theirs. */
static inline int64_t path_limit(const struct ptk_item *item, uint64_t mark_bit)
{
	return PTK_MIN((int64_t)item->bit - (item->type != PTK_ITEM_TIP),
		       (int64_t)mark_bit);
}

static inline uint64_t pair_event(uint64_t from, uint64_t to)
{
	return from << 32 | to << PTK_FLOW_SHIFT | PTK_FLOW_PAIR;
}

enum stop {
	SLOW_STEP,
	NO_PATH,
	NO_TARGET,
	NO_ROOM
};

/* The hot loop. It allocates nothing. If counting, it adds each path to its
 * hits at once, while they are in the cache, and writes only the PAIR events.
 */
static inline __attribute__((always_inline)) enum stop run_paths(
	struct ptk_walk *w, bool counting)
{
	const struct ptk_routes *m = &w->graph->routes;
	const uint64_t *slots = m->slots;
	struct ptk_route *routes = m->routes.at;
	const uint8_t *bits = w->engine->feed.bits.at;
	uint64_t *out = w->flow->events.at + w->flow->events.count;
	const uint64_t *out_end = out + STRIDE - 2;
	uint64_t state = w->block->route_state;
	struct ptk_item *item = w->item;
	int64_t limit = path_limit(item, w->mark->bit);
	size_t bit = w->bit, depth = w->depth;
	uint64_t pattern = ptk_feed_peek(bits, bit);
	enum stop stop = NO_ROOM;

	while (out < out_end) {
		uint64_t slot = slots[state * PTK_STATE_STRIDE +
				      (pattern >> (64 - PTK_PATH_BITS))];
		uint64_t end = PTK_SLOT_END(slot), pops = end == PTK_SLOT_POP,
			 popped;
		struct ptk_route *route = &routes[PTK_SLOT_NUMBER(slot)];
		const struct ptk_routes_target *target;

		if (!slot || (int64_t)(bit + PTK_SLOT_BITS(slot)) > limit ||
		    depth - pops >= PTK_RETURNS_ROOM) {
			stop = slot ? SLOW_STEP : NO_PATH;
			break;
		}
		/* Neither of these loads waits for the slot. */
		pattern = ptk_feed_peek(bits, bit) << PTK_SLOT_BITS(slot);
		popped = w->returns[depth];
		bit += PTK_SLOT_BITS(slot);
		if (counting)
			route->hits += w->weight;
		else
			*out++ = PTK_SLOT_NUMBER(slot) << PTK_FLOW_SHIFT |
				 PTK_FLOW_NUMBER;
		memcpy(w->returns + depth + 1, route->calls,
		       sizeof(route->calls));
		depth += PTK_SLOT_CALLS(slot) - pops;
		state = PTK_SLOT_STATE(slot);
		if (end <= PTK_SLOT_POP) {
			*out = pair_event(state, popped);
			out += pops;
			state ^= (state ^ popped) & -pops;
			continue;
		}

		target = ptk_routes_target(m, item->target);
		if (item->type != PTK_ITEM_TIP || item->tsc > w->tsc ||
		    item->bit - bit > item->slack ||
		    (end == PTK_SLOT_TIP_RETURN && item->bit != bit)) {
			stop = SLOW_STEP;
			break;
		}
		if (target->ip != item->target || target->mode != item->mode) {
			stop = NO_TARGET;
			break;
		}
		depth += end == PTK_SLOT_TIP_CALL;
		depth -= end == PTK_SLOT_TIP_RETURN && depth;
		*out++ = pair_event(state, target->state);
		state = target->state;
		limit = path_limit(++item, w->mark->bit);
	}
	if (item != w->item && ptk_flow_type(out[-1]) == PTK_FLOW_PAIR)
		w->last_step = (size_t)(out - 1 - w->flow->events.at);
	w->flow->events.count = (size_t)(out - w->flow->events.at);
	w->block = m->blocks.at[state];
	w->depth = depth;
	w->item = item;
	w->bit = bit;
	return stop;
}

static bool may_run(const struct ptk_walk *w)
{
	const struct ptk_routes *m = &w->graph->routes;

	return w->block && !w->reached.count &&
	       w->flow->events.count < PTK_EVENTS_MAX &&
	       PTK_MAX(m->paths.count, m->blocks.count) <
		       PTK_ROUTES_MAX - PATH_STEPS;
}

void ptk_walk_fast(struct ptk_walk *w)
{
	while (w->state == PTK_WALK_GOING) {
		struct ptk_graph *g = w->graph;
		enum stop stop = SLOW_STEP;

		if (may_run(w)) {
			PTK_RESERVE(w->flow->events,
				    w->flow->events.count + STRIDE);
			stop = !w->block->route_state ? NO_PATH :
			       w->weight	      ? run_paths(w, true) :
							run_paths(w, false);
		}
		if (stop == NO_TARGET)
			ptk_routes_add_target(&g->routes,
					      ptk_graph_block(g, w->item->mode,
							      w->item->target));
		if (stop != NO_ROOM && !(stop == NO_PATH && learn_path(w)))
			ptk_walk_step(w);
	}
}
