/* pt.h - the intel_pt event, configured from what sysfs says of the CPU. */
#ifndef PTK_CAPTURE_HARDWARE_PT_H
#define PTK_CAPTURE_HARDWARE_PT_H

#include "capture/capture.h"
#include "capture/hardware/kernel.h"

/* The value of a file in caps/, or 0. */
uint64_t ptk_pt_capability(const char *name);
unsigned ptk_pt_filter_count(void);

/* Traces branches in user mode, with as much of the timing as the CPU has. */
struct perf_event_attr ptk_pt_event(enum ptk_timing timing);
/* Sets a field of its configuration, if the kernel knows the field. */
void ptk_pt_set(struct perf_event_attr *attr, const char *term, uint64_t value);
/* Asks for PSBs as often as the CPU will send them. */
void ptk_pt_sync_often(struct perf_event_attr *attr);

/* Appends the INFO keys that a decoder needs. */
void ptk_pt_describe(const struct perf_event_attr *attr, struct ptk_buf *info);

#endif
