/* import-pt.c - raw Intel PT to a container. */
#include "edit/import/import.h"

#include "chunk/pt-packet.h"

#define CHUNK_LEAST ((size_t)128 << 10)
#define CHUNK_MOST ((size_t)1 << 20)

/* The offset of the first PSB that starts in [from, to), or to. */
static size_t find_psb(const struct ptk_import *imp, size_t from, size_t to)
{
	size_t size = PTK_MIN(imp->size, to + 2 * PTK_PSB_SIZE);
	size_t at = ptk_packet_find_psb(imp->data, size, from, true);

	return PTK_MIN(at, to);
}

static int put_chunks(struct ptk_import *imp, struct ptk_error *err)
{
	for (size_t start = 0, end; start < imp->size; start = end) {
		size_t limit = PTK_MIN(imp->size, start + CHUNK_MOST);
		bool synced = find_psb(imp, start, start + 1) == start;
		struct ptk_chunk chunk;

		end = synced ? PTK_MIN(limit, start + CHUNK_LEAST) : start;
		end = find_psb(imp, end, limit);
		chunk = ptk_chunk_of(PTK_CHUNK_PT, imp->data + start,
				     end - start);
		chunk.position = start;
		chunk.flags = (synced ? PTK_CHUNK_SYNCED : 0) |
			      (end == imp->size ? PTK_CHUNK_LAST : 0);
		if (ptk_writer_put(imp->writer, &chunk, err) < 0)
			return -1;
		ptk_import_advance(imp, end);
	}
	return 0;
}

int ptk_import_pt(struct ptk_import *imp, struct ptk_error *err)
{
	if (ptk_import_map(imp, err) < 0)
		return -1;
	if (find_psb(imp, 0, imp->size) == imp->size)
		return ptk_error_set(err,
				     "%s: there is no PSB packet to start "
				     "decoding at; is this raw Intel PT?",
				     imp->name);
	if (ptk_import_begin(imp, "raw-pt", err) < 0 ||
	    put_chunks(imp, err) < 0)
		return -1;
	if (!imp->images.count)
		imp->search.warn("with no --elf or --raw there is no code, so "
				 "only ptk-decode --packets will show much");
	return ptk_writer_finish(imp->writer, err);
}
