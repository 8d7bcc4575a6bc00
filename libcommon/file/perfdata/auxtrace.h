/* auxtrace.h - the PT buffers of a perf.data as PT chunks, in order of time.
 *
 * perf writes each ring's bytes whenever it gets to them, so one that fills
 * slowly comes long after the sideband of its time. Taking them in the file's
 * order would allow no watermark before the end.
 */
#ifndef PTK_FILE_PERFDATA_AUXTRACE_H
#define PTK_FILE_PERFDATA_AUXTRACE_H

#include "file/perfdata/auxinfo.h"
#include "file/perfdata/queue.h"
#include "file/perfdata/stream.h"

struct ptk_perf_aux;

/* Lists the buffers among the records that a seekable stream has left, without
 * moving it, and appends what it learns to an INFO payload. */
struct ptk_perf_aux *ptk_perf_aux_new(const struct ptk_perf_stream *records,
				      const struct ptk_events *events,
				      const struct ptk_perf_pt_info *pt,
				      struct ptk_buf *facts);
void ptk_perf_aux_free(struct ptk_perf_aux *aux);

/* A lower bound on the time of the trace that has not been taken. It is
 * PTK_END_OF_TIME when none is left, or aux is NULL. */
uint64_t ptk_perf_aux_time(const struct ptk_perf_aux *aux);

/* Queues the earliest piece. Returns 0 or -1. */
int ptk_perf_aux_take(struct ptk_perf_aux *aux, struct ptk_perf_queue *queue,
		      struct ptk_error *err);

/* Bytes of trace taken so far. */
uint64_t ptk_perf_aux_taken(const struct ptk_perf_aux *aux);

#endif
