/* stacks.c - samples' chains, or branches, as folded stacks or a flame. */
#include "report/render/calls.h"
#include "report/render/formats.h"

#include <stdlib.h>

/* Folded, a recursion takes the square of its depth. */
#define DEEPEST 1024

struct stacks {
	struct ptk_tree tree;
	bool has_chains;
};

struct gathering {
	struct ptk_render_job *job;
	struct ptk_calls calls;
	bool too_deep;
};

/* Past the limit, the innermost call stands for all that are there. */
static struct ptk_node *node_of(struct gathering *g, struct ptk_thread *thread)
{
	struct ptk_call *calls = thread->calls.at;
	size_t top = thread->calls.count - 1, outer = PTK_MIN(top, DEEPEST - 1);
	size_t known = outer;
	struct ptk_node *node;

	g->too_deep |= outer < top;
	while (known && !calls[known - 1].node)
		known--;
	node = known ? calls[known - 1].node : &g->calls.tree->root;
	for (; known < outer; known++)
		node = calls[known].node = ptk_tree_child(
			g->calls.tree, node, calls[known].function);
	return ptk_tree_child(g->calls.tree, node, calls[top].function);
}

static void weigh(struct gathering *g, struct ptk_thread *thread,
		  struct ptk_amount amount)
{
	struct ptk_call *top;

	if (!thread->calls.count)
		return;
	top = &thread->calls.at[thread->calls.count - 1];
	if (!top->node)
		top->node = node_of(g, thread);
	ptk_amount_add(&top->node->self, amount);
}

/* As in ptk-stat, a branch counts where it starts, and an enter, which has
 * no source, where it ends. */
static int take_branch(struct gathering *g, struct ptk_scan *scan,
		       const struct ptk_item *item)
{
	const struct ptk_branch_line *b = item->memo;
	struct ptk_thread *thread;

	g->calls.tree = &((struct stacks *)item->series->state)->tree;
	thread = ptk_calls_before(&g->calls, scan, item);
	if (!thread)
		return -1;
	if (b->move.transfer.kind != PTK_BRANCH_ENTER)
		weigh(g, thread, item->amount);
	ptk_calls_follow(&g->calls, thread, item);
	if (b->move.transfer.kind == PTK_BRANCH_ENTER)
		weigh(g, thread, item->amount);
	return 0;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct stacks *stacks = item->series->state;
	struct gathering *g = scan->context;

	if (item->series->kind > PTK_KIND_SAMPLE)
		ptk_calls_notice(&g->calls, item);
	else if (!ptk_render_wants(g->job, item->series))
		return 0;
	else if (item->series->kind == PTK_KIND_BRANCH)
		return take_branch(g, scan, item);
	else if (item->series->kind == PTK_KIND_SAMPLE)
		stacks->has_chains |= ptk_tree_add_sample(&stacks->tree, item);
	return 0;
}

static void note(struct ptk_scan *scan, const struct ptk_line *line)
{
	ptk_pads_note(&((struct gathering *)scan->context)->calls.pads, line);
}

static void clear(void *state)
{
	ptk_tree_clear(&((struct stacks *)state)->tree);
}

static void write_folded(const struct ptk_tree *tree, struct ptk_out *out)
{
	PTK_VEC(size_t) lengths = { 0 }; /* of the path, at each depth */
	struct ptk_buf path = { 0 };

	*PTK_PUSH(lengths) = 0;
	for (const struct ptk_node *n = tree->root.child;
	     n && ptk_out_tick(out); n = ptk_tree_next(n, false)) {
		lengths.count = n->depth;
		path.len = lengths.at[n->depth - 1];
		if (path.len)
			ptk_buf_char(&path, ';');
		ptk_buf_str(&path, ptk_row_key(n->function));
		*PTK_PUSH(lengths) = path.len;
		if (!n->self.weight)
			continue;
		ptk_buf_add(&out->buf, path.data, path.len);
		ptk_buf_char(&out->buf, ' ');
		ptk_buf_dec(&out->buf, n->self.weight);
		ptk_buf_char(&out->buf, '\n');
	}
	free(lengths.at);
	ptk_buf_free(&path);
}

static int draw(struct gathering *g)
{
	static const enum ptk_kind kinds[] = { PTK_KIND_SAMPLE,
					       PTK_KIND_BRANCH };
	struct ptk_render_job *job = g->job;
	const struct ptk_series *series = ptk_render_choose(
		job, kinds, PTK_COUNT(kinds), "samples or branches");
	struct stacks *stacks;

	if (!series)
		return -1;
	stacks = series->state;
	ptk_tree_sort(&stacks->tree, false);
	if (!stacks->tree.root.total)
		return ptk_scan_lacks(&job->scan, "stack with any weight",
				      "is every period= 0?");
	if (series->kind == PTK_KIND_SAMPLE && !stacks->has_chains)
		job->options->warn("the samples have no call chains, so each "
				   "stack is one function; record with "
				   "'ptk-capture --chain dwarf'");
	if (series->kind == PTK_KIND_BRANCH && g->too_deep)
		job->options->warn("stacks of more than %d calls keep only the "
				   "outer ones and the innermost",
				   DEEPEST);
	if (job->options->format == PTK_RENDER_FOLDED)
		write_folded(&stacks->tree, job->scan.out);
	else
		ptk_render_flamegraph(job, series, &stacks->tree);
	return 0;
}

int ptk_render_stacks(struct ptk_render_job *job)
{
	static const struct ptk_report report = {
		.state_size = sizeof(struct stacks),
		.memo_size = sizeof(struct ptk_branch_line),
		.take = take,
		.note = note,
		.clear = clear,
	};
	struct gathering g = { .job = job };
	int rc;

	job->scan.report = &report;
	job->scan.context = &g;
	rc = ptk_scan_read(&job->scan, job->options->path);
	ptk_calls_finish(&g.calls);
	return rc < 0 ? -1 : draw(&g);
}
