/* distribution.c - percentiles of any number of values, in bounded memory. */
#include "report/stat/distribution.h"

#include <stdlib.h>

#define KEPT_BITS 7

static unsigned bits_of(uint64_t value)
{
	return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* The middle of the values that have the same leading bits. */
static uint64_t round_value(uint64_t value)
{
	unsigned dropped = PTK_MAX(bits_of(value), KEPT_BITS) - KEPT_BITS;

	return value >> dropped << dropped | (1ULL << dropped) >> 1;
}

static void count_value(struct ptk_map *counts, uint64_t value, uint64_t count)
{
	uintptr_t sum = (uintptr_t)ptk_map_get(counts, value) + count;

	ptk_map_put(counts, value, (void *)sum);
}

static void round_all(struct ptk_distribution *d)
{
	struct ptk_map exact = d->counts;

	d->counts = (struct ptk_map){ 0 };
	d->rounded = true;
	for (size_t i = 0; i < exact.room; i++)
		if (exact.slots[i].value)
			count_value(&d->counts, round_value(exact.slots[i].key),
				    (uintptr_t)exact.slots[i].value);
	ptk_map_clear(&exact, NULL);
}

void ptk_distribution_add(struct ptk_distribution *d, uint64_t value,
			  uint64_t count)
{
	d->least = d->count ? PTK_MIN(d->least, value) : value;
	d->most = PTK_MAX(d->most, value);
	d->count += count;
	d->total += value * count;
	count_value(&d->counts, d->rounded ? round_value(value) : value, count);
	if (!d->rounded && d->counts.count > PTK_DISTRIBUTION_EXACT)
		round_all(d);
}

static int by_value(const void *left, const void *right)
{
	const struct ptk_map_slot *a = left, *b = right;

	return PTK_ORDER(a->key, b->key);
}

struct ptk_percentiles ptk_distribution_percentiles(
	const struct ptk_distribution *d)
{
	PTK_VEC(struct ptk_map_slot) bins = { 0 };
	struct ptk_percentiles p = { 0 };
	uint64_t below = 0;

	for (size_t i = 0; i < d->counts.room; i++)
		if (d->counts.slots[i].value)
			*PTK_PUSH(bins) = d->counts.slots[i];
	PTK_SORT(bins, by_value);
	for (size_t i = 0; i < bins.count; i++) {
		uint64_t value =
			PTK_MIN(PTK_MAX(bins.at[i].key, d->least), d->most);

		if (below < d->count - d->count / 2)
			p.median = value;
		if (below < d->count - d->count / 100)
			p.p99 = value;
		below += (uintptr_t)bins.at[i].value;
		p.buckets[bits_of(value)] += (uintptr_t)bins.at[i].value;
	}
	free(bins.at);
	return p;
}

void ptk_distribution_clear(struct ptk_distribution *d)
{
	ptk_map_clear(&d->counts, NULL);
}
