/* input.h - cut a file into lines, a buffer at a time. Private to text/. */
#ifndef PTK_TEXT_INPUT_H
#define PTK_TEXT_INPUT_H

#include "base/out.h"
#include "text/scan.h"

/* Bytes that are searched for newlines at once. Their lines are then used
 * while they are still in the first-level cache. */
#define PTK_INPUT_WINDOW 16384

struct ptk_line_input {
	int fd;
	bool may_block;
	bool ended;
	bool unterminated; /* the last line's newline is ours */
	struct ptk_out *out;
	const struct ptk_scanner *scanner;
	void (*progress)(uint64_t done_bytes, uint64_t total_bytes);
	uint64_t done, total; /* total is 0 if unknown */

	char *data; /* PTK_SCAN_SLACK bytes after room can be read too */
	size_t len, room;
	size_t at; /* where the next line starts */
	size_t scanned;

	uint64_t windows; /* how often ends[] has been filled */
	size_t next, count; /* ends[next] is the next line's newline */
	uint32_t ends[PTK_INPUT_WINDOW + PTK_SCAN_SLACK];
};

/* Takes over fd. */
void ptk_input_init(struct ptk_line_input *in, int fd, struct ptk_out *out);
void ptk_input_free(struct ptk_line_input *in);

/* Looks for more lines among the bytes that have been read. */
bool ptk_input_scan(struct ptk_line_input *in);

/* Whether a line can be had without a read. */
static inline bool ptk_input_ready(struct ptk_line_input *in)
{
	return in->next < in->count || ptk_input_scan(in);
}

/* Waits up to that long, or for ever if it is -1, for a read not to block. */
bool ptk_input_readable(const struct ptk_line_input *in, int ms);

/* Reads until a line is ready. Returns 1, 0 at the end, or -1 and errno,
 * which is EMSGSIZE past PTK_LINE_LIMIT. */
int ptk_input_wait(struct ptk_line_input *in);

#endif
