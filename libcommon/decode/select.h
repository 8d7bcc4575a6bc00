/* select.h - which records a decode writes. */
#ifndef PTK_DECODE_SELECT_H
#define PTK_DECODE_SELECT_H

#include "decode/options.h"
#include "text/put.h"

struct ptk_selection {
	const struct ptk_decode_options *opt;
	struct ptk_span span;
	bool cut; /* ptk-cut left only cut_tids */
	struct ptk_ids cut_tids;
};

/* Narrows the selection to what ptk-cut meant to keep. */
void ptk_selection_cut(struct ptk_selection *sel, const struct ptk_info *info);

bool ptk_selection_has_thread(const struct ptk_selection *sel, int32_t pid,
			      int32_t tid);

static inline bool ptk_selection_has(const struct ptk_selection *sel,
				     const struct ptk_stamp *stamp)
{
	return ptk_span_holds(&sel->span, stamp->time) &&
	       ptk_selection_has_thread(sel, stamp->pid, stamp->tid);
}

/* For gaps and marks: one that is no thread's concerns every thread. */
bool ptk_selection_has_notice(const struct ptk_selection *sel,
			      const struct ptk_stamp *stamp);

/* Whether shards are sets of threads, and not spans of time. */
static inline bool ptk_shards_by_thread(const struct ptk_decode_options *opt)
{
	return opt->shards && ptk_decode_follows_calls(opt);
}

#endif
