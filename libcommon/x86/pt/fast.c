/* fast.c - the default engine: follow cached paths for as long as nothing
 * happens but branches, and leave the rest to ptk_walk_step(). */
#include "x86/pt/walk.h"

#define RARE(condition) __builtin_expect(!!(condition), 0)

#define ITEMS_AHEAD 3

static inline uint64_t number_event(uint64_t number)
{
	return number << PTK_FLOW_SHIFT | PTK_FLOW_NUMBER;
}

static inline uint64_t pair_event(uint64_t from, uint64_t to)
{
	return from << 32 | to << PTK_FLOW_SHIFT | PTK_FLOW_PAIR;
}

/* The hot loop is compiled once for each. */
enum style {
	WRITING,
	/* A path's hit count is raised, and only PAIR events are written. The
	 * packet queue has no times. */
	COUNTING,
	/* As COUNTING, for several walks in turn. Each load is prefetched and
	 * put off by one iteration, so that the other walks hide its latency.
	 */
	INTERLEAVED,
};

enum stop {
	GOING,
	SLOW_STEP,
	NO_PATH,
	NO_TARGET
};

/* What the hot loop needs of a walk, in a form that can live in registers. */
struct runner {
	struct ptk_walk *w;
	const uint8_t *bits;
	struct ptk_queued_packet *item;
	uint64_t *out;
	uint64_t state, pattern;
	size_t bit, depth;
	int64_t limit;
	/* INTERLEAVED: the last path, for which apply_path() has been put off,
	 * and the stack depth at its start. */
	size_t pending_number, pending_depth;
};

/* The path cache's arrays, which move only when something is added. */
struct tables {
	const struct ptk_path_cache *m;
	const struct ptk_slot *slots;
	struct ptk_cached_path *entries;
};

PTK_INLINE struct tables tables_of(const struct ptk_graph *g)
{
	return (struct tables){ &g->cache, g->cache.slots,
				g->cache.entries.at };
}

/* The number of the first TNT bit that a cached path must not consume. An event
 * other than a TIP can come right after the bit before it, so that bit is left
 * to the slow step. */
PTK_INLINE int64_t path_limit(const struct ptk_walk *w,
			      const struct ptk_queued_packet *item,
			      enum style style)
{
	int64_t limit = (int64_t)item->bit - (item->type != PTK_ITEM_TIP);

	return style == WRITING ? PTK_MIN(limit, (int64_t)w->mark->bit) : limit;
}

/* Counts a path, and puts its open calls above that depth of the stack. */
PTK_INLINE void apply_path(struct ptk_walk *w, struct ptk_cached_path *entry,
			   size_t depth, enum style style)
{
	if (style != WRITING)
		entry->hits += w->weight;
	memcpy(w->returns + depth + 1, entry->calls, sizeof(entry->calls));
}

PTK_INLINE struct runner start_run(struct ptk_walk *w)
{
	const struct ptk_queued_packet *last =
		&w->queue->items.at[w->queue->items.count - 1];
	struct ptk_flow *flow = w->flow;

	/* Each path takes a bit or an item, and writes at most two events. */
	PTK_RESERVE(flow->events,
		    flow->events.count + 2 * (last->bit - w->bit +
					      (size_t)(last - w->item) + 2));
	return (struct runner){
		.w = w,
		.bits = w->queue->bits.at,
		.item = w->item,
		.out = flow->events.at + flow->events.count,
		.state = w->block->cache_state,
		.pattern = ptk_packet_queue_peek(w->queue->bits.at, w->bit),
		.bit = w->bit,
		.depth = w->depth,
		.limit = path_limit(w, w->item, WRITING),
		.pending_depth = w->depth,
	};
}

PTK_INLINE void end_run(const struct runner *r)
{
	struct ptk_walk *w = r->w;
	const struct ptk_path_cache *m = &w->graph->cache;

	if (r->pending_number)
		apply_path(w, &m->entries.at[r->pending_number],
			   r->pending_depth, INTERLEAVED);
	w->flow->events.count = (size_t)(r->out - w->flow->events.at);
	if (r->item != w->item && ptk_flow_type(r->out[-1]) == PTK_FLOW_PAIR)
		w->last_step = w->flow->events.count - 1;
	if (r->state)
		w->block = m->blocks.at[r->state];
	w->depth = r->depth;
	w->item = r->item;
	w->bit = r->bit;
}

PTK_INLINE const struct ptk_slot *slot_of(const struct tables *t,
					  uint64_t state, uint64_t pattern)
{
	return &t->slots[state * PTK_STATE_STRIDE +
			 (pattern >> (64 - PTK_PATH_BITS))];
}

PTK_INLINE enum stop take_tip(struct runner *r, const struct tables *t,
			      uint64_t effect, enum style style)
{
	const struct ptk_queued_packet *item = r->item;
	const struct ptk_path_cache_target *target =
		ptk_path_cache_target(t->m, item->target);

	r->depth += effect & PTK_SLOT_CALLS;
	if (RARE(item->bit - r->bit > item->slack ||
		 (style == WRITING && item->tsc > r->w->tsc)))
		return SLOW_STEP;
	if (RARE(target->ip != item->target ||
		 target->kind != ptk_item_kind(item)))
		return NO_TARGET;
	if (RARE(effect & PTK_SLOT_TIP_RETURN)) {
		if (item->bit != r->bit)
			return SLOW_STEP;
		r->depth -= r->depth > 0;
	}
	r->depth += effect / PTK_SLOT_TIP_CALL;
	*r->out++ = pair_event(r->state, target->state);
	r->state = target->state;
	r->limit = path_limit(r->w, ++r->item, style);
	if (style == INTERLEAVED) {
		__builtin_prefetch(
			ptk_path_cache_target(t->m, r->item->target));
		__builtin_prefetch(r->item + ITEMS_AHEAD);
	}
	return GOING;
}

/* A return whose call came before the PSB is not compressed: it has a TIP in
 * place of its TNT bit. Takes the path that the bit would have selected, or
 * returns stop. */
PTK_INLINE enum stop take_plain_return(struct runner *r, const struct tables *t,
				       enum style style, enum stop stop)
{
	const size_t bits = r->item->bit - r->bit;
	const struct ptk_slot *slot;

	if (bits >= PTK_PATH_BITS || r->limit != r->item->bit || r->depth)
		return stop;
	slot = slot_of(t, r->state, r->pattern | (uint64_t)1 << (63 - bits));
	if (slot->effect != PTK_SLOT_POP || slot->bits != bits + 1)
		return stop;
	if (style == WRITING)
		*r->out++ = number_event(slot->number);
	else
		t->entries[slot->number].hits += r->w->weight;
	r->bit += bits;
	r->pattern = ptk_packet_queue_peek(r->bits, r->bit);
	r->state = slot->state;
	return take_tip(r, t, PTK_SLOT_TIP_RETURN, style);
}

/* The body of the hot loop. It allocates nothing. */
PTK_INLINE enum stop take_path(struct runner *r, const struct tables *t,
			       enum style style)
{
	const struct ptk_slot *slot = slot_of(t, r->state, r->pattern);
	const uint64_t bits = slot->bits, number = slot->number,
		       state = slot->state;
	const int64_t effect = slot->effect;
	const uint64_t pops = (uint64_t)(effect >> 63); /* all ones, or 0 */
	uint64_t popped;

	if (RARE(!number || (int64_t)(r->bit + bits) > r->limit ||
		 r->depth + pops >= PTK_RETURNS_ROOM))
		return take_plain_return(r, t, style,
					 number ? SLOW_STEP : NO_PATH);
	if (style == INTERLEAVED) {
		apply_path(r->w, &t->entries[r->pending_number],
			   r->pending_depth, style);
		r->pending_number = number;
		r->pending_depth = r->depth;
		__builtin_prefetch(&t->entries[number]);
	}
	/* Neither of these loads waits for the slot. */
	r->pattern = ptk_packet_queue_peek(r->bits, r->bit) << bits;
	popped = r->w->returns[r->depth];
	r->bit += bits;
	if (style != INTERLEAVED)
		apply_path(r->w, &t->entries[number], r->depth, style);
	if (style == WRITING)
		*r->out++ = number_event(number);
	r->state = state;
	if (effect > PTK_SLOT_CALLS)
		return take_tip(r, t, (uint64_t)effect, style);
	r->depth += (uint64_t)effect;
	*r->out = pair_event(state, popped);
	r->out += pops & 1;
	r->state ^= (state ^ popped) & pops;
	return GOING;
}

PTK_INLINE enum stop run_alone(struct ptk_walk *w, enum style style)
{
	const struct tables t = tables_of(w->graph);
	struct runner r = start_run(w);
	enum stop stop;

	do
		stop = take_path(&r, &t, style);
	while (stop == GOING);
	end_run(&r);
	return stop;
}

static bool may_run(const struct ptk_walk *w)
{
	const struct ptk_path_cache *m = &w->graph->cache;

	return w->block && !w->reached.count &&
	       w->flow->events.count < PTK_EVENTS_MAX &&
	       PTK_MAX(m->paths.count, m->blocks.count) <
		       PTK_PATH_CACHE_MAX - PTK_PATH_STEPS;
}

/* Gets past what stopped a run. Returns whether the walk can run on. */
static bool recover(struct ptk_walk *w, enum stop stop)
{
	struct ptk_graph *g = w->graph;

	if (stop == NO_PATH && ptk_walk_cache_path(w))
		return true;
	if (stop == NO_TARGET && w->item->type == PTK_ITEM_TIP)
		ptk_path_cache_add_target(
			&g->cache,
			ptk_graph_block(g, w->item->mode, w->item->target),
			ptk_item_kind(w->item));
	do
		ptk_walk_step(w);
	while (w->state == PTK_WALK_GOING && !may_run(w));
	return w->state == PTK_WALK_GOING;
}

static PTK_SHIFTING enum stop run_counting(struct ptk_walk *w)
{
	return run_alone(w, COUNTING);
}

static PTK_SHIFTING enum stop run_writing(struct ptk_walk *w)
{
	return run_alone(w, WRITING);
}

void ptk_walk_fast(struct ptk_walk *w)
{
	bool going = may_run(w) || recover(w, SLOW_STEP);

	while (going)
		going = recover(w,
				w->weight ? run_counting(w) : run_writing(w));
}

/* Runs the walks in turn, from number *turn on, until one stops. Sets *turn to
 * that one. */
static PTK_SHIFTING enum stop run_interleaved(struct runner *runners,
					      size_t count, size_t *turn)
{
	const struct tables t = tables_of(runners->w->graph);
	struct runner *r = runners + *turn, *end = runners + count;
	enum stop stop;

	while ((stop = take_path(r, &t, INTERLEAVED)) == GOING) {
		__builtin_prefetch(slot_of(&t, r->state, r->pattern));
		r = r + 1 < end ? r + 1 : runners;
	}
	*turn = (size_t)(r - runners);
	return stop;
}

size_t ptk_walk_interleaved(struct ptk_walk *const *walks, size_t count)
{
	struct runner runners[PTK_INTERLEAVED];
	size_t i = 0;

	do {
		if (!may_run(walks[i]) && !recover(walks[i], SLOW_STEP))
			return i;
		runners[i] = start_run(walks[i]);
	} while (++i < count);
	for (i = 0;; runners[i] = start_run(walks[i])) {
		enum stop stop = run_interleaved(runners, count, &i);

		end_run(&runners[i]);
		if (!recover(walks[i], stop))
			break;
	}
	for (size_t other = 0; other < count; other++)
		if (other != i)
			end_run(&runners[other]);
	return i;
}
