/* sharing.h - the cache lines that several threads use. */
#ifndef PTK_REPORT_STAT_SHARING_H
#define PTK_REPORT_STAT_SHARING_H

#include "report/stat/scan.h"

#define PTK_CACHE_LINE 64

/* Gives a sample's data address, and appends the fields "ADDRESS PID MAPPING"
 * of its cache line to key. Returns false if it has no address. */
bool ptk_cache_line_of(const struct ptk_line *line, uint64_t *address,
		       struct ptk_buf *key);

/* All zero is empty. It takes the samples of all events, since loads and
 * stores are different ones. */
struct ptk_sharing {
	struct ptk_table lines, functions;
	struct ptk_table users, uses; /* by line and thread; and function */
};

void ptk_sharing_add(struct ptk_sharing *s, struct ptk_str key,
		     uint64_t address, const struct ptk_item *item);
void ptk_sharing_print(struct ptk_sharing *s, struct ptk_page *page);
void ptk_sharing_clear(struct ptk_sharing *s);

#endif
