/* period.h - the stretch of trace from one PSB up to the next, which decodes
 * without what came before it. */
#ifndef PTK_X86_PT_PERIOD_H
#define PTK_X86_PT_PERIOD_H

#include "x86/pt/clock.h"
#include "x86/pt/insn.h"

/* The most trace without a PSB that is decoded. Hardware allows 64 KiB. */
#define PTK_PERIOD_MAX ((size_t)1 << 20)

/* The status packets between a PSB and its PSBEND. */
struct ptk_psb {
	bool valid;
	bool on; /* tracing is on, at ip */
	bool overflow; /* an OVF cut the sequence short */
	bool peculiar; /* a packet has reserved bits set (SKZ84) */
	bool has_mode;
	enum ptk_mode mode;
	uint64_t ip;
	uint64_t tsc; /* or 0 */
};

struct ptk_period {
	const uint8_t *data;
	size_t size;
	uint64_t position; /* of data in its stream */
	struct ptk_psb psb;
	bool continued; /* the trace goes on, with next */
	struct ptk_psb next; /* else all zero */
	bool fresh; /* no period leads into this one */
	/* It may be several short periods, which are quicker to count as one.
	 * Such a period is continued, and the next PSB follows in data. */
	bool joined;
	/* The flow up to the TIP.PGD that ends at this offset in data was
	 * decoded before, when no more had arrived. */
	size_t resume;
	/* Unless 0, the time up to which the sideband had been read when the
	 * period was queued. It stands for the end if no PSB gives that, so
	 * that the result does not depend on when the period's turn comes. */
	uint64_t known_until;
};

/* Reads the sequence whose PSB is at p->at, and passes its packets to the
 * clock. Returns false if more bytes could change the answer; psb then holds
 * the answer without them. */
bool ptk_psb_read(struct ptk_packets *p, struct ptk_clock *clock,
		  struct ptk_psb *psb);

/* Drops the bytes of a joined period up to the PSB at that offset. */
void ptk_period_skip(const struct ptk_setup *setup, struct ptk_period *p,
		     size_t offset);
/* Takes the first of the periods that are joined in rest, or else all of it.
 * The size of rest is 0 after the last. */
struct ptk_period ptk_period_take(const struct ptk_setup *setup,
				  struct ptk_period *rest);

/* The end of a stream's bytes so far, from their last PSB. */
struct ptk_tail {
	bool idle; /* tracing is off at the end */
	size_t stop; /* the offset after the last TIP.PGD, or 0 */
	uint64_t tsc; /* at the last packet that is not for timing */
};

struct ptk_tail ptk_tail_read(const struct ptk_setup *setup,
			      const uint8_t *data, size_t size);

static inline struct ptk_packets ptk_packets_of(const struct ptk_setup *setup,
						const uint8_t *data,
						size_t size)
{
	return (struct ptk_packets){ .at = data,
				     .end = data + size,
				     .skd007 = setup->errata.skd007 };
}

#endif
