/* frame.h - one chunk as it lies in a file: a header, then a zstd frame. */
#ifndef PTK_FILE_CONTAINER_FRAME_H
#define PTK_FILE_CONTAINER_FRAME_H

#include "chunk/chunk.h"

#include <zstd.h>

#define PTK_HEADER_SIZE ((size_t)112)
/* The most that a header of any version may take. */
#define PTK_HEADER_MAX ((size_t)4096)
#define PTK_PACKED_MAX (PTK_CHUNK_MAX + ((size_t)1 << 20))
#define PTK_DEFINITION_MAX ((uint32_t)1 << 21)

/* How every header starts: a skippable frame's magic number. */
extern const uint8_t ptk_frame_magic[4];

struct ptk_chunk_frame {
	struct ptk_chunk chunk; /* data is not used */
	unsigned version;
	uint32_t recording; /* tells this file's chunks from another's */
	uint64_t serial;
	/* How many of each kind came before this chunk; both wrap. */
	uint32_t definitions, sidebands;
	uint64_t packed; /* bytes of the zstd frame; 0 for no payload */
	uint64_t hash; /* of those bytes */
};

/* INFO, EVENT and MODULE chunks, without which data would be misread. */
static inline bool ptk_frame_defines(const struct ptk_chunk *chunk)
{
	return chunk->type == PTK_CHUNK_INFO ||
	       chunk->type == PTK_CHUNK_EVENT ||
	       chunk->type == PTK_CHUNK_MODULE;
}

/* Whether mappings are in doubt once this chunk is lost. */
static inline bool ptk_frame_is_sideband(const struct ptk_chunk *chunk)
{
	return !(chunk->flags & PTK_CHUNK_SPARE) &&
	       (chunk->type == PTK_CHUNK_SIDEBAND ||
		chunk->flags & PTK_CHUNK_LOST_SIDEBAND);
}

/* Whether it can only be read with all the definitions before it. */
static inline bool ptk_frame_depends(const struct ptk_chunk *chunk)
{
	return ptk_chunk_is_bulk(chunk) || chunk->type == PTK_CHUNK_SIDEBAND;
}

void ptk_frame_put(uint8_t header[PTK_HEADER_SIZE],
		   const struct ptk_chunk_frame *f);

/* The version in a whole header of any version that starts at data, or 0. */
unsigned ptk_frame_version(const uint8_t *data, size_t size);
/* False unless this is a whole header of our version. */
bool ptk_frame_get(const uint8_t header[PTK_HEADER_SIZE],
		   struct ptk_chunk_frame *f);

/* Times compress far better as differences. In each of the ring records that
 * reaches past offset, replaces the word there with its increase since the last
 * such record; or with undo, does the reverse. */
void ptk_frame_difference(uint8_t *records, size_t size, uint64_t offset,
			  bool undo);

/* Checks f->packed bytes and writes f->chunk.size bytes to data. context may
 * be NULL. Returns NULL, or the fault. */
const char *ptk_frame_unpack(const struct ptk_chunk_frame *f,
			     const void *packed, void *data,
			     ZSTD_DCtx *context);

#endif
