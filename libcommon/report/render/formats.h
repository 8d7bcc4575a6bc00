/* formats.h - the formats of ptk-render, and what they share. */
#ifndef PTK_REPORT_RENDER_FORMATS_H
#define PTK_REPORT_RENDER_FORMATS_H

#include "report/render/options.h"
#include "report/stat/tree.h"

struct ptk_render_job {
	const struct ptk_render_options *options;
	struct ptk_scan scan;
};

/* Each reads the input and draws. Returns 0, or -1 with the scan's err. */
int ptk_render_stacks(struct ptk_render_job *job);
int ptk_render_timeline(struct ptk_render_job *job);
int ptk_render_dot(struct ptk_render_job *job);
int ptk_render_tree(struct ptk_render_job *job);
int ptk_render_backtrace(struct ptk_render_job *job);
/* These read the modules too, and are in report/profile/. */
int ptk_render_annotate(struct ptk_render_job *job);
int ptk_render_lcov(struct ptk_render_job *job);
int ptk_render_callgrind(struct ptk_render_job *job);
int ptk_render_pprof(struct ptk_render_job *job);
int ptk_render_bolt(struct ptk_render_job *job);

/* Writes a tree of the series' stacks, sorted by name, as an SVG. */
void ptk_render_flamegraph(struct ptk_render_job *job,
			   const struct ptk_series *series,
			   const struct ptk_tree *tree);
/* What makes it zoom and search. */
extern const char ptk_flamegraph_script[];

/* Whether --event leaves the series in. */
bool ptk_render_wants(const struct ptk_render_job *job,
		      const struct ptk_series *series);
/* The one series to draw: that of --event, or else the largest of the first
 * of the kinds that the input has. Warns of the others. If there is none,
 * returns NULL with the scan's err filled. */
struct ptk_series *ptk_render_choose(struct ptk_render_job *job,
				     const enum ptk_kind *kinds, size_t count,
				     const char *wanted);

/* "1,234 samples of cycles"; the caller frees it. */
char *ptk_render_describe(const struct ptk_series *series);

enum ptk_quoting {
	PTK_QUOTE_XML,
	PTK_QUOTE_JSON,
	PTK_QUOTE_DOT,
};

/* Appends a field of a line so that it stays text inside double quotes. What
 * cannot be shown stays escaped as it is in lines. Past most characters, the
 * text is cut and ends in "..". */
void ptk_render_quote(struct ptk_buf *out, struct ptk_str field, size_t most,
		      enum ptk_quoting quoting);

/* Appends "thread 12 (name) of process 10". comm is a field, or "-". */
void ptk_render_thread(struct ptk_buf *out, int32_t pid, int32_t tid,
		       struct ptk_str comm);

/* The SYMBOL of MODULE!SYMBOL, or else all of the name. */
struct ptk_str ptk_render_symbol(struct ptk_str function);
/* Its MODULE. */
struct ptk_str ptk_render_module(struct ptk_str function);

#endif
