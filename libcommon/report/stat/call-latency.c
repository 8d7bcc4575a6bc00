/* call-latency.c - how long each function's calls take: ptk-stat --latency. */
#include "base/escape.h"
#include "report/stat/modes.h"
#include "report/stat/slow-calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Of the slowest calls, for people and at most. */
#define CALLS_SHOWN 5
#define CALLS_KEPT 100
#define BAR_WIDTH 30

struct latency {
	struct ptk_stat_job *job;
	struct ptk_page *page;
	struct ptk_call_costs costs;
	struct ptk_tally waits; /* nanoseconds, by what the thread waited in */
	bool software; /* the tracer has slowed the program */
	struct ptk_buf trace; /* the recording's path */
	bool several_traces;
};

struct row {
	const struct ptk_function_costs *function;
	const struct ptk_distribution *costs;
};

/* Reading */

static void note(struct ptk_scan *scan, const struct ptk_line *line)
{
	struct latency *l = scan->context;
	struct ptk_buf path = { 0 };

	if (ptk_str_is(line->col[0], "#info") &&
	    ptk_str_is(line->col[1], "backend"))
		l->software |= ptk_str_is(line->col[2], "software");
	if (!ptk_str_is(line->col[0], "#trace"))
		return;
	ptk_unescape(&path, line->col[1]);
	l->several_traces |= l->trace.len && strcmp(ptk_buf_cstr(&l->trace),
						    ptk_buf_cstr(&path)) != 0;
	ptk_buf_free(&l->trace);
	l->trace = path;
}

static int take_wait(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct latency *l = scan->context;
	struct ptk_str cause = ptk_item_tag(item, "syscall");
	struct ptk_amount amount = { 1, 0 };

	if (ptk_str_is(ptk_item_tag(item, "preempted"), "1"))
		cause = ptk_str_of("(preempted)");
	if (ptk_scan_number(scan, item->line, "off", 0, &amount.weight) < 0)
		return -1;
	if (amount.weight)
		ptk_tally_add(&l->waits, &cause, 1, amount);
	return 0;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct latency *l = scan->context;

	if (item->series->kind == PTK_KIND_TASK &&
	    ptk_str_is(item->line->col[PTK_COL_WHAT], "switch-in"))
		return take_wait(scan, item);
	return item->series->kind == PTK_KIND_SPAN ?
		       ptk_call_costs_add(&l->costs, scan, item) :
		       0;
}

/* The table of functions */

static int by_total(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->costs->total != b->costs->total)
		return PTK_ORDER(b->costs->total, a->costs->total);
	return ptk_str_compare(ptk_row_key(a->function),
			       ptk_row_key(b->function));
}

static uint64_t bucket_start(size_t bucket)
{
	return bucket ? 1ULL << (bucket - 1) : 0;
}

static void print_tsv_row(struct ptk_page *page, enum ptk_cost_kind kind,
			  const struct row *row)
{
	const struct ptk_distribution *d = row->costs;
	struct ptk_percentiles p = ptk_distribution_percentiles(d);
	struct ptk_buf *out = &page->out->buf;
	char before = '\t';

	ptk_buf_printf(out,
		       "latency\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
		       "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%d",
		       ptk_cost_name(kind), row->function->calls, d->count,
		       d->total, p.median, p.p99, d->most, !d->rounded);
	for (size_t i = 0; i < PTK_DISTRIBUTION_BUCKETS; i++) {
		if (!p.buckets[i])
			continue;
		ptk_buf_printf(out, "%c%" PRIu64 ":%" PRIu64, before,
			       bucket_start(i), p.buckets[i]);
		before = ',';
	}
	ptk_tsv_end(page, ptk_row_key(row->function));
}

static void add_percentile(struct ptk_grid *grid, enum ptk_cost_kind kind,
			   const struct row *row, uint64_t value)
{
	char text[40];

	snprintf(text, sizeof(text), "%s%s", row->costs->rounded ? "~" : "",
		 ptk_figure_cost(kind, value).text);
	ptk_grid_text(grid, text);
}

static void print_grid(const struct latency *l, enum ptk_cost_kind kind,
		       const struct row *rows, size_t count)
{
	bool partly = false, rounded = false;
	struct ptk_grid grid = { 0 };

	for (size_t i = 0; i < count; i++) {
		partly |= rows[i].costs->count < rows[i].function->calls;
		rounded |= rows[i].costs->rounded;
	}
	ptk_grid_column(&grid, "calls", PTK_GRID_NUMBER);
	if (partly)
		ptk_grid_column(&grid, "timed", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "total", PTK_GRID_EXTRA);
	ptk_grid_column(&grid, "median", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "p99", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "max", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "function", PTK_GRID_NAME);
	for (const struct row *row = rows; row < rows + count; row++) {
		struct ptk_percentiles p =
			ptk_distribution_percentiles(row->costs);

		ptk_grid_count(&grid, row->function->calls);
		if (partly)
			ptk_grid_count(&grid, row->costs->count);
		ptk_grid_text(&grid,
			      ptk_figure_cost(kind, row->costs->total).text);
		add_percentile(&grid, kind, row, p.median);
		add_percentile(&grid, kind, row, p.p99);
		ptk_grid_text(&grid,
			      ptk_figure_cost(kind, row->costs->most).text);
		ptk_grid_cell(&grid, ptk_row_key(row->function));
	}
	ptk_grid_print(&grid, l->page);
	if (rounded)
		ptk_page_remark(l->page, "~ is right to within 1%%.");
	if (partly)
		ptk_page_remark(
			l->page,
			"The figures are of the timed calls, which tend "
			"to be the long ones; 'ptk-capture --timing "
			"fine' times more.");
}

/* Returns whether any call has some of that cost. */
static bool print_functions(const struct latency *l, enum ptk_cost_kind kind)
{
	static const char *const titles[PTK_COSTS] = {
		"Instructions in a call", "Time in a call",
		"Time off the CPU in a call"
	};
	const struct ptk_table *functions = &l->costs.functions;
	PTK_VEC(struct row) rows = { 0 };
	size_t shown;

	for (size_t i = 0; i < functions->values.count; i++) {
		const struct ptk_function_costs *f = functions->values.at[i];

		if (f->costs[kind].most)
			*PTK_PUSH(rows) = (struct row){ f, &f->costs[kind] };
	}
	if (!rows.count)
		return false;
	PTK_SORT(rows, by_total);
	shown = PTK_MIN(rows.count, l->page->top);
	ptk_page_title(l->page, "%s, with its callees%s", titles[kind],
		       kind != PTK_COST_INSNS && l->software ?
			       ", as the software tracer slowed it" :
			       "");
	if (l->page->tsv)
		ptk_buf_text(&l->page->out->buf,
			     "#table\tof\tcalls\tmeasured\ttotal\tmedian\tp99\t"
			     "max\texact\thistogram\tfunction\n");
	else
		print_grid(l, kind, rows.at, shown);
	for (size_t i = 0; l->page->tsv && i < shown; i++)
		print_tsv_row(l->page, kind, &rows.at[i]);
	ptk_page_more(l->page, rows.count);
	free(rows.at);
	return true;
}

static void print_histogram(struct ptk_page *page, enum ptk_cost_kind kind,
			    const struct ptk_function_costs *f)
{
	struct ptk_percentiles p =
		ptk_distribution_percentiles(&f->costs[kind]);
	struct ptk_grid grid = { 0 };
	char bar[BAR_WIDTH];
	uint64_t most = 1;

	memset(bar, '#', sizeof(bar));
	for (size_t i = 0; i < PTK_DISTRIBUTION_BUCKETS; i++)
		most = PTK_MAX(most, p.buckets[i]);
	ptk_page_title(page, "The calls of %s, by %s", ptk_row_key(f).at,
		       ptk_cost_name(kind));
	ptk_grid_column(&grid, "from", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "to", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "calls", PTK_GRID_NUMBER);
	ptk_grid_column(&grid, "", PTK_GRID_NAME);
	for (size_t i = 0; i < PTK_DISTRIBUTION_BUCKETS; i++) {
		double length = (double)p.buckets[i] / (double)most;
		uint64_t start = bucket_start(i);

		if (!p.buckets[i])
			continue;
		ptk_grid_text(&grid, ptk_figure_cost(kind, start).text);
		ptk_grid_text(
			&grid,
			ptk_figure_cost(kind, i ? 2 * start - 1 : 0).text);
		ptk_grid_count(&grid, p.buckets[i]);
		ptk_grid_cell(
			&grid,
			(struct ptk_str){
				bar, 1 + (size_t)(length * (BAR_WIDTH - 1)) });
	}
	ptk_grid_print(&grid, page);
}

static void print_waits(struct latency *l)
{
	struct ptk_ranking ranking = { "waits", "wait", "waits", "syscall",
				       l->waits.total };

	if (!ranking.whole.count)
		return;
	ptk_page_title(
		l->page, "Shares of the %s off the CPU, by system call",
		ptk_figure_cost(PTK_COST_WAIT, ranking.whole.weight).text);
	ptk_tally_print(&l->waits, &ranking, l->page);
}

/* The report */

static const struct ptk_function_costs *print_slowest(struct latency *l,
						      enum ptk_cost_kind kind)
{
	bool known = l->trace.len && !l->several_traces;

	return ptk_slow_calls_print(&l->costs, kind,
				    known ? ptk_buf_cstr(&l->trace) : NULL,
				    l->page);
}

static void print_remarks(const struct latency *l)
{
	const struct ptk_call_costs *c = &l->costs;

	if (!c->known[PTK_COST_TIME])
		ptk_page_title(
			l->page,
			"No call has a time; 'ptk-capture --timing fine' "
			"records them.");
	if (c->open)
		ptk_page_title(l->page,
			       "Calls still open at the end or at a gap, which "
			       "count as far as they had got: %s",
			       ptk_figure_count(c->open).text);
	if (c->startless)
		ptk_page_title(l->page,
			       "Calls whose start is not in the trace, which "
			       "are left out: %s",
			       ptk_figure_count(c->startless).text);
}

static int print(struct latency *l)
{
	enum ptk_latency_lead wanted = l->job->options->lead;
	bool by_time = wanted == PTK_LEAD_TIME ||
		       (wanted == PTK_LEAD_SUITED && !l->software);
	enum ptk_cost_kind lead = by_time ? PTK_COST_TIME : PTK_COST_INSNS;
	const struct ptk_function_costs *slowest;
	struct ptk_scan *scan = &l->job->scan;

	if (!scan->records[PTK_KIND_SPAN])
		return ptk_scan_lacks(scan, "spans",
				      "decode with 'ptk-decode --spans'");
	if (!print_functions(l, lead))
		return ptk_scan_lacks(
			scan,
			by_time ? "span with a time" : "span with a start",
			by_time ? "record with 'ptk-capture --timing fine', or "
				  "use --latency=instructions" :
				  "record a longer stretch");
	slowest = print_slowest(l, lead);
	if (slowest && !l->page->tsv)
		print_histogram(l->page, lead, slowest);
	print_functions(l, by_time ? PTK_COST_INSNS : PTK_COST_TIME);
	if (print_functions(l, PTK_COST_WAIT))
		print_slowest(l, PTK_COST_WAIT);
	print_waits(l);
	print_remarks(l);
	return 0;
}

int ptk_stat_latency(struct ptk_stat_job *job)
{
	static const struct ptk_report report = { .take = take, .note = note };
	struct latency l = { .job = job, .page = job->page };
	int rc;

	l.costs.kept = job->options->top_given || job->page->tsv ?
			       PTK_MIN(job->page->top, CALLS_KEPT) :
			       CALLS_SHOWN;
	rc = ptk_stat_read(job, &report, &l);
	if (!rc)
		rc = print(&l);
	ptk_call_costs_clear(&l.costs);
	ptk_tally_clear(&l.waits);
	ptk_buf_free(&l.trace);
	return rc;
}
