/* distribution.h - percentiles of any number of values, in bounded memory. */
#ifndef PTK_REPORT_STAT_DISTRIBUTION_H
#define PTK_REPORT_STAT_DISTRIBUTION_H

#include "base/table.h"

/* With more distinct values than this, percentiles are right to within 1%. */
#define PTK_DISTRIBUTION_EXACT 512
/* One for 0, and one for each power of two. */
#define PTK_DISTRIBUTION_BUCKETS 65

/* All zero is empty. It does not depend on the order of the values. */
struct ptk_distribution {
	uint64_t count, total, least, most; /* always exact */
	bool rounded;
	struct ptk_map counts; /* private */
};

struct ptk_percentiles {
	uint64_t median, p99;
	/* Bucket n counts the values of n bits. */
	uint64_t buckets[PTK_DISTRIBUTION_BUCKETS];
};

void ptk_distribution_add(struct ptk_distribution *d, uint64_t value,
			  uint64_t count);
/* A percentile is the least value that so many do not exceed. */
struct ptk_percentiles ptk_distribution_percentiles(
	const struct ptk_distribution *d);
void ptk_distribution_clear(struct ptk_distribution *d);

#endif
