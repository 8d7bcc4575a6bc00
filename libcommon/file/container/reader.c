/* reader.c - walk a container's chunks, and find the way on after damage. */
#include "file/container/reader.h"

#include "file/foreign.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define SCAN_STEP ((size_t)64 << 10)
/* How far into a file with an unknown start we look for a header. */
#define SNIFF_SIZE ((size_t)1 << 20)

/* What a step of the walk gives, besides -1. */
enum {
	PASSED = 0,
	YIELDED = 1
};

static int check_reads(const struct ptk_reader *r, struct ptk_error *err)
{
	if (!r->window.error)
		return 0;
	errno = r->window.error;
	return ptk_error_sys(err, "%s: byte %" PRIu64 ": cannot read",
			     r->window.in.name, r->window.start);
}

/* The offset in c of its first whole header, or -1. */
static ptrdiff_t find_header(struct ptk_cursor c, struct ptk_chunk_frame *f)
{
	const uint8_t *end = c.at + c.left;

	for (const uint8_t *at = c.at;; at++) {
		at = memmem(at, (size_t)(end - at), ptk_frame_magic,
			    sizeof(ptk_frame_magic));
		if (!at || (size_t)(end - at) < PTK_HEADER_SIZE)
			return -1;
		if (ptk_frame_get(at, f))
			return at - c.at;
	}
}

static int check_version(struct ptk_reader *r, struct ptk_error *err)
{
	struct ptk_cursor c = ptk_window_at(&r->window, 0, 8);
	uint64_t length = c.left < 8 ? 0 : ptk_le(c.at + 4, 4) + 8;
	unsigned version;

	if (length <= PTK_HEADER_MAX)
		c = ptk_window_at(&r->window, 0, length);
	version = ptk_frame_version(c.at, c.left);
	if (version > PTK_FORMAT_VERSION)
		return ptk_error_set(
			err,
			"%s: is in container format version %u, and this ptkit "
			"reads up to version %u; use a newer ptkit",
			r->window.in.name, version, PTK_FORMAT_VERSION);
	return 0;
}

/* A container with a damaged start still has headers further on. */
static int check_foreign(struct ptk_reader *r, struct ptk_error *err)
{
	struct ptk_cursor c = ptk_window_at(&r->window, 0, 0);
	const char *kind = NULL;
	struct ptk_chunk_frame f;

	/* A pipe of lines may be slow: judge those by their first bytes. */
	if (r->window.in.seekable ||
	    memcmp(c.at, "#ptk", PTK_MIN(c.left, 4)) != 0)
		c = ptk_window_at(&r->window, 0, 512);
	kind = ptk_foreign_kind(c.at, PTK_MIN(c.left, 512));
	if (!kind) {
		c = ptk_window_at(&r->window, 0, SNIFF_SIZE);
		c.left = PTK_MIN(c.left, SNIFF_SIZE);
		if (find_header(c, &f) >= 0)
			return 0;
		kind = ptk_foreign_kind(c.at, c.left);
	}
	if (check_reads(r, err) < 0)
		return -1;
	return ptk_error_set(
		err, "%s: %s", r->window.in.name,
		kind ? kind :
		       "is not a ptkit container or a perf.data; "
		       "ptk-import reads raw PT, PEBS and DS dumps");
}

int ptk_reader_open(struct ptk_reader *r, const struct ptk_input *in,
		    size_t head_size, struct ptk_error *err)
{
	*r = (struct ptk_reader){ .context = ZSTD_createDCtx() };
	ptk_window_init(&r->window, in, head_size);
	if (memcmp(in->head, ptk_frame_magic,
		   PTK_MIN(head_size, sizeof(ptk_frame_magic))) == 0)
		return check_version(r, err);
	return check_foreign(r, err);
}

void ptk_reader_close(struct ptk_reader *r)
{
	ZSTD_freeDCtx(r->context);
	ptk_window_clear(&r->window);
	ptk_index_clear(&r->index);
	ptk_buf_free(&r->payload);
	ptk_buf_free(&r->defined);
}

/* Makes a DAMAGE chunk for the bytes from begin up to end. */
PTK_PRINTF(6, 7)
static int damage(struct ptk_reader *r, struct ptk_chunk *chunk, unsigned flags,
		  uint64_t begin, uint64_t end, const char *fmt, ...)
{
	char cause[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(cause, sizeof(cause), fmt, args);
	va_end(args);
	r->payload.len = 0;
	if (end > begin + 1)
		ptk_buf_printf(&r->payload, "bytes %" PRIu64 "-%" PRIu64 ": %s",
			       begin, end - 1, cause);
	else
		ptk_buf_printf(&r->payload, "byte %" PRIu64 ": %s", begin,
			       cause);
	*chunk = ptk_chunk_of(PTK_CHUNK_DAMAGE, ptk_buf_cstr(&r->payload),
			      r->payload.len);
	chunk->flags = flags;
	chunk->position = begin;
	r->needs_spares |= flags & PTK_CHUNK_LOST_SIDEBAND;
	return YIELDED;
}

static int cut_short(struct ptk_reader *r, struct ptk_chunk *chunk,
		     uint64_t end, const char *how)
{
	r->done = true;
	return damage(r, chunk, PTK_CHUNK_TRUNCATED, r->offset, end,
		      "%s; the recording or a copy of it was cut short", how);
}

/* Returns false, with chunk turned into a DAMAGE chunk, if it is damaged. */
static bool unpack(struct ptk_reader *r, struct ptk_chunk *chunk)
{
	const struct ptk_chunk_frame *f = &r->frame;
	uint64_t offset = r->frame_offset + PTK_HEADER_SIZE;
	struct ptk_cursor c = ptk_window_at(&r->window, offset, f->packed);
	const char *fault = "is cut short";

	r->payload.len = 0;
	ptk_buf_reserve(&r->payload, f->chunk.size + 1);
	if (c.left >= f->packed)
		fault = ptk_frame_unpack(f, c.at, r->payload.data, r->context);
	if (!fault) {
		r->payload.len = f->chunk.size;
		chunk->data = (const uint8_t *)ptk_buf_cstr(&r->payload);
		return true;
	}
	damage(r, chunk,
	       ptk_frame_is_sideband(&f->chunk) ? PTK_CHUNK_LOST_SIDEBAND : 0,
	       r->frame_offset, offset + f->packed, "the %s chunk %s",
	       ptk_chunk_type_name(f->chunk.type), fault);
	chunk->cpu = f->chunk.cpu;
	chunk->pid = f->chunk.pid;
	chunk->tid = f->chunk.tid;
	chunk->time_first = f->chunk.time_first;
	chunk->time_last = f->chunk.time_last;
	return false;
}

int ptk_reader_load(struct ptk_reader *r, struct ptk_chunk *chunk,
		    struct ptk_error *err)
{
	if (!chunk->data)
		unpack(r, chunk);
	return check_reads(r, err);
}

/* For a chunk that no caller gets to see. */
static int pass(struct ptk_reader *r, struct ptk_chunk *chunk)
{
	return r->verify && !unpack(r, chunk) ? YIELDED : PASSED;
}

static bool is_defined(const struct ptk_reader *r, uint64_t number)
{
	return number / 8 < r->defined.len &&
	       r->defined.data[number / 8] >> number % 8 & 1;
}

static int take_definition(struct ptk_reader *r, struct ptk_chunk *chunk)
{
	uint64_t number = chunk->position;
	uint8_t *bits;

	if (is_defined(r, number))
		return pass(r, chunk);
	if (!unpack(r, chunk))
		return YIELDED;
	if (number / 8 >= r->defined.len)
		ptk_buf_zeros(&r->defined, number / 8 + 1 - r->defined.len);
	bits = (uint8_t *)r->defined.data;
	bits[number / 8] |= (uint8_t)(1 << number % 8);
	while (is_defined(r, r->defined_through))
		r->defined_through++;
	chunk->position = 0;
	return YIELDED;
}

/* Without its event, clock or module, data would get wrong names. */
static int withhold(struct ptk_reader *r, struct ptk_chunk *chunk)
{
	bool sideband = ptk_frame_is_sideband(chunk);

	if (r->withholding && !sideband)
		return pass(r, chunk);
	if (r->verify && !unpack(r, chunk))
		return YIELDED;
	r->withholding = true;
	return damage(r, chunk, sideband ? PTK_CHUNK_LOST_SIDEBAND : 0,
		      r->frame_offset, 0,
		      "data is left out until a lost info, event or module "
		      "chunk is restated");
}

static int take(struct ptk_reader *r, struct ptk_chunk *chunk,
		struct ptk_error *err)
{
	*chunk = r->frame.chunk;
	if (chunk->type < PTK_CHUNK_START || chunk->type > PTK_CHUNK_DAMAGE) {
		if (!(chunk->flags & PTK_CHUNK_REQUIRED))
			return pass(r, chunk);
		return ptk_error_set(err,
				     "%s: byte %" PRIu64
				     ": a chunk of type %u is needed to read "
				     "this file; use a newer ptkit",
				     r->window.in.name, r->frame_offset,
				     chunk->type);
	}
	r->saw_end = chunk->type == PTK_CHUNK_END;
	if (chunk->type <= PTK_CHUNK_END)
		return pass(r, chunk);
	if (ptk_frame_defines(chunk))
		return take_definition(r, chunk);
	if (chunk->flags & PTK_CHUNK_SPARE && !r->needs_spares)
		return pass(r, chunk);
	if (ptk_frame_depends(chunk)) {
		if (r->defined_through < r->frame.definitions)
			return withhold(r, chunk);
		r->withholding = false;
	}
	if (chunk->type == PTK_CHUNK_SAMPLES)
		chunk->position = 0;
	r->needs_spares |= chunk->flags & PTK_CHUNK_LOST_SIDEBAND;
	if (chunk->type == PTK_CHUNK_DAMAGE && unpack(r, chunk))
		chunk->flags |= PTK_CHUNK_RESTATED;
	return YIELDED;
}

static int check_limits(const struct ptk_reader *r,
			const struct ptk_chunk_frame *f, struct ptk_error *err)
{
	const struct ptk_chunk *chunk = &f->chunk;
	bool of_module = chunk->type == PTK_CHUNK_MODULE ||
			 chunk->type == PTK_CHUNK_MODULE_DATA;
	const char *what = NULL;
	uint64_t most = 0;

	if (chunk->size > PTK_CHUNK_MAX || f->packed > PTK_PACKED_MAX) {
		what = "bytes in a chunk";
		most = PTK_CHUNK_MAX;
	} else if (of_module && chunk->stream >= PTK_MODULE_MAX) {
		what = "modules";
		most = PTK_MODULE_MAX;
	} else if (ptk_frame_defines(chunk) &&
		   chunk->position >= PTK_DEFINITION_MAX) {
		what = "info, event and module chunks";
		most = PTK_DEFINITION_MAX;
	} else {
		return 0;
	}
	return ptk_error_set(err,
			     "%s: byte %" PRIu64 ": past the limit of %" PRIu64
			     " %s; ptkit writes no such file",
			     r->window.in.name, r->offset, most, what);
}

/* Compressed data may hold another container's headers as they are. */
static bool is_ours(const struct ptk_reader *r, const struct ptk_chunk_frame *f)
{
	return f->serial >= r->serial &&
	       (!r->recording_known || f->recording == r->recording);
}

/* Finds the next header of this recording, and sets *offset to it, or else to
 * the end of the input. */
static bool seek_header(struct ptk_reader *r, uint64_t *offset,
			struct ptk_chunk_frame *f)
{
	for (size_t need = PTK_HEADER_SIZE;;) {
		struct ptk_cursor c = ptk_window_at(&r->window, *offset, need);
		ptrdiff_t found;

		if (c.left < PTK_HEADER_SIZE) {
			*offset += c.left;
			return false;
		}
		found = find_header(c, f);
		if (found < 0) {
			*offset += c.left - (PTK_HEADER_SIZE - 1);
			need = r->window.in.seekable ? SCAN_STEP : need;
		} else if (is_ours(r, f)) {
			*offset += (uint64_t)found;
			return true;
		} else {
			*offset += (uint64_t)found + 1;
		}
	}
}

/* The header at offset is not the one expected, or not where expected. */
static int note_missing(struct ptk_reader *r, struct ptk_chunk *chunk,
			const struct ptk_chunk_frame *f, uint64_t offset)
{
	unsigned flags =
		f->sidebands != r->sidebands ? PTK_CHUNK_LOST_SIDEBAND : 0;
	uint64_t begin = r->offset, lost = f->serial - r->serial;

	r->offset = offset;
	r->serial = f->serial;
	r->sidebands = f->sidebands;
	if (!lost)
		return damage(r, chunk, flags, begin, offset,
			      "not part of this recording");
	return damage(r, chunk, flags, begin, offset, "%" PRIu64 " %s %s%s",
		      lost, lost == 1 ? "chunk is" : "chunks are",
		      offset > begin ? "unreadable" : "missing",
		      flags ? ", with sideband" : "");
}

static int check_tail(struct ptk_reader *r, struct ptk_chunk *chunk)
{
	r->done = true;
	if (!ptk_window_at(&r->window, r->offset, 1).left)
		return PASSED;
	return damage(r, chunk, 0, r->offset, r->window.in.size,
		      "more follows the end marker, and is not read; "
		      "containers cannot be joined");
}

static void pass_narrowed(struct ptk_reader *r)
{
	for (; r->next_entry < r->index.entries.count; r->next_entry++) {
		const struct ptk_index_entry *e =
			&r->index.entries.at[r->next_entry];

		if (e->offset > r->offset)
			break;
		if (e->offset == r->offset && e->skip) {
			r->offset += e->length;
			r->serial++;
		}
	}
}

static int step(struct ptk_reader *r, struct ptk_chunk *chunk,
		struct ptk_error *err)
{
	struct ptk_chunk_frame f;
	uint64_t offset, have;

	if (r->saw_end)
		return check_tail(r, chunk);
	pass_narrowed(r);
	offset = r->offset;
	if (!seek_header(r, &offset, &f))
		return cut_short(r, chunk, offset,
				 offset == r->offset ?
					 "there is no end marker" :
					 "no whole chunk and no end marker");
	if (offset != r->offset || f.serial != r->serial ||
	    f.sidebands != r->sidebands)
		return note_missing(r, chunk, &f, offset);
	if (check_limits(r, &f, err) < 0)
		return -1;
	offset += PTK_HEADER_SIZE;
	have = ptk_window_have(&r->window, offset, f.packed);
	if (have < f.packed)
		return cut_short(r, chunk, offset + have,
				 "the file ends inside a chunk");
	r->frame = f;
	r->frame_offset = r->offset;
	r->offset = offset + f.packed;
	r->serial++;
	r->sidebands += ptk_frame_is_sideband(&f.chunk);
	r->recording = f.recording;
	r->recording_known = f.serial > 0;
	return take(r, chunk, err);
}

int ptk_reader_next(struct ptk_reader *r, struct ptk_chunk *chunk,
		    struct ptk_error *err)
{
	int rc = PASSED;

	while (rc == PASSED && !r->done)
		rc = step(r, chunk, err);
	return check_reads(r, err) < 0 ? -1 : rc;
}
