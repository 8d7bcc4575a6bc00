/* mem.c - where memory samples waited, and for what. */
#include "report/stat/latency.h"
#include "report/stat/modes.h"
#include "report/stat/sharing.h"

struct accesses {
	struct ptk_amount total;
	bool has_source;
	struct ptk_latencies all, sources, functions, lines;
};

struct memory {
	struct ptk_sharing sharing;
	struct ptk_buf line;
};

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct accesses *a = item->series->state;
	struct memory *m = scan->context;
	uint64_t latency, address;
	struct ptk_str source, line;
	bool has_source;

	if (item->series->kind != PTK_KIND_SAMPLE)
		return 0;
	if (ptk_scan_number(scan, item->line, "lat", 0, &latency) < 0)
		return -1;
	source = ptk_item_tag(item, "src");
	has_source = !ptk_str_is(source, "-");
	m->line.len = 0;
	if (ptk_cache_line_of(item->line, &address, &m->line)) {
		line = (struct ptk_str){ m->line.data, m->line.len };
		ptk_latencies_add(&a->lines, line, latency, item->amount);
		ptk_sharing_add(&m->sharing, line, address, item);
	} else if (!latency && !has_source) {
		return 0;
	}
	a->has_source |= has_source;
	ptk_amount_add(&a->total, item->amount);
	ptk_latencies_add(&a->all, ptk_str_of("all"), latency, item->amount);
	ptk_latencies_add(&a->sources, source, latency, item->amount);
	ptk_latencies_add(&a->functions, ptk_function_of(ptk_item_place(item)),
			  latency, item->amount);
	return 0;
}

static void clear(void *state)
{
	struct accesses *a = state;

	ptk_latencies_clear(&a->all);
	ptk_latencies_clear(&a->sources);
	ptk_latencies_clear(&a->functions);
	ptk_latencies_clear(&a->lines);
}

static void print_series(struct ptk_stat_job *job,
			 const struct ptk_series *series)
{
	struct accesses *a = series->state;
	const struct {
		struct ptk_latencies *groups;
		const char *table, *keys, *title;
		bool wanted;
	} tables[] = {
		{ &a->sources, "mem-sources", "source", "data source",
		  a->has_source },
		{ &a->functions, "mem-functions", "function", "function",
		  true },
		{ &a->lines, "mem-lines", "line\tpid\tmapping", "cache line",
		  a->lines.groups.values.count > 0 },
	};
	struct ptk_series shown = *series;
	struct ptk_ranking ranking;

	shown.total = a->total;
	ranking = ptk_stat_ranking(&shown, "mem", "samples");
	ptk_stat_title(job, "Memory accesses", &shown);
	ptk_latencies_print_whole(&a->all, &ranking, job->page);
	if (a->all.bins.values.count)
		ptk_page_remark(job->page,
				"Below, wait is the share of all latency. A "
				"histogram doubles with each step, from under "
				"8 cycles to 2,048 and up.");
	for (size_t i = 0; i < PTK_COUNT(tables); i++) {
		ptk_page_title(job->page, "By %s", tables[i].title);
		ranking.table = tables[i].table;
		ranking.keys = tables[i].keys;
		if (tables[i].wanted)
			ptk_latencies_print(tables[i].groups, &ranking,
					    job->page);
		else
			ptk_page_remark(job->page, "These samples name no %s.",
					tables[i].title);
	}
}

int ptk_stat_mem(struct ptk_stat_job *job)
{
	static const struct ptk_report report = {
		.state_size = sizeof(struct accesses),
		.take = take,
		.clear = clear,
	};
	struct memory m = { 0 };
	int rc = ptk_stat_read(job, &report, &m);
	bool shown = false;

	for (size_t i = 0; !rc && i < job->scan.series.count; i++) {
		const struct ptk_series *series = job->scan.series.at[i];

		if (!((struct accesses *)series->state)->total.count)
			continue;
		print_series(job, series);
		shown = true;
	}
	if (shown)
		ptk_sharing_print(&m.sharing, job->page);
	else if (!rc)
		rc = ptk_scan_lacks(&job->scan,
				    "samples with a latency, a data source or "
				    "a data address",
				    "record with 'ptk-capture --sample "
				    "mem-loads', if ptk-probe finds PEBS");
	ptk_sharing_clear(&m.sharing);
	ptk_buf_free(&m.line);
	return rc;
}
