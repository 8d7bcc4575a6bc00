/* stat.c - lines to tables: the work of ptk-stat. */
#include "report/stat/stat.h"

#include "report/stat/losses.h"
#include "report/stat/modes.h"

int ptk_stat_read(struct ptk_stat_job *job, const struct ptk_report *report,
		  void *context)
{
	job->scan.report = report;
	job->scan.context = context;
	for (size_t i = 0; i < job->options->path_count; i++)
		if (ptk_scan_read(&job->scan, job->options->paths[i]) < 0)
			return -1;
	return 0;
}

void ptk_stat_title(struct ptk_stat_job *job, const char *title,
		    const struct ptk_series *series)
{
	struct ptk_figure count = ptk_figure_count(series->total.count);
	const char *noun = ptk_series_noun(series, series->total.count);

	if (series->has_period)
		ptk_page_title(job->page, "%s: %s %s of %s, weighted by period",
			       title, count.text, noun, series->name);
	else if (series->kind == PTK_KIND_SAMPLE ||
		 series->kind == PTK_KIND_OTHER)
		ptk_page_title(job->page, "%s: %s %s of %s", title, count.text,
			       noun, series->name);
	else
		ptk_page_title(job->page, "%s: %s %s", title, count.text, noun);
}

struct ptk_ranking ptk_stat_ranking(const struct ptk_series *series,
				    const char *table, const char *keys)
{
	const char *unit = series->kind == PTK_KIND_BRANCH ?
				   "branches" :
				   ptk_series_noun(series, 2);

	return (struct ptk_ranking){ table, series->name, unit, keys,
				     series->total };
}

int ptk_stat(const struct ptk_stat_options *options, struct ptk_page *page,
	     struct ptk_error *err)
{
	static int (*const modes[])(struct ptk_stat_job *) = {
		[PTK_STAT_SUMMARY] = ptk_stat_summary,
		[PTK_STAT_BY] = ptk_stat_by,
		[PTK_STAT_CALLCHAIN] = ptk_stat_callchain,
		[PTK_STAT_MEM] = ptk_stat_mem,
		[PTK_STAT_COUNTERS] = ptk_stat_counters,
		[PTK_STAT_MERGE] = ptk_stat_merge,
		[PTK_STAT_LATENCY] = ptk_stat_latency,
	};
	struct ptk_stat_job job = {
		options,
		page,
		{ .out = page->out,
		  .warn = options->warn,
		  .progress = options->progress,
		  .err = err },
	};
	int rc = modes[options->mode](&job);

	/* Losses may be the very reason that there is nothing to show. */
	if (options->mode != PTK_STAT_MERGE && (!rc || job.scan.lacking))
		ptk_losses_print(&job.scan, page);
	rc = ptk_scan_outcome(&job.scan, rc);
	ptk_scan_clear(&job.scan);
	return rc;
}
