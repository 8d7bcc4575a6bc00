/* stream.c - split a perf.data into records, and find them after damage. */
#include "file/perfdata/stream.h"

#include "base/alloc.h"
#include "base/file.h"
#include "perf/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE ((size_t)128 << 10)
/* Above today's types, with room for new ones. */
#define LAST_KERNEL_TYPE 40
#define LAST_TOOL_TYPE 110
/* More than this after a TRACING_DATA record is passed over. */
#define TRACING_DATA_MAX ((uint64_t)32 << 20)
/* After damage, this many headers in a row are taken for records. */
#define HEADERS_TO_TRUST 4
/* "perf record -o - >FILE 2>&1" leaves these lines in the file. */
#define PERF_MESSAGE "[ perf record: "

static const uint8_t *here(const struct ptk_perf_stream *s)
{
	return (const uint8_t *)s->window.data + s->used;
}

static void advance(struct ptk_perf_stream *s, size_t count)
{
	s->used += count;
	s->offset += count;
}

/* Returns how many bytes are at hand: need or more, except at the end. From a
 * pipe it waits for no more than that. */
static size_t fill(struct ptk_perf_stream *s, size_t need)
{
	while (s->window.len - s->used < need && !s->error) {
		uint64_t from = s->offset + (s->window.len - s->used);
		size_t want = PTK_MIN(READ_SIZE, s->end - from);
		ssize_t got;
		char *to;

		if (from >= PTK_MIN(s->end, (uint64_t)INT64_MAX - READ_SIZE))
			break;
		if (s->used)
			ptk_buf_drop(&s->window, s->used);
		s->used = 0;
		to = ptk_buf_reserve(&s->window, want);
		got = s->seekable ? pread(s->fd, to, want, (off_t)from) :
				    read(s->fd, to, want);
		if (got > 0)
			s->window.len += (size_t)got;
		else if (!got)
			break;
		else if (errno != EINTR)
			s->error = errno;
	}
	return s->window.len - s->used;
}

/* Returns false if the input ends first. */
static bool skip(struct ptk_perf_stream *s, uint64_t count)
{
	if (count > s->end - s->offset)
		return false;
	if (s->seekable && count > s->window.len - s->used) {
		s->window.len = s->used = 0;
		s->offset += count - 1;
		count = 1;
	}
	while (count) {
		size_t step = fill(s, 1);

		if (!step)
			return false;
		step = PTK_MIN(step, count);
		advance(s, step);
		count -= step;
	}
	return true;
}

/* The record's size, or 0 if these bytes cannot be a header. */
static size_t record_size(const uint8_t *header)
{
	uint64_t type = ptk_le(header, 4), size = ptk_le(header + 6, 2);
	bool known =
		(type && type <= LAST_KERNEL_TYPE) ||
		(type >= PTK_PERF_FIRST_TOOL_TYPE && type <= LAST_TOOL_TYPE);

	return known && size >= PTK_RECORD_HEADER_SIZE ? size : 0;
}

static bool at_records(struct ptk_perf_stream *s)
{
	size_t at = 0;

	for (int i = 0; i < HEADERS_TO_TRUST; i++) {
		size_t have = fill(s, at + PTK_RECORD_HEADER_SIZE), size;

		if (have < at + PTK_RECORD_HEADER_SIZE)
			return at && have == at;
		size = record_size(here(s) + at);
		if (ptk_le(here(s) + at, 4) == PTK_PERF_AUXTRACE)
			return size == sizeof(struct ptk_perf_auxtrace);
		if (!size || (size % 8 && ptk_le(here(s) + at, 4) <
						  PTK_PERF_FIRST_TOOL_TYPE))
			return false;
		at += size;
	}
	return true;
}

static enum ptk_perf_step skip_damage(struct ptk_perf_stream *s,
				      struct ptk_error *err)
{
	uint64_t start = s->offset;

	do
		advance(s, 1);
	while (fill(s, 1) && !at_records(s));
	ptk_error_set(
		err, "byte %" PRIu64 ": %" PRIu64 " bytes are not perf records",
		start, s->offset - start);
	return PTK_PERF_CORRUPT;
}

static bool skip_message(struct ptk_perf_stream *s)
{
	size_t len = strlen(PERF_MESSAGE);
	uint8_t last = 0;

	if (fill(s, len) < len || memcmp(here(s), PERF_MESSAGE, len) != 0)
		return false;
	for (; last != '\n' && fill(s, 1); advance(s, 1))
		last = *here(s);
	return true;
}

static enum ptk_perf_step finish(struct ptk_perf_stream *s, bool whole,
				 struct ptk_error *err)
{
	s->ended = true;
	if (s->error) {
		errno = s->error;
		ptk_error_sys(err, "%s: cannot read", s->name);
		return PTK_PERF_FAILED;
	}
	if (whole && (s->end == PTK_PERF_UNKNOWN_END || s->offset == s->end) &&
	    (s->zstd_broken || s->plain_used == s->plain.len))
		return PTK_PERF_END;
	ptk_error_set(err,
		      "byte %" PRIu64 ": the records end early; was the "
		      "recording or a copy interrupted?",
		      s->offset);
	return PTK_PERF_CUT_SHORT;
}

/* Two types have bytes after them that their size leaves out. */
static uint64_t trailing_bytes(struct ptk_cursor record)
{
	uint64_t type =
		ptk_le(ptk_cursor_take(&record, PTK_RECORD_HEADER_SIZE), 4);

	if (type == PTK_PERF_AUXTRACE)
		return ptk_cursor_le(&record, 8);
	return type == PTK_PERF_TRACING_DATA ? ptk_cursor_le(&record, 4) : 0;
}

static enum ptk_perf_step next_in_file(struct ptk_perf_stream *s,
				       struct ptk_cursor *record,
				       struct ptk_error *err)
{
	size_t have, size;

	if (s->to_skip && !skip(s, s->to_skip))
		return finish(s, false, err);
	s->to_skip = 0;
	do {
		have = fill(s, PTK_RECORD_HEADER_SIZE);
		if (have < PTK_RECORD_HEADER_SIZE)
			return finish(s, !have, err);
		size = record_size(here(s));
	} while (!size && skip_message(s));
	if (!size)
		return skip_damage(s, err);
	if (fill(s, size) < size)
		return finish(s, false, err);
	*record = (struct ptk_cursor){ here(s), size, false };
	s->to_skip = trailing_bytes(*record);
	if (ptk_le(here(s), 4) == PTK_PERF_TRACING_DATA &&
	    s->to_skip <= TRACING_DATA_MAX) {
		size += s->to_skip;
		s->to_skip = 0;
		if (fill(s, size) < size)
			return finish(s, false, err);
		*record = (struct ptk_cursor){ here(s), size, false };
	}
	advance(s, size);
	return PTK_PERF_RECORD;
}

/* All compressed records are pieces of one zstd stream, so nothing after a
 * fault in it can be read. */
static enum ptk_perf_step break_zstd(struct ptk_perf_stream *s,
				     const char *cause, struct ptk_error *err)
{
	s->zstd_broken = true;
	ptk_error_set(err,
		      "byte %" PRIu64 ": the compressed records are damaged "
		      "from here on (%s)",
		      s->offset, cause);
	return PTK_PERF_CORRUPT;
}

/* PTK_PERF_END when more of the file is needed. */
static enum ptk_perf_step next_unpacked(struct ptk_perf_stream *s,
					struct ptk_cursor *record,
					struct ptk_error *err)
{
	for (;;) {
		size_t have = s->plain.len - s->plain_used, rc;
		ZSTD_outBuffer out = { .size = READ_SIZE };

		if (have >= PTK_RECORD_HEADER_SIZE) {
			const uint8_t *at =
				(const uint8_t *)s->plain.data + s->plain_used;
			size_t size = record_size(at);

			if (!size || ptk_le(at, 4) == PTK_PERF_AUXTRACE)
				return break_zstd(s, "not a record", err);
			if (size <= have) {
				*record =
					(struct ptk_cursor){ at, size, false };
				s->plain_used += size;
				return PTK_PERF_RECORD;
			}
		}
		if (s->packed.pos == s->packed.size && !s->zstd_has_more)
			return PTK_PERF_END;
		if (s->plain_used)
			ptk_buf_drop(&s->plain, s->plain_used);
		s->plain_used = 0;
		out.dst = ptk_buf_reserve(&s->plain, out.size);
		rc = ZSTD_decompressStream(s->zstd, &out, &s->packed);
		if (ZSTD_isError(rc))
			return break_zstd(s, ZSTD_getErrorName(rc), err);
		s->plain.len += out.pos;
		s->zstd_has_more = out.pos == out.size;
	}
}

/* Returns false unless this is a compressed record. */
static bool take_packed(struct ptk_perf_stream *s, struct ptk_cursor record)
{
	uint64_t type =
		ptk_le(ptk_cursor_take(&record, PTK_RECORD_HEADER_SIZE), 4);
	uint64_t size = record.left;

	if (type != PTK_PERF_COMPRESSED && type != PTK_PERF_COMPRESSED2)
		return false;
	if (type == PTK_PERF_COMPRESSED2) /* padded, so with its own size */
		size = ptk_cursor_le(&record, 8);
	s->packed = (ZSTD_inBuffer){ record.at, PTK_MIN(size, record.left), 0 };
	if (!s->zstd)
		s->zstd = ZSTD_createDStream();
	if (!s->zstd)
		s->error = ENOMEM;
	return true;
}

enum ptk_perf_step ptk_perf_stream_next(struct ptk_perf_stream *s,
					struct ptk_cursor *record,
					struct ptk_error *err)
{
	while (!s->ended) {
		enum ptk_perf_step step = PTK_PERF_END;

		if (s->zstd && !s->zstd_broken)
			step = next_unpacked(s, record, err);
		if (step != PTK_PERF_END)
			return step;
		step = next_in_file(s, record, err);
		if (step != PTK_PERF_RECORD || !take_packed(s, *record))
			return step;
	}
	return PTK_PERF_END;
}

struct ptk_perf_stream ptk_perf_stream_again(const struct ptk_perf_stream *s,
					     uint64_t offset)
{
	return (struct ptk_perf_stream){ .fd = s->fd,
					 .name = s->name,
					 .seekable = true,
					 .offset = offset,
					 .end = s->end };
}

bool ptk_perf_stream_skim(struct ptk_perf_stream *s, struct ptk_cursor *record)
{
	enum ptk_perf_step step;
	struct ptk_error err;

	do
		step = ptk_perf_stream_next(s, record, &err);
	while (step == PTK_PERF_CORRUPT);
	return step == PTK_PERF_RECORD;
}

int ptk_perf_stream_spool(struct ptk_perf_stream *s, struct ptk_error *err)
{
	uint64_t start = s->offset;
	const char *directory = ptk_file_temporary_dir();
	int fd = ptk_file_open_temporary();
	size_t have;
	bool ok;

	ok = fd >= 0 && lseek(fd, (off_t)start, SEEK_SET) >= 0 &&
	     ftruncate(fd, (off_t)start) == 0;
	/* What is left of a compressed record is in the window. */
	s->packed.pos = s->packed.size;
	while (ok && (have = fill(s, 1))) {
		ok = ptk_file_write(fd, here(s), have) == 0;
		advance(s, have);
	}
	if (!ok) {
		ptk_error_sys(err,
			      "%s: this perf.data cannot be read in one pass; "
			      "name it as a file, or set TMPDIR. Cannot copy "
			      "it to %s",
			      s->name, directory);
		if (fd >= 0)
			close(fd);
		return -1;
	}
	s->fd = fd;
	s->seekable = true;
	s->offset = start;
	s->window.len = s->used = 0;
	return 0;
}

void ptk_perf_stream_clear(struct ptk_perf_stream *s)
{
	ZSTD_freeDStream(s->zstd);
	ptk_buf_free(&s->window);
	ptk_buf_free(&s->plain);
	*s = (struct ptk_perf_stream){ .fd = -1, .ended = true };
}
