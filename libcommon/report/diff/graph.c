/* graph.c - the distinct branches of two runs, and which follows which. */
#include "report/diff/graph.h"

#include <stdlib.h>

typedef PTK_VEC(struct ptk_run_branch *) branch_list;

struct ptk_run_branch *ptk_run_graph_add(struct ptk_run_graph *g, uint8_t kind,
					 struct ptk_str from, struct ptk_str to)
{
	struct ptk_run_branch *b;

	g->key.len = 0;
	ptk_buf_char(&g->key, (char)kind);
	ptk_buf_str(&g->key, from);
	ptk_buf_char(&g->key, '\0');
	ptk_buf_str(&g->key, to);
	b = ptk_table_put(&g->branches, g->key.data, g->key.len, sizeof(*b),
			  NULL);
	if (!b->id) {
		b->id = (uint32_t)g->branches.values.count;
		b->kind = kind;
		b->from = ptk_table_key(b, NULL) + 1;
		b->to = b->from + from.len + 1;
	}
	return b;
}

void ptk_run_graph_clear(struct ptk_run_graph *g)
{
	for (uint32_t id = 1; id <= g->branches.values.count; id++)
		free(ptk_run_graph_at(g, id)->next.at);
	ptk_table_clear(&g->branches);
	ptk_map_clear(&g->edges, NULL);
	ptk_buf_free(&g->key);
}

void ptk_run_graph_link(struct ptk_run_graph *g, struct ptk_run_branch *branch,
			struct ptk_run_branch *next)
{
	uint64_t edge;

	if (branch && !next)
		branch->ends_call = true;
	if (!branch || !next || branch->latest_next == next)
		return;
	branch->latest_next = next;
	edge = (uint64_t)branch->id << 32 | next->id;
	if (ptk_map_get(&g->edges, edge))
		return;
	ptk_map_put(&g->edges, edge, g);
	*PTK_PUSH(branch->next) = next;
}

/* Searches breadth first for a branch that ends the call, without passing
 * avoid, which may be NULL. came_from then leads back to the start. */
static struct ptk_run_branch *find_end(struct ptk_run_graph *g,
				       struct ptk_run_branch *start,
				       struct ptk_run_branch *avoid)
{
	struct ptk_run_branch *end = NULL;
	uint64_t visit = ++g->visits;
	branch_list queue = { 0 };

	if (start == avoid)
		return NULL;
	if (avoid)
		avoid->visit = visit;
	start->visit = visit;
	start->came_from = NULL;
	*PTK_PUSH(queue) = start;
	for (size_t i = 0; i < queue.count && !end; i++) {
		struct ptk_run_branch *b = queue.at[i];

		if (b->ends_call)
			end = b;
		for (size_t j = 0; j < b->next.count; j++) {
			struct ptk_run_branch *next = b->next.at[j];

			if (next->visit == visit)
				continue;
			next->visit = visit;
			next->came_from = b;
			*PTK_PUSH(queue) = next;
		}
	}
	free(queue.at);
	return end;
}

/* What lies on every path lies on the shortest one, so only that is tried. */
struct ptk_run_branch *ptk_run_graph_join(struct ptk_run_graph *g,
					  struct ptk_run_branch *a,
					  struct ptk_run_branch *b)
{
	struct ptk_run_branch *join = NULL;
	branch_list path = { 0 };

	for (struct ptk_run_branch *at = find_end(g, a, NULL); at;
	     at = at->came_from)
		*PTK_PUSH(path) = at;
	for (size_t i = path.count; i-- && !join;)
		if (!find_end(g, b, path.at[i]) && !find_end(g, a, path.at[i]))
			join = path.at[i];
	free(path.at);
	return join;
}
