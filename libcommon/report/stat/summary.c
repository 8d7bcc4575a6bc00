/* summary.c - the tables that suit the input. */
#include "report/stat/counters.h"
#include "report/stat/edge-calls.h"
#include "report/stat/modes.h"

struct tables {
	struct ptk_tally functions;
	struct ptk_tally calls; /* for entries, callbacks by mark */
	/* Edges for branches, instructions for spans, entry points for entries,
	 * and otherwise what. */
	struct ptk_tally details;
};

static void take_branch(struct tables *t, const struct ptk_item *item)
{
	const struct ptk_str *col = item->line->col;
	struct ptk_str edge[] = { col[PTK_COL_WHAT], col[PTK_COL_PLACE],
				  col[PTK_COL_TARGET_PLACE] };
	struct ptk_str pair[] = { ptk_function_of(edge[1]),
				  ptk_function_of(edge[2]) };
	/* Where tracing begins, only the target is known. */
	bool enter = ptk_str_is(edge[0], "enter");

	ptk_tally_add(&t->functions, &pair[enter], 1, item->amount);
	ptk_tally_add(&t->details, edge, PTK_COUNT(edge), item->amount);
}

static int take_span(struct tables *t, struct ptk_scan *scan,
		     const struct ptk_item *item)
{
	struct ptk_str pair[] = { ptk_function_of(
					  item->line->col[PTK_COL_PLACE]),
				  ptk_function_of(ptk_item_place(item)) };
	uint64_t self;

	if (ptk_scan_number(scan, item->line, "self", 0, &self) < 0)
		return -1;
	self *= item->amount.count;
	ptk_tally_add(&t->details, &pair[1], 1,
		      (struct ptk_amount){ self, self });
	ptk_tally_add(&t->functions, &pair[1], 1, item->amount);
	ptk_tally_add(&t->calls, pair, PTK_COUNT(pair), item->amount);
	return 0;
}

static void take_entry(struct tables *t, const struct ptk_item *item)
{
	struct ptk_str what = item->line->col[PTK_COL_WHAT];
	struct ptk_str function = ptk_function_of(ptk_item_place(item));
	struct ptk_str entry[] = { what, function,
				   ptk_function_of(ptk_item_tag(item, "via")),
				   ptk_item_tag(item, "uncertain") };
	struct ptk_str marked[] = { ptk_item_tag(item, "mark"), function };

	ptk_tally_add(&t->details, entry, PTK_COUNT(entry), item->amount);
	if (ptk_str_is(what, "callback") && !ptk_str_is(marked[0], "-"))
		ptk_tally_add(&t->calls, marked, PTK_COUNT(marked),
			      item->amount);
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct tables *t = item->series->state;
	struct ptk_str function;

	switch (item->series->kind) {
	case PTK_KIND_BRANCH:
		take_branch(t, item);
		break;
	case PTK_KIND_INSN:
	case PTK_KIND_SAMPLE:
		function = ptk_function_of(ptk_item_place(item));
		ptk_tally_add(&t->functions, &function, 1, item->amount);
		break;
	case PTK_KIND_SPAN:
		return take_span(t, scan, item);
	case PTK_KIND_ENTRY:
		take_entry(t, item);
		break;
	case PTK_KIND_COUNTER:
		return ptk_counters_take(scan->context, scan, item);
	default:
		ptk_tally_add(&t->details, &item->line->col[PTK_COL_WHAT], 1,
			      item->amount);
	}
	return 0;
}

static void print(struct ptk_stat_job *job, const struct ptk_series *series,
		  struct ptk_tally *tally, const char *table, const char *keys)
{
	struct ptk_ranking ranking = ptk_stat_ranking(series, table, keys);

	ptk_tally_print(tally, &ranking, job->page);
}

static void print_branches(struct ptk_stat_job *job,
			   const struct ptk_series *series, struct tables *t)
{
	struct ptk_ranking calls = {
		"calls", series->name, "calls", "caller\tcallee", { 0 }
	};

	ptk_calls_from_edges(&t->details, &t->calls);
	calls.whole = t->calls.total;
	ptk_stat_title(job, "Hottest functions, by branches and not by time",
		       series);
	print(job, series, &t->functions, "functions", "function");
	if (calls.whole.count) {
		ptk_page_title(job->page, "Hottest calls: %s %s",
			       ptk_figure_count(calls.whole.count).text,
			       calls.whole.count == 1 ? "call" : "calls");
		ptk_tally_print(&t->calls, &calls, job->page);
	}
	ptk_stat_title(job, "Hottest edges", series);
	print(job, series, &t->details, "edges", "what\tplace\ttarget");
}

static void print_spans(struct ptk_stat_job *job,
			const struct ptk_series *series, struct tables *t)
{
	struct ptk_ranking self = { "instructions", series->name,
				    "instructions", "function",
				    t->details.total };

	ptk_stat_title(job, "Most called functions", series);
	print(job, series, &t->functions, "functions", "function");
	if (self.whole.count) {
		ptk_page_title(job->page,
			       "Hottest functions, without their callees: %s "
			       "instructions",
			       ptk_figure_count(self.whole.count).text);
		ptk_tally_print(&t->details, &self, job->page);
	}
	ptk_stat_title(job, "Hottest calls", series);
	print(job, series, &t->calls, "calls", "caller\tcallee");
}

static void print_entries(struct ptk_stat_job *job,
			  const struct ptk_series *series, struct tables *t)
{
	struct ptk_ranking marks = { "marks", series->name, "calls",
				     "mark\tcallback", t->calls.total };

	ptk_stat_title(job, "Entry points", series);
	print(job, series, &t->details, "entries",
	      "what\tfunction\tvia\tuncertain");
	if (marks.whole.count) {
		ptk_page_title(job->page, "Callbacks by mark");
		ptk_tally_print(&t->calls, &marks, job->page);
	}
}

/* Returns whether the series has tables of its own. */
static bool print_series(struct ptk_stat_job *job,
			 const struct ptk_series *series)
{
	struct tables *t = series->state;

	switch (series->kind) {
	case PTK_KIND_BRANCH:
		print_branches(job, series, t);
		return true;
	case PTK_KIND_INSN:
	case PTK_KIND_SAMPLE:
		ptk_stat_title(job, "Hottest functions", series);
		print(job, series, &t->functions, "functions", "function");
		return true;
	case PTK_KIND_SPAN:
		print_spans(job, series, t);
		return true;
	case PTK_KIND_ENTRY:
		print_entries(job, series, t);
		return true;
	case PTK_KIND_PACKET:
	case PTK_KIND_OTHER:
		ptk_stat_title(job, "By type", series);
		print(job, series, &t->details, "types", "what");
		return true;
	default:
		return false;
	}
}

static void clear(void *state)
{
	struct tables *t = state;

	ptk_tally_clear(&t->functions);
	ptk_tally_clear(&t->calls);
	ptk_tally_clear(&t->details);
}

int ptk_stat_summary(struct ptk_stat_job *job)
{
	static const struct ptk_report report = {
		.state_size = sizeof(struct tables),
		.take = take,
		.clear = clear,
	};
	struct ptk_counter_rows *counters = ptk_counters_new(job, false);
	int rc = ptk_stat_read(job, &report, counters);
	bool shown = false;

	for (size_t i = 0; !rc && i < job->scan.series.count; i++)
		shown |= print_series(job, job->scan.series.at[i]);
	if (!rc && job->scan.records[PTK_KIND_COUNTER])
		ptk_counters_finish(counters);
	else if (!rc && !shown)
		rc = ptk_scan_lacks(&job->scan,
				    "branches, samples, counters or entries",
				    "if the program was short, sample it more "
				    "often; ptk-info says what a file holds");
	ptk_counters_free(counters);
	return rc;
}
