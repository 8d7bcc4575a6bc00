/* window.c - look at an input's bytes by offset, be it a file or a pipe. */
#include "file/window.h"

#include "base/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIPE_STEP ((size_t)64 << 10)

void ptk_window_init(struct ptk_window *w, const struct ptk_input *in,
		     size_t head_size)
{
	*w = (struct ptk_window){ .in = *in };
	ptk_buf_reserve(&w->held, PIPE_STEP);
	ptk_buf_add(&w->held, in->head, head_size);
}

void ptk_window_clear(struct ptk_window *w)
{
	ptk_buf_free(&w->held);
}

static void fill_from_file(struct ptk_window *w, uint64_t offset, size_t need)
{
	ssize_t got = 0;

	w->start = offset;
	w->held.len = 0;
	if (offset <= INT64_MAX - need)
		got = ptk_file_pread(w->in.fd, ptk_buf_reserve(&w->held, need),
				     need, offset);
	if (got < 0)
		w->error = errno;
	else
		w->held.len = (size_t)got;
}

static void fill_from_pipe(struct ptk_window *w, uint64_t offset, size_t need)
{
	ptk_buf_drop(&w->held, offset - w->start);
	w->start = offset;
	while (w->held.len < need && !w->ended) {
		size_t lack = need - w->held.len;
		char *to = ptk_buf_reserve(&w->held, lack + PIPE_STEP);
		ssize_t got = read(w->in.fd, to, lack + PIPE_STEP);

		if (got < 0) /* this one waits out EINTR and EAGAIN */
			got = ptk_file_read(w->in.fd, to, lack);
		if (got < 0)
			w->error = errno;
		if (got > 0)
			w->held.len += (size_t)got;
		else
			w->ended = true;
	}
}

struct ptk_cursor ptk_window_at(struct ptk_window *w, uint64_t offset,
				size_t need)
{
	uint64_t skip = offset - w->start;

	if (offset < w->start || skip > w->held.len ||
	    w->held.len - skip < need) {
		if (w->in.seekable)
			fill_from_file(w, offset, need);
		else
			fill_from_pipe(w, offset, need);
		skip = 0;
	}
	return (struct ptk_cursor){ (const uint8_t *)w->held.data + skip,
				    w->held.len - skip, false };
}

uint64_t ptk_window_have(struct ptk_window *w, uint64_t offset, size_t size)
{
	struct stat st;
	uint64_t left;

	if (w->in.seekable) {
		/* The recorder may still be writing. */
		if (offset + size > w->in.size && fstat(w->in.fd, &st) == 0)
			w->in.size = (uint64_t)st.st_size;
		left = offset < w->in.size ? w->in.size - offset : 0;
	} else {
		left = ptk_window_at(w, offset, size).left;
	}
	return PTK_MIN(left, size);
}
