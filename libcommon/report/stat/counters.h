/* counters.h - counter readings as rows, with the columns of pmcarch. */
#ifndef PTK_REPORT_STAT_COUNTERS_H
#define PTK_REPORT_STAT_COUNTERS_H

#include "report/stat/modes.h"

struct ptk_counter_rows;

/* Unless each_interval is set, only the totals are printed. */
struct ptk_counter_rows *ptk_counters_new(struct ptk_stat_job *job,
					  bool each_interval);
void ptk_counters_free(struct ptk_counter_rows *c);

/* Takes a counter record. Returns 0, or -1 with the scan's err filled. */
int ptk_counters_take(struct ptk_counter_rows *c, struct ptk_scan *scan,
		      const struct ptk_item *item);
/* Prints the last row and the totals. */
void ptk_counters_finish(struct ptk_counter_rows *c);

#endif
