/* meta.h - what a perf.data says of its machine, events and binaries.
 *
 * The file layout keeps that in sections and the pipe layout in records. Both
 * become INFO, EVENT and MODULE chunks.
 */
#ifndef PTK_FILE_PERFDATA_META_H
#define PTK_FILE_PERFDATA_META_H

#include "file/perfdata/queue.h"
#include "perf/format.h"
#include "perf/records.h"

struct ptk_perf_meta {
	struct ptk_perf_queue *queue;
	struct ptk_events *events; /* for reading records; not named */
	PTK_VEC(struct ptk_perf_named {
		const struct ptk_event *event;
		char *name;
	})
	named;
	size_t announced; /* events */
	struct ptk_buf facts; /* an INFO payload, not yet queued */
};

void ptk_perf_meta_init(struct ptk_perf_meta *m, struct ptk_perf_queue *queue);
void ptk_perf_meta_clear(struct ptk_perf_meta *m);

/* Reads the attrs of the file layout. Returns 0 or -1. */
int ptk_perf_meta_read_attrs(struct ptk_perf_meta *m, int fd, const char *name,
			     const struct ptk_perf_header *header,
			     struct ptk_error *err);
/* Reads its feature sections. Returns false if some are not there. */
bool ptk_perf_meta_read_features(struct ptk_perf_meta *m, int fd,
				 const struct ptk_perf_header *header);
/* Takes one of perf's own records, and ignores those of no use. Returns false
 * if it is malformed. */
bool ptk_perf_meta_take(struct ptk_perf_meta *m, struct ptk_cursor record);

/* Queues the facts and events that have not been. A pipe names its events
 * late, so this waits until something that needs them is to be queued. */
void ptk_perf_meta_announce(struct ptk_perf_meta *m);

#endif
