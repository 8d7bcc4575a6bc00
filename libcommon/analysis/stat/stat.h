/* stat.h - lines to tables: the work of ptk-stat. */
#ifndef PTK_ANALYSIS_STAT_STAT_H
#define PTK_ANALYSIS_STAT_STAT_H

#include "analysis/stat/page.h"
#include "base/cli.h"

enum ptk_stat_mode {
	PTK_STAT_SUMMARY,
	PTK_STAT_BY,
	PTK_STAT_CALLCHAIN,
	PTK_STAT_MEM,
	PTK_STAT_COUNTERS,
	PTK_STAT_MERGE,
};

struct ptk_stat_options {
	enum ptk_stat_mode mode;
	const char *const *paths; /* read in turn; "-" is standard input */
	size_t path_count;
	const char *keys; /* BY: joined by commas */
	bool inclusive; /* CALLCHAIN: rank by it, and show callees */
	double min_percent; /* CALLCHAIN: lighter chains are left out */
	ptk_warn_fn *warn;
	ptk_progress_fn *progress; /* may be NULL */
};

/* Whether each key could be a column's or a tag's name. */
bool ptk_stat_keys_valid(const char *keys);

/* Returns PTK_OK or PTK_DAMAGED, or -1 (err filled). Having nothing to show
 * is an error that says why. */
int ptk_stat(const struct ptk_stat_options *options, struct ptk_page *page,
	     struct ptk_error *err);

#endif
