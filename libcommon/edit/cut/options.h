/* options.h - what a cut is asked for. */
#ifndef PTK_EDIT_CUT_OPTIONS_H
#define PTK_EDIT_CUT_OPTIONS_H

#include "decode/decode.h"

struct ptk_cut_options {
	struct ptk_span span;
	struct ptk_ids tids;
	bool minimal, redact;
	struct ptk_search search; /* its warn says what a redacted cut holds */
	ptk_progress_fn *progress; /* or NULL */
};

#endif
