/* selection-watch.h - notice that --time, --pid and --tid select nothing. */
#ifndef PTK_DECODE_SELECTION_WATCH_H
#define PTK_DECODE_SELECTION_WATCH_H

#include "decode/options.h"
#include "decode/record.h"
#include "file/contents.h"

/* A consumer that stands in front of another. All zero watches nothing. */
struct ptk_selection_watch {
	struct ptk_consumer front, *behind;
	bool empty; /* there is a selection, and so far nothing is in it */
	struct ptk_contents contents;
};

/* Returns the consumer to give the records to. */
struct ptk_consumer *ptk_selection_watch_start(
	struct ptk_selection_watch *w, const struct ptk_decode_options *opt,
	struct ptk_consumer *consumer);
/* Takes each chunk, loaded or not. */
void ptk_selection_watch_take(struct ptk_selection_watch *w,
			      const struct ptk_events *events,
			      const struct ptk_chunk *chunk);
/* At the end: if nothing was selected, says what the recording does hold. */
void ptk_selection_watch_warn(struct ptk_selection_watch *w,
			      const struct ptk_source *src, ptk_warn_fn *warn);

#endif
