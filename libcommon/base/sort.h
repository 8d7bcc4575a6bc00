/* sort.h - a radix sort, where qsort() would take five times as long. */
#ifndef PTK_BASE_SORT_H
#define PTK_BASE_SORT_H

#include "base/alloc.h"
#include "base/buf.h"

#include <stdlib.h>

/* Sorts elements by the uint64_t that each starts with, and keeps the order of
 * equal ones. It is inline so that size is a constant. */
static inline void ptk_sort_by_word(void *elements, size_t count, size_t size)
{
	enum {
		MOST_BITS = 13
	};
	char *spare, *from = elements, *to;
	uint64_t varying = 0;
	unsigned width, passes, bits;
	bool sorted = true;
	size_t *next, buckets;

	for (size_t i = 1; i < count; i++) {
		uint64_t before = ptk_le(from + (i - 1) * size, 8),
			 key = ptk_le(from + i * size, 8);

		varying |= before ^ key;
		sorted &= before <= key;
	}
	if (sorted)
		return;
	to = spare = ptk_alloc_dense(count * size);
	width = 64 - (unsigned)__builtin_clzll(varying);
	passes = (width + MOST_BITS - 1) / MOST_BITS;
	bits = (width + passes - 1) / passes;
	buckets = (size_t)1 << bits;
	next = ptk_alloc(buckets + 1, sizeof(*next));
	for (unsigned shift = 0; shift < width; shift += bits) {
		char *filled = to, *end = from + count * size;

		memset(next, 0, buckets * sizeof(*next));
		for (char *at = from; at < end; at += size)
			next[(ptk_le(at, 8) >> shift & (buckets - 1)) + 1]++;
		for (size_t i = 1; i < buckets; i++)
			next[i] += next[i - 1];
		for (char *at = from; at < end; at += size)
			memcpy(to + size * next[ptk_le(at, 8) >> shift &
						(buckets - 1)]++,
			       at, size);
		to = from;
		from = filled;
	}
	if (from != elements)
		memcpy(elements, from, count * size);
	free(spare);
	free(next);
}

#endif
