/* stat.h - lines to tables: the work of ptk-stat. */
#ifndef PTK_REPORT_STAT_STAT_H
#define PTK_REPORT_STAT_STAT_H

#include "report/stat/options.h"
#include "report/stat/page.h"

/* Returns PTK_OK or PTK_DAMAGED, or -1 (err filled). Having nothing to show
 * is an error that says why. */
int ptk_stat(const struct ptk_stat_options *options, struct ptk_page *page,
	     struct ptk_error *err);

#endif
