/* callchain.c - the hot functions, each with the chains that it was in. */
#include "report/stat/modes.h"
#include "report/stat/tree.h"

#include <stdlib.h>

/* The columns that a fork in a chain takes: "|--12.34%--". */
#define STEP 11
#define MARGIN "        "
/* Branches of the tree stop moving right when fewer columns than this are left
 * for the names. */
#define NAME_ROOM 24

struct profile {
	struct ptk_tree tree;
	uint64_t with_chain;
};

struct drawing {
	struct ptk_page *page;
	struct ptk_buf lead; /* the lines of the forks that are still open */
	double whole;
	double least; /* the weight that a chain needs to be drawn */
};

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct profile *p = item->series->state;

	(void)scan;
	if (item->series->kind == PTK_KIND_SAMPLE &&
	    ptk_tree_add_sample(&p->tree, item))
		p->with_chain += item->amount.count;
	return 0;
}

static void clear(void *state)
{
	ptk_tree_clear(&((struct profile *)state)->tree);
}

static void draw_line(struct drawing *d, const char *tip, struct ptk_str name)
{
	size_t len = d->lead.len, room = d->page->width;
	struct ptk_buf lead = { 0 };

	/* Too deep for the page: the outer forks scroll off to the left. */
	if (room > NAME_ROOM + STEP && len > room - NAME_ROOM - STEP)
		len = room - NAME_ROOM - STEP;
	ptk_buf_add(&lead, d->lead.data + d->lead.len - len, len);
	if (len < d->lead.len)
		lead.data[0] = '<';
	ptk_buf_text(&lead, tip);
	ptk_page_line(d->page, ptk_buf_cstr(&lead), name);
	ptk_buf_free(&lead);
}

static bool is_drawn(const struct drawing *d, const struct ptk_node *node)
{
	return node && (double)node->total >= d->least;
}

/* Draws what is below a node. It recurses only at forks, each of which takes
 * a chain of its own in the input. */
static void draw_below(struct drawing *d, const struct ptk_node *node)
{
	const struct ptk_node *c;
	size_t len = d->lead.len;

	for (; node->child && node->child->total == node->total;
	     node = node->child)
		draw_line(d, "", ptk_row_key(node->child->function));
	for (c = node->child; c && is_drawn(d, c); c = c->sibling) {
		char bar = is_drawn(d, c->sibling) ? '|' : ' ';
		char *tip = ptk_format(
			"%c--%s--", bar,
			ptk_figure_share((double)c->total, d->whole).text);

		draw_line(d, "|", (struct ptk_str){ 0 });
		draw_line(d, tip, ptk_row_key(c->function));
		ptk_buf_printf(&d->lead, "%-*c", (int)strlen(tip), bar);
		free(tip);
		draw_below(d, c);
		d->lead.len = len;
	}
}

/* Adds to view the callers of each stack that ends in the function. */
static void gather_callers(struct ptk_tree *view, const struct ptk_tree *tree,
			   const struct ptk_function *function)
{
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct ptk_node *leaf = tree->nodes.at[i];
		struct ptk_node *end = &view->root;

		if (leaf->function != function || !leaf->self.count)
			continue;
		for (const struct ptk_node *n = leaf; n->parent; n = n->parent)
			end = ptk_tree_child(view, end, n->function);
		ptk_amount_add(&end->self, leaf->self);
	}
}

/* Adds to view all that is below the function's outermost frames. */
static void gather_callees(struct ptk_tree *view, const struct ptk_tree *tree,
			   const struct ptk_function *function)
{
	struct ptk_node *copy = &view->root;
	uint32_t top = 0; /* the depth of the frame that is being copied */

	for (const struct ptk_node *n = tree->root.child; n;
	     n = ptk_tree_next(n, false)) {
		if (!top || n->depth <= top)
			top = n->function == function ? n->depth : 0;
		if (!top)
			continue;
		while (copy->depth > n->depth - top)
			copy = copy->parent;
		copy = ptk_tree_child(view, copy, n->function);
		ptk_amount_add(&copy->self, n->self);
	}
}

static void draw_chains(struct drawing *d, const struct ptk_tree *tree,
			const struct ptk_function *function, bool callees)
{
	struct ptk_tree view = { 0 };
	const struct ptk_node *top;

	(callees ? gather_callees : gather_callers)(&view, tree, function);
	ptk_tree_sort(&view, true);
	top = view.root.child;
	if (top && is_drawn(d, top->child)) {
		d->lead.len = 0;
		ptk_buf_text(&d->lead, MARGIN);
		draw_line(d, "|", (struct ptk_str){ 0 });
		draw_line(d, "---", ptk_row_key(function));
		ptk_buf_text(&d->lead, "   ");
		draw_below(d, top);
		ptk_page_line(d->page, "", (struct ptk_str){ 0 });
	}
	ptk_tree_clear(&view);
}

static struct ptk_tally rank_functions(const struct ptk_tree *tree,
				       bool inclusive)
{
	struct ptk_tally tally = { 0 };

	for (size_t i = 0; i < tree->functions.values.count; i++) {
		const struct ptk_function *f = tree->functions.values.at[i];
		struct ptk_amount amount = inclusive ? f->inclusive : f->self;
		struct ptk_str name = ptk_row_key(f);

		if (amount.count)
			ptk_tally_add(&tally, &name, 1, amount);
	}
	ptk_tally_rank(&tally);
	return tally;
}

static void print_function(struct drawing *d, const struct ptk_function *f,
			   struct ptk_amount amount)
{
	char *lead = ptk_format(
		"%9s  %9s  %9s  ",
		ptk_figure_share((double)f->self.weight, d->whole).text,
		ptk_figure_share((double)f->inclusive.weight, d->whole).text,
		ptk_figure_count(amount.count).text);

	ptk_page_line(d->page, lead, ptk_row_key(f));
	free(lead);
}

static void print_ranked(struct ptk_stat_job *job,
			 const struct ptk_series *series, bool inclusive,
			 bool with_chains)
{
	struct ptk_tree *tree = &((struct profile *)series->state)->tree;
	struct ptk_tally ranked = rank_functions(tree, inclusive);
	size_t rows = ranked.rows.values.count;
	struct drawing d = { .page = job->page,
			     .whole = (double)series->total.weight };

	d.least = d.whole * job->options->min_percent / 100;
	ptk_page_line(d.page, "     self  inclusive    samples  ",
		      ptk_str_of("function"));
	for (size_t i = 0; i < PTK_MIN(rows, d.page->top); i++) {
		const struct ptk_amount *row = ranked.rows.values.at[i];
		const struct ptk_function *f =
			ptk_tree_function(tree, ptk_row_key(row));

		print_function(&d, f, *row);
		if (with_chains && (double)row->weight >= d.least)
			draw_chains(&d, tree, f, inclusive);
	}
	ptk_page_more(d.page, rows);
	ptk_buf_free(&d.lead);
	ptk_tally_clear(&ranked);
}

static void print_for_people(struct ptk_stat_job *job,
			     const struct ptk_series *series)
{
	const struct profile *p = series->state;
	uint64_t bare = series->total.count - p->with_chain;

	if (!job->options->inclusive) {
		ptk_stat_title(job, "Hottest functions and their callers",
			       series);
		print_ranked(job, series, false, true);
	}
	ptk_stat_title(job, "Hottest functions with their callees", series);
	print_ranked(job, series, true, job->options->inclusive);
	if (bare)
		ptk_page_remark(job->page,
				"%s of these samples had no chain, so "
				"inclusive shares may be too low.",
				ptk_figure_count(bare).text);
}

static struct ptk_tally list_chains(const struct ptk_tree *tree)
{
	struct ptk_tally tally = { 0 };
	struct ptk_buf text = { 0 };

	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct ptk_node *leaf = tree->nodes.at[i];

		if (!leaf->self.count)
			continue;
		text.len = 0;
		for (const struct ptk_node *n = leaf; n->parent;
		     n = n->parent) {
			ptk_buf_str(&text, ptk_row_key(n->function));
			ptk_buf_char(&text, ';');
		}
		ptk_tally_add(&tally,
			      &(struct ptk_str){ text.data, text.len - 1 }, 1,
			      leaf->self);
	}
	ptk_buf_free(&text);
	return tally;
}

static void print_tsv(struct ptk_page *page, const struct ptk_series *series)
{
	const struct ptk_tree *tree = &((struct profile *)series->state)->tree;
	struct {
		const char *table, *key;
		struct ptk_tally tally;
	} tables[] = {
		{ "functions", "function", rank_functions(tree, false) },
		{ "inclusive", "function", rank_functions(tree, true) },
		{ "chains", "chain", list_chains(tree) },
	};

	for (size_t i = 0; i < PTK_COUNT(tables); i++) {
		struct ptk_ranking ranking = ptk_stat_ranking(
			series, tables[i].table, tables[i].key);

		ptk_tally_print(&tables[i].tally, &ranking, page);
		ptk_tally_clear(&tables[i].tally);
	}
}

int ptk_stat_callchain(struct ptk_stat_job *job)
{
	static const struct ptk_report report = {
		.state_size = sizeof(struct profile),
		.take = take,
		.clear = clear,
	};
	struct ptk_scan *scan = &job->scan;
	bool has_chains = false;

	if (ptk_stat_read(job, &report, NULL) < 0)
		return -1;
	for (size_t i = 0; i < scan->series.count; i++)
		has_chains |= ((struct profile *)scan->series.at[i]->state)
				      ->with_chain > 0;
	if (!has_chains)
		return ptk_scan_lacks(
			scan, "samples with call chains",
			"record with 'ptk-capture --sample EVENT --chain "
			"dwarf', or decode a flow trace with 'ptk-decode "
			"--profile 1000'");
	for (size_t i = 0; i < scan->series.count; i++) {
		const struct ptk_series *series = scan->series.at[i];

		if (series->kind != PTK_KIND_SAMPLE)
			continue;
		ptk_tree_sum_functions(
			&((struct profile *)series->state)->tree);
		if (job->page->tsv)
			print_tsv(job->page, series);
		else
			print_for_people(job, series);
	}
	return 0;
}
