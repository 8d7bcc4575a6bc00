/* index.c - where a container's PT, SAMPLES and PEBS chunks lie. */
#include "file/container/index.h"

#include "base/table.h"

#include <stdlib.h>

static struct ptk_index_entry entry_of(const struct ptk_chunk_frame *f,
				       uint64_t offset)
{
	return (struct ptk_index_entry){
		.offset = offset,
		.length = PTK_HEADER_SIZE + f->packed,
		.size = f->chunk.size,
		.time_first = f->chunk.time_first,
		.time_last = f->chunk.time_last,
		.stream = f->chunk.stream,
		.type = (uint16_t)f->chunk.type,
		.synced = f->chunk.flags & PTK_CHUNK_SYNCED,
	};
}

void ptk_index_put(struct ptk_buf *payload, const struct ptk_chunk_frame *f,
		   uint64_t offset)
{
	struct ptk_index_entry e = entry_of(f, offset);

	ptk_buf_le(payload, e.offset, 8);
	ptk_buf_le(payload, e.length, 8);
	ptk_buf_le(payload, e.size, 8);
	ptk_buf_le(payload, e.time_first, 8);
	ptk_buf_le(payload, e.time_last, 8);
	ptk_buf_le(payload, e.stream, 4);
	ptk_buf_le(payload, e.type, 2);
	ptk_buf_le(payload, f->chunk.flags, 2);
}

static struct ptk_index_entry get_entry(struct ptk_cursor *c)
{
	struct ptk_index_entry e = { 0 };

	e.offset = ptk_cursor_le(c, 8);
	e.length = ptk_cursor_le(c, 8);
	e.size = ptk_cursor_le(c, 8);
	e.time_first = ptk_cursor_le(c, 8);
	e.time_last = ptk_cursor_le(c, 8);
	e.stream = (uint32_t)ptk_cursor_le(c, 4);
	e.type = (uint16_t)ptk_cursor_le(c, 2);
	e.synced = ptk_cursor_le(c, 2) & PTK_CHUNK_SYNCED;
	return e;
}

static bool header_at(struct ptk_window *file, uint64_t offset,
		      struct ptk_chunk_frame *f)
{
	struct ptk_cursor c = ptk_window_at(file, offset, PTK_HEADER_SIZE);

	return c.left >= PTK_HEADER_SIZE && ptk_frame_get(c.at, f) &&
	       f->packed <= PTK_PACKED_MAX && f->chunk.size <= PTK_CHUNK_MAX;
}

/* Appends the entries of the INDEX chunk at offset. They must lie in order
 * between the INDEX chunk before it and itself, which bounds their number by
 * the file's size. */
static bool read_part(struct ptk_index *index, struct ptk_window *file,
		      const struct ptk_chunk_frame *f, uint64_t offset)
{
	struct ptk_cursor packed =
		ptk_window_at(file, offset + PTK_HEADER_SIZE, f->packed);
	uint8_t *data = ptk_alloc(f->chunk.size + 1, 1);
	struct ptk_cursor c = { data, f->chunk.size, false };
	uint64_t floor = f->chunk.position;
	bool ok = packed.left >= f->packed &&
		  !ptk_frame_unpack(f, packed.at, data, NULL);

	while (ok && c.left) {
		struct ptk_index_entry e = get_entry(&c);

		ok = !c.overrun && e.offset >= floor && e.offset < offset &&
		     e.length >= PTK_HEADER_SIZE &&
		     e.length <= offset - e.offset && e.size <= PTK_CHUNK_MAX;
		floor = e.offset + e.length;
		*PTK_PUSH(index->entries) = e;
	}
	free(data);
	return ok;
}

static int by_offset(const void *left, const void *right)
{
	const struct ptk_index_entry *a = left, *b = right;

	return PTK_ORDER(a->offset, b->offset);
}

/* The end marker points at the last INDEX chunk, and each at the one before. */
static bool read_stored(struct ptk_index *index, struct ptk_window *file)
{
	uint64_t offset = file->in.size - PTK_HEADER_SIZE;
	struct ptk_chunk_frame f;

	if (file->in.size < 2 * PTK_HEADER_SIZE ||
	    !header_at(file, offset, &f) || f.chunk.type != PTK_CHUNK_END)
		return false;
	while (f.chunk.position) {
		if (f.chunk.position >= offset)
			return false;
		offset = f.chunk.position;
		if (!header_at(file, offset, &f) ||
		    f.chunk.type != PTK_CHUNK_INDEX ||
		    !read_part(index, file, &f, offset))
			return false;
	}
	PTK_SORT(index->entries, by_offset);
	return true;
}

void ptk_index_load(struct ptk_index *index, struct ptk_window *file)
{
	struct ptk_chunk_frame f;

	if (index->loaded)
		return;
	index->loaded = true;
	if (read_stored(index, file))
		return;
	index->entries.count = 0;
	for (uint64_t offset = 0; header_at(file, offset, &f);) {
		uint64_t length = PTK_HEADER_SIZE + f.packed;

		if (ptk_window_have(file, offset, length) < length)
			break;
		if (ptk_chunk_is_bulk(&f.chunk))
			*PTK_PUSH(index->entries) = entry_of(&f, offset);
		offset += length;
	}
}

void ptk_index_clear(struct ptk_index *index)
{
	free(index->entries.at);
	*index = (struct ptk_index){ 0 };
}

static bool starts_pt(const struct ptk_index_entry *e)
{
	return e->type == PTK_CHUNK_PT && e->synced &&
	       e->time_first != PTK_NO_TIME;
}

static bool outside(const struct ptk_index_entry *e, struct ptk_span span)
{
	return e->time_first != PTK_NO_TIME && e->time_last != PTK_NO_TIME &&
	       (e->time_last < span.begin || e->time_first >= span.end);
}

void ptk_index_narrow(struct ptk_index *index, struct ptk_span span)
{
	struct ptk_index_entry *all = index->entries.at;
	struct ptk_map first = { 0 }, last = { 0 }; /* entries, by stream */

	for (size_t i = 0; i < index->entries.count; i++) {
		struct ptk_index_entry *e = &all[i];

		if (!starts_pt(e) || ptk_map_get(&last, e->stream))
			continue;
		if (e->time_first < span.begin)
			ptk_map_put(&first, e->stream, e);
		else if (e->time_first >= span.end)
			ptk_map_put(&last, e->stream, e);
	}
	for (size_t i = 0; i < index->entries.count; i++) {
		struct ptk_index_entry *e = &all[i];
		struct ptk_index_entry *from = ptk_map_get(&first, e->stream);
		struct ptk_index_entry *to = ptk_map_get(&last, e->stream);

		if (e->type == PTK_CHUNK_PT)
			e->skip = (from && e < from) || (to && e > to);
		else
			e->skip = outside(e, span);
	}
	ptk_map_clear(&first, NULL);
	ptk_map_clear(&last, NULL);
}

struct weight {
	uint64_t time, bytes;
};

static int by_time(const void *left, const void *right)
{
	const struct weight *a = left, *b = right;

	return PTK_ORDER(a->time, b->time);
}

/* The time at which k of n parts of the bytes have passed. */
static uint64_t boundary(const struct weight *at, size_t count, uint64_t k,
			 uint64_t n)
{
	unsigned __int128 total = 0, passed = 0;

	if (!k)
		return 0;
	for (size_t i = 0; i < count; i++)
		total += at[i].bytes;
	for (size_t i = 0; i < count && k < n; i++) {
		if ((passed + at[i].bytes / 2) * n >= total * k)
			return at[i].time;
		passed += at[i].bytes;
	}
	return PTK_END_OF_TIME;
}

struct ptk_span ptk_index_shard(const struct ptk_index *index, uint64_t k,
				uint64_t n)
{
	PTK_VEC(struct weight) weights = { 0 };
	struct ptk_span span;

	for (size_t i = 0; i < index->entries.count; i++) {
		const struct ptk_index_entry *e = &index->entries.at[i];

		if (e->time_first != PTK_NO_TIME)
			*PTK_PUSH(weights) =
				(struct weight){ e->time_first, e->size };
		else if (weights.count)
			weights.at[weights.count - 1].bytes += e->size;
	}
	PTK_SORT(weights, by_time);
	span.begin = boundary(weights.at, weights.count, k - 1, n);
	span.end = boundary(weights.at, weights.count, k, n);
	free(weights.at);
	return span;
}
