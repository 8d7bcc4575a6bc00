/* index.h - where a container's PT, SAMPLES and PEBS chunks lie. */
#ifndef PTK_FILE_CONTAINER_INDEX_H
#define PTK_FILE_CONTAINER_INDEX_H

#include "base/alloc.h"
#include "file/container/frame.h"
#include "file/window.h"

#define PTK_INDEX_ENTRY_SIZE ((size_t)48)

struct ptk_index_entry {
	uint64_t offset, length; /* in the file, with the header */
	uint64_t size; /* of the payload */
	uint64_t time_first, time_last;
	uint32_t stream;
	uint16_t type;
	bool synced;
	bool skip; /* set by ptk_index_narrow */
};

/* All zero is empty. */
struct ptk_index {
	PTK_VEC(struct ptk_index_entry) entries; /* in the file's order */
	bool loaded;
};

/* Appends the entry for the chunk at offset to an INDEX payload. */
void ptk_index_put(struct ptk_buf *payload, const struct ptk_chunk_frame *f,
		   uint64_t offset);

/* Reads a file's INDEX chunks, or, if any is missing, its headers as far as
 * they are whole. Does nothing the second time. */
void ptk_index_load(struct ptk_index *index, struct ptk_window *file);
void ptk_index_clear(struct ptk_index *index);

/* As ptk_source_narrow and ptk_source_shard say. */
void ptk_index_narrow(struct ptk_index *index, struct ptk_span span);
struct ptk_span ptk_index_shard(const struct ptk_index *index, uint64_t k,
				uint64_t n);

#endif
