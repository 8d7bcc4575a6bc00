/* source.h - read a container or a perf.data as a series of chunks. */
#ifndef PTK_FILE_SOURCE_H
#define PTK_FILE_SOURCE_H

#include "chunk/chunk.h"

struct ptk_source;
struct ptk_kept;

/* Tells the format from the content. "-" is standard input; a directory is
 * one that "perf record --kcore" made. On failure (missing, empty, foreign,
 * a newer version) fills err and returns NULL. */
struct ptk_source *ptk_source_open(const char *path, struct ptk_error *err);
/* A second source at the start of the same container, which can seek. */
struct ptk_source *ptk_source_reopen(const struct ptk_source *src,
				     struct ptk_error *err);
void ptk_source_close(struct ptk_source *src);

/* Returns 1 (a chunk, perhaps not loaded), 0 (the end) or -1 (err filled).
 * Damage is no error: it comes as a DAMAGE chunk, which is always loaded.
 * INFO, EVENT and MODULE chunks come before whatever depends on them. */
int ptk_source_next(struct ptk_source *src, struct ptk_chunk *chunk,
		    struct ptk_error *err);

/* Sets data for the chunk just yielded; it is borrowed until the next call
 * to ptk_source_next. If the payload is damaged, the chunk turns into a
 * DAMAGE chunk. Returns 0 or -1. A chunk that is never loaded costs a seek. */
int ptk_source_load(struct ptk_source *src, struct ptk_chunk *chunk,
		    struct ptk_error *err);

/* Puts off loading the chunk just yielded. The handle holds a file offset,
 * or the compressed bytes of a pipe, and lives until the source closes. */
struct ptk_kept *ptk_source_keep(struct ptk_source *src,
				 const struct ptk_chunk *chunk);
/* Writes the kept payload (chunk->size bytes) to data. Safe in any thread.
 * Returns 0, or -1 if it is damaged: err is then a DAMAGE chunk's sentence,
 * which does not name the file. */
int ptk_kept_load(const struct ptk_kept *kept, void *data,
		  struct ptk_error *err);

/* From now on, passes over the PT, SAMPLES and PEBS chunks that the span
 * does not need, through the index where there is one. Of each PT stream it
 * still yields, without a hole, everything from the last SYNCED chunk that
 * starts before the span through the first SYNCED chunk that starts after
 * it. It may yield more, and from a pipe it yields everything. */
void ptk_source_narrow(struct ptk_source *src, struct ptk_span span);

/* The index, which is empty until it has been needed; NULL for a perf.data. */
const struct ptk_index *ptk_source_index(const struct ptk_source *src);

/* The time span of part k (from 1) of n that hold about equally many PT and
 * sample bytes. The spans cover all time. Fails unless the source is a
 * container that can seek. Returns 0 or -1. */
int ptk_source_shard(struct ptk_source *src, uint64_t k, uint64_t n,
		     struct ptk_span *span, struct ptk_error *err);

/* From now on, also checks the chunks that it does not yield. */
void ptk_source_verify(struct ptk_source *src);

bool ptk_source_is_container(const struct ptk_source *src);
bool ptk_source_can_seek(const struct ptk_source *src);
/* Bytes that the chunk just yielded takes in a container; else 0. */
uint64_t ptk_source_stored(const struct ptk_source *src);

/* For messages. */
const char *ptk_source_name(const struct ptk_source *src);
/* The absolute path if this is a container that another process can open
 * too, else NULL. */
const char *ptk_source_path(const struct ptk_source *src);
/* Bytes of input taken so far, and in all (0 when unknown). */
void ptk_source_extent(const struct ptk_source *src, uint64_t *done,
		       uint64_t *total);

#endif
