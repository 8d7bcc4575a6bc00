/* interval.h - the counter readings that share a time, summed by event. */
#ifndef PTK_REPORT_STAT_INTERVAL_H
#define PTK_REPORT_STAT_INTERVAL_H

#include "report/stat/scan.h"

struct ptk_count {
	uint64_t value;
	bool known;
	bool scaled; /* an estimate: the counter ran for part of the time */
};

/* ptk_row_key() gives its name, without a hybrid CPU's PMU. */
struct ptk_event_sum {
	struct ptk_count count; /* in the interval that was closed last */
	struct ptk_count total; /* in all of them */
	const char *why; /* the first reason given for having no value */
	bool starved; /* in some interval it never got a hardware counter */
	bool reported; /* the caller's */

	/* Private. */
	bool read, enabled, running, partly;
	double sum;
};

/* All zero is empty. */
struct ptk_interval {
	struct ptk_table events; /* all that were ever seen, in order */
	uint64_t time;
	size_t readings; /* 0 while no interval is open */

	/* Private. */
	struct ptk_table pools;
	struct ptk_buf key;
};

/* Whether the open interval must be closed before this line is added. */
static inline bool ptk_interval_ends(const struct ptk_interval *interval,
				     const struct ptk_line *line)
{
	return interval->readings && interval->time != line->stamp.time;
}

/* Adds a counter record. Returns 0, or -1 with the scan's err filled. */
int ptk_interval_add(struct ptk_interval *interval, struct ptk_scan *scan,
		     const struct ptk_item *item);
/* Sets every event's count, and adds it to the total. */
void ptk_interval_close(struct ptk_interval *interval);
void ptk_interval_clear(struct ptk_interval *interval);

#endif
