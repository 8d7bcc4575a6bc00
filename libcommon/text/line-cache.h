/* line-cache.h - skip the parsing of records that were seen before.
 *
 * A trace repeats the same few branches, and only their heads (columns 1 to 5)
 * change. A cache maps a record's kind, pid and tail (all from column 6 on) to
 * whatever the caller worked out from them:
 *
 *	for (;;) {
 *		while (ptk_text_run(r, cache, &run))
 *			... use run.values[0] to [run.count - 1] ...
 *		if (ptk_text_next(r, &line, err) <= 0)
 *			break;
 *		... use the line, and fill in ptk_line_cache_add(...) ...
 *	}
 */
#ifndef PTK_TEXT_LINE_CACHE_H
#define PTK_TEXT_LINE_CACHE_H

#include "text/reader.h"

/* The longest head in a run. This many bytes can be read from its start. */
#define PTK_LINE_CACHE_HEAD_MAX 64
/* The most lines in a run. */
#define PTK_LINE_CACHE_RUN_MAX 192
/* This many bytes can be read past any value. */
#define PTK_LINE_CACHE_SLACK 256

struct ptk_line_cache;

/* A cache serves one reader. Its entries take up to limit bytes, below 4 GiB,
 * and their index up to about half as much again. */
struct ptk_line_cache *ptk_line_cache_new(size_t limit);
void ptk_line_cache_free(struct ptk_line_cache *cache);

/* Remembers a line, and returns size bytes, zeroed and aligned to 8, for its
 * value. NULL if the line is there already or is a "#" line, if its tail is
 * under 32 bytes, over 1024, or new and unlikely to come again, or if the cache
 * is full. */
void *ptk_line_cache_add(struct ptk_line_cache *cache,
			 const struct ptk_line *line, size_t size);
/* Whether a line was turned away for lack of room. */
bool ptk_line_cache_full(const struct ptk_line_cache *cache);
/* Forgets every line. Values keep their addresses until then. */
void ptk_line_cache_clear(struct ptk_line_cache *cache);

/* Consecutive records with one head. Borrowed until the next call. */
struct ptk_text_run {
	struct ptk_str head; /* with its last TAB */
	struct ptk_str kind;
	struct ptk_stamp stamp;
	size_t count;
	void *const *values;
};

/* Takes the next lines, as long as the cache knows them. Returns false if the
 * next line is one for ptk_text_next(). It never reads, and never fails. */
bool ptk_text_run(struct ptk_text_reader *r, struct ptk_line_cache *cache,
		  struct ptk_text_run *run);

#endif
