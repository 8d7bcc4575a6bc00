/* chunk.h - the unit that every source yields and the writer takes.
 *
 * formats/container.md gives the encoding.
 */
#ifndef PTK_CHUNK_CHUNK_H
#define PTK_CHUNK_CHUNK_H

#include "base/parse.h"

enum ptk_chunk_type {
	/* The writer makes these three, and no source yields them. */
	PTK_CHUNK_START = 1,
	PTK_CHUNK_INDEX = 2,
	PTK_CHUNK_END = 3,

	/* Facts about the recording: chunk/payload.h. */
	PTK_CHUNK_INFO = 4,
	/* One event's attributes, ids and name: perf/records.h. */
	PTK_CHUNK_EVENT = 5,
	/* One module's identity; stream is its number in this file. */
	PTK_CHUNK_MODULE = 6,
	/* Bytes of module number stream, from file offset position. */
	PTK_CHUNK_MODULE_DATA = 7,
	/* Whole perf ring records, in any order of time: all that are not
	 * samples, and samples. */
	PTK_CHUNK_SIDEBAND = 8,
	PTK_CHUNK_SAMPLES = 9,
	/* PT bytes from offset position of one stream. The stream is a
	 * thread's (pid and tid are set) or a CPU's (tid is -1). Where position
	 * skips, bytes were lost. */
	PTK_CHUNK_PT = 10,
	/* Raw PEBS or BTS records after a description: pebs/. */
	PTK_CHUNK_PEBS = 11,
	/* Counter readings, a mark, and loss that the recorder noticed:
	 * chunk/payload.h. */
	PTK_CHUNK_COUNTERS = 12,
	PTK_CHUNK_MARK = 13,
	PTK_CHUNK_LOSS = 14,
	/* No later chunk holds a record from before time_last, or PT from
	 * before it, except where that continues a stream in which tracing is
	 * on. Readers hold data back until a watermark passes it. No payload.
	 */
	PTK_CHUNK_WATERMARK = 15,
	/* A stretch of the input could not be read. The payload is a sentence
	 * with the place and the cause. Sources make these; copying one into
	 * a new container keeps the damage on record. */
	PTK_CHUNK_DAMAGE = 16,
};

enum ptk_chunk_flag {
	/* A reader that does not know the type must refuse the file. */
	PTK_CHUNK_REQUIRED = 1 << 0,
	/* Part of a checkpoint: it repeats what earlier chunks said, for a
	 * reader that lost those. On DAMAGE: it was copied from the file that
	 * this one was made from. */
	PTK_CHUNK_RESTATED = 1 << 1,
	/* PT: the bytes start with a PSB. */
	PTK_CHUNK_SYNCED = 1 << 2,
	/* PT: the stream has no more bytes, or those that follow do not
	 * continue these (a full buffer; the end of a snapshot). No gap is
	 * implied: a LOSS chunk or a PERF_RECORD_AUX reports one. */
	PTK_CHUNK_LAST = 1 << 3,
	/* DAMAGE, LOSS: sideband may be missing, so no mapping made before the
	 * next watermark can be trusted until a checkpoint repeats it. */
	PTK_CHUNK_LOST_SIDEBAND = 1 << 4,
	/* DAMAGE: the input ends here, early. */
	PTK_CHUNK_TRUNCATED = 1 << 5,
	/* A checkpoint that this file's writer made, and did not copy. A source
	 * yields it only after a loss. */
	PTK_CHUNK_SPARE = 1 << 6,
};

#define PTK_FORMAT_VERSION 1U

/* The largest payload. */
#define PTK_CHUNK_MAX ((size_t)32 << 20)
/* Module numbers are below this. */
#define PTK_MODULE_MAX ((uint32_t)1 << 20)
/* The most modules that a reader holds. A writer stays below it. */
#define PTK_MODULES_MAX ((size_t)200000)

struct ptk_chunk {
	enum ptk_chunk_type type;
	unsigned flags;
	uint32_t stream;
	int32_t cpu, pid, tid; /* -1 where unknown or mixed */
	/* Bounds on the times inside, or PTK_NO_TIME where not known. */
	uint64_t time_first, time_last;
	uint64_t position;
	const uint8_t *data; /* from a source: NULL until loaded */
	size_t size;
};

static inline struct ptk_chunk ptk_chunk_of(enum ptk_chunk_type type,
					    const void *data, size_t size)
{
	return (struct ptk_chunk){ .type = type,
				   .cpu = -1,
				   .pid = -1,
				   .tid = -1,
				   .data = data,
				   .size = size };
}

static inline struct ptk_cursor ptk_chunk_cursor(const struct ptk_chunk *chunk)
{
	return (struct ptk_cursor){ chunk->data, chunk->size, false };
}

/* The types that grow with the trace, and that the index lists. */
static inline bool ptk_chunk_is_bulk(const struct ptk_chunk *chunk)
{
	return chunk->type == PTK_CHUNK_PT ||
	       chunk->type == PTK_CHUNK_SAMPLES ||
	       chunk->type == PTK_CHUNK_PEBS;
}

/* In lower case, or "unknown". */
const char *ptk_chunk_type_name(enum ptk_chunk_type type);

#endif
