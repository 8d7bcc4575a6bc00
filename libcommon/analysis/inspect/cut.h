/* cut.h - make a smaller container of another. */
#ifndef PTK_ANALYSIS_INSPECT_CUT_H
#define PTK_ANALYSIS_INSPECT_CUT_H

#include "analysis/decode/decode.h"
#include "container/writer.h"

struct ptk_cut_options {
	struct ptk_span span;
	struct ptk_ids tids;
	bool minimal, redact;
	struct ptk_search search; /* its warn says what a redacted cut holds */
	ptk_progress_fn *progress; /* or NULL */
};

/* Copies src, a container of which nothing has been read, to w, and leaves w
 * unfinished. Returns PTK_OK, PTK_DAMAGED after a warning, or -1. */
int ptk_cut(struct ptk_source *src, const struct ptk_cut_options *opt,
	    struct ptk_writer *w, struct ptk_error *err);

#endif
