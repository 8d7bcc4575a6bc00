/* options.h - what ptk-diff is asked for. */
#ifndef PTK_REPORT_DIFF_OPTIONS_H
#define PTK_REPORT_DIFF_OPTIONS_H

#include "base/alloc.h"
#include "cli/cli.h"

/* The exit status when the total has grown by more than --fail-above. */
#define PTK_DIFF_REGRESSED 4

enum ptk_diff_run {
	PTK_RUN_OLD,
	PTK_RUN_NEW,
	PTK_RUNS,
};

struct ptk_diff_options {
	const char *paths[PTK_RUNS]; /* recordings, or files of lines */
	const char *sysroot, *debug_dir; /* may be NULL */

	/* For totals. */
	const char *keys; /* joined by commas */
	/* "instructions", "calls" or a sampled event; NULL for what suits. */
	const char *event;
	PTK_VEC(const char *) same; /* each is OLD=NEW, two modules' names */
	double fail_above; /* in percent; negative for no limit */
	bool flamegraph;

	/* For --first. */
	PTK_VEC(const char *) modules; /* none for the program's own */
	bool all;
	const regex_t *ignore; /* may be NULL */

	ptk_warn_fn *warn;
};

#endif
