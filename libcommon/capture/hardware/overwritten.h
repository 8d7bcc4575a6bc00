/* overwritten.h - tell a reader where a thread ran on a CPU whose snapshot ring
 * no longer has that trace. Other CPUs may still have its trace from before,
 * and the calls that were open there must not be taken for its callers. */
#ifndef PTK_CAPTURE_HARDWARE_OVERWRITTEN_H
#define PTK_CAPTURE_HARDWARE_OVERWRITTEN_H

#include "capture/hardware/session.h"

/* Sorts the switches, and writes what they call for. Returns 0 or -1. */
int ptk_overwritten_write(struct ptk_capture_session *s,
			  struct ptk_snapshot_extent *extent);

#endif
