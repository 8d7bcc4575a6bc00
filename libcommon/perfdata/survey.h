/* survey.h - how early the records that a stream has left can be.
 *
 * Some files have no rounds to derive watermarks from. A pass over their
 * records beforehand gives exact ones, at 8 bytes for each thousand records.
 */
#ifndef PTK_PERFDATA_SURVEY_H
#define PTK_PERFDATA_SURVEY_H

#include "perfdata/records.h"
#include "perfdata/stream.h"

#define PTK_PERF_SURVEY_STEP 1024 /* records */

/* All zero is a survey not yet made. Free it with free(survey.floors.at). */
struct ptk_perf_survey {
	PTK_VEC(uint64_t) floors;
};

/* Reads a seekable stream's file from start, the offset of its first record,
 * without moving the stream. */
void ptk_perf_survey_make(struct ptk_perf_survey *survey,
			  const struct ptk_perf_stream *stream, uint64_t start,
			  const struct ptk_events *events);

/* No record after the first count is from before this time. */
uint64_t ptk_perf_survey_floor(const struct ptk_perf_survey *survey,
			       uint64_t count);

#endif
