/* checkpoint.h - repeat the present threads and mappings from time to time, for
 * a reader that lost the chunks that gave them. */
#ifndef PTK_FILE_CONTAINER_CHECKPOINT_H
#define PTK_FILE_CONTAINER_CHECKPOINT_H

#include "base/table.h"
#include "perf/records.h"

struct ptk_checkpoint;

struct ptk_checkpoint *ptk_checkpoint_new(void);
void ptk_checkpoint_free(struct ptk_checkpoint *r);

/* Takes any loaded chunk, in the file's order. */
void ptk_checkpoint_take(struct ptk_checkpoint *r,
			 const struct ptk_chunk *chunk);

/* Takes a watermark. Returns about how many bytes a checkpoint would take in
 * the file. */
size_t ptk_checkpoint_advance(struct ptk_checkpoint *r, uint64_t time);

/* Makes the next SIDEBAND chunk of a checkpoint as of the last watermark, in
 * records. *at starts at 0. Returns false when there is no more. */
bool ptk_checkpoint_next(struct ptk_checkpoint *r, size_t *at,
			 struct ptk_buf *records, struct ptk_chunk *chunk);

#endif
