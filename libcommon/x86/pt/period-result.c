/* period-result.c - what becomes of a period's events. */
#include "x86/pt/period-result.h"

/* How many events ahead a pair's entry is fetched, if there are more pairs than
 * stay in the cache. */
#define LOOKAHEAD 16
#define CACHED_PAIRS 4096
#define PUBLISH_PAIRS 64

/* Counts PAIR events for as long as each is found in its home slot of the hash
 * table. */
static inline const uint64_t *count_known_pairs(struct ptk_path_cache m,
						const uint64_t *event,
						const uint64_t *end,
						uint64_t weight,
						bool prefetching)
{
	for (; event < end; event++) {
		struct ptk_pair *pair =
			&m.pairs[ptk_path_cache_pair_home(&m, *event)];

		if (prefetching)
			__builtin_prefetch(&m.pairs[ptk_path_cache_pair_home(
				&m, event[LOOKAHEAD])]);
		if (pair->event != *event)
			break;
		pair->hits += weight;
	}
	return event;
}

static const uint64_t *count_pairs(struct ptk_path_cache *m,
				   const uint64_t *event, const uint64_t *end,
				   uint64_t weight)
{
	while (event < end && ptk_flow_type(*event) == PTK_FLOW_PAIR) {
		ptk_path_cache_pair(m, *event++)->hits += weight;
		if (m->pair_count > CACHED_PAIRS && end - event > LOOKAHEAD)
			event = count_known_pairs(*m, event, end - LOOKAHEAD,
						  weight, true);
		else
			event = count_known_pairs(*m, event, end, weight,
						  false);
	}
	return event;
}

void ptk_period_count(const struct ptk_engine_options *opt,
		      struct ptk_flow *flow, size_t first, uint64_t weight)
{
	const uint64_t *event = flow->events.at + first,
		       *end = flow->events.at + flow->events.count;
	const struct ptk_flow_thread *t;
	struct ptk_path_cache *m = NULL; /* while the thread is selected */
	uint64_t time = PTK_NO_TIME;

	for (flow->events.count = first; event < end; event++) {
		bool selected = m && ptk_span_holds(opt->span, time);

		switch (ptk_flow_type(*event)) {
		case PTK_FLOW_TIME:
			time = *++event;
			break;
		case PTK_FLOW_THREAD:
			t = &flow->threads.at[*event >> PTK_FLOW_SHIFT];
			m = opt->counts(opt->user, t->pid, t->tid) ?
				    &t->graph->cache :
				    NULL;
			break;
		case PTK_FLOW_GAP:
			flow->events.at[flow->events.count++] = *event;
			break;
		case PTK_FLOW_NUMBER:
			if (selected)
				m->entries.at[*event >> PTK_FLOW_SHIFT].hits +=
					weight;
			break;
		case PTK_FLOW_PAIR:
			if (selected)
				event = count_pairs(m, event, end, weight) - 1;
			break;
		default:
			if (selected)
				((struct ptk_step *)ptk_flow_pointer(*event))
					->hits += weight;
			break;
		}
	}
}

void ptk_period_spread(struct ptk_graph *g)
{
	const struct ptk_path_cache *m = &g->cache;

	for (size_t i = 0; i <= m->ending_mask; i++) {
		const struct ptk_ending *e = &m->endings[i];

		if (e->hits) {
			const struct ptk_path *path =
				m->paths.at[e->slot.number];

			m->entries.at[e->slot.number].hits += e->hits;
			path->steps[path->step_count]->hits += e->hits;
		}
	}
	for (size_t i = 1; i < m->paths.count; i++)
		for (unsigned j = 0; j < m->paths.at[i]->step_count; j++)
			m->paths.at[i]->steps[j]->hits += m->entries.at[i].hits;
	for (size_t i = 0; i <= m->pair_mask; i++)
		if (m->pairs[i].event)
			ptk_flow_pair_step(g, m->pairs[i].event)->hits +=
				m->pairs[i].hits;
}

static uint64_t publish_pair(struct ptk_graph *g, uint64_t event)
{
	struct ptk_pair *pair = ptk_path_cache_pair(&g->cache, event);

	if (!pair->step)
		pair->step =
			(uintptr_t)ptk_flow_pair_step(g, event) | PTK_FLOW_STEP;
	return pair->step;
}

/* Takes NUMBER and PAIR events up to one of another type. The two come in no
 * order that could be predicted, so the pairs are set aside without a branch.
 */
static uint64_t *publish_run(struct ptk_graph *g, uint64_t *event,
			     const uint64_t *end)
{
	struct ptk_path *const *paths = g->cache.paths.at;
	struct {
		uint64_t *place, event;
	} pairs[PUBLISH_PAIRS];
	size_t count = 0;

	_Static_assert(PTK_FLOW_PAIR == (PTK_FLOW_NUMBER | 1),
		       "bit 0 tells them apart");
	for (; event < end && count < PUBLISH_PAIRS &&
	       (ptk_flow_type(*event) | 1) == PTK_FLOW_PAIR;
	     event++) {
		bool is_pair = *event & 1;

		pairs[count].place = event;
		pairs[count].event = *event;
		count += is_pair;
		__builtin_prefetch(&g->cache.pairs[ptk_path_cache_pair_home(
			&g->cache, *event & -(uint64_t)is_pair)]);
		*event = (uintptr_t)
			paths[*event >> PTK_FLOW_SHIFT & (is_pair - 1ULL)];
	}
	for (size_t i = 0; i < count; i++)
		*pairs[i].place = publish_pair(g, pairs[i].event);
	return event;
}

void ptk_period_publish(struct ptk_flow *flow, size_t first)
{
	uint64_t *event = flow->events.at + first,
		 *end = flow->events.at + flow->events.count;
	struct ptk_graph *g = flow->threads.at[0].graph;

	for (; event < end; event++) {
		enum ptk_flow_type type = ptk_flow_type(*event);

		if (type == PTK_FLOW_NUMBER || type == PTK_FLOW_PAIR)
			event = publish_run(g, event, end) - 1;
		else if (type == PTK_FLOW_THREAD)
			g = flow->threads.at[*event >> PTK_FLOW_SHIFT].graph;
		else if (type == PTK_FLOW_TIME)
			event++;
	}
}
