/* branch.h - what a step's branch is, and what it means for calls. */
#ifndef PTK_DECODE_BRANCH_H
#define PTK_DECODE_BRANCH_H

#include "calls/transfer.h"
#include "decode/record.h"

/* It holds no pointer into a graph. */
struct ptk_branch {
	struct ptk_place from, to;
	uint8_t kind, len;
	bool off;
};

/* The place at a distance from a block's start; block may be NULL. */
static inline struct ptk_place ptk_block_place(const struct ptk_block *block,
					       unsigned distance)
{
	if (!block)
		return (struct ptk_place){ 0 };
	return (struct ptk_place){ block->ip + distance,
				   block->offset + distance, block->module,
				   true };
}

struct ptk_branch ptk_branch_of(const struct ptk_step *step);
void ptk_branch_record(const struct ptk_branch *b,
		       const struct ptk_stamp *stamp,
		       struct ptk_trace_record *rec);

/* Whether the step loads the stack pointer in order to leave its frame, as
 * longjmp, an unwinder and a coroutine's switch do. The next step of which
 * ptk_step_can_switch() is true then switches. */
bool ptk_step_leaves_stack(const struct ptk_step *step);
bool ptk_step_can_switch(const struct ptk_step *step);

/* Whether tracing begins where a program or a new thread does. */
bool ptk_step_starts_thread(const struct ptk_step *step);

/* Fills in all but the owners and watched. The catches live in the run's
 * graph. */
struct ptk_transfer ptk_step_transfer(const struct ptk_run *run,
				      const struct ptk_step *step,
				      bool switches);
/* Adds as tags those of a transfer's facts that its places do not show. */
void ptk_transfer_tag(const struct ptk_transfer *t,
		      struct ptk_trace_record *rec);

#endif
