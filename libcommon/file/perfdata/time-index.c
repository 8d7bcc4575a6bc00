/* time-index.c - the earliest time in each tail of a stream of records. */
#include "file/perfdata/time-index.h"

/* A mapping or a thread with no time holds from the start. Whatever else has
 * none, such as perf's closing count of lost samples, can come at any point. */
static uint64_t due_time(const struct ptk_record *rec)
{
	if (rec->time != PTK_NO_TIME || rec->type == PERF_RECORD_MMAP2 ||
	    rec->type == PERF_RECORD_COMM || rec->type == PERF_RECORD_FORK)
		return rec->time;
	return PTK_END_OF_TIME - 1;
}

void ptk_time_index_make(struct ptk_time_index *index,
			 const struct ptk_perf_stream *stream, uint64_t start,
			 const struct ptk_events *events)
{
	struct ptk_perf_stream s = ptk_perf_stream_again(stream, start);
	uint64_t count = 0, floor = PTK_END_OF_TIME - 1;
	struct ptk_cursor record;
	struct ptk_record rec;
	struct ptk_error err;

	while (ptk_perf_stream_skim(&s, &record)) {
		if (ptk_record_next(events, &record, &rec, &err) > 0)
			floor = PTK_MIN(floor, due_time(&rec));
		if (++count % PTK_TIME_INDEX_STEP)
			continue;
		*PTK_PUSH(index->floors) = floor;
		floor = PTK_END_OF_TIME - 1;
	}
	*PTK_PUSH(index->floors) = floor;
	for (size_t i = index->floors.count; i--;)
		index->floors.at[i] = floor =
			PTK_MIN(floor, index->floors.at[i]);
	ptk_perf_stream_clear(&s);
}

uint64_t ptk_time_index_floor(const struct ptk_time_index *index,
			      uint64_t count)
{
	if (!index->floors.count)
		return PTK_NO_TIME;
	return index->floors.at[PTK_MIN(count / PTK_TIME_INDEX_STEP,
					index->floors.count - 1)];
}
