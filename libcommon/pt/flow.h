/* flow.h - turn PSB periods into the steps that the program took.
 *
 * Two engines stand behind this interface. The default walks cached paths.
 * The reference follows libipt; the default hands it any period that has an
 * error or a rare sequence, so the two agree there by construction.
 */
#ifndef PTK_PT_FLOW_H
#define PTK_PT_FLOW_H

#include "pt/feed.h"
#include "pt/graph.h"
#include "text/put.h"

/* An event is one word: a pointer or an index, with its type in the low bits.
 * Steps have the time and the thread of the TIME and THREAD before them. */
enum ptk_flow_type {
	PTK_FLOW_PATH,
	PTK_FLOW_STEP,
	/* The default engine writes these two, but they do not leave pt/. */
	PTK_FLOW_NUMBER, /* in the graph's routes */
	PTK_FLOW_PAIR, /* of states, at the ends of an indirect branch */
	PTK_FLOW_TIME, /* the next word is the time */
	PTK_FLOW_THREAD, /* an index into threads */
	PTK_FLOW_GAP, /* an index into gaps */
};

#define PTK_FLOW_SHIFT 3

static inline enum ptk_flow_type ptk_flow_type(uint64_t event)
{
	return event & ((1 << PTK_FLOW_SHIFT) - 1);
}

static inline void *ptk_flow_pointer(uint64_t event)
{
	return (void *)(uintptr_t)(event >> PTK_FLOW_SHIFT << PTK_FLOW_SHIFT);
}

/* The user field of a PATH or a STEP; both start with it. */
static inline void *ptk_flow_user(uint64_t event)
{
	return *(void **)ptk_flow_pointer(event);
}

static inline struct ptk_step *ptk_flow_pair_step(struct ptk_graph *g,
						  uint64_t event)
{
	return ptk_graph_edge(
		g, g->routes.blocks.at[event >> 32],
		g->routes.blocks.at[(uint32_t)event >> PTK_FLOW_SHIFT]);
}

struct ptk_flow_thread {
	int32_t pid, tid;
	struct ptk_graph *graph; /* referenced */
};

struct ptk_flow_gap {
	struct ptk_stamp stamp;
	const char *what;
	char *detail;
	bool has_ip;
	uint64_t ip, offset;
	struct ptk_module *module;
};

/* What some periods of one stream gave; all zero is empty. */
struct ptk_flow {
	PTK_VEC(uint64_t) events;
	PTK_VEC(struct ptk_flow_thread) threads;
	PTK_VEC(struct ptk_flow_gap) gaps;
	PTK_VEC(struct ptk_pebs_item) pebs;
};

void ptk_flow_clear(struct ptk_flow *flow);

struct ptk_engine_options {
	const struct ptk_setup *setup;
	const struct ptk_machine *machine;
	bool reference;
	/* Unless NULL, the flow gets only gaps. Steps inside the span whose
	 * thread this accepts are counted instead: when a graph retires, the
	 * hits of its steps are complete. */
	bool (*counts)(void *user, int32_t pid, int32_t tid);
	const struct ptk_span *span;

	/* Unless NULL, sees each graph before the engine drops it. */
	void (*retire)(void *user, struct ptk_graph *graph);
	void *user;
};

/* One thread at a time may use an engine. */
struct ptk_engine;

struct ptk_engine *ptk_engine_new(const struct ptk_engine_options *opt);
void ptk_engine_free(struct ptk_engine *e);

/* Appends the events of some periods. The stream's tid is -1 if it is a CPU's.
 */
void ptk_engine_decode(struct ptk_engine *e, const struct ptk_stamp *stream,
		       const struct ptk_period *periods, size_t count,
		       struct ptk_flow *flow);

/* Drops the least recently used graphs beyond 96 MiB. */
void ptk_engine_trim(struct ptk_engine *e);

#endif
