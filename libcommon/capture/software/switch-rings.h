/* switch-rings.h - the kernel's records of when the traced threads leave the
 * CPU and come back. */
#ifndef PTK_CAPTURE_SOFTWARE_SWITCH_RINGS_H
#define PTK_CAPTURE_SOFTWARE_SWITCH_RINGS_H

#include "capture/capture.h"
#include "capture/software/channel.h"

struct ptk_switch_rings;

/* For a process that has yet to exec, and its descendants. The records get the
 * times of clock, which must outlive the rings. Returns NULL on failure. */
struct ptk_switch_rings *ptk_switch_rings_open(
	pid_t pid, const struct ptk_tracer_clock *clock, struct ptk_error *err);
void ptk_switch_rings_close(struct ptk_switch_rings *r);

/* Readable (POLLIN) when a ring is filling up; -1 if r is NULL. */
int ptk_switch_rings_fd(const struct ptk_switch_rings *r);
/* Writes the records so far, if r is not NULL. Returns 0 or -1. */
int ptk_switch_rings_drain(struct ptk_switch_rings *r, struct ptk_capture *cap,
			   struct ptk_error *err);

#endif
