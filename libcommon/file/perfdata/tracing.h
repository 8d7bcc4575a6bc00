/* tracing.h - a perf.data's "tracing data": the formats of its tracepoints,
 * without which perf refuses a file that has any.
 *
 * Each is kept as a fact whose key is "tracepoint-" and the event's config.
 * The value is the system's name, a newline, and the text of tracefs's format
 * file.
 */
#ifndef PTK_FILE_PERFDATA_TRACING_H
#define PTK_FILE_PERFDATA_TRACING_H

#include "perf/records.h"

#define PTK_TRACEPOINT_FACT "tracepoint-"

/* Appends to an INFO payload the formats that can be read. */
void ptk_perf_tracing_read(struct ptk_cursor in, struct ptk_buf *facts);

/* The value of the fact for a tracepoint's event, or NULL. */
const char *ptk_perf_tracing_format(const struct ptk_info *facts,
				    const struct ptk_event *event);

/* Appends the tracing data for those of the events that are tracepoints, and
 * returns whether there are any. One with no fact gets only the fields that all
 * tracepoints have. */
bool ptk_perf_tracing_put(struct ptk_buf *out, const struct ptk_event *events,
			  size_t count, const struct ptk_info *facts);

#endif
