/* frame.c - one chunk as it lies in a file: a header, then a zstd frame. */
#include "file/container/frame.h"

#include "base/table.h"

#define SIGNATURE "ptk\x1a"
#define FROZEN_SIZE 24 /* magic, length, signature, version, type, checksum */

const uint8_t ptk_frame_magic[4] = { 0x57, 0x2a, 0x4d, 0x18 };

static uint8_t *put(uint8_t *at, uint64_t value, size_t size)
{
	return mempcpy(at, &value, size);
}

void ptk_frame_put(uint8_t header[PTK_HEADER_SIZE],
		   const struct ptk_chunk_frame *f)
{
	const struct ptk_chunk *chunk = &f->chunk;
	uint8_t *at = mempcpy(header, ptk_frame_magic, 4);

	at = put(at, PTK_HEADER_SIZE - 8, 4);
	at = put(at, ptk_le(SIGNATURE, 4), 4);
	at = put(at, f->version, 2);
	at = put(at, chunk->type, 2);
	at = put(at, chunk->flags, 4);
	at = put(at, chunk->stream, 4);
	at = put(at, (uint32_t)chunk->cpu, 4);
	at = put(at, (uint32_t)chunk->pid, 4);
	at = put(at, (uint32_t)chunk->tid, 4);
	at = put(at, f->recording, 4);
	at = put(at, f->serial, 8);
	at = put(at, f->definitions, 4);
	at = put(at, f->sidebands, 4);
	at = put(at, chunk->time_first, 8);
	at = put(at, chunk->time_last, 8);
	at = put(at, chunk->position, 8);
	at = put(at, chunk->size, 8);
	at = put(at, f->packed, 8);
	at = put(at, f->hash, 8);
	put(at, ptk_hash(header, PTK_HEADER_SIZE - 8), 8);
}

unsigned ptk_frame_version(const uint8_t *data, size_t size)
{
	uint64_t length;

	if (size < FROZEN_SIZE || memcmp(data, ptk_frame_magic, 4) != 0 ||
	    memcmp(data + 8, SIGNATURE, 4) != 0)
		return 0;
	length = ptk_le(data + 4, 4) + 8;
	if (length < FROZEN_SIZE || length > size ||
	    ptk_le(data + length - 8, 8) != ptk_hash(data, length - 8))
		return 0;
	return (unsigned)ptk_le(data + 12, 2);
}

bool ptk_frame_get(const uint8_t header[PTK_HEADER_SIZE],
		   struct ptk_chunk_frame *f)
{
	struct ptk_cursor c = { header + 14, PTK_HEADER_SIZE - 14, false };
	struct ptk_chunk *chunk = &f->chunk;

	if (ptk_le(header + 4, 4) != PTK_HEADER_SIZE - 8 ||
	    ptk_frame_version(header, PTK_HEADER_SIZE) != PTK_FORMAT_VERSION)
		return false;
	f->version = PTK_FORMAT_VERSION;
	chunk->type = (enum ptk_chunk_type)ptk_cursor_le(&c, 2);
	chunk->flags = (unsigned)ptk_cursor_le(&c, 4);
	chunk->stream = (uint32_t)ptk_cursor_le(&c, 4);
	chunk->cpu = (int32_t)ptk_cursor_le(&c, 4);
	chunk->pid = (int32_t)ptk_cursor_le(&c, 4);
	chunk->tid = (int32_t)ptk_cursor_le(&c, 4);
	f->recording = (uint32_t)ptk_cursor_le(&c, 4);
	f->serial = ptk_cursor_le(&c, 8);
	f->definitions = (uint32_t)ptk_cursor_le(&c, 4);
	f->sidebands = (uint32_t)ptk_cursor_le(&c, 4);
	chunk->time_first = ptk_cursor_le(&c, 8);
	chunk->time_last = ptk_cursor_le(&c, 8);
	chunk->position = ptk_cursor_le(&c, 8);
	chunk->size = ptk_cursor_le(&c, 8);
	chunk->data = NULL;
	f->packed = ptk_cursor_le(&c, 8);
	f->hash = ptk_cursor_le(&c, 8);
	return true;
}

void ptk_frame_difference(uint8_t *records, size_t size, uint64_t offset,
			  bool undo)
{
	uint64_t last = 0;

	for (size_t length; offset >= 8 && size >= 8;
	     records += length, size -= length) {
		uint64_t word, changed;

		length = ptk_le(records + 6, 2);
		if (length < 8 || length > size)
			return;
		if (offset > length - 8)
			continue;
		word = ptk_le(records + offset, 8);
		changed = undo ? word + last : word - last;
		last = undo ? changed : word;
		put(records + offset, changed, 8);
	}
}

const char *ptk_frame_unpack(const struct ptk_chunk_frame *f,
			     const void *packed, void *data, ZSTD_DCtx *context)
{
	size_t size = f->chunk.size, got;

	if (!f->packed)
		return size ? "has no payload" : NULL;
	if (ptk_hash(packed, f->packed) != f->hash)
		return "fails its checksum";
	got = context ? ZSTD_decompressDCtx(context, data, size, packed,
					    f->packed) :
			ZSTD_decompress(data, size, packed, f->packed);
	if (got != size)
		return "does not decompress to its stated size";
	if (f->chunk.type == PTK_CHUNK_SAMPLES)
		ptk_frame_difference(data, size, f->chunk.position, true);
	return NULL;
}

const char *ptk_chunk_type_name(enum ptk_chunk_type type)
{
	static const char *const names[] = {
		[PTK_CHUNK_START] = "start",
		[PTK_CHUNK_INDEX] = "index",
		[PTK_CHUNK_END] = "end",
		[PTK_CHUNK_INFO] = "info",
		[PTK_CHUNK_EVENT] = "event",
		[PTK_CHUNK_MODULE] = "module",
		[PTK_CHUNK_MODULE_DATA] = "module-data",
		[PTK_CHUNK_SIDEBAND] = "sideband",
		[PTK_CHUNK_SAMPLES] = "samples",
		[PTK_CHUNK_PT] = "pt",
		[PTK_CHUNK_PEBS] = "pebs",
		[PTK_CHUNK_COUNTERS] = "counters",
		[PTK_CHUNK_MARK] = "mark",
		[PTK_CHUNK_LOSS] = "loss",
		[PTK_CHUNK_WATERMARK] = "watermark",
		[PTK_CHUNK_DAMAGE] = "damage",
	};

	return type && type < PTK_COUNT(names) ? names[type] : "unknown";
}
