/* ranges.h - a set of offsets. */
#ifndef PTK_EDIT_CUT_RANGES_H
#define PTK_EDIT_CUT_RANGES_H

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

struct ptk_range {
	uint64_t start, end;
};

/* All zero is empty. Memory follows the set, not the number of additions. */
struct ptk_ranges {
	PTK_VEC(struct ptk_range) all;
	size_t tidy; /* so many at the front are in order and apart */
};

void ptk_ranges_add(struct ptk_ranges *set, uint64_t start, uint64_t size);
void ptk_ranges_add_all(struct ptk_ranges *set, const struct ptk_ranges *more);
/* Orders and joins the ranges; needed before they are walked or searched. */
void ptk_ranges_tidy(struct ptk_ranges *set);
/* The index of the first range that ends after offset. */
size_t ptk_ranges_after(const struct ptk_ranges *set, uint64_t offset);
/* Whether any offset from start up to end is in the set. */
bool ptk_ranges_meet(const struct ptk_ranges *set, uint64_t start,
		     uint64_t end);
void ptk_ranges_clear(struct ptk_ranges *set);

static inline bool ptk_ranges_have(const struct ptk_ranges *set,
				   uint64_t offset)
{
	return ptk_ranges_meet(set, offset, offset + 1);
}

#endif
