/* period-result.h - what becomes of a period's events: counts, or pointers that
 * any thread can follow. Private to pt/. */
#ifndef PTK_X86_PT_PERIOD_RESULT_H
#define PTK_X86_PT_PERIOD_RESULT_H

#include "x86/pt/engine-options.h"

/* Of the events from first on, adds weight to the hits of those that opt
 * selects, and leaves only the gaps. */
void ptk_period_count(const struct ptk_engine_options *opt,
		      struct ptk_flow *flow, size_t first, uint64_t weight);
/* Moves the hits of a graph's paths and pairs to their steps. */
void ptk_period_spread(struct ptk_graph *g);

/* Turns the NUMBER and PAIR events from first on into PATH and STEP events. */
void ptk_period_publish(struct ptk_flow *flow, size_t first);

#endif
