/* fast.c - the default engine: follow cached paths for as long as nothing
 * happens but branches, and leave the rest to ptk_walk_step(). */
#include "pt/walk.h"

#define INLINE static inline __attribute__((always_inline))

#define RARE(condition) __builtin_expect(!!(condition), 0)

#define PATH_STEPS 24

struct draft {
	struct ptk_block *end;
	struct ptk_block *calls[PTK_PATH_CALLS];
	struct ptk_step *steps[PATH_STEPS];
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
			   .pattern = ptk_feed_peek(w->feed->bits.at, w->bit) };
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
 * the bit before it, so that bit is not theirs. A count has no marks. */
INLINE int64_t path_limit(const struct ptk_walk *w, const struct ptk_item *item,
			  bool counting)
{
	int64_t limit = (int64_t)item->bit - (item->type != PTK_ITEM_TIP);

	return counting ? limit : PTK_MIN(limit, (int64_t)w->mark->bit);
}

static inline uint64_t pair_event(uint64_t from, uint64_t to)
{
	return from << 32 | to << PTK_FLOW_SHIFT | PTK_FLOW_PAIR;
}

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
	struct ptk_item *item;
	uint64_t *out;
	uint64_t state, pattern;
	size_t bit, depth;
	int64_t limit;
};

/* The tables, which stay put for as long as only paths are taken. */
struct tables {
	const struct ptk_routes *m;
	const struct ptk_slot *slots;
	struct ptk_route *routes;
};

INLINE struct tables tables_of(const struct ptk_graph *g)
{
	return (struct tables){ &g->routes, g->routes.slots,
				g->routes.routes.at };
}

INLINE struct runner start_run(struct ptk_walk *w)
{
	const struct ptk_item *last =
		&w->feed->items.at[w->feed->items.count - 1];
	struct ptk_flow *flow = w->flow;

	/* Each path takes a bit or an item, and writes at most two events. */
	PTK_RESERVE(flow->events,
		    flow->events.count + 2 * (last->bit - w->bit +
					      (size_t)(last - w->item) + 2));
	return (struct runner){
		.w = w,
		.bits = w->feed->bits.at,
		.item = w->item,
		.out = flow->events.at + flow->events.count,

		.state = w->block->route_state,
		.pattern = ptk_feed_peek(w->feed->bits.at, w->bit),
		.bit = w->bit,
		.depth = w->depth,
		.limit = path_limit(w, w->item, false),
	};
}

INLINE void end_run(const struct runner *r)
{
	struct ptk_walk *w = r->w;

	w->flow->events.count = (size_t)(r->out - w->flow->events.at);
	if (r->item != w->item && ptk_flow_type(r->out[-1]) == PTK_FLOW_PAIR)
		w->last_step = w->flow->events.count - 1;
	if (r->state)
		w->block = w->graph->routes.blocks.at[r->state];
	w->depth = r->depth;
	w->item = r->item;
	w->bit = r->bit;
}

INLINE const struct ptk_slot *next_slot(const struct runner *r,
					const struct tables *t)
{
	return &t->slots[r->state * PTK_STATE_STRIDE +
			 (r->pattern >> (64 - PTK_PATH_BITS))];
}

INLINE enum stop take_tip(struct runner *r, const struct tables *t,
			  uint64_t effect, bool counting)
{
	const struct ptk_item *item = r->item;
	const struct ptk_routes_target *target =
		ptk_routes_target(t->m, item->target);

	r->depth += effect & PTK_SLOT_CALLS;
	if (RARE(item->bit - r->bit > item->slack ||
		 (!counting && item->tsc > r->w->tsc)))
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
	r->limit = path_limit(r->w, ++r->item, counting);
	return GOING;
}

/* The body of the hot loop. It allocates nothing. If counting, it adds the path
 * to its hits at once, while they are in the cache, and writes only PAIRs. */
INLINE enum stop take_path(struct runner *r, const struct tables *t,
			   bool counting)
{
	const struct ptk_slot *slot = next_slot(r, t);
	const uint64_t bits = slot->bits, number = slot->number,
		       state = slot->state;
	const int64_t effect = slot->effect;
	const uint64_t pops = (uint64_t)(effect >> 63); /* all ones, or 0 */
	uint32_t *returns = r->w->returns;
	uint64_t popped;

	if (RARE(!number))
		return NO_PATH;
	if (RARE((int64_t)(r->bit + bits) > r->limit ||
		 r->depth + pops >= PTK_RETURNS_ROOM))
		return SLOW_STEP;
	/* Neither of these loads waits for the slot. */
	r->pattern = ptk_feed_peek(r->bits, r->bit) << bits;
	popped = returns[r->depth];
	r->bit += bits;
	if (counting)
		t->routes[number].hits += r->w->weight;
	else
		*r->out++ = number << PTK_FLOW_SHIFT | PTK_FLOW_NUMBER;
	memcpy(returns + r->depth + 1, t->routes[number].calls,
	       sizeof(t->routes->calls));
	r->state = state;
	if (effect > PTK_SLOT_CALLS)
		return take_tip(r, t, (uint64_t)effect, counting);
	r->depth += (uint64_t)effect;
	*r->out = pair_event(state, popped);
	r->out += pops & 1;
	r->state ^= (state ^ popped) & pops;
	return GOING;
}

INLINE enum stop run_alone(struct ptk_walk *w, bool counting)
{
	const struct tables t = tables_of(w->graph);
	struct runner r = start_run(w);
	enum stop stop;

	do
		stop = take_path(&r, &t, counting);
	while (stop == GOING);
	end_run(&r);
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

/* Gets past what stopped a run. Returns whether the walk can run on. */
static bool recover(struct ptk_walk *w, enum stop stop)
{
	struct ptk_graph *g = w->graph;

	if (stop == NO_PATH && learn_path(w))
		return true;
	if (stop == NO_TARGET && w->item->type == PTK_ITEM_TIP)
		ptk_routes_add_target(
			&g->routes,
			ptk_graph_block(g, w->item->mode, w->item->target),
			ptk_item_kind(w->item));
	do
		ptk_walk_step(w);
	while (w->state == PTK_WALK_GOING && !may_run(w));
	return w->state == PTK_WALK_GOING;
}

static PTK_SHIFTING enum stop run_counting(struct ptk_walk *w)
{
	return run_alone(w, true);
}

static PTK_SHIFTING enum stop run_writing(struct ptk_walk *w)
{
	return run_alone(w, false);
}

void ptk_walk_fast(struct ptk_walk *w)
{
	bool going = may_run(w) || recover(w, SLOW_STEP);

	while (going)
		going = recover(w,
				w->weight ? run_counting(w) : run_writing(w));
}

/* Takes turns from runner *turn on, until one stops; *turn is then that one. */
static PTK_SHIFTING enum stop run_abreast(struct runner *runners, size_t *turn)
{
	const struct tables t = tables_of(runners->w->graph);
	struct runner *r = runners + *turn;
	enum stop stop;

	while ((stop = take_path(r, &t, true)) == GOING) {
		__builtin_prefetch(next_slot(r, &t));
		r = r + 1 < runners + PTK_ABREAST ? r + 1 : runners;
	}
	*turn = (size_t)(r - runners);
	return stop;
}

size_t ptk_walk_abreast(struct ptk_walk *const walks[PTK_ABREAST])
{
	struct runner runners[PTK_ABREAST];
	size_t i;

	for (i = 0; i < PTK_ABREAST; i++)
		if (!may_run(walks[i]) && !recover(walks[i], SLOW_STEP))
			return i;
	for (i = 0; i < PTK_ABREAST; i++)
		runners[i] = start_run(walks[i]);
	for (i = 0;; runners[i] = start_run(walks[i])) {
		enum stop stop = run_abreast(runners, &i);

		end_run(&runners[i]);
		if (!recover(walks[i], stop))
			break;
	}
	for (size_t other = 0; other < PTK_ABREAST; other++)
		if (other != i)
			end_run(&runners[other]);
	return i;
}
