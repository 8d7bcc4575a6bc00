/* pt-flow.c - which PT packets each change of flow gives, in 64-bit code. */
#include "pt-packets.h"

#define RANGE_FILTER 1
#define WRMSR_SIZE 2

bool pt_is_on(const struct cpu *c)
{
	return c->msr[MSR_RTIT_CTL] & CTL_TRACE;
}

/* ContextEn. */
static bool ring_is_traced(const struct cpu *c, uint64_t ip)
{
	return c->msr[MSR_RTIT_CTL] & (is_user(ip) ? CTL_USER : CTL_OS);
}

static bool is_traced(const struct cpu *c, uint64_t ip)
{
	uint64_t ctl = c->msr[MSR_RTIT_CTL];
	bool filtered = false;

	if (!ring_is_traced(c, ip) || !(ctl & CTL_BRANCH))
		return false;
	for (int n = 0; n < PT_RANGES; n++) {
		const uint64_t *range = &c->msr[MSR_RTIT_ADDR0_A + 2 * n];

		if (CTL_RANGE_USE(ctl, n) != RANGE_FILTER)
			continue;
		if (ip >= range[0] && ip <= range[1])
			return true;
		filtered = true;
	}
	return !filtered;
}

static void enter_if_traced(struct cpu *c, uint64_t ip)
{
	if (!is_traced(c, ip))
		return;
	catch_up(c);
	if (!c->pt.mode_sent)
		put_mode(c);
	put_ip(c, TIP_PGE, ip);
	c->pt.packets_on = true;
	c->pt.return_count = 0;
}

static void push_return(struct pt_unit *pt, uint64_t ip)
{
	pt->returns[++pt->return_top % RETURN_DEPTH] = ip;
	pt->return_count += pt->return_count < RETURN_DEPTH;
}

/* Returns whether a return to target can be compressed to a TNT bit. */
static bool pop_return(struct cpu *c, uint64_t target)
{
	struct pt_unit *pt = &c->pt;
	bool matches = pt->return_count &&
		       pt->returns[pt->return_top-- % RETURN_DEPTH] == target;

	pt->return_count = matches ? pt->return_count - 1 : 0;
	return matches && !(c->msr[MSR_RTIT_CTL] & CTL_NO_RET_COMPRESSION);
}

static void put_target(struct cpu *c, const struct branch *b)
{
	catch_up(c);
	if (b->kind == INTERRUPT)
		put_ip(c, FUP, b->ip);
	c->pt.packets_on = is_traced(c, b->target);
	put_ip(c, c->pt.packets_on ? TIP : TIP_PGD,
	       ring_is_traced(c, b->target) ? b->target : 0);
}

/* As the SDM allows, only a taken branch crosses the edge of a filter. */
void pt_branch(struct cpu *c, const struct branch *b)
{
	if (b->kind == CONDITIONAL && b->target == b->next) {
		if (c->pt.packets_on)
			put_tnt(c, false);
		return;
	}
	if (!c->pt.packets_on) {
		enter_if_traced(c, b->target);
		return;
	}
	if (!is_traced(c, b->target)) {
		put_target(c, b);
		return;
	}
	if (b->kind == INDIRECT_CALL ||
	    (b->kind == DIRECT_CALL && b->target != b->next))
		push_return(&c->pt, b->next);
	if (b->kind == CONDITIONAL ||
	    (b->kind == RETURN && pop_return(c, b->target)))
		put_tnt(c, true);
	else if (b->kind != DIRECT_JUMP && b->kind != DIRECT_CALL)
		put_target(c, b);
}

void pt_overflow(struct cpu *c, bool begins)
{
	c->pt.overflowing |= begins && pt_is_on(c);
	c->pt.overflow_ends = !begins;
}

/* With packets off, the TIP.PGE that comes later says where the flow is. */
static void end_overflow(struct cpu *c, uint64_t ip)
{
	c->pt.overflowing = false;
	put_ovf(c);
	if (c->pt.packets_on)
		put_ip(c, FUP, ip);
}

void pt_block(struct cpu *c, uint64_t ip)
{
	if (c->pt.overflowing && c->pt.overflow_ends)
		end_overflow(c, ip);
	if (c->new_cr3 && ring_is_traced(c, ip)) {
		catch_up(c);
		put_pip(c);
	}
	if (STATUS_BYTES(c->msr[MSR_RTIT_STATUS]) >=
		    CTL_PSB_BYTES(c->msr[MSR_RTIT_CTL]) &&
	    !c->pt.overflowing)
		put_psb(c, ip);
}

static void start(struct cpu *c, uint64_t ip)
{
	c->pt.last_ip = c->pt.mode_sent = 0;
	c->pt.last_cyc = guest_tsc();
	if (STATUS_BYTES(c->msr[MSR_RTIT_STATUS]))
		put_time(c);
	else
		put_psb(c, 0);
	enter_if_traced(c, ip);
}

static void stop(struct cpu *c, uint64_t ip)
{
	if (c->pt.overflowing)
		end_overflow(c, ip);
	if (!c->pt.packets_on)
		return;
	catch_up(c);
	put_ip(c, FUP, ip);
	put_ip(c, TIP_PGD, 0);
	c->pt.packets_on = false;
}

void pt_control(struct cpu *c, uint64_t ctl, uint64_t ip)
{
	bool was_on = pt_is_on(c);

	if (was_on && !(ctl & CTL_TRACE))
		stop(c, ip);
	c->msr[MSR_RTIT_CTL] = ctl;
	if (!was_on && pt_is_on(c))
		start(c, ip + WRMSR_SIZE);
}
