/* pt-packets.h - PT's packets, and their way into memory. */
#ifndef PTK_TESTS_GUEST_PT_PACKETS_H
#define PTK_TESTS_GUEST_PT_PACKETS_H

#include "cpu.h"

#define CTL_TRACE BIT(0)
#define CTL_CYC BIT(1)
#define CTL_OS BIT(2)
#define CTL_USER BIT(3)
#define CTL_TOPA BIT(8)
#define CTL_MTC BIT(9)
#define CTL_TSC BIT(10)
#define CTL_NO_RET_COMPRESSION BIT(11)
#define CTL_BRANCH BIT(13)
#define CTL_MTC_PERIOD(ctl) ((ctl) >> 14 & 15)
#define CTL_PSB_BYTES(ctl) (2048U << ((ctl) >> 24 & 15))
#define CTL_RANGE_USE(ctl, n) ((ctl) >> (32 + 4 * (n)) & 15)

#define STATUS_STOPPED BIT(5)
#define STATUS_BYTES(status) ((status) >> 32)

enum ip_packet {
	TIP = 0x0d,
	TIP_PGE = 0x11,
	TIP_PGD = 0x01,
	FUP = 0x1d
};

/* Writes the pending TNT bits, and the time that has passed since. It comes
 * before each packet that is not part of a group already begun. */
void catch_up(struct cpu *c);
void put_tnt(struct cpu *c, bool taken);
/* An ip of 0 is suppressed. */
void put_ip(struct cpu *c, enum ip_packet packet, uint64_t ip);
/* MODE.Exec, for 64-bit code. */
void put_mode(struct cpu *c);
void put_pip(struct cpu *c);
/* TSC, TMA and CBR. */
void put_time(struct cpu *c);
/* PSB+. The address matters only while packets are on. */
void put_psb(struct cpu *c, uint64_t ip);
void put_ovf(struct cpu *c);

#endif
