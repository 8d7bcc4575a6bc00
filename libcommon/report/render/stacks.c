/* stacks.c - samples' chains, spans or branches, as folded stacks or a flame.
 */
#include "calls/line.h"
#include "calls/shortcuts.h"
#include "report/render/calls.h"
#include "report/render/formats.h"
#include "report/render/span-tree.h"

#include <stdlib.h>

/* Folded, a recursion takes the square of its depth. */
#define DEEPEST 1024

struct stacks {
	struct ptk_tree tree;
	struct ptk_span_tree spans;
	bool has_chains;
};

struct line_state {
	struct ptk_branch_line branch;
	struct ptk_node
		*node; /* where it last was the first branch of a call */
};

struct gathering {
	struct ptk_render_job *job;
	struct ptk_calls calls;
	struct ptk_thread *thread; /* of the last item, if that was a branch */
	bool too_deep;
};

/* Each call remembers its node. */
static struct ptk_node *child_for(struct gathering *g, struct ptk_node *parent,
				  struct ptk_call *call)
{
	if (!call->user[0])
		call->user[0] =
			(uintptr_t)(call->state == PTK_CALL_HIDDEN ?
					    parent :
					    ptk_tree_child(
						    g->calls.tree, parent,
						    ptk_call_function(call)));
	return (struct ptk_node *)(uintptr_t)call->user[0];
}

/* Past the limit, the innermost call stands for all that are there. */
static struct ptk_node *node_of(struct gathering *g, struct ptk_stack *stack)
{
	struct ptk_call *calls = stack->calls.at;
	size_t top = stack->calls.count - 1, outer = PTK_MIN(top, DEEPEST - 1);
	size_t known = outer;
	struct ptk_node *node = &g->calls.tree->root;

	g->too_deep |= outer < top;
	while (known && !calls[known - 1].user[0])
		known--;
	for (size_t i = known - (known > 0); i < outer; i++)
		node = child_for(g, node, &calls[i]);
	return child_for(g, node, &calls[top]);
}

static void weigh(struct gathering *g, struct ptk_stack *stack,
		  struct ptk_amount amount)
{
	struct ptk_call *top = ptk_stack_top(stack);

	ptk_amount_add(
		&(top->user[0] ? child_for(g, NULL, top) : node_of(g, stack))
			 ->self,
		amount);
}

/* As in ptk-stat, a branch counts where it starts, and an enter, which has
 * no source, where it ends. */
static int take_branch(struct gathering *g, struct ptk_scan *scan,
		       const struct ptk_item *item)
{
	const struct ptk_branch_line *b = item->line_state;
	struct ptk_drawn_thread *thread;

	g->calls.tree = &((struct stacks *)item->series->state)->tree;
	thread = ptk_calls_before(&g->calls, scan, item);
	if (!thread)
		return -1;
	if (b->transfer.kind != PTK_BRANCH_ENTER)
		weigh(g, &thread->tracked.stack, item->amount);
	ptk_calls_follow(&g->calls, thread, item);
	if (b->transfer.kind == PTK_BRANCH_ENTER)
		weigh(g, &thread->tracked.stack, item->amount);
	g->thread = &thread->tracked;
	return 0;
}

/* The top call's node, if it or its caller's is known. */
static inline struct ptk_node *top_node(struct ptk_tree *tree,
					struct ptk_call *top,
					struct line_state *line)
{
	struct ptk_node *parent = (struct ptk_node *)(uintptr_t)top[-1].user[0];
	struct ptk_function *function = ptk_call_function(top);

	if (top->user[0] || !parent || top->state == PTK_CALL_HIDDEN)
		return (struct ptk_node *)(uintptr_t)top->user[0];
	if (!line->node || line->node->parent != parent ||
	    line->node->function != function)
		line->node = ptk_tree_child(tree, parent, function);
	top->user[0] = (uintptr_t)line->node;
	return line->node;
}

static inline struct line_state *state_of(void *repeat)
{
	return (void *)((struct ptk_repeat *)repeat)->line_state;
}

/* Does what take_branch() would for the plain branches, which are nearly all.
 * It leaves the times alone, since stacks do not show them. */
static size_t take_plain_branches(struct ptk_scan *scan, void *const *repeats,
				  size_t count)
{
	struct gathering *g = scan->context;
	struct ptk_thread *th = g->thread;
	size_t i = 0;

	if (!th || th->outside || th->switching || th->fresh)
		return 0;
	for (; i < count; i++) {
		struct line_state *line = state_of(repeats[i]);
		const struct ptk_branch_line *b = &line->branch;
		const struct ptk_transfer *t = &b->transfer;
		struct ptk_stack *s = &th->stack;
		struct ptk_call *top = ptk_stack_top(s);
		struct ptk_node *node;

		if (i + 8 < count)
			__builtin_prefetch(state_of(repeats[i + 8])->node);
		if ((!b->stays_in_call && !b->shortcut) || s->calls.count < 2 ||
		    s->calls.count >= DEEPEST ||
		    top->function != t->from_function ||
		    !(node = top_node(g->calls.tree, top, line)))
			break;
		if (!b->stays_in_call &&
		    !ptk_shortcut(s, b->shortcut, t->to.ip, t))
			break;
		if (b->shortcut == PTK_SHORTCUT_JUMP)
			top->user[0] = 0;
		ptk_amount_add(&node->self, (struct ptk_amount){ 1, 1 });
	}
	return i;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct stacks *stacks = item->series->state;
	struct gathering *g = scan->context;

	g->thread = NULL;
	if (item->series->kind > PTK_KIND_SPAN)
		ptk_tracker_take_line(&g->calls.tracker, item->line);
	else if (!ptk_render_wants(g->job, item->series))
		return 0;
	else if (item->series->kind == PTK_KIND_BRANCH)
		return take_branch(g, scan, item);
	else if (item->series->kind == PTK_KIND_SPAN)
		return ptk_span_tree_add(&stacks->spans, &stacks->tree, scan,
					 item);
	else if (item->series->kind == PTK_KIND_SAMPLE)
		stacks->has_chains |= ptk_tree_add_sample(&stacks->tree, item);
	return 0;
}

static void clear(void *state)
{
	struct stacks *stacks = state;

	ptk_span_tree_finish(&stacks->spans, &stacks->tree);
	ptk_tree_clear(&stacks->tree);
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
	static const enum ptk_kind kinds[] = { PTK_KIND_SAMPLE, PTK_KIND_SPAN,
					       PTK_KIND_BRANCH };
	struct ptk_render_job *job = g->job;
	const struct ptk_series *series = ptk_render_choose(
		job, kinds, PTK_COUNT(kinds), "samples or branches");
	struct stacks *stacks;

	if (!series)
		return -1;
	stacks = series->state;
	ptk_span_tree_finish(&stacks->spans, &stacks->tree);
	ptk_tree_sort(&stacks->tree, false);
	if (!stacks->tree.root.total)
		return ptk_scan_lacks(&job->scan, "stack with any weight",
				      "is every period= 0?");
	if (series->kind == PTK_KIND_SAMPLE && !stacks->has_chains)
		job->options->warn("the samples have no call chains, so each "
				   "stack is one function; record with "
				   "'ptk-capture --chain dwarf'");
	if (stacks->spans.detached)
		job->options->warn(
			"%s of the calls do not follow all their callees, as "
			"after --function, grep or sort; those show only their "
			"direct caller",
			ptk_figure_count(stacks->spans.detached).text);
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
		.line_state_size = sizeof(struct line_state),
		.take = take,
		.take_more = take_plain_branches,
		.clear = clear,
	};
	struct gathering g = { .job = job };
	int rc;

	ptk_calls_init(&g.calls, NULL, NULL);
	job->scan.report = &report;
	job->scan.context = &g;
	rc = ptk_scan_read(&job->scan, job->options->path);
	ptk_calls_finish(&g.calls, &job->scan);
	return rc < 0 ? -1 : draw(&g);
}
