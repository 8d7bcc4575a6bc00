/* input.h - one of the two inputs, as lines. A recording is decoded by running
 * ptk-decode and ptk-symbolize on it. */
#ifndef PTK_REPORT_DIFF_INPUT_H
#define PTK_REPORT_DIFF_INPUT_H

#include "report/diff/options.h"
#include "report/stat/scan.h"

struct ptk_diff_input {
	const struct ptk_diff_options *options;
	const char *path;
	const char *name; /* for messages */
	bool is_recording, has_flow;
	struct ptk_scan scan;
	struct ptk_table modules; /* of struct ptk_diff_module, by name */
};

/* What a "#module" line says. */
struct ptk_diff_module {
	const char *id; /* the build-id, or "-" */
	const char *path;
};

/* Finds out what the input is. Returns 0 or -1; close it either way. */
int ptk_diff_input_open(struct ptk_diff_input *in,
			const struct ptk_diff_options *options,
			enum ptk_diff_run run, struct ptk_out *out,
			struct ptk_error *err);
void ptk_diff_input_close(struct ptk_diff_input *in);

/* Gives the lines to the report, which must outlast the input. view is an
 * option of ptk-decode, or NULL. Returns 0 or -1. */
int ptk_diff_input_read(struct ptk_diff_input *in, const char *view,
			bool source_lines, const struct ptk_report *report,
			void *context);
/* The note() of such a report. */
void ptk_diff_input_note(struct ptk_scan *scan, const struct ptk_line *line);

/* NULL if the module has no "#module" line. */
const struct ptk_diff_module *ptk_diff_input_module(
	const struct ptk_diff_input *in, struct ptk_str name);
/* Whether a MODULE is a file, and no shared library. */
bool ptk_is_executable_name(struct ptk_str module);

#endif
