/* lbr.c - last branch records: Skylake's ring, and the architectural stack.
 * Which branches are mispredicted, and their cycles, are made up. */
#include "cpu.h"

#include <string.h>

#define DEBUGCTL_LBR BIT(0)

/* Bits of MSR_LBR_SELECT. All but the last leave branches out. */
#define SELECT_NO_OS BIT(0)
#define SELECT_NO_USER BIT(1)
#define SELECT_CALL_STACK BIT(9)

#define CTL_ENABLE BIT(0)
#define CTL_OS BIT(1)
#define CTL_USER BIT(2)
#define CTL_CALL_STACK BIT(3)

#define INFO_MISPREDICTED BIT(63)
#define INFO_CYCLES_VALID BIT(60)

static const struct {
	unsigned select_bit, ctl_bit;
	uint64_t type;
} kinds[] = {
	[CONDITIONAL] = { 2, 16, 0 },	[DIRECT_JUMP] = { 7, 17, 2 },
	[INDIRECT_JUMP] = { 6, 18, 1 }, [DIRECT_CALL] = { 3, 19, 4 },
	[INDIRECT_CALL] = { 4, 20, 3 }, [RETURN] = { 5, 21, 5 },
	[FAR_TRANSFER] = { 8, 22, 8 },	[INTERRUPT] = { 8, 22, 8 },
};

bool lbr_is_on(const struct cpu *c)
{
	return model->arch_lbr ? c->msr[MSR_ARCH_LBR_CTL] & CTL_ENABLE :
				 c->msr[MSR_DEBUGCTL] & DEBUGCTL_LBR;
}

static uint64_t made_up_info(struct cpu *c)
{
	uint64_t cycles = 1 + made_up(c) % 100;

	return cycles | (made_up(c) % 8 ? 0 : INFO_MISPREDICTED);
}

static void set_entry(struct cpu *c, uint64_t from, uint64_t to, uint64_t info)
{
	uint64_t top = c->msr[MSR_LBR_TOS] % LBR_DEPTH;

	c->msr[MSR_LBR_FROM0 + top] = from;
	c->msr[MSR_LBR_TO0 + top] = to;
	c->msr[MSR_LBR_INFO0 + top] = info;
}

static void record_in_ring(struct cpu *c, const struct branch *b)
{
	uint64_t select = c->msr[MSR_LBR_SELECT], *top = &c->msr[MSR_LBR_TOS];

	if (select & (is_user(b->target) ? SELECT_NO_USER : SELECT_NO_OS) ||
	    select & BIT(kinds[b->kind].select_bit))
		return;
	if (select & SELECT_CALL_STACK && b->kind == RETURN) {
		set_entry(c, 0, 0, 0);
		*top = (*top - 1) % LBR_DEPTH;
	} else if (!(select & SELECT_CALL_STACK) || b->target != b->next) {
		*top = (*top + 1) % LBR_DEPTH;
		set_entry(c, b->ip, b->target, made_up_info(c));
	}
}

static void push(uint64_t *entries, uint64_t value)
{
	memmove(entries + 1, entries, (LBR_DEPTH - 1) * sizeof(*entries));
	entries[0] = value;
}

static void pop(uint64_t *entries)
{
	memmove(entries, entries + 1, (LBR_DEPTH - 1) * sizeof(*entries));
	entries[LBR_DEPTH - 1] = 0;
}

static bool ring_is_recorded(uint64_t ctl, uint64_t ip)
{
	return ctl & (is_user(ip) ? CTL_USER : CTL_OS);
}

static void record_in_stack(struct cpu *c, const struct branch *b)
{
	uint64_t ctl = c->msr[MSR_ARCH_LBR_CTL];

	if (!ring_is_recorded(ctl, b->target) ||
	    !(ctl & BIT(kinds[b->kind].ctl_bit)))
		return;
	if (ctl & CTL_CALL_STACK && b->kind == RETURN) {
		pop(&c->msr[MSR_ARCH_LBR_FROM0]);
		pop(&c->msr[MSR_ARCH_LBR_TO0]);
		pop(&c->msr[MSR_ARCH_LBR_INFO0]);
	} else if (!(ctl & CTL_CALL_STACK) || b->target != b->next) {
		/* A source in a ring that is not recorded is hidden. */
		push(&c->msr[MSR_ARCH_LBR_FROM0],
		     ring_is_recorded(ctl, b->ip) ? b->ip : UINT64_MAX);
		push(&c->msr[MSR_ARCH_LBR_TO0], b->target);
		push(&c->msr[MSR_ARCH_LBR_INFO0],
		     made_up_info(c) | INFO_CYCLES_VALID |
			     kinds[b->kind].type << 56);
	}
}

void lbr_branch(struct cpu *c, const struct branch *b)
{
	if (c->msr[MSR_GLOBAL_STATUS] & GLOBAL_LBR_FROZEN ||
	    (b->kind == CONDITIONAL && b->target == b->next))
		return;
	if (model->arch_lbr)
		record_in_stack(c, b);
	else
		record_in_ring(c, b);
}
