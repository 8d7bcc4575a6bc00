/* render.h - lines to pictures: the work of ptk-render. */
#ifndef PTK_ANALYSIS_RENDER_RENDER_H
#define PTK_ANALYSIS_RENDER_RENDER_H

#include "base/cli.h"

enum ptk_render_format {
	PTK_RENDER_FOLDED,
	PTK_RENDER_FLAMEGRAPH,
	PTK_RENDER_TIMELINE,
	PTK_RENDER_DOT,
};

struct ptk_render_options {
	enum ptk_render_format format;
	const char *path; /* "-" is standard input */
	/* An event's name, "branch" or "entry"; NULL for what suits best. */
	const char *event;
	const char *title; /* FLAMEGRAPH and DOT; may be NULL */
	uint64_t min_duration; /* TIMELINE: shorter calls are left out */
	size_t top; /* DOT: the most edges */
	ptk_warn_fn *warn;
	ptk_progress_fn *progress; /* may be NULL */
};

/* Returns PTK_OK or PTK_DAMAGED, or -1 (err filled). Having nothing to draw
 * is an error that says why. */
int ptk_render(const struct ptk_render_options *options, struct ptk_out *out,
	       struct ptk_error *err);

#endif
