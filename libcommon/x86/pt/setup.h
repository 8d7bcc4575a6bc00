/* setup.h - what a PT decoder has to know about the machine that traced. */
#ifndef PTK_X86_PT_SETUP_H
#define PTK_X86_PT_SETUP_H

#include "chunk/payload.h"

#include <intel-pt.h>

/* An address filter on a file's offsets, or on addresses if path is "". */
struct ptk_filter {
	uint64_t start, end;
	const char *path;
	bool stop;
};

struct ptk_setup {
	struct pt_cpu cpu;
	struct pt_errata errata;
	unsigned mtc_period;
	uint32_t ctc_numerator, ctc_denominator; /* TSC ticks a crystal tick */
	unsigned nominal_ratio;
	uint64_t tsc_reference;
	uint64_t tsc_mult, tsc_shift, tsc_zero; /* mult is 0 when unknown */
	uint64_t switch_ip; /* where the kernel changes threads, or 0 */
	PTK_VEC(struct ptk_filter) filters;
};

/* Replaces setup, which starts as all zero. Paths are borrowed from info. */
void ptk_setup_read(struct ptk_setup *setup, const struct ptk_info *info);
void ptk_setup_clear(struct ptk_setup *setup);

/* The time of a TSC value: nanoseconds, or ticks if the rate is unknown. A
 * TSC of 0 is no time. */
uint64_t ptk_setup_time(const struct ptk_setup *setup, uint64_t tsc);

static inline bool ptk_setup_is_switch(const struct ptk_setup *setup,
				       uint64_t ip)
{
	return ip == setup->switch_ip && ip;
}

#endif
