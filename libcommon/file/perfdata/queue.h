/* queue.h - chunks that were made from a perf.data and wait to be yielded. */
#ifndef PTK_FILE_PERFDATA_QUEUE_H
#define PTK_FILE_PERFDATA_QUEUE_H

#include "chunk/payload.h"

/* All zero is empty. */
struct ptk_perf_queue {
	PTK_VEC(struct ptk_perf_queued {
		struct ptk_chunk chunk;
		struct ptk_buf payload;
	})
	items;
	size_t taken;
	uint32_t modules; /* numbered so far */
};

/* Moves the payload into the queue, and leaves it empty; it may be NULL.
 * Returns the chunk, for its other fields to be set at once. */
struct ptk_chunk *ptk_perf_queue_add(struct ptk_perf_queue *q,
				     enum ptk_chunk_type type,
				     struct ptk_buf *payload);

/* Adds a MODULE chunk, and returns its number. */
uint32_t ptk_perf_queue_module(struct ptk_perf_queue *q,
			       const struct ptk_module_desc *desc);

void ptk_perf_queue_damage(struct ptk_perf_queue *q, unsigned flags,
			   const char *text);

/* False if there is none. The payload is borrowed until the next call. */
bool ptk_perf_queue_take(struct ptk_perf_queue *q, struct ptk_chunk *chunk);

void ptk_perf_queue_clear(struct ptk_perf_queue *q);

#endif
