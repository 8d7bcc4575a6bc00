/* latency.h - memory samples' latencies, grouped by a key. */
#ifndef PTK_REPORT_STAT_LATENCY_H
#define PTK_REPORT_STAT_LATENCY_H

#include "base/packed-table.h"
#include "report/stat/mem-key.h"

/* All zero is empty. Memory follows the distinct latencies of each key, and
 * the percentiles are exact. */
struct ptk_latencies {
	struct ptk_packed_table bins;
	bool any_measured;
};

/* A latency of 0 was not measured. */
void ptk_latencies_add(struct ptk_latencies *l, struct ptk_mem_key key,
		       uint64_t latency, struct ptk_amount amount);
void ptk_latencies_clear(struct ptk_latencies *l);

/* Prints the groups with the most latency in all, or if none was measured
 * those with the most weight. Call it or the next one only once. */
void ptk_latencies_print(struct ptk_latencies *l,
			 const struct ptk_ranking *ranking,
			 struct ptk_page *page);
/* Prints the one group that l has, with its histogram drawn in full. */
void ptk_latencies_print_whole(struct ptk_latencies *l,
			       const struct ptk_ranking *ranking,
			       struct ptk_page *page);

#endif
