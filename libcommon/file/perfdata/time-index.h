/* time-index.h - a lower bound on the times of a stream's unread records.
 *
 * Some files have no rounds to derive watermarks from. A pass over their
 * records beforehand gives exact ones, at 8 bytes for each thousand records.
 */
#ifndef PTK_FILE_PERFDATA_TIME_INDEX_H
#define PTK_FILE_PERFDATA_TIME_INDEX_H

#include "file/perfdata/stream.h"
#include "perf/records.h"

#define PTK_TIME_INDEX_STEP 1024 /* records */

/* All zero is an index not yet made. Free it with free(index.floors.at). */
struct ptk_time_index {
	PTK_VEC(uint64_t) floors;
};

/* Reads a seekable stream's file from start, the offset of its first record,
 * without moving the stream. */
void ptk_time_index_make(struct ptk_time_index *index,
			 const struct ptk_perf_stream *stream, uint64_t start,
			 const struct ptk_events *events);

/* No record after the first count is from before this time. */
uint64_t ptk_time_index_floor(const struct ptk_time_index *index,
			      uint64_t count);

#endif
