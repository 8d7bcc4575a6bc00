/* clock.h - estimate the TSC from timing packets.
 *
 * A clock starts afresh at each PSB, so a stretch of trace gets the same times
 * whichever engine decodes it and however the trace is split.
 */
#ifndef PTK_X86_PT_CLOCK_H
#define PTK_X86_PT_CLOCK_H

#include "chunk/pt-packet.h"
#include "x86/pt/setup.h"

/* Set setup and ceiling; the rest starts as zero. */
struct ptk_clock {
	const struct ptk_setup *setup;
	uint64_t ceiling; /* a TSC that is known to come later, or 0 */
	uint64_t tsc; /* 0 before the first TSC packet; never goes back */

	uint64_t anchor; /* what the last TSC or MTC packet said */
	uint64_t cycles; /* since then */
	unsigned core_ratio;

	bool aligned; /* a TMA has tied the crystal clock to the TSC */
	uint64_t base; /* the TSC at the start of that TMA's MTC period */
	uint64_t periods; /* since base */
	unsigned last_mtc, mtc_mask;
};

/* Takes any packet. */
void ptk_clock_take(struct ptk_clock *clock, const struct ptk_packet *packet);

#endif
