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

struct ptk_graph *ptk_engine_graph(struct ptk_engine *e, int32_t pid,
				   uint64_t time)
{
	struct ptk_revision now =
		ptk_machine_revision(e->opt.machine, pid, time);
	struct ptk_graph *g;

	for (size_t i = e->graphs.count; i--;) {
		g = e->graphs.at[i];
		if (g->pid != pid || g->revision.epoch != now.epoch ||
		    (g->provisional && g->revision.version != now.version))
			continue;
		memmove(e->graphs.at + i, e->graphs.at + i + 1,
			(e->graphs.count - i - 1) * sizeof(struct ptk_graph *));
		g->revision = now;
		return e->graphs.at[e->graphs.count - 1] = g;
	}
	g = ptk_graph_new(e->opt.machine, e->insn_cache, pid, now);
	return *PTK_PUSH(e->graphs) = g;
}
