/* record-queue.h - everything but PT, held back until its turn in time. */
#ifndef PTK_DECODE_RECORD_QUEUE_H
#define PTK_DECODE_RECORD_QUEUE_H

#include "decode/session.h"

struct ptk_record_queue *ptk_record_queue_new(struct ptk_session *s);
void ptk_record_queue_free(struct ptk_record_queue *a);

/* Copies a loaded SIDEBAND, SAMPLES, PEBS, COUNTERS, MARK, LOSS or DAMAGE
 * chunk. watermark is the last one seen. */
void ptk_record_queue_add(struct ptk_record_queue *a,
			  const struct ptk_chunk *chunk, uint64_t watermark);

/* Whether samples without a time are waiting. Only their order in the file
 * relates them to the sideband, so they have to go before more is added. */
bool ptk_record_queue_has_timeless(const struct ptk_record_queue *a);
size_t ptk_record_queue_bytes(const struct ptk_record_queue *a);

/* Applies the sideband from before the watermark to the machine, and makes
 * all entries from before it due. */
void ptk_record_queue_release(struct ptk_record_queue *a, uint64_t watermark);

/* The time of the first entry that is due; false if there is none. */
bool ptk_record_queue_peek(const struct ptk_record_queue *a, uint64_t *time);
/* Writes that entry's lines, and removes it. */
void ptk_record_queue_write(struct ptk_record_queue *a);

#endif
