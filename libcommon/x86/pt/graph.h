/* graph.h - the code of one process, decoded as the trace reaches it.
 *
 * One thread builds a graph. Another may read the steps and paths that were
 * handed to it, and owns their "user" fields and the graph's user arena.
 */
#ifndef PTK_X86_PT_GRAPH_H
#define PTK_X86_PT_GRAPH_H

#include "base/table.h"
#include "process/machine.h"
#include "x86/pt/block.h"
#include "x86/pt/insn-cache.h"
#include "x86/pt/path-cache.h"

#include <stdatomic.h>

struct ptk_graph {
	atomic_uint references;
	const struct ptk_machine *machine;
	struct ptk_insn_cache *insn_cache;
	int32_t pid;
	struct ptk_revision revision; /* at later_time */
	/* It has seen an address without code, which a new mapping may fill. */
	bool provisional;
	/* Code is looked for at the first time, then at the second. */
	uint64_t time, later_time;

	struct ptk_map blocks[PTK_MODES];
	struct ptk_table others; /* every step that is not direct */
	PTK_VEC(struct ptk_step *) steps;
	struct ptk_path_cache cache;
	struct ptk_arena arena, user_arena;
};

/* Starts with one reference. */
struct ptk_graph *ptk_graph_new(const struct ptk_machine *machine,
				struct ptk_insn_cache *insn_cache, int32_t pid,
				struct ptk_revision revision);
void ptk_graph_release(struct ptk_graph *g);
size_t ptk_graph_bytes(const struct ptk_graph *g);

/* The block that starts at ip; it may not be decoded yet. */
struct ptk_block *ptk_graph_block(struct ptk_graph *g, enum ptk_mode mode,
				  uint64_t ip);
/* Decodes it if need be, and tells whether it is READY. */
bool ptk_graph_decode(struct ptk_graph *g, struct ptk_block *b);
struct ptk_block *ptk_graph_after(struct ptk_graph *g, struct ptk_block *b);

/* Instruction number count of a READY block, where count may be b->count. */
struct ptk_position {
	unsigned count, distance;
};

/* Moves past one instruction, and returns its traits. */
unsigned ptk_graph_advance(struct ptk_graph *g, const struct ptk_block *b,
			   struct ptk_position *at);

/* The step through a block whose exit is FALL, JUMP, CALL or CONDITIONAL. */
struct ptk_step *ptk_graph_direct(struct ptk_graph *g, struct ptk_block *b,
				  bool taken);
/* The step that equals model; hits and user are not compared. */
struct ptk_step *ptk_graph_step(struct ptk_graph *g, struct ptk_step model);

/* The step through all of a block and its branch. */
static inline struct ptk_step ptk_step_through(struct ptk_block *b,
					       struct ptk_block *next)
{
	return (struct ptk_step){ .block = b,
				  .next = next,
				  .count = b->count,
				  .from = b->last,
				  .kind = b->kind,
				  .len = b->last_len };
}

static inline struct ptk_step *ptk_graph_edge(struct ptk_graph *g,
					      struct ptk_block *b,
					      struct ptk_block *next)
{
	return ptk_graph_step(g, ptk_step_through(b, next));
}

/* The step with which tracing begins at a block. */
static inline struct ptk_step *ptk_graph_enter(struct ptk_graph *g,
					       struct ptk_block *b)
{
	return ptk_graph_step(
		g, (struct ptk_step){ .next = b, .kind = PTK_BRANCH_ENTER });
}

/* A call to the next instruction only reads the ip, and is not remembered. */
static inline bool ptk_block_only_reads_ip(const struct ptk_block *b)
{
	return b->target == b->ip + b->last + b->last_len;
}

/* Copies the process's code; returns how much there is. */
size_t ptk_graph_read(struct ptk_graph *g, uint64_t ip, uint8_t *bytes,
		      size_t size);

#endif
