/* input.c - cut a file into lines, a buffer at a time. */
#include "text/input.h"

#include "base/alloc.h"
#include "text/put.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough for the second-level cache to hold it beside the output. */
#define READ_SIZE ((size_t)64 << 10)

void ptk_input_init(struct ptk_line_input *in, int fd, struct ptk_out *out)
{
	struct stat st;

	in->fd = fd;
	in->may_block = fstat(fd, &st) < 0 || !S_ISREG(st.st_mode);
	in->total = in->may_block ? 0 : (uint64_t)st.st_size;
	in->out = out;
	in->scanner = ptk_scanner_get(0);
	in->room = 2 * READ_SIZE;
	in->data = ptk_alloc(in->room + PTK_SCAN_SLACK, 1);
}

void ptk_input_free(struct ptk_line_input *in)
{
	close(in->fd);
	free(in->data);
}

bool ptk_input_scan(struct ptk_line_input *in)
{
	while (in->scanned < in->len) {
		size_t from = in->scanned;

		in->scanned = PTK_MIN(from + PTK_INPUT_WINDOW, in->len);
		in->count = in->scanner->newlines(in->data, from, in->scanned,
						  in->ends);
		in->next = 0;
		in->windows++;
		if (in->count)
			return true;
	}
	return false;
}

/* Drops the lines that were used, and leaves room for a read. */
static void make_room(struct ptk_line_input *in)
{
	size_t old = in->room;

	if (in->at) {
		in->len -= in->at;
		memmove(in->data, in->data + in->at, in->len);
		in->scanned = in->len;
		in->at = 0;
	}
	if (in->room - in->len >= READ_SIZE)
		return;
	in->room = PTK_MIN(2 * old, PTK_LINE_LIMIT + 2 * READ_SIZE);
	in->data = ptk_realloc(in->data, in->room + PTK_SCAN_SLACK, 1);
	memset(in->data + old, 0, in->room - old + PTK_SCAN_SLACK);
}

bool ptk_input_readable(const struct ptk_line_input *in, int ms)
{
	struct pollfd wanted = { .fd = in->fd, .events = POLLIN };

	return poll(&wanted, 1, ms) > 0;
}

static ssize_t read_some(struct ptk_line_input *in)
{
	if (in->may_block && in->out && in->out->buf.len &&
	    !ptk_input_readable(in, 0))
		ptk_out_flush(in->out);
	for (;;) {
		ssize_t got = read(in->fd, in->data + in->len, READ_SIZE);

		if (got >= 0 || (errno != EINTR && errno != EAGAIN))
			return got;
		ptk_input_readable(in, -1);
	}
}

int ptk_input_wait(struct ptk_line_input *in)
{
	while (!ptk_input_ready(in)) {
		ssize_t got;

		if (in->ended)
			return 0;
		if (in->len - in->at > PTK_LINE_LIMIT + strlen("\r")) {
			errno = EMSGSIZE;
			return -1;
		}
		make_room(in);
		got = read_some(in);
		if (got < 0)
			return -1;
		in->len += (size_t)got;
		in->done += (size_t)got;
		if (in->progress)
			in->progress(in->done, in->total);
		in->ended = got == 0;
		if (in->ended && in->len) {
			in->data[in->len++] = '\n';
			in->unterminated = true;
		}
	}
	return 1;
}
