/* out.h - buffered output whose failures count.
 *
 * Append to out->buf with the ptk_buf functions, and call ptk_out_tick()
 * after each line or batch of lines.
 */
#ifndef PTK_BASE_OUT_H
#define PTK_BASE_OUT_H

#include "base/buf.h"

#define PTK_OUT_BATCH ((size_t)256 << 10)
/* A batch also ends once a lent page has less room than this. */
#define PTK_OUT_LEAST_ROOM ((size_t)40 << 10)

struct ptk_out {
	struct ptk_buf buf;
	int fd;
	int error; /* errno of the first failed write; later data is dropped */

	uint64_t written;
	char *region; /* that buf may be lent from */
	size_t pages; /* how many have been lent */
};

/* Both return false once a write has failed: the caller should stop. */
bool ptk_out_flush(struct ptk_out *out);

static inline bool ptk_out_tick(struct ptk_out *out)
{
	const struct ptk_buf *buf = &out->buf;
	bool full = buf->len >= PTK_OUT_BATCH ||
		    (buf->lent && buf->room - buf->len < PTK_OUT_LEAST_ROOM);

	return full ? ptk_out_flush(out) : !out->error;
}

/* Flushes and frees the buffer; the descriptor stays open. */
bool ptk_out_finish(struct ptk_out *out);

#endif
