/* flow.h - the steps that a program took, as an engine writes them. */
#ifndef PTK_X86_PT_FLOW_H
#define PTK_X86_PT_FLOW_H

#include "text/put.h"
#include "x86/pt/graph.h"
#include "x86/pt/packet-queue.h"

/* An event is one word: a pointer or an index, with its type in the low bits.
 * Steps have the time and the thread of the TIME and THREAD before them. */
enum ptk_flow_type {
	PTK_FLOW_PATH,
	PTK_FLOW_STEP,
	/* The default engine writes these two, but they do not leave pt/. */
	PTK_FLOW_NUMBER, /* in the graph's path cache */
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
		g, g->cache.blocks.at[event >> 32],
		g->cache.blocks.at[(uint32_t)event >> PTK_FLOW_SHIFT]);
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

#endif
