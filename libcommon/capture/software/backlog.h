/* backlog.h - the newest trace, held back until a snapshot is wanted.
 *
 * All threads share one budget. Sideband counts towards it too: what falls out
 * is kept only for as long as it describes a living thread or mapping, so a
 * snapshot's size does not follow the length of the run.
 */
#ifndef PTK_CAPTURE_SOFTWARE_BACKLOG_H
#define PTK_CAPTURE_SOFTWARE_BACKLOG_H

#include "capture/software/output.h"

struct ptk_backlog;

struct ptk_backlog *ptk_backlog_new(uint64_t budget);
void ptk_backlog_free(struct ptk_backlog *b);

void ptk_backlog_piece(struct ptk_backlog *b, const struct ptk_piece *piece);
void ptk_backlog_sideband(struct ptk_backlog *b, const struct ptk_sideband *s);
/* The child starts with the mappings that the parent has now. */
void ptk_backlog_fork(struct ptk_backlog *b, uint32_t parent, uint32_t child,
		      uint64_t time);
void ptk_backlog_end_image(struct ptk_backlog *b, uint32_t image);

/* True each time that a good part of the budget has gone by. A thread that
 * runs little needs a PSB that often, or none of its trace would decode. */
bool ptk_backlog_wants_psbs(struct ptk_backlog *b);

bool ptk_backlog_has_trace(const struct ptk_backlog *b);
/* Writes what is held, as streams that end there, and starts afresh. */
void ptk_backlog_save(struct ptk_backlog *b, struct ptk_output *out);

#endif
