/* counters.h - --count: counters that are read at an interval. */
#ifndef PTK_CAPTURE_HARDWARE_COUNTERS_H
#define PTK_CAPTURE_HARDWARE_COUNTERS_H

#include "capture/hardware/buffers.h"

struct ptk_counters;

/* Opens the events in list, or the usual ones if that is NULL, disabled. One
 * that cannot be counted keeps its place, with the reason. Returns NULL if a
 * name is wrong or none can be counted. Adds notes to the plan. */
struct ptk_counters *ptk_counters_open(struct ptk_plan *plan, const char *list,
				       const struct ptk_target *target,
				       struct ptk_error *err);
void ptk_counters_close(struct ptk_counters *c);

void ptk_counters_enable(struct ptk_counters *c);

/* Writes the increase since the last call as a COUNTERS chunk. Returns 0 or
 * -1. */
int ptk_counters_write(struct ptk_counters *c, struct ptk_writer *w,
		       uint64_t time, struct ptk_error *err);

#endif
