/* graph.h - the distinct branches of two runs, and which follows which within
 * one call. That shows where two paths through a function must meet again. */
#ifndef PTK_REPORT_DIFF_GRAPH_H
#define PTK_REPORT_DIFF_GRAPH_H

#include "base/buf.h"
#include "base/table.h"

/* Its texts are as in a line, and say nothing of where the code was loaded. */
struct ptk_run_branch {
	uint32_t id; /* from 1 */
	uint8_t kind; /* enum ptk_branch_kind */
	const char *from, *to; /* places, or "-" */
	const char *line; /* FILE:N, or NULL */

	/* Private. */
	PTK_VEC(struct ptk_run_branch *) next;
	struct ptk_run_branch *latest_next, *came_from;
	uint64_t visit;
	bool ends_call;
};

/* All zero is empty. */
struct ptk_run_graph {
	struct ptk_table branches;
	struct ptk_map edges;
	struct ptk_buf key;
	uint64_t visits;
};

/* Finds or adds it. */
struct ptk_run_branch *ptk_run_graph_add(struct ptk_run_graph *g, uint8_t kind,
					 struct ptk_str from,
					 struct ptk_str to);
void ptk_run_graph_clear(struct ptk_run_graph *g);

static inline struct ptk_run_branch *ptk_run_graph_at(
	const struct ptk_run_graph *g, uint32_t id)
{
	return g->branches.values.at[id - 1];
}

/* In some call, next came right after branch, callees aside. NULL means that
 * the call ended; a branch of NULL is ignored. */
void ptk_run_graph_link(struct ptk_run_graph *g, struct ptk_run_branch *branch,
			struct ptk_run_branch *next);

/* The nearest branch that lies on every path from a, and from b, to the end of
 * the call: their common post-dominator. It may be a or b. NULL if none does.
 */
struct ptk_run_branch *ptk_run_graph_join(struct ptk_run_graph *g,
					  struct ptk_run_branch *a,
					  struct ptk_run_branch *b);

#endif
