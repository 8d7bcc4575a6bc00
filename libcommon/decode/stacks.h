/* stacks.h - the view of --stacks: every thread's call stack, at the moments
 * that matter. */
#ifndef PTK_DECODE_STACKS_H
#define PTK_DECODE_STACKS_H

#include "decode/call-records.h"
#include "perf/thread-event.h"

struct ptk_stacks *ptk_stacks_new(struct ptk_session *s,
				  struct ptk_call_records *records);
void ptk_stacks_free(struct ptk_stacks *st);

/* The thread's latest PATH or STEP event, which tells where it is. */
void ptk_stacks_ran(struct ptk_stacks *st, const struct ptk_thread *th,
		    uint64_t event);
/* Gives the tracker a stack that the recorder has saved; or, at a fatal signal,
 * emits the stacks of that process. */
void ptk_stacks_event(struct ptk_stacks *st, const struct ptk_stamp *stamp,
		      const struct ptk_thread_event *event);

/* Each of these emits stacks: of every thread, where at is "mark" or
 * "snapshot"; of a thread that is about to be forgotten; and of those that
 * outlive the recording, only once. */
void ptk_stacks_at_mark(struct ptk_stacks *st, uint64_t time, const char *at);
void ptk_stacks_at_exit(struct ptk_stacks *st, const struct ptk_stamp *stamp);
void ptk_stacks_at_end(struct ptk_stacks *st);

#endif
