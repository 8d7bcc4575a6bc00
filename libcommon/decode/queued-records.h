/* queued-records.h - the entries of the record queue, and the records that each
 * becomes: perf records, raw PEBS records, counter readings, marks and losses.
 */
#ifndef PTK_DECODE_QUEUED_RECORDS_H
#define PTK_DECODE_QUEUED_RECORDS_H

#include "decode/session.h"

struct ptk_entries;

/* A chunk that entries point into. */
struct ptk_payload {
	struct ptk_chunk chunk;
	struct ptk_pebs_reader *pebs; /* set by _split; the caller frees it */
};

struct ptk_entries *ptk_entries_new(struct ptk_session *s);
void ptk_entries_free(struct ptk_entries *e);

/* Takes the next entry off a chunk's payload: it lies from *start to where
 * rest is then. Returns false at the end. What is malformed is reported. */
bool ptk_entries_split(struct ptk_entries *e, struct ptk_payload *payload,
		       struct ptk_cursor *rest, const uint8_t **start,
		       uint64_t *time);

/* Gives a sideband record to the machine; a mapping only if trusted. */
void ptk_entries_apply(struct ptk_entries *e, struct ptk_cursor entry,
		       bool trusted);

void ptk_entries_write(struct ptk_entries *e, const struct ptk_payload *payload,
		       const uint8_t *data, size_t size);

#endif
