/* dot.c - the call graph, or the callback map, for Graphviz. */
#include "report/render/formats.h"

#include <math.h>
#include <stdlib.h>

#define LONGEST_LABEL 80

/* An edge's key is its type, its tail and its head. */
enum edge_type {
	CALL = 'c',
	JUMP = 'j', /* to a function's start: a tail call */
	GUESS = 'g', /* a callback whose outside function is uncertain */
	MARK = 'm', /* its tail is a mark's text */
};

struct graph {
	struct ptk_tally edges;
	struct ptk_tree tree; /* of samples */
};

/* Names to numbers. A mark may read like a function. */
struct nodes {
	struct ptk_table functions, marks;
};

static void add_edge(struct graph *g, enum edge_type type, struct ptk_str tail,
		     struct ptk_str head, struct ptk_amount amount)
{
	char letter = (char)type;
	struct ptk_str key[] = { { &letter, 1 }, tail, head };

	ptk_tally_add(&g->edges, key, PTK_COUNT(key), amount);
}

static void take_branch(struct graph *g, const struct ptk_item *item)
{
	const struct ptk_str *col = item->line->col;
	struct ptk_str what = col[PTK_COL_WHAT];
	struct ptk_str from = ptk_function_of(col[PTK_COL_PLACE]);
	struct ptk_str to = ptk_function_of(col[PTK_COL_TARGET_PLACE]);
	struct ptk_place_text target;

	if (ptk_str_is(what, "call"))
		add_edge(g, CALL, from, to, item->amount);
	else if ((ptk_str_is(what, "jmp") || ptk_str_is(what, "jcc")) &&
		 ptk_place_parse(col[PTK_COL_TARGET_PLACE], &target) &&
		 target.symbol.len && !target.offset &&
		 !ptk_str_equal(from, to))
		add_edge(g, JUMP, from, to, item->amount);
}

static void take_entry(struct graph *g, const struct ptk_item *item)
{
	struct ptk_str callback = ptk_function_of(ptk_item_place(item));
	struct ptk_str mark = ptk_item_tag(item, "mark");

	if (!ptk_str_is(item->line->col[PTK_COL_WHAT], "callback"))
		return;
	add_edge(g,
		 ptk_str_is(ptk_item_tag(item, "uncertain"), "-") ? CALL :
								    GUESS,
		 ptk_function_of(ptk_item_tag(item, "via")), callback,
		 item->amount);
	if (!ptk_str_is(mark, "-"))
		add_edge(g, MARK, mark, callback, item->amount);
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct graph *g = item->series->state;

	(void)scan;
	if (item->series->kind == PTK_KIND_BRANCH)
		take_branch(g, item);
	else if (item->series->kind == PTK_KIND_SPAN)
		add_edge(g, CALL,
			 ptk_function_of(item->line->col[PTK_COL_PLACE]),
			 ptk_function_of(ptk_item_place(item)), item->amount);
	else if (item->series->kind == PTK_KIND_ENTRY)
		take_entry(g, item);
	else if (item->series->kind == PTK_KIND_SAMPLE)
		ptk_tree_add_sample(&g->tree, item);
	return 0;
}

static void clear(void *state)
{
	struct graph *g = state;

	ptk_tally_clear(&g->edges);
	ptk_tree_clear(&g->tree);
}

/* A stack counts once for an edge, however often it recurs there. */
static void add_sampled_edges(struct graph *g)
{
	struct ptk_map seen = { 0 }; /* an edge's latest stack */

	for (size_t i = 0; i < g->tree.nodes.count; i++) {
		struct ptk_node *leaf = g->tree.nodes.at[i];

		for (const struct ptk_node *n = leaf;
		     leaf->self.count && n->depth > 1; n = n->parent) {
			const struct ptk_function *caller = n->parent->function;
			uint64_t edge =
				(uint64_t)caller->id << 32 | n->function->id;

			if (ptk_map_get(&seen, edge) == leaf)
				continue;
			ptk_map_put(&seen, edge, leaf);
			add_edge(g, CALL, ptk_row_key(caller),
				 ptk_row_key(n->function), leaf->self);
		}
	}
	ptk_map_clear(&seen, NULL);
}

static void put_function_label(struct ptk_buf *out, struct ptk_str name)
{
	struct ptk_str symbol = ptk_render_symbol(name);

	if (ptk_str_is(name, "-"))
		symbol = ptk_str_of("(unknown)");
	ptk_render_quote(out, symbol, LONGEST_LABEL, PTK_QUOTE_DOT);
	if (ptk_render_module(name).len == name.len)
		return;
	ptk_buf_text(out, "\\n");
	ptk_render_quote(out, ptk_render_module(name), LONGEST_LABEL,
			 PTK_QUOTE_DOT);
}

/* Returns the node's number, having declared it if it is new. */
static size_t put_node(struct ptk_buf *out, struct nodes *nodes,
		       struct ptk_str name, bool is_mark)
{
	size_t *number =
		ptk_table_put(is_mark ? &nodes->marks : &nodes->functions,
			      name.at, name.len, sizeof(*number), NULL);

	if (*number)
		return *number;
	*number = nodes->marks.values.count + nodes->functions.values.count;
	ptk_buf_printf(out, "\tn%zu [label=\"", *number);
	if (is_mark)
		ptk_render_quote(out, name, LONGEST_LABEL, PTK_QUOTE_DOT);
	else
		put_function_label(out, name);
	ptk_buf_printf(out, "\"%s];\n",
		       is_mark ? ", shape=note, style=filled, "
				 "fillcolor=\"#fff3b0\"" :
				 "");
	return *number;
}

static const char *style_of(enum edge_type type)
{
	switch (type) {
	case JUMP:
		return ", style=dashed";
	case GUESS:
		return ", style=dotted";
	case MARK:
		return ", color=\"#cc9900\"";
	default:
		return "";
	}
}

static void put_edge(struct ptk_buf *out, struct nodes *nodes,
		     const struct ptk_series *series,
		     const struct ptk_amount *edge, uint64_t heaviest)
{
	struct ptk_str head = ptk_row_key(edge), type = head, tail = head;
	size_t from, to;

	ptk_parse_field(&head, '\t', &type);
	ptk_parse_field(&head, '\t', &tail);
	from = put_node(out, nodes, tail, *type.at == MARK);
	to = put_node(out, nodes, head, false);
	ptk_buf_printf(out, "\tn%zu -> n%zu [label=\"%s\", penwidth=%.1f%s];\n",
		       from, to,
		       series->kind == PTK_KIND_SAMPLE ?
			       ptk_figure_share((double)edge->weight,
						(double)series->total.weight)
				       .text :
			       ptk_figure_count(edge->count).text,
		       0.6 + 3.4 * sqrt((double)edge->weight /
					(double)PTK_MAX(heaviest, 1)),
		       style_of((enum edge_type) * type.at));
}

static void put_caption(struct ptk_buf *out, const struct ptk_render_job *job,
			const struct ptk_series *series, size_t edges)
{
	const char *title = job->options->title;
	char *measure = ptk_render_describe(series);

	if (!title)
		title = series->kind == PTK_KIND_ENTRY ? "Callback map" :
							 "Call graph";
	ptk_buf_text(out, "\tlabel=\"");
	ptk_render_quote(out, ptk_str_of(title), LONGEST_LABEL, PTK_QUOTE_DOT);
	ptk_buf_text(out, "\\nfrom ");
	ptk_render_quote(out, ptk_str_of(measure), 2 * LONGEST_LABEL,
			 PTK_QUOTE_DOT);
	if (edges > job->options->top)
		ptk_buf_printf(out, "; the %zu heaviest of %zu edges",
			       job->options->top, edges);
	ptk_buf_text(out, "\";\n");
	free(measure);
}

static void put_graph(struct ptk_render_job *job,
		      const struct ptk_series *series, struct ptk_tally *edges)
{
	size_t count = edges->rows.values.count;
	struct ptk_out *out = job->scan.out;
	struct nodes nodes = { 0 };
	void *const *rows;

	ptk_tally_rank(edges);
	rows = edges->rows.values.at;
	ptk_buf_text(
		&out->buf,
		"digraph ptkit {\n"
		"\tgraph [rankdir=LR, labelloc=t, fontname=sans];\n"
		"\tnode [shape=box, style=\"rounded,filled\", "
		"fillcolor=\"#e8f0fa\", fontname=sans, fontsize=11];\n"
		"\tedge [color=\"#556677\", fontname=sans, fontsize=9];\n");
	put_caption(&out->buf, job, series, count);
	for (size_t i = 0;
	     i < PTK_MIN(count, job->options->top) && ptk_out_tick(out); i++)
		put_edge(&out->buf, &nodes, series, rows[i],
			 ((const struct ptk_amount *)rows[0])->weight);
	ptk_buf_text(&out->buf, "}\n");
	if (count > job->options->top)
		job->options->warn("drawing the %zu heaviest of %zu edges; "
				   "--top 0 draws all",
				   job->options->top, count);
	ptk_table_clear(&nodes.functions);
	ptk_table_clear(&nodes.marks);
}

int ptk_render_dot(struct ptk_render_job *job)
{
	static const struct ptk_report report = {
		.state_size = sizeof(struct graph),
		.take = take,
		.clear = clear,
	};
	static const enum ptk_kind kinds[] = { PTK_KIND_ENTRY, PTK_KIND_BRANCH,
					       PTK_KIND_SPAN, PTK_KIND_SAMPLE };
	const struct ptk_series *series;
	struct graph *g;

	job->scan.report = &report;
	if (ptk_scan_read(&job->scan, job->options->path) < 0)
		return -1;
	series = ptk_render_choose(job, kinds, PTK_COUNT(kinds),
				   "branches, samples or entries");
	if (!series)
		return -1;
	g = series->state;
	add_sampled_edges(g);
	if (!g->edges.rows.values.count)
		return ptk_scan_lacks(
			&job->scan, "calls, callbacks or call chains",
			"samples need 'ptk-capture --chain dwarf'");
	put_graph(job, series, &g->edges);
	return 0;
}
