/* flame.c - the new run's flame graph, coloured by what has changed. */
#include "report/diff/flame.h"

#include "report/render/flame-change.h"

#include <stdlib.h>

/* Adds a run's stacks to the shared tree, with no weight. Returns the node
 * that each has become, by its id; the caller frees that. */
static struct ptk_node **graft(struct ptk_tree *shared,
			       struct ptk_pairing *pairing,
			       enum ptk_diff_run run, struct ptk_sums *sums)
{
	const struct ptk_tree *tree = &sums->stacks;
	struct ptk_buf name = { 0 };
	struct ptk_node **nodes;

	ptk_span_tree_finish(&sums->spans, &sums->stacks);
	nodes = ptk_alloc(tree->nodes.count + 1, sizeof(struct ptk_node *));
	nodes[0] = &shared->root;
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct ptk_node *n = tree->nodes.at[i];

		name.len = 0;
		ptk_pairing_put_code(pairing, run, ptk_row_key(n->function),
				     &name);
		nodes[n->id] = ptk_tree_child(
			shared, nodes[n->parent->id],
			ptk_tree_function(
				shared,
				(struct ptk_str){ name.data, name.len }));
	}
	ptk_buf_free(&name);
	return nodes;
}

void ptk_diff_flamegraph(struct ptk_pairing *pairing,
			 const struct ptk_summed_run *runs,
			 struct ptk_series *const *series)
{
	struct ptk_sums *old = series[PTK_RUN_OLD]->state;
	struct ptk_sums *new = series[PTK_RUN_NEW]->state;
	char *title = ptk_format("From %s to %s", runs[PTK_RUN_OLD].input.name,
				 runs[PTK_RUN_NEW].input.name);
	struct ptk_render_options options = { .title = title };
	struct ptk_render_job job = { .options = &options,
				      .scan = runs[PTK_RUN_NEW].input.scan };
	struct ptk_tree shared = { 0 };
	struct ptk_node **from_old = graft(&shared, pairing, PTK_RUN_OLD, old);
	struct ptk_node **from_new = graft(&shared, pairing, PTK_RUN_NEW, new);
	uint64_t *before = ptk_alloc(shared.nodes.count + 1, sizeof(*before));

	for (size_t i = 0; i < new->stacks.nodes.count; i++)
		ptk_amount_add(&from_new[i + 1]->self,
			       new->stacks.nodes.at[i]->self);
	for (size_t i = 0; i < old->stacks.nodes.count; i++)
		before[from_old[i + 1]->id] +=
			old->stacks.nodes.at[i]->self.weight;
	for (size_t id = shared.nodes.count; id; id--)
		before[shared.nodes.at[id - 1]->parent->id] += before[id];
	ptk_tree_sort(&shared, false);
	ptk_render_flame_change(&job, series[PTK_RUN_NEW], &shared, before);
	ptk_tree_clear(&shared);
	free(before);
	free(from_new);
	free(from_old);
	free(title);
}
