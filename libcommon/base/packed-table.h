/* packed-table.h - a hash table of small records, for when there are millions.
 */
#ifndef PTK_BASE_PACKED_TABLE_H
#define PTK_BASE_PACKED_TABLE_H

#include "base/alloc.h"

#include <stdint.h>

/* Records of one size, each of which starts with its key. They lie in one
 * array, and the index adds 8 to 16 bytes for each. All zero is empty. */
struct ptk_packed_table {
	void *at;
	size_t count;

	/* Private. */
	size_t room; /* there are twice as many slots */
	uint32_t *slots; /* a record's index plus one, or 0 */
};

/* The record that starts with key; when absent, a new one whose other bytes are
 * zero. It keeps its address until the next call. */
void *ptk_packed_table_put(struct ptk_packed_table *table, const void *key,
			   size_t key_size, size_t size) PTK_NONNULL;
/* Sorts the records as qsort() does. None can be put afterwards. */
void ptk_packed_table_sort(struct ptk_packed_table *table, size_t size,
			   int (*compare)(const void *, const void *));
void ptk_packed_table_clear(struct ptk_packed_table *table);

#endif
