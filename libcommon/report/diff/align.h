/* align.h - line up two histories of a thread, and find where they part. */
#ifndef PTK_REPORT_DIFF_ALIGN_H
#define PTK_REPORT_DIFF_ALIGN_H

#include "report/diff/history.h"

/* The innermost calls that are kept of a stack. */
#define PTK_PARTING_CALLS 32

struct ptk_parting {
	const struct ptk_thread_history *threads[PTK_RUNS];
	uint64_t turn; /* orders the partings of all threads */
	uint64_t number; /* orders those of one thread */

	const struct ptk_run_branch *before; /* the last in common, or NULL */
	struct ptk_parting_side {
		const struct ptk_run_branch *next; /* NULL: the history ends */
		uint64_t position; /* the branches before it */
		uint64_t apart; /* those from it up to the join, or the end */
	} sides[PTK_RUNS];
	const struct ptk_run_branch *join; /* or NULL */

	/* The calls that were open, innermost first, as far as they are known.
	 */
	const struct ptk_run_branch *calls[PTK_PARTING_CALLS];
	size_t call_count, more_calls;
};

/* All zero is empty. */
struct ptk_alignment {
	PTK_VEC(struct ptk_parting) partings;
	uint64_t equal; /* branches */
};

/* Adds up to most partings. Returns the run whose gap ended the comparison, or
 * else PTK_RUNS. */
enum ptk_diff_run ptk_align(struct ptk_histories *h,
			    const struct ptk_thread_history *old,
			    const struct ptk_thread_history *new, size_t most,
			    struct ptk_alignment *found);

#endif
