/* walk.h - what the engines share: a position in the code and in the packet
 * queue, and the rules for moving it one block at a time. Private to pt/. */
#ifndef PTK_X86_PT_WALK_H
#define PTK_X86_PT_WALK_H

#include "x86/pt/engine-options.h"

/* The hardware remembers 64 calls. Any more are kept only so that the stack
 * has to be moved less often. */
#define PTK_RETURNS_KEPT 64
#define PTK_RETURNS_ROOM 256
/* The most events in one flow, against code made to blow it up. */
#define PTK_EVENTS_MAX ((size_t)1 << 23)

enum ptk_walk_state {
	PTK_WALK_GOING,
	PTK_WALK_DONE,
	PTK_WALK_BLIND, /* in code that is not available */
	PTK_WALK_FAILED
};

/* How a walk has come to an address. */
enum ptk_arrival {
	PTK_BY_PSB,
	PTK_BY_SKIPPING, /* over code that is not available */
	PTK_BY_ENTER,
	PTK_BY_FAR_BRANCH,
	PTK_BY_SWITCH, /* it is the kernel's context switch */
};

struct ptk_walk {
	struct ptk_engine *engine;
	struct ptk_packet_queue *queue;
	const struct ptk_setup *setup;
	const struct ptk_period *period;
	const struct ptk_stamp *stream;
	struct ptk_flow *flow;
	enum ptk_walk_state state;

	/* What comes next in the packet queue. */
	size_t bit;
	struct ptk_queued_packet *item;
	const struct ptk_mark *mark;

	uint64_t tsc;
	struct ptk_stamp stamp;
	struct ptk_graph *graph;
	struct ptk_block *block; /* NULL while tracing is off */
	struct ptk_position
		reached; /* how far into the block the trace has come */
	size_t depth;
	/* The states that calls return to, from 1 up to depth. */
	uint32_t returns[PTK_RETURNS_ROOM + PTK_PATH_CALLS + 2];
	/* Unless 0, paths add this to their hits and are not written. */
	uint64_t weight;
	/* It counts, and expects no compressed return; it fails at one. So it
	 * keeps no stack, and goes from item to item by endings. */
	bool stackless;
	/* Unless NULL, a system call was made from it and has not come back. */
	const struct ptk_graph *in_syscall;
	bool resumed; /* it has been BLIND, and missed calls */

	size_t last_step; /* its index among the events, or 0 */
	size_t repeated; /* the events before this one were decoded before */

	/* Brent's cycle detection, over blocks that consume no packet. */
	struct {
		size_t bit, laps, length;
		const struct ptk_queued_packet *item;
		const struct ptk_block *block;
	} loop;
};

/* In a large program a walk mostly waits for cache misses on its next path.
 * This many walks are interleaved, so that their misses overlap. */
#define PTK_INTERLEAVED 16

/* A walk that only counts, with buffers of its own. */
struct ptk_counter {
	struct ptk_walk walk; /* first */
	struct ptk_period period;
	struct ptk_packet_queue queue;
	struct ptk_flow flow;
};

struct ptk_engine {
	struct ptk_engine_options opt;
	struct ptk_insn_cache *insn_cache;
	struct ptk_packet_queue queue;
	struct ptk_counter counters[PTK_INTERLEAVED];
	PTK_VEC(struct ptk_graph *) graphs; /* the most recently used last */
};

static inline bool ptk_stream_follows_cpu(const struct ptk_stamp *stream)
{
	return stream->tid < 0 && stream->cpu >= 0;
}

/* The graph for a process at a time, with the code that it maps up to a later
 * one. The engine holds the reference. */
struct ptk_graph *ptk_engine_graph(struct ptk_engine *e, int32_t pid,
				   uint64_t time, uint64_t until);

/* The engines. Each runs until the walk is no longer GOING. */
void ptk_walk_fast(struct ptk_walk *w);
void ptk_walk_reference(struct ptk_walk *w);

/* The default engine, on up to PTK_INTERLEAVED walks that count in one graph.
 * Returns the index of one that is no longer GOING. */
size_t ptk_walk_interleaved(struct ptk_walk *const *walks, size_t count);

/* Caches the path that the walk is about to take, in a slot or as an ending.
 * Only bits from before the next item are sure to belong to it, so no path
 * leads into code that never ran. Returns false if there is none to be had. */
bool ptk_walk_cache_path(struct ptk_walk *w, bool slot_is_free);

/* The step of a READY block's branch, if the TIP.PGD that is the next item
 * would belong to it; else NULL. */
struct ptk_step *ptk_walk_stop_step(struct ptk_walk *w, struct ptk_block *b);
/* Puts the walk at the start of the period that a PSB item begins. */
void ptk_walk_start_after(struct ptk_walk *w, struct ptk_queued_packet *psb);

/* Takes one block or one item. */
void ptk_walk_step(struct ptk_walk *w);

/* The parts of that, for the reference engine. */

/* Runs through the READY block and its branch. */
void ptk_walk_branch(struct ptk_walk *w);
/* Each consumes the next item, which must be of its type. */
void ptk_walk_on(struct ptk_walk *w);
void ptk_walk_async(struct ptk_walk *w);
void ptk_walk_overflow(struct ptk_walk *w);

/* Takes a BLIND walk to the next address that has code, or to its end. Returns
 * whether it is GOING again. */
bool ptk_walk_resume(struct ptk_walk *w);

/* Finds the thread and the code for ip, which is 0 while tracing is off. */
void ptk_walk_locate(struct ptk_walk *w, uint64_t ip, enum ptk_arrival how);

/* walk-events.c: what a walk writes. */

void ptk_walk_emit(struct ptk_walk *w, struct ptk_step *step);
/* Moves the clock on, if that TSC is later. */
void ptk_walk_stamp(struct ptk_walk *w, uint64_t tsc);
/* The same, to a time. */
void ptk_walk_advance(struct ptk_walk *w, uint64_t time);
/* Writes the walk's thread and graph. */
void ptk_walk_emit_thread(struct ptk_walk *w);
/* Writes the instructions up to w->reached. */
void ptk_walk_settle(struct ptk_walk *w);
/* Writes an "enter" and goes there. */
void ptk_walk_enter(struct ptk_walk *w, enum ptk_mode mode, uint64_t ip);
/* Rewrites the last event, if it is a branch to the present block, as one to
 * another. */
void ptk_walk_retarget(struct ptk_walk *w, struct ptk_block *next);
void ptk_walk_gap(struct ptk_walk *w, const char *what, const char *detail);
/* Writes a gap and ends the walk. */
void ptk_walk_fail(struct ptk_walk *w, const char *what, const char *detail);
/* Writes a no-code gap, and makes the walk BLIND. */
void ptk_walk_lose_sight(struct ptk_walk *w, const char *detail);
/* Decodes the present block, or stops the walk with a gap. */
bool ptk_walk_decode(struct ptk_walk *w);

#endif
