/* pt-merge.h - all PT streams, merged by time with each other and with the
 * record queue. */
#ifndef PTK_DECODE_PT_MERGE_H
#define PTK_DECODE_PT_MERGE_H

#include "decode/session.h"

struct ptk_streams *ptk_streams_new(struct ptk_session *s);
/* The session's edges are complete afterwards. */
void ptk_streams_free(struct ptk_streams *all);

/* Takes a loaded PT chunk. */
void ptk_streams_add(struct ptk_streams *all, const struct ptk_chunk *chunk);
/* The input is over. */
void ptk_streams_end(struct ptk_streams *all);

/* Starts to decode what lies before the watermark. Until the next
 * ptk_streams_write(), only _add and ptk_record_queue_add() may be called. */
void ptk_streams_release(struct ptk_streams *all, uint64_t watermark);
/* Writes what was released, as far as nothing earlier can still come. Returns
 * the earliest time about which the machine may yet be asked. */
uint64_t ptk_streams_write(struct ptk_streams *all);

#endif
