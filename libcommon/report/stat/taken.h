/* taken.h - how often the conditional jump of an insn item was taken. */
#ifndef PTK_REPORT_STAT_TAKEN_H
#define PTK_REPORT_STAT_TAKEN_H

#include "report/stat/scan.h"

/* Sets *taken, to 0 if there is no taken=. Returns 0, or -1 with the scan's err
 * filled. */
static inline int ptk_item_taken(struct ptk_scan *scan,
				 const struct ptk_item *item, uint64_t *taken)
{
	uint64_t count;

	if (ptk_scan_number(scan, item->line, "taken", 0, taken) < 0 ||
	    ptk_scan_number(scan, item->line, "count", 1, &count) < 0)
		return -1;
	if (*taken > count)
		return ptk_text_error(scan->reader, scan->err,
				      "taken= is more than count=");
	/* The scan sums up the repeats of a line whose count is 1. */
	*taken *= item->amount.count / count;
	return 0;
}

#endif
