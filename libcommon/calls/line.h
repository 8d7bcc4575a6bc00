/* line.h - what lines say to the call tracker, for the filters that feed it. */
#ifndef PTK_CALLS_LINE_H
#define PTK_CALLS_LINE_H

#include "calls/tracker.h"
#include "text/reader.h"

/* Reads a branch line's kind, addresses and tags. into stays unknown unless a
 * tag gives it. The catches are kept in ranges. Returns 0 or -1. */
int ptk_transfer_read(const struct ptk_text_reader *in,
		      const struct ptk_line *line, struct ptk_table *ranges,
		      struct ptk_transfer *t, struct ptk_error *err);

/* Takes a gap or a task line, and ignores the other kinds. */
void ptk_tracker_take_line(struct ptk_tracker *tr, const struct ptk_line *line);

/* Takes the time of each of a thread's branch lines. */
static inline void ptk_thread_check_order(struct ptk_thread *th,
					  const struct ptk_stamp *stamp)
{
	if (stamp->tid < 0 || stamp->time == PTK_NO_TIME)
		return;
	th->tracker->lines_out_of_order += stamp->time < th->line_time;
	th->line_time = stamp->time;
}

/* Warns if the input's lines were reordered or, as the feeder has counted in
 * breaks, removed. */
void ptk_tracker_warn_of_lines(const struct ptk_tracker *tr, const char *input,
			       ptk_warn_fn *warn);

#endif
