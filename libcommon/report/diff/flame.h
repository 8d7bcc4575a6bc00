/* flame.h - the new run's flame graph, coloured by what has changed. */
#ifndef PTK_REPORT_DIFF_FLAME_H
#define PTK_REPORT_DIFF_FLAME_H

#include "report/diff/pairing.h"

/* series are the two whose sums have stacks; the new one has some weight. */
void ptk_diff_flamegraph(struct ptk_pairing *pairing,
			 const struct ptk_summed_run *runs,
			 struct ptk_series *const *series);

#endif
