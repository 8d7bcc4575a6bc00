/* snapshot-ring.h - the newest trace, held back until a snapshot is wanted.
 *
 * All threads share one budget. Sideband counts towards it too: what falls out
 * is kept only for as long as it describes a living thread or mapping, so a
 * snapshot's size does not follow the length of the run.
 */
#ifndef PTK_CAPTURE_SOFTWARE_SNAPSHOT_RING_H
#define PTK_CAPTURE_SOFTWARE_SNAPSHOT_RING_H

#include "capture/software/output.h"

struct ptk_snapshot_ring;

struct ptk_snapshot_ring *ptk_snapshot_ring_new(uint64_t budget);
void ptk_snapshot_ring_free(struct ptk_snapshot_ring *b);

void ptk_snapshot_ring_piece(struct ptk_snapshot_ring *b,
			     const struct ptk_pt_piece *piece);
void ptk_snapshot_ring_sideband(struct ptk_snapshot_ring *b,
				const struct ptk_sideband *s);
/* The child starts with the mappings that the parent has now. */
void ptk_snapshot_ring_fork(struct ptk_snapshot_ring *b, uint32_t parent,
			    uint32_t child, uint64_t time);
void ptk_snapshot_ring_end_image(struct ptk_snapshot_ring *b, uint32_t image);

/* True each time that a good part of the budget has gone by. A thread that
 * runs little needs a PSB that often, or none of its trace would decode. */
bool ptk_snapshot_ring_wants_psbs(struct ptk_snapshot_ring *b);

bool ptk_snapshot_ring_has_trace(const struct ptk_snapshot_ring *b);
/* Writes what is held, as streams that end there, and starts afresh. A thread
 * that has lost trace since an earlier snapshot gets a loss. */
void ptk_snapshot_ring_save(struct ptk_snapshot_ring *b,
			    struct ptk_output *out);

#endif
