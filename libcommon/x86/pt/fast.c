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
	/* As COUNTING, for a walk that is stackless. Its depth is always 0. */
	STACKLESS,
};

enum stop {
	GOING,
	SLOW_STEP,
	NO_PATH,
	NO_ENDING,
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
	uint32_t address; /* STACKLESS: that of the state */
	/* INTERLEAVED: the last path, for which apply_path() has been put off,
	 * and the stack depth at its start. */
	size_t pending_number, pending_depth;
};

/* The path cache's arrays, which move only when something is added. */
struct tables {
	const struct ptk_path_cache *m;
	const struct ptk_slot *slots;
	struct ptk_cached_path *entries;
	const uint32_t *addresses;
};

PTK_INLINE struct tables tables_of(const struct ptk_graph *g)
{
	return (struct tables){ &g->cache, g->cache.slots, g->cache.entries.at,
				g->cache.addresses.at };
}

/* The number of the first TNT bit that a cached path must not consume. An event
 * other than a TIP can come right after the bit before it, so that bit is left
 * to an ending. */
PTK_INLINE int64_t path_limit(const struct ptk_walk *w,
			      const struct ptk_queued_packet *item,
			      enum style style)
{
	int64_t limit = (int64_t)item->bit - (item->type != PTK_ITEM_TIP);

	return style == WRITING ? PTK_MIN(limit, (int64_t)w->mark->bit) : limit;
}

/* Puts a path's open calls above that depth of the stack. */
PTK_INLINE void open_calls(struct ptk_walk *w,
			   const struct ptk_cached_path *entry, size_t depth)
{
	memcpy(w->returns + depth + 1, entry->calls, sizeof(entry->calls));
}

PTK_INLINE void apply_path(struct ptk_walk *w, struct ptk_cached_path *entry,
			   size_t depth, enum style style)
{
	if (style != WRITING)
		entry->hits += w->weight;
	if (style != STACKLESS)
		open_calls(w, entry, depth);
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
		.bits = w->queue->tnt.bits,
		.item = w->item,
		.out = flow->events.at + flow->events.count,
		.state = w->block ? w->block->cache_state : PTK_STATE_OFF,
		.pattern = ptk_packet_queue_peek(w->queue->tnt.bits, w->bit),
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
	if (r->item != w->item && (ptk_flow_type(r->out[-1]) == PTK_FLOW_PAIR ||
				   ptk_flow_type(r->out[-1]) == PTK_FLOW_STEP))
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

PTK_INLINE void pass_item(struct runner *r, const struct tables *t,
			  enum style style)
{
	r->limit = path_limit(r->w, ++r->item, style);
	if (style == INTERLEAVED) {
		__builtin_prefetch(
			ptk_path_cache_target(t->m, r->item->target));
		__builtin_prefetch(r->item + ITEMS_AHEAD);
	}
}

PTK_INLINE enum stop take_tip(struct runner *r, const struct tables *t,
			      uint64_t effect, enum style style)
{
	const struct ptk_queued_packet *item = r->item;
	const struct ptk_path_cache_target *target =
		ptk_path_cache_target(t->m, item->target);

	r->depth += effect & PTK_SLOT_CALLS;
	if (RARE((item->bit != r->bit &&
		  !ptk_packet_queue_defers(r->w->queue, item, r->bit)) ||
		 (style == WRITING && item->tsc > r->w->tsc)))
		return SLOW_STEP;
	if (RARE(target->ip != item->target ||
		 target->kind != ptk_item_kind(item)))
		return NO_TARGET;
	r->depth += effect / PTK_SLOT_TIP_CALL;
	*r->out++ = pair_event(r->state, target->state);
	r->state = target->state;
	r->address = (uint32_t)item->target;
	pass_item(r, t, style);
	return GOING;
}

/* Takes a path whose bits are there, and which leaves the item or takes a TIP.
 */
PTK_INLINE enum stop take_slot(struct runner *r, const struct tables *t,
			       const struct ptk_slot *slot, enum style style)
{
	const uint64_t bits = slot->bits, number = slot->number,
		       state = slot->state;
	const int64_t effect = slot->effect;
	const uint64_t pops = (uint64_t)(effect >> 63); /* all ones, or 0 */
	uint64_t popped;

	if (RARE(style != STACKLESS && r->depth + pops >= PTK_RETURNS_ROOM))
		return SLOW_STEP;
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
	if (style == STACKLESS) {
		r->address = t->addresses[state];
		return GOING;
	}
	r->depth += (uint64_t)effect;
	*r->out = pair_event(state, popped);
	r->out += pops & 1;
	r->state ^= (state ^ popped) & pops;
	return GOING;
}

/* Whether a walk that writes has more to do at the item than write its step:
 * to write a time, to find the thread, or to note what was decoded before. */
PTK_INLINE bool needs_slow_step(const struct runner *r)
{
	return r->item->tsc > r->w->tsc || r->state == PTK_STATE_OFF ||
	       r->item->end <= r->w->period->resume;
}

/* Takes an ending that takes its item. */
PTK_INLINE enum stop take_item(struct runner *r, const struct tables *t,
			       struct ptk_ending *e, enum style style)
{
	const uint64_t number = e->slot.number;
	const int64_t depth =
		(int64_t)r->depth + e->slot.effect - PTK_SLOT_ITEM;

	if (RARE((style != STACKLESS && r->depth >= PTK_RETURNS_ROOM) ||
		 (style == WRITING && needs_slow_step(r))))
		return SLOW_STEP;
	if (style == INTERLEAVED) {
		apply_path(r->w, &t->entries[r->pending_number],
			   r->pending_depth, style);
		r->pending_number = 0;
		r->pending_depth = PTK_RETURNS_ROOM + 1;
	}
	if (style != STACKLESS)
		open_calls(r->w, &t->entries[number], r->depth);
	if (style == WRITING) {
		const struct ptk_path *path = t->m->paths.at[number];

		*r->out++ = number_event(number);
		*r->out++ = (uintptr_t)path->steps[path->step_count] |
			    PTK_FLOW_STEP;
	} else {
		e->hits += r->w->weight;
	}
	r->depth = (size_t)PTK_MAX(depth, 0);
	r->state = e->slot.state;
	r->address = (uint32_t)r->item->target & ((uint32_t)r->item->off - 1);
	r->bit = r->item->bit;
	r->pattern = ptk_packet_queue_peek(r->bits, r->bit);
	pass_item(r, t, style);
	return GOING;
}

PTK_INLINE bool near_item(const struct runner *r)
{
	return r->item->bit - r->bit <= PTK_ENDING_BITS;
}

/* Where tracing is off before and at a PSB, that only empties the stack.
 * Returns stop for any other item. */
PTK_INLINE enum stop take_idle_psb(struct runner *r, const struct tables *t,
				   enum style style, enum stop stop)
{
	if (r->item->type != PTK_ITEM_PSB || r->item->has_ip ||
	    r->state != PTK_STATE_OFF || r->item->bit != r->bit)
		return stop;
	r->depth = 0;
	pass_item(r, t, style);
	return GOING;
}

/* Takes the ending for the bits up to the item, or returns stop if there is
 * none. */
PTK_INLINE enum stop take_ending(struct runner *r, const struct tables *t,
				 enum style style, enum stop stop)
{
	const struct ptk_queued_packet *item = r->item;
	const uint64_t rest = ptk_ending_rest(r->pattern, item->bit - r->bit,
					      ptk_item_kind(item));
	struct ptk_ending *e = ptk_path_cache_ending(
		t->m, ptk_ending_key(r->state, rest),
		style == STACKLESS ? r->address : t->addresses[r->state], rest,
		item->target);

	if (RARE(!e))
		return take_idle_psb(r, t, style, stop);
	if (RARE(style == WRITING && r->bit + e->slot.bits > r->w->mark->bit))
		return SLOW_STEP;
	if (RARE(e->slot.effect < PTK_SLOT_ITEM - 1))
		return e->slot.number ? take_slot(r, t, &e->slot, style) :
					SLOW_STEP;
	return take_item(r, t, e, style);
}

/* The body of the hot loop. It allocates nothing. */
PTK_INLINE enum stop take_path(struct runner *r, const struct tables *t,
			       enum style style)
{
	const struct ptk_slot *slot = slot_of(t, r->state, r->pattern);
	enum stop stop;

	if (!RARE(!slot->number || (int64_t)(r->bit + slot->bits) > r->limit))
		return take_slot(r, t, slot, style);
	stop = slot->number ? NO_ENDING : NO_PATH;
	return near_item(r) ? take_ending(r, t, style, stop) : stop;
}

/* The same, with an ending wherever one can be had. */
PTK_INLINE enum stop take_path_stackless(struct runner *r,
					 const struct tables *t)
{
	const struct ptk_slot *slot;

	if (near_item(r))
		return take_ending(r, t, STACKLESS, NO_ENDING);
	slot = slot_of(t, r->state, r->pattern);
	return RARE(!slot->number) ? NO_PATH : take_slot(r, t, slot, STACKLESS);
}

PTK_INLINE enum stop run_alone(struct ptk_walk *w, enum style style)
{
	const struct tables t = tables_of(w->graph);
	struct runner r = start_run(w);
	enum stop stop;

	r.address = t.addresses[r.state];
	do
		stop = style == STACKLESS ? take_path_stackless(&r, &t) :
					    take_path(&r, &t, style);
	while (stop == GOING);
	if (style == STACKLESS)
		r.depth = 0;
	end_run(&r);
	return stop;
}

static bool may_run(const struct ptk_walk *w)
{
	const struct ptk_path_cache *m = &w->graph->cache;

	return (w->block || w->weight) && !w->reached.count &&
	       w->flow->events.count < PTK_EVENTS_MAX &&
	       PTK_MAX(m->paths.count, m->blocks.count) <
		       PTK_PATH_CACHE_MAX - PTK_PATH_STEPS;
}

/* Gets past what stopped a run. Returns whether the walk can run on. */
static bool recover(struct ptk_walk *w, enum stop stop)
{
	struct ptk_graph *g = w->graph;

	/* A path that a mark cuts short is no reason for an ending. */
	if ((stop == NO_PATH ||
	     (stop == NO_ENDING && w->mark->bit >= w->item->bit)) &&
	    ptk_walk_cache_path(w, stop == NO_PATH))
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

static PTK_SHIFTING enum stop run_stackless(struct ptk_walk *w)
{
	return run_alone(w, STACKLESS);
}

static PTK_SHIFTING enum stop run_writing(struct ptk_walk *w)
{
	return run_alone(w, WRITING);
}

void ptk_walk_fast(struct ptk_walk *w)
{
	bool going = may_run(w) || recover(w, SLOW_STEP);

	while (going)
		going = recover(w, w->stackless ? run_stackless(w) :
				   w->weight	? run_counting(w) :
						  run_writing(w));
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
