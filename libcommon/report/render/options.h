/* options.h - what ptk-render is asked for. */
#ifndef PTK_REPORT_RENDER_OPTIONS_H
#define PTK_REPORT_RENDER_OPTIONS_H

#include "cli/cli.h"

enum ptk_render_format {
	PTK_RENDER_FOLDED,
	PTK_RENDER_FLAMEGRAPH,
	PTK_RENDER_TIMELINE,
	PTK_RENDER_DOT,
	PTK_RENDER_ANNOTATE,
	PTK_RENDER_LCOV,
	PTK_RENDER_CALLGRIND,
	PTK_RENDER_PPROF,
	PTK_RENDER_BOLT,
	PTK_RENDER_TREE,
	PTK_RENDER_BACKTRACE,
};

struct ptk_render_options {
	enum ptk_render_format format;
	const char *path; /* "-" is standard input */
	/* An event's name, "branch" or "entry"; NULL for what suits best. */
	const char *event;
	const char *title; /* FLAMEGRAPH and DOT; may be NULL */
	uint64_t min_duration; /* TIMELINE: shorter calls are left out */
	uint64_t depth; /* how many levels of calls; 0 for all */
	size_t top; /* DOT: the most edges; ANNOTATE: functions */
	const regex_t *function; /* ANNOTATE: only these; NULL for any */
	/* For the formats that read the modules; each may be NULL. */
	const char *module, *sysroot, *debug_dir, *source_dir;
	size_t last; /* TREE: see call-list.h */
	bool colour; /* TREE and BACKTRACE */
	ptk_warn_fn *warn;
	ptk_progress_fn *progress; /* may be NULL */
};

#endif
