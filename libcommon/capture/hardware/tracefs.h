/* tracefs.h - the kernel's tracepoints, by the names that tracefs gives. */
#ifndef PTK_CAPTURE_HARDWARE_TRACEFS_H
#define PTK_CAPTURE_HARDWARE_TRACEFS_H

#include "capture/hardware/kernel.h"

/* Whether a name has the form SYSTEM:TRACEPOINT. */
bool ptk_tracefs_is_name(const char *name);

/* Sets attr's type and config. Returns 0, or -1 with the cause and the remedy.
 */
int ptk_tracefs_find(const char *name, struct perf_event_attr *attr,
		     struct ptk_error *err);

/* Finds where a field starts in the data of a tracepoint that exists. Returns 0
 * or -1. */
int ptk_tracefs_offset(const char *name, const char *field, size_t *offset,
		       struct ptk_error *err);

/* Appends to an INFO payload the format of the tracepoint that attr is, if it
 * is one. name may end with modifiers. */
void ptk_tracefs_put_format(struct ptk_buf *facts, const char *name,
			    const struct perf_event_attr *attr);

#endif
