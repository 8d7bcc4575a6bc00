/* engine.c - an engine, and the graphs that it keeps. */
#include "x86/pt/engine.h"

#include "x86/pt/period-result.h"
#include "x86/pt/walk.h"

#include <stdlib.h>

#define GRAPHS_KEPT 128
#define CACHE_BYTES ((size_t)96 << 20)

struct ptk_engine *ptk_engine_new(const struct ptk_engine_options *opt)
{
	struct ptk_engine *e = PTK_NEW(struct ptk_engine);

	e->opt = *opt;
	e->insn_cache = ptk_insn_cache_new();
	return e;
}

static void drop_oldest(struct ptk_engine *e, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (e->opt.counts)
			ptk_period_spread(e->graphs.at[i]);
		if (e->opt.retire)
			e->opt.retire(e->opt.user, e->graphs.at[i]);
		ptk_graph_release(e->graphs.at[i]);
	}
	e->graphs.count -= count;
	if (count)
		memmove(e->graphs.at, e->graphs.at + count,
			e->graphs.count * sizeof(struct ptk_graph *));
}

void ptk_engine_free(struct ptk_engine *e)
{
	if (!e)
		return;
	drop_oldest(e, e->graphs.count);
	free(e->graphs.at);
	ptk_packet_queue_clear(&e->queue);
	for (size_t i = 0; i < PTK_INTERLEAVED; i++) {
		ptk_packet_queue_clear(&e->counters[i].queue);
		ptk_flow_clear(&e->counters[i].flow);
	}
	ptk_insn_cache_free(e->insn_cache);
	free(e);
}

void ptk_engine_trim(struct ptk_engine *e)
{
	size_t old = e->graphs.count, bytes = 0;

	while (old && e->graphs.count - old < GRAPHS_KEPT &&
	       (bytes += ptk_graph_bytes(e->graphs.at[old - 1])) <= CACHE_BYTES)
		old--;
	drop_oldest(e, old);
}

/* Whether a graph answers as a new one would. Code runs only once it is mapped,
 * so mappings from a later version do no harm, unless records were lost. */
static bool fits(const struct ptk_graph *g, struct ptk_revision wanted)
{
	if (g->revision.epoch != wanted.epoch)
		return false;
	if (g->revision.version == wanted.version)
		return true;
	return !g->provisional && (g->revision.version < wanted.version ||
				   !ptk_machine_has_lost(g->machine));
}

static struct ptk_graph *use_graph(struct ptk_engine *e, int32_t pid,
				   struct ptk_revision wanted)
{
	struct ptk_graph *g;

	for (size_t i = e->graphs.count; i--;) {
		g = e->graphs.at[i];
		if (g->pid != pid || !fits(g, wanted))
			continue;
		memmove(e->graphs.at + i, e->graphs.at + i + 1,
			(e->graphs.count - i - 1) * sizeof(struct ptk_graph *));
		g->revision = wanted;
		return e->graphs.at[e->graphs.count - 1] = g;
	}
	g = ptk_graph_new(e->opt.machine, e->insn_cache, pid, wanted);
	return *PTK_PUSH(e->graphs) = g;
}

struct ptk_graph *ptk_engine_graph(struct ptk_engine *e, int32_t pid,
				   uint64_t time, uint64_t until)
{
	const struct ptk_machine *m = e->opt.machine;
	uint64_t later_time =
		PTK_MIN(until, ptk_machine_epoch_end(m, pid, time) - 1);
	struct ptk_revision now = ptk_machine_revision(m, pid, time);
	struct ptk_revision later = ptk_machine_revision(m, pid, later_time);
	/* Looking ahead is safe only if no mapping is replaced meanwhile, as a
	 * lost record may have done. */
	bool ahead = later.epoch == now.epoch && later.version > now.version &&
		     !ptk_machine_is_losing(m, time);
	struct ptk_graph *g = use_graph(e, pid, ahead ? later : now);

	g->time = time;
	g->later_time = ahead ? later_time : time;
	return g;
}
