/* mem-key.h - what the tables of memory samples group them by. */
#ifndef PTK_REPORT_STAT_MEM_KEY_H
#define PTK_REPORT_STAT_MEM_KEY_H

#include "report/stat/tally.h"

#define PTK_CACHE_LINE 64

/* A name, or a cache line. There may be a line for every sample, so its address
 * is kept as a number. */
struct ptk_mem_key {
	uint64_t line; /* its address, or PTK_NO_LINE */
	const void *name; /* a row of a ptk_table; of a line, "PID MAPPING" */
};

#define PTK_NO_LINE UINT64_MAX

/* The key of a name, which is kept in names. */
struct ptk_mem_key ptk_mem_key_of(struct ptk_table *names, struct ptk_str name);
/* Puts the key's fields in buf, joined by TABs, and returns them. */
struct ptk_str ptk_mem_key_text(struct ptk_mem_key key, struct ptk_buf *buf);
/* Orders keys as their texts. */
int ptk_mem_key_compare_text(struct ptk_mem_key a, struct ptk_mem_key b);

/* A quicker order, which only brings equal keys together. */
static inline int ptk_mem_key_compare(struct ptk_mem_key a,
				      struct ptk_mem_key b)
{
	return PTK_ORDER(a.line, b.line) ?:
		       PTK_ORDER((uintptr_t)a.name, (uintptr_t)b.name);
}

#endif
