/* clock.h - the clock of a recording, which watermarks, marks and counter
 * readings share with the kernel's records. */
#ifndef PTK_CAPTURE_HARDWARE_CLOCK_H
#define PTK_CAPTURE_HARDWARE_CLOCK_H

#include "capture/hardware/kernel.h"

/* All zero is CLOCK_MONOTONIC, with no relation to the TSC. */
struct ptk_capture_clock {
	bool native; /* the kernel's own for events, which it reads off the TSC
		      */
	/* time = zero + (tsc * mult >> shift); mult is 0 if unknown. */
	uint64_t zero;
	uint32_t mult;
	uint16_t shift;
};

/* Takes the native clock, which PT and PEBS need because the hardware stamps
 * them with the TSC. Returns false, and changes nothing, if the kernel does
 * not give its relation to the TSC, as in most virtual machines. */
bool ptk_clock_use_native(struct ptk_capture_clock *clock);
/* Measures the TSC against CLOCK_MONOTONIC instead. */
void ptk_clock_calibrate(struct ptk_capture_clock *clock);

/* Makes an event stamp its records by the clock. */
void ptk_clock_apply(const struct ptk_capture_clock *clock,
		     struct perf_event_attr *attr);
uint64_t ptk_clock_now(const struct ptk_capture_clock *clock);
uint64_t ptk_clock_from_tsc(const struct ptk_capture_clock *clock,
			    uint64_t tsc);
/* Appends the INFO keys that relate it to the TSC, if that is known. */
void ptk_clock_describe(const struct ptk_capture_clock *clock,
			struct ptk_buf *info);

#endif
