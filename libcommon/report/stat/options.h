/* options.h - what ptk-stat is asked for. */
#ifndef PTK_REPORT_STAT_OPTIONS_H
#define PTK_REPORT_STAT_OPTIONS_H

#include "cli/cli.h"

enum ptk_stat_mode {
	PTK_STAT_SUMMARY,
	PTK_STAT_BY,
	PTK_STAT_CALLCHAIN,
	PTK_STAT_MEM,
	PTK_STAT_COUNTERS,
	PTK_STAT_MERGE,
	PTK_STAT_LATENCY,
};

/* What --latency ranks the calls by. */
enum ptk_latency_lead {
	PTK_LEAD_SUITED, /* time, unless the software tracer has slowed them */
	PTK_LEAD_TIME,
	PTK_LEAD_INSTRUCTIONS,
};

struct ptk_stat_options {
	enum ptk_stat_mode mode;
	const char *const *paths; /* read in turn; "-" is standard input */
	size_t path_count;
	const char *keys; /* BY: joined by commas */
	bool inclusive; /* CALLCHAIN: rank by it, and show callees */
	double min_percent; /* CALLCHAIN: lighter chains are left out */
	enum ptk_latency_lead lead; /* LATENCY */
	bool top_given; /* LATENCY: list as many slow calls as rows */
	ptk_warn_fn *warn;
	ptk_progress_fn *progress; /* may be NULL */
};

/* Whether each key could be a column's or a tag's name. */
bool ptk_stat_keys_valid(const char *keys);

#endif
