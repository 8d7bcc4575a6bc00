/* counters.c - the general and fixed performance counters. */
#include "cpu.h"

#include <string.h>

#define COUNTER_END BIT(48)

#define SELECT_USER BIT(16)
#define SELECT_OS BIT(17)
#define SELECT_INTERRUPT BIT(20)
#define SELECT_ENABLE BIT(22)

#define FIXED_OS BIT(0)
#define FIXED_USER BIT(1)
#define FIXED_INTERRUPT BIT(3)

static enum event event_of(uint64_t select)
{
	switch (select & 0xffff) {
	case 0x003c: /* cycles */
	case 0x00c0: /* instructions */
	case 0x01c0: /* the same, for precise distribution */
	case 0x01c2: /* micro-ops, which stand in for precise cycles */
		return EVENT_INSTRUCTION;
	case 0x00c4:
	case 0x04c4:
		return EVENT_BRANCH;
	case 0x81d0:
		return EVENT_LOAD;
	case 0x01cd:
		return EVENT_SLOW_LOAD;
	case 0x02cd:
	case 0x82d0:
		return EVENT_STORE;
	default:
		return EVENT_NEVER;
	}
}

/* A fixed counter's settings, as a general counter would have them. */
static uint64_t select_of(const struct cpu *c, unsigned bit)
{
	uint64_t fixed;

	if (bit < FIRST_FIXED)
		return c->msr[MSR_PERFEVTSEL0 + bit];
	fixed = c->msr[MSR_FIXED_CTR_CTRL] >> 4 * (bit - FIRST_FIXED);
	return 0x3c | SELECT_ENABLE | (fixed & FIXED_OS ? SELECT_OS : 0) |
	       (fixed & FIXED_USER ? SELECT_USER : 0) |
	       (fixed & FIXED_INTERRUPT ? SELECT_INTERRUPT : 0);
}

uint64_t *counter_register(struct cpu *c, unsigned bit)
{
	return &c->msr[bit < FIRST_FIXED ? MSR_PMC0 + bit :
					   MSR_FIXED_CTR0 + bit - FIRST_FIXED];
}

bool counters_configure(struct cpu *c)
{
	uint64_t present = (BIT(model->counters) - 1) |
			   (BIT(model->fixed_counters) - 1) << FIRST_FIXED;
	bool any = false;

	memset(c->counting, 0, sizeof(c->counting));
	for (uint64_t on = c->msr[MSR_GLOBAL_CTRL] & present; on;
	     on &= on - 1) {
		unsigned bit = (unsigned)__builtin_ctzll(on);
		uint64_t select = select_of(c, bit);
		uint64_t *rings = c->counting[event_of(select)];

		if (!(select & SELECT_ENABLE))
			continue;
		rings[0] |= select & SELECT_OS ? BIT(bit) : 0;
		rings[1] |= select & SELECT_USER ? BIT(bit) : 0;
		any |= rings[0] || rings[1];
	}
	return any;
}

/* Before format 4, the upper bits turn on load latency instead. */
static bool is_precise(const struct cpu *c, unsigned bit)
{
	return c->msr[MSR_PEBS_ENABLE] & BIT(bit) &&
	       (bit < FIRST_FIXED || model->pebs_format >= 4);
}

void counters_count(struct cpu *c, enum event event, uint64_t count,
		    const struct occurrence *at)
{
	for (uint64_t on = c->counting[event][is_user(at->ip)]; on;
	     on &= on - 1) {
		unsigned bit = (unsigned)__builtin_ctzll(on);
		uint64_t *value = counter_register(c, bit);

		*value += count;
		if (*value < COUNTER_END)
			continue;
		*value -= COUNTER_END;
		if (is_precise(c, bit))
			pebs_record(c, bit, event, at);
		else if (select_of(c, bit) & SELECT_INTERRUPT)
			raise_pmi(c, BIT(bit));
		else
			c->msr[MSR_GLOBAL_STATUS] |= BIT(bit);
	}
}

void counters_memory(struct cpu *c, bool store, struct occurrence *at)
{
	at->latency = 4 + made_up(c) % 500;
	counters_count(c, store ? EVENT_STORE : EVENT_LOAD, 1, at);
	if (!store && at->latency > (c->msr[MSR_PEBS_LD_LAT] & 0xffff))
		counters_count(c, EVENT_SLOW_LOAD, 1, at);
}
