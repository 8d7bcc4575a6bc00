/* sums.h - what one run adds up to, under the names that it gives itself. */
#ifndef PTK_REPORT_DIFF_SUMS_H
#define PTK_REPORT_DIFF_SUMS_H

#include "report/diff/input.h"
#include "report/render/span-tree.h"
#include "report/stat/keys.h"

struct ptk_sum {
	uint64_t weight;
	/* Of the weight, from the chance of sampling; 0 for exact counts. */
	double variance;
};

/* The state of a series. */
struct ptk_sums {
	struct ptk_sum total;
	struct ptk_table rows; /* of struct ptk_sum, by keys joined by TABs */
	struct ptk_table functions; /* that ran */
	struct ptk_tree stacks; /* for a flame graph */
	struct ptk_span_tree spans;
};

struct ptk_summed_run {
	struct ptk_diff_input input;
	struct ptk_keys keys;
	struct ptk_buf key;
};

/* Reads an input that is open. Returns 0 or -1. */
int ptk_summed_run_read(struct ptk_summed_run *run);
void ptk_summed_run_clear(struct ptk_summed_run *run);

/* What the weights of a series count, as --event names it; NULL if it is of a
 * kind that is not compared. */
const char *ptk_measure_of(const struct ptk_diff_options *opt,
			   const struct ptk_series *series);

#endif
