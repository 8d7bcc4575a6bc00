#include "pt-packets.h"

#include <string.h>

#define TOPA_END BIT(0)
#define TOPA_INT BIT(2)
#define TOPA_STOP BIT(4)
#define TOPA_SIZE(entry) (4096ULL << ((entry) >> 6 & 15))
#define TOPA_BASE(entry) ((entry) & ~0xfffULL)

static uint64_t topa_entry(const struct cpu *c, uint64_t index)
{
	uint64_t entry;

	memcpy(&entry, physical(c->msr[MSR_RTIT_OUTPUT_BASE] + 8 * index), 8);
	return entry;
}

static void put_through_topa(struct cpu *c, uint8_t byte)
{
	uint64_t *mask = &c->msr[MSR_RTIT_OUTPUT_MASK];
	uint64_t index = (uint32_t)*mask >> 7, offset = *mask >> 32;
	uint64_t entry = topa_entry(c, index);

	*physical(TOPA_BASE(entry) + offset++) = byte;
	if (offset == TOPA_SIZE(entry)) {
		if (entry & TOPA_INT)
			raise_pmi(c, GLOBAL_TOPA_PMI);
		if (entry & TOPA_STOP) {
			c->msr[MSR_RTIT_STATUS] |= STATUS_STOPPED;
		} else {
			offset = 0;
			entry = topa_entry(c, ++index);
			if (entry & TOPA_END) {
				c->msr[MSR_RTIT_OUTPUT_BASE] = TOPA_BASE(entry);
				index = 0;
			}
		}
	}
	*mask = offset << 32 | index << 7 | 0x7f;
}

static void put_in_single_range(struct cpu *c, uint8_t byte)
{
	uint64_t *mask = &c->msr[MSR_RTIT_OUTPUT_MASK];
	uint64_t last = (uint32_t)*mask, offset = *mask >> 32;

	*physical(c->msr[MSR_RTIT_OUTPUT_BASE] + offset) = byte;
	*mask = ((offset + 1) & last) << 32 | last;
}

/* Writes the low bytes of value, least significant first. */
static void put(struct cpu *c, uint64_t value, unsigned bytes)
{
	for (; bytes--; value >>= 8) {
		if (c->msr[MSR_RTIT_STATUS] & STATUS_STOPPED ||
		    c->pt.overflowing)
			return;
		c->msr[MSR_RTIT_STATUS] += BIT(32);
		if (c->msr[MSR_RTIT_CTL] & CTL_TOPA)
			put_through_topa(c, (uint8_t)value);
		else
			put_in_single_range(c, (uint8_t)value);
	}
}

/* The core's clock is the TSC's, as the CBR packets say. */
static void put_cyc(struct cpu *c, uint64_t tsc)
{
	uint64_t cycles = tsc - c->pt.last_cyc;

	if (!(c->msr[MSR_RTIT_CTL] & CTL_CYC) || tsc <= c->pt.last_cyc)
		return;
	c->pt.last_cyc = tsc;
	put(c, cycles << 3 | (cycles > 31) << 2 | 3, 1);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put(c, cycles << 1 | (cycles > 127), 1);
}

static void put_cyc_now(struct cpu *c)
{
	if (c->msr[MSR_RTIT_CTL] & CTL_CYC)
		put_cyc(c, guest_tsc());
}

void put_time(struct cpu *c)
{
	uint64_t ctl = c->msr[MSR_RTIT_CTL];
	uint64_t tsc = guest_tsc(), ctc = tsc / TSC_PER_CRYSTAL_TICK;

	put_cyc(c, tsc);
	if (ctl & CTL_TSC)
		put(c, tsc << 8 | 0x19, 8);
	if (ctl & CTL_TSC && ctl & CTL_MTC) {
		put(c, 0x7302, 2);
		put(c, ctc & 0xffff, 3);
		put(c, tsc % TSC_PER_CRYSTAL_TICK, 2);
	}
	put(c, BUS_RATIO << 16 | 0x0302, 4);
	c->pt.last_mtc = ctc >> CTL_MTC_PERIOD(ctl);
}

/* Emulated code is so slow that every MTC would swamp the trace. Only the
 * latest is written, or the full time if its 8 bits might have wrapped. */
static void put_mtc(struct cpu *c)
{
	uint64_t ctl = c->msr[MSR_RTIT_CTL], mtc;
	uint64_t period = (uint64_t)TSC_PER_CRYSTAL_TICK << CTL_MTC_PERIOD(ctl);

	if (!(ctl & CTL_MTC))
		return;
	mtc = guest_tsc() / period;
	if (mtc - c->pt.last_mtc >= 128) {
		put_time(c);
	} else if (mtc != c->pt.last_mtc) {
		put_cyc(c, mtc * period);
		put(c, mtc << 8 | 0x59, 2);
		c->pt.last_mtc = mtc;
	}
}

/* A CYC before a TNT gives the time of its first branch. */
static void flush_tnt(struct cpu *c)
{
	if (c->pt.tnt > 1) {
		put_cyc(c, c->pt.tnt_time);
		put(c, c->pt.tnt << 1, 1);
	}
	c->pt.tnt = 1;
}

void catch_up(struct cpu *c)
{
	flush_tnt(c);
	put_mtc(c);
}

void put_tnt(struct cpu *c, bool taken)
{
	if (c->pt.tnt == 1 && c->msr[MSR_RTIT_CTL] & CTL_CYC)
		c->pt.tnt_time = guest_tsc();
	c->pt.tnt = c->pt.tnt << 1 | taken;
	if (c->pt.tnt >= 1 << 6)
		catch_up(c);
}

void put_ip(struct cpu *c, enum ip_packet packet, uint64_t ip)
{
	uint64_t changed = ip ^ c->pt.last_ip;
	unsigned words = !ip				 ? 0 :
			 !c->pt.last_ip || changed >> 32 ? 3 :
			 changed >> 16			 ? 2 :
							   1;

	if (packet != FUP)
		put_cyc_now(c);
	put(c, ip << 8 | words << 5 | packet, 1 + 2 * words);
	if (ip)
		c->pt.last_ip = ip;
}

void put_mode(struct cpu *c)
{
	put(c, 0x0199, 2);
	c->pt.mode_sent = true;
}

void put_pip(struct cpu *c)
{
	if (c->msr[MSR_RTIT_CTL] & CTL_OS)
		put(c, get_register(c, CR3) >> 5 << 17 | 0x4302, 8);
}

void put_psb(struct cpu *c, uint64_t ip)
{
	flush_tnt(c);
	c->msr[MSR_RTIT_STATUS] = (uint32_t)c->msr[MSR_RTIT_STATUS];
	c->pt.last_ip = c->pt.return_count = c->pt.mode_sent = 0;
	for (int i = 0; i < 8; i++)
		put(c, 0x8202, 2);
	put_time(c);
	put_pip(c);
	if (c->pt.packets_on) {
		put_mode(c);
		put_ip(c, FUP, ip);
	}
	put(c, 0x2302, 2);
}

void put_ovf(struct cpu *c)
{
	c->pt.tnt = 1;
	c->pt.last_ip = c->pt.return_count = 0;
	put(c, 0xf302, 2);
}
