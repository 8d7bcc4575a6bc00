/* mem.c - where memory samples waited, and for what. */
#include "report/stat/latency.h"
#include "report/stat/modes.h"
#include "report/stat/sharing.h"

#define KERNEL_HALF ((uint64_t)1 << 63)

struct accesses {
	struct ptk_amount total;
	bool has_source;
	struct ptk_latencies all, sources, functions, lines;
};

struct memory {
	struct ptk_sharing sharing;
	struct ptk_table names; /* of all keys */
	struct ptk_buf text;
};

static struct ptk_mem_key cache_line_of(struct memory *m,
					const struct ptk_line *line,
					uint64_t address)
{
	struct ptk_buf *text = &m->text;
	struct ptk_place_text place;
	struct ptk_mem_key key;

	text->len = 0;
	/* All processes have the kernel's addresses in common. */
	ptk_buf_str(text, address & KERNEL_HALF ? ptk_str_of("-") :
						  line->col[PTK_COL_PID]);
	ptk_buf_char(text, '\t');
	/* Not the symbol: two variables in one line is the point. */
	if (ptk_place_parse(line->col[PTK_COL_TARGET_PLACE], &place))
		ptk_buf_str(text, place.module);
	else
		ptk_buf_char(text, '-');
	key = ptk_mem_key_of(&m->names,
			     (struct ptk_str){ text->data, text->len });
	key.line = address - address % PTK_CACHE_LINE;
	return key;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct accesses *a = item->series->state;
	struct memory *m = scan->context;
	uint64_t latency, address;
	struct ptk_mem_key function, line;
	struct ptk_str source;
	bool has_source;

	if (item->series->kind != PTK_KIND_SAMPLE)
		return 0;
	if (ptk_scan_number(scan, item->line, "lat", 0, &latency) < 0)
		return -1;
	source = ptk_item_tag(item, "src");
	has_source = !ptk_str_is(source, "-");
	function = ptk_mem_key_of(&m->names,
				  ptk_function_of(ptk_item_place(item)));
	if (ptk_parse_hex(item->line->col[PTK_COL_TARGET], &address) &&
	    address) {
		line = cache_line_of(m, item->line, address);
		ptk_latencies_add(&a->lines, line, latency, item->amount);
		ptk_sharing_add(&m->sharing, line, address % PTK_CACHE_LINE,
				function.name, item);
	} else if (!latency && !has_source) {
		return 0;
	}
	a->has_source |= has_source;
	ptk_amount_add(&a->total, item->amount);
	ptk_latencies_add(&a->all, ptk_mem_key_of(&m->names, ptk_str_of("all")),
			  latency, item->amount);
	ptk_latencies_add(&a->sources, ptk_mem_key_of(&m->names, source),
			  latency, item->amount);
	ptk_latencies_add(&a->functions, function, latency, item->amount);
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
		  a->lines.bins.count > 0 },
	};
	struct ptk_series shown = *series;
	struct ptk_ranking ranking;

	shown.total = a->total;
	ranking = ptk_stat_ranking(&shown, "mem", "samples");
	ptk_stat_title(job, "Memory accesses", &shown);
	ptk_latencies_print_whole(&a->all, &ranking, job->page);
	if (a->all.any_measured)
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
	ptk_table_clear(&m.names);
	ptk_buf_free(&m.text);
	return rc;
}
