/* report.h - one page on a recording: the work of ptk-report. */
#ifndef PTK_REPORT_PAGE_REPORT_H
#define PTK_REPORT_PAGE_REPORT_H

#include "cli/cli.h"

struct ptk_page_options {
	const char *path; /* a file that can be opened many times */
	const char *sysroot, *debug_dir; /* or NULL */
	unsigned width; /* of the terminal, or 0 */
};

/* Runs ptkit's other commands, which must be on PATH. Returns the exit status,
 * or -1 with err filled. */
int ptk_report_page(const struct ptk_page_options *opt, struct ptk_out *out,
		    struct ptk_error *err);

#endif
