/* restate.h - follow the sideband that a writer writes, to say it again. */
#ifndef PTK_CONTAINER_RESTATE_H
#define PTK_CONTAINER_RESTATE_H

#include "base/table.h"
#include "perfdata/records.h"

struct ptk_restater;

struct ptk_restater *ptk_restater_new(void);
void ptk_restater_free(struct ptk_restater *r);

/* Takes any loaded chunk, in the file's order. */
void ptk_restater_take(struct ptk_restater *r, const struct ptk_chunk *chunk);

/* Takes a watermark. Returns about how many bytes a restatement would take in
 * the file. */
size_t ptk_restater_advance(struct ptk_restater *r, uint64_t time);

/* Makes the next SIDEBAND chunk of a restatement as of the last watermark, in
 * records. *at starts at 0. Returns false when there is no more. */
bool ptk_restater_next(struct ptk_restater *r, size_t *at,
		       struct ptk_buf *records, struct ptk_chunk *chunk);

#endif
