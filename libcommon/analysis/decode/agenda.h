/* agenda.h - everything but PT, held back until its turn in time. */
#ifndef PTK_ANALYSIS_DECODE_AGENDA_H
#define PTK_ANALYSIS_DECODE_AGENDA_H

#include "analysis/decode/session.h"

struct ptk_agenda *ptk_agenda_new(struct ptk_session *s);
void ptk_agenda_free(struct ptk_agenda *a);

/* Copies a loaded SIDEBAND, SAMPLES, PEBS, COUNTERS, MARK, LOSS or DAMAGE
 * chunk. watermark is the last one seen. */
void ptk_agenda_add(struct ptk_agenda *a, const struct ptk_chunk *chunk,
		    uint64_t watermark);

/* Whether samples without a time are waiting. Only their order in the file
 * relates them to the sideband, so they have to go before more is added. */
bool ptk_agenda_has_timeless(const struct ptk_agenda *a);
size_t ptk_agenda_bytes(const struct ptk_agenda *a);

/* Applies the sideband from before the watermark to the machine, and makes
 * all entries from before it due. */
void ptk_agenda_release(struct ptk_agenda *a, uint64_t watermark);

/* The time of the first entry that is due; false if there is none. */
bool ptk_agenda_peek(const struct ptk_agenda *a, uint64_t *time);
/* Writes that entry's lines, and removes it. */
void ptk_agenda_write(struct ptk_agenda *a);

#endif
