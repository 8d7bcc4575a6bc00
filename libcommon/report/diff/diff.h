/* diff.h - compare two runs: the work of ptk-diff. */
#ifndef PTK_REPORT_DIFF_DIFF_H
#define PTK_REPORT_DIFF_DIFF_H

#include "report/diff/options.h"
#include "report/stat/page.h"

/* Each returns the exit status, or -1 with err filled. */

/* Where the control flow parts. */
int ptk_diff_first(const struct ptk_diff_options *options,
		   struct ptk_page *page, struct ptk_error *err);
/* What has changed, by function or by other keys. */
int ptk_diff_totals(const struct ptk_diff_options *options,
		    struct ptk_page *page, struct ptk_error *err);

#endif
