/* window.h - look at an input's bytes by offset, be it a file or a pipe. */
#ifndef PTK_FILE_WINDOW_H
#define PTK_FILE_WINDOW_H

#include "file/backend.h"

struct ptk_window {
	struct ptk_input in;
	struct ptk_buf held;
	uint64_t start; /* the offset of held's first byte */
	bool ended; /* a pipe has no more */
	int error; /* errno of a failed read */
};

/* head_size bytes of in->head were read already. */
void ptk_window_init(struct ptk_window *w, const struct ptk_input *in,
		     size_t head_size);
void ptk_window_clear(struct ptk_window *w);

/* The bytes from offset on, until the next call: at least need of them, unless
 * the input ends first or a read fails. It never waits for more than that.
 * On a pipe, offset never goes back, nor past the bytes already seen. */
struct ptk_cursor ptk_window_at(struct ptk_window *w, uint64_t offset,
				size_t need);

/* How many of size bytes from offset on exist. A file is not read for it. */
uint64_t ptk_window_have(struct ptk_window *w, uint64_t offset, size_t size);

#endif
