/* edge-calls.h - who called whom, from counted edges that have no order. */
#ifndef PTK_REPORT_STAT_EDGE_CALLS_H
#define PTK_REPORT_STAT_EDGE_CALLS_H

#include "report/stat/tally.h"

/* The keys of edges are what, place and target. Adds to calls, by caller and
 * callee, the calls and the tail calls. A PLT stub is the callee, and the way
 * on from there is no further call. */
void ptk_calls_from_edges(const struct ptk_tally *edges,
			  struct ptk_tally *calls);

#endif
