/* modes.h - the reports of ptk-stat, and what they share. */
#ifndef PTK_REPORT_STAT_MODES_H
#define PTK_REPORT_STAT_MODES_H

#include "report/stat/options.h"
#include "report/stat/page.h"
#include "report/stat/scan.h"

struct ptk_stat_job {
	const struct ptk_stat_options *options;
	struct ptk_page *page;
	struct ptk_scan scan;
};

/* Each reads the input and prints. Returns 0, or -1 with the scan's err. */
int ptk_stat_summary(struct ptk_stat_job *job);
int ptk_stat_by(struct ptk_stat_job *job);
int ptk_stat_callchain(struct ptk_stat_job *job);
int ptk_stat_mem(struct ptk_stat_job *job);
int ptk_stat_counters(struct ptk_stat_job *job);
int ptk_stat_latency(struct ptk_stat_job *job);
int ptk_stat_merge(struct ptk_stat_job *job);

/* Gives every input to the report, which must outlast the job. */
int ptk_stat_read(struct ptk_stat_job *job, const struct ptk_report *report,
		  void *context);

/* Prints a title, and after it what the series' shares are shares of. */
void ptk_stat_title(struct ptk_stat_job *job, const char *title,
		    const struct ptk_series *series);
/* A ranking of all of the series' records. */
struct ptk_ranking ptk_stat_ranking(const struct ptk_series *series,
				    const char *table, const char *keys);

#endif
