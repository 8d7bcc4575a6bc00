/* clock.c - estimate the TSC from timing packets. */
#include "x86/pt/clock.h"

#define TSC_BITS 56
#define TMA_BITS 16

static void advance(struct ptk_clock *clock, uint64_t tsc)
{
	if (clock->ceiling && tsc > clock->ceiling)
		tsc = clock->ceiling;
	clock->tsc = PTK_MAX(clock->tsc, tsc);
}

static void anchor(struct ptk_clock *clock, uint64_t tsc)
{
	clock->anchor = tsc;
	clock->cycles = 0;
	advance(clock, tsc);
}

/* The value with these low 56 bits that is nearest to the reference. */
static uint64_t whole_tsc(uint64_t low, uint64_t reference)
{
	int64_t distance = (int64_t)((low - reference) << (64 - TSC_BITS)) >>
			   (64 - TSC_BITS);

	if (!reference || (distance < 0 && (uint64_t)-distance > reference))
		return low;
	return reference + (uint64_t)distance;
}

static uint64_t crystal_to_tsc(const struct ptk_setup *setup, uint64_t ticks)
{
	return ticks * setup->ctc_numerator / setup->ctc_denominator;
}

static void take_tma(struct ptk_clock *clock, uint64_t ctc, uint64_t fast)
{
	const struct ptk_setup *setup = clock->setup;
	unsigned period = setup->mtc_period;

	if (!clock->anchor || !setup->ctc_numerator || !setup->ctc_denominator)
		return;
	clock->aligned = true;
	clock->base = clock->anchor - fast -
		      crystal_to_tsc(setup, ctc & ((1U << period) - 1));
	clock->periods = 0;
	clock->last_mtc = (unsigned)(ctc >> period);
	/* With a long period, the TMA lacks the top bits of an MTC's value. */
	clock->mtc_mask = ((1U << (TMA_BITS - period)) - 1) & 0xff;
}

static void take_mtc(struct ptk_clock *clock, unsigned mtc)
{
	if (!clock->aligned)
		return;
	/* The same value again means that the counter went all the way round.
	 */
	clock->periods += ((mtc - clock->last_mtc - 1) & clock->mtc_mask) + 1;
	clock->last_mtc = mtc;
	clock->mtc_mask = 0xff;
	anchor(clock,
	       clock->base +
		       crystal_to_tsc(clock->setup,
				      clock->periods
					      << clock->setup->mtc_period));
}

static uint64_t estimate(const struct ptk_clock *clock)
{
	return clock->anchor +
	       clock->cycles * clock->setup->nominal_ratio / clock->core_ratio;
}

void ptk_clock_take(struct ptk_clock *clock, const struct ptk_packet *packet)
{
	switch (packet->type) {
	case PTK_PACKET_TSC:
		anchor(clock,
		       whole_tsc(packet->value, clock->setup->tsc_reference));
		clock->aligned = false;
		break;
	case PTK_PACKET_TMA:
		if (!packet->reserved)
			take_tma(clock, packet->value, packet->extra);
		break;
	case PTK_PACKET_MTC:
		take_mtc(clock, (unsigned)packet->value);
		break;
	case PTK_PACKET_CYC:
		if (!clock->anchor || !clock->core_ratio)
			break;
		clock->cycles += packet->value;
		advance(clock, estimate(clock));
		break;
	case PTK_PACKET_CBR:
		if (clock->cycles)
			anchor(clock, estimate(clock));
		clock->core_ratio = (unsigned)packet->value;
		break;
	default:
		break;
	}
}
