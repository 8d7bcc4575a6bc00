/* contents.h - the times and threads that a recording holds, for the message
 * about a selection that matches nothing. */
#ifndef PTK_FILE_CONTENTS_H
#define PTK_FILE_CONTENTS_H

#include "file/source.h"
#include "perf/records.h"

#define PTK_CONTENTS_IDS 6

/* The first few different ids. */
struct ptk_some_ids {
	int32_t at[PTK_CONTENTS_IDS];
	size_t count;
	bool more;
};

/* All zero is empty. */
struct ptk_contents {
	uint64_t time_first, time_last;
	struct ptk_some_ids pids, tids;
};

/* Takes any chunk. Only SIDEBAND chunks need be loaded. */
void ptk_contents_take(struct ptk_contents *c, const struct ptk_events *events,
		       const struct ptk_chunk *chunk);

/* Warns that what, such as "no record", is in the selection, and says what src
 * does hold. The chunks that src passed over count too. */
void ptk_contents_warn(struct ptk_contents *c, const struct ptk_source *src,
		       const char *name, const char *what, ptk_warn_fn *warn);

#endif
