/* ranges.c - a set of offsets. */
#include "edit/cut/ranges.h"

#include <stdlib.h>

void ptk_ranges_add(struct ptk_ranges *set, uint64_t start, uint64_t size)
{
	uint64_t end = start + PTK_MIN(size, UINT64_MAX - start);
	size_t i = ptk_ranges_after(set, start);

	if (start == end || (i < set->tidy && set->all.at[i].start <= start &&
			     set->all.at[i].end >= end))
		return;
	*PTK_PUSH(set->all) = (struct ptk_range){ start, end };
	if (set->all.count > 2 * set->tidy + 1024)
		ptk_ranges_tidy(set);
}

void ptk_ranges_add_all(struct ptk_ranges *set, const struct ptk_ranges *more)
{
	for (size_t i = 0; i < more->all.count; i++)
		ptk_ranges_add(set, more->all.at[i].start,
			       more->all.at[i].end - more->all.at[i].start);
}

static int by_start(const void *left, const void *right)
{
	const struct ptk_range *a = left, *b = right;

	return PTK_ORDER(a->start, b->start);
}

void ptk_ranges_tidy(struct ptk_ranges *set)
{
	struct ptk_range *at = set->all.at;
	size_t kept = 0;

	if (set->tidy == set->all.count)
		return;
	PTK_SORT(set->all, by_start);
	for (size_t i = 0; i < set->all.count; i++) {
		if (kept && at[i].start <= at[kept - 1].end)
			at[kept - 1].end = PTK_MAX(at[kept - 1].end, at[i].end);
		else
			at[kept++] = at[i];
	}
	set->tidy = set->all.count = kept;
}

size_t ptk_ranges_after(const struct ptk_ranges *set, uint64_t offset)
{
	size_t low = 0, high = set->tidy;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (set->all.at[middle].end > offset)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

bool ptk_ranges_meet(const struct ptk_ranges *set, uint64_t start, uint64_t end)
{
	size_t i = ptk_ranges_after(set, start);

	return i < set->tidy && set->all.at[i].start < end;
}

void ptk_ranges_clear(struct ptk_ranges *set)
{
	free(set->all.at);
	*set = (struct ptk_ranges){ 0 };
}
