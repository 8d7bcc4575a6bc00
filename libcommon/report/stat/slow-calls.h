/* slow-calls.h - the calls that stand out from those of their function. */
#ifndef PTK_REPORT_STAT_SLOW_CALLS_H
#define PTK_REPORT_STAT_SLOW_CALLS_H

#include "report/stat/call-costs.h"

/* "instructions", "time" or "wait". */
const char *ptk_cost_name(enum ptk_cost_kind kind);
/* A count, or a duration such as "50.1 ms". */
struct ptk_figure ptk_figure_cost(enum ptk_cost_kind kind, uint64_t cost);

/* Prints the calls that are furthest above their function's median, with the
 * callees that explain them and the commands that open them. trace is the
 * recording's path, or NULL. Returns the first one's function, or NULL. */
const struct ptk_function_costs *ptk_slow_calls_print(
	const struct ptk_call_costs *c, enum ptk_cost_kind kind,
	const char *trace, struct ptk_page *page);

#endif
