/* writer.h - write a container, front to back, without a seek. */
#ifndef PTK_FILE_CONTAINER_WRITER_H
#define PTK_FILE_CONTAINER_WRITER_H

#include "chunk/chunk.h"

struct ptk_writer;

/* Takes over fd; name is for messages. level is
 * zstd's, or 0 for one fast enough for capture. Returns NULL on failure.
 *
 * Any thread may call the functions below. Each returns 0 or -1. The first
 * failure sticks, so every later call reports it again. */
struct ptk_writer *ptk_writer_open(int fd, const char *name, int level,
				   struct ptk_error *err);

/* Compresses and writes one chunk now. PT chunks are best from 64 KiB to
 * 256 KiB, SYNCED, and with their times set: those are what --time skips.
 * Modules past the most that readers take are left out, and the file says so.
 */
int ptk_writer_put(struct ptk_writer *w, const struct ptk_chunk *chunk,
		   struct ptk_error *err);

/* Adds one perf ring record to the SIDEBAND or the SAMPLES chunk being
 * filled. Its EVENT chunk has been put already. */
int ptk_writer_record(struct ptk_writer *w, const void *record, uint64_t time,
		      struct ptk_error *err);

/* Writes the chunks being filled, then a WATERMARK. Recorders call it at
 * least twice a second and after every 8 MiB of data. Now and then it also
 * restates the facts, events and mappings that have passed through. */
int ptk_writer_watermark(struct ptk_writer *w, uint64_t time,
			 struct ptk_error *err);

/* A number for a new MODULE chunk's stream. */
uint32_t ptk_writer_module_number(struct ptk_writer *w);

/* Bytes written so far. */
uint64_t ptk_writer_size(struct ptk_writer *w);

/* Writes what is pending, the index and the end marker. */
int ptk_writer_finish(struct ptk_writer *w, struct ptk_error *err);
/* After that: warns if modules were left out, and returns whether any were. */
bool ptk_writer_warn_of_loss(const struct ptk_writer *w, ptk_warn_fn *warn);
/* Without ptk_writer_finish, the file reads as cut short. */
void ptk_writer_close(struct ptk_writer *w);

#endif
