// SPDX-License-Identifier: GPL-2.0-or-later
/* encoder.c - control flow to Intel PT packets, as a CPU would send them for
 * user mode with RET compression. */
#include "tracer.h"

#include "pub_tool_machine.h"
#include "pub_tool_threadstate.h"

#define PSB_PERIOD (8 << 10)
#define MOST_EMPTY_PSBS 64

enum {
	TIP_PGD = 0x01,
	CYC = 0x03,
	TIP = 0x0d,
	TIP_PGE = 0x11,
	TSC = 0x19,
	FUP = 0x1d,
	MODE_64_BIT = 0x0199,
	CBR = 0x0302,
	PSBEND = 0x2302,
};

#define PSB_HALF 0x8202820282028202ULL

struct flow flow;

/* The word of STATE_OUTCOMES, which is kept here while no code runs. */
static ULong kept_outcomes = 1, *outcomes = &kept_outcomes;

static struct stream *stream;

/* The packets since the last commit. A PSB is due at psb_at, and little more
 * than that is written before it is checked. */
static UChar packets[PTK_MESSAGE_MAX];
static UChar *next = packets, *psb_at = packets;
static struct ptk_message pending;
static ULong bytes_sent;
/* Where the last TIP starts and ends, if its jump was not timed. */
static UChar *untimed_tip, *untimed_tip_end;

/* No address of the program's shares its upper half with this. */
#define NO_IP (1UL << 63)

static Addr last_ip = NO_IP;

static inline void put(ULong bytes, UInt count)
{
	__builtin_memcpy(next, &bytes, sizeof(bytes));
	next += count;
}

/* The decoder's stack may hold more than is relied on from here. */
static inline void forget_returns(void)
{
	flow.returns[flow.top] = 0;
}

/* There must be no more outcomes than one packet takes. Their number is hard to
 * predict, so this has no branch. */
static inline UChar *write_short_tnt(UChar *out, ULong tnt)
{
	*out = (UChar)(tnt << 1);
	return out + (tnt > 1);
}

static inline UChar *write_tnt(UChar *out)
{
	ULong tnt = *outcomes;

	if (tnt >= 0x80) {
		UInt count = 63 - (UInt)__builtin_clzll(tnt);

		for (; count > 6; count -= 6)
			*out++ = (UChar)(0x80 | tnt >> (count - 6) << 1);
		tnt = 1U << count | (tnt & ((1U << count) - 1));
	}
	*outcomes = 1;
	return write_short_tnt(out, tnt);
}

static inline void put_tnt(void)
{
	next = write_tnt(next);
}

static inline UChar *write_ip(UChar *out, UInt opcode, Addr ip)
{
	Addr changed = ip ^ last_ip;
	UInt form = 1 + (changed >> 16 != 0), size = 2 * form;

	if (UNLIKELY(changed >> 32 || ip >> 47)) {
		Bool is_canonical = (Long)(ip << 16) >> 16 == (Long)ip;

		form = is_canonical ? 3 : 6;
		size = is_canonical ? 6 : 8;
	}
	*out = (UChar)(opcode | form << 5);
	__builtin_memcpy(out + 1, &ip, sizeof(ip));
	last_ip = ip;
	return out + 1 + size;
}

static inline void put_ip(UInt opcode, Addr ip)
{
	next = write_ip(next, opcode, ip);
}

/* The usual one or two bytes need no branch. */
static inline void put_cyc(ULong cycles)
{
	UInt is_long = cycles >= 1 << 5;

	put(CYC | is_long << 2 | (cycles & 31) << 3 | cycles >> 5 << 9,
	    1 + is_long);
	for (cycles >>= 12; UNLIKELY(cycles); cycles >>= 7) {
		next[-1] |= 1;
		put(cycles << 1, 1);
	}
}

/* Gives the next packet that time. A cycle is a nanosecond. */
static inline void put_stamp(ULong now)
{
	put_cyc(now - stream->time);
	pending.time = stream->time = now;
}

static void put_tsc(void)
{
	ULong now = link_now();

	/* perf counts cycles only from a TSC that has a CYC before it. */
	if (config.stamp_lag)
		put_cyc(stream->time ? now - stream->time : 0);
	pending.time = stream->time = now;
	if (!pending.value)
		pending.value = now;
	put(TSC | now << 8, 8);
}

/* Sends the packets so far. Outcomes that are in no packet yet stay. */
static void send_packets(void)
{
	if (next == packets)
		return;
	pending.size = (UInt)(next - packets);
	pending.tid = stream->tid;
	pending.flags |= flow.on ? PTK_MESSAGE_ON : 0;
	link_send(&pending, packets);
	bytes_sent += pending.size;
	psb_at -= next - packets;
	if (psb_at < packets)
		psb_at = packets;
	next = packets;
	untimed_tip_end = NULL;
	pending.flags = 0;
	pending.value = flow.on ? pending.time : 0;
}

void encoder_commit(void)
{
	put_tnt();
	send_packets();
	if (stream && stream->resync != link_resync())
		psb_at = packets;
}

Int encoder_tid(void)
{
	return stream->tid;
}

void encoder_switch(struct stream *to)
{
	encoder_commit();
	if (stream)
		stream->until_psb = psb_at - packets;
	stream = to;
	psb_at = packets + (to ? to->until_psb : 0);
	last_ip = NO_IP;
}

void encoder_set_state(UChar *state)
{
	ULong *to = state ? (ULong *)(state + STATE_OUTCOMES) : &kept_outcomes;

	*to = *outcomes;
	outcomes = to;
}

void encode_psb(Addr ip)
{
	encoder_commit();
	pending.flags = PTK_MESSAGE_SYNCED;
	pending.value = 0;
	put(PSB_HALF, 8);
	put(PSB_HALF, 8);
	put_tsc();
	put(CBR | PTK_TRACER_BUS_RATIO << 16, 4);
	last_ip = NO_IP;
	forget_returns();
	if (flow.on) {
		put(MODE_64_BIT, 2);
		put_ip(FUP, ip);
	}
	put(PSBEND, 2);
	psb_at = packets + PSB_PERIOD;
	stream->resync = link_resync();
}

static inline void check_psb(Addr ip)
{
	if (UNLIKELY(next >= psb_at))
		encode_psb(ip);
}

/* A TIP.PGE is sent at once, since watermarks wait only for what they cannot
 * know of: a stream that is on may continue behind them. */
void encode_resume(Addr ip)
{
	link_hold();
	if (next >= psb_at || stream->resync != link_resync()) {
		encode_psb(ip);
		put(MODE_64_BIT, 2);
	}
	put_tsc();
	put_ip(TIP_PGE, ip);
	flow.on = True;
	send_packets();
	link_release();
}

static void prepare_to_stop(void)
{
	put_tnt();
	put_tsc();
	flow.on = False;
	forget_returns();
}

void encode_interrupt(Addr ip)
{
	prepare_to_stop();
	put_ip(FUP, ip);
	put(TIP_PGD, 1);
}

void encode_syscall(void)
{
	prepare_to_stop();
	put(TIP_PGD, 1);
}

void encode_exit(Addr target)
{
	prepare_to_stop();
	put_ip(TIP_PGD, target);
}

void encode_spill(Addr ip)
{
	put_tnt();
	check_psb(ip);
}

/* Writes ten full packets of the 63 outcomes, and keeps the other three. */
static inline void put_full_tnt(void)
{
	ULong tnt = *outcomes;
	UChar *out = next;

#pragma GCC unroll 10
	for (Int shift = 57; shift > 0; shift -= 6)
		*out++ = (UChar)(0x80 | tnt >> shift << 1);
	next = out;
	*outcomes = 8 | (tnt & 7);
}

void encode_full(void)
{
	put_full_tnt();
	if (UNLIKELY(next >= psb_at))
		encode_psb(VG_(get_IP)(VG_(get_running_tid)()));
}

void encode_outcome(UWord taken)
{
	*outcomes = *outcomes << 1 | taken;
}

static inline void stamp(ULong now)
{
	put_tnt();
	put_stamp(now);
}

static inline void push_return(Addr address)
{
	flow.top = (flow.top + 1) % RETURN_STACK;
	flow.returns[flow.top] = address;
}

/* Whether the time since the last stamp is more than that. */
static Bool is_late(ULong now, ULong lag)
{
	return now - pending.time > lag;
}

/* Puts a stamp before the newest outcome, so that its branch gets that time. */
static void stamp_last_outcome(ULong now)
{
	UWord last = *outcomes & 1;

	*outcomes >>= 1;
	stamp(now);
	encode_outcome(last);
}

static void stamp_untimed_tip(ULong now)
{
	UInt size = (UInt)(next - untimed_tip);
	ULong tip;

	__builtin_memcpy(&tip, untimed_tip, sizeof(tip));
	next = untimed_tip;
	put_stamp(now);
	put(tip, size);
	untimed_tip_end = NULL;
}

static ULong bytes_so_far(void)
{
	return bytes_sent + (ULong)(next - packets);
}

/* Only a PSB ties a time to an address. The code may loop without end and
 * without a packet, and then it gets only a few. */
static void stamp_address(Addr ip)
{
	static ULong last_end;
	static UInt in_a_row;

	in_a_row = bytes_so_far() == last_end ? in_a_row + 1 : 0;
	if (in_a_row < MOST_EMPTY_PSBS)
		encode_psb(ip);
	else
		in_a_row--;
	last_end = bytes_so_far();
}

/* A direct branch has no packet, so decoders give it the time of the last
 * branch that has one. Only straight code lies between the two: stamp that
 * branch, unless its own time matters. Then its outcome is in a packet. */
static void stamp_direct(Addr ip, Bool is_call)
{
	ULong now = link_now();
	Bool wanted = is_call || is_late(now, config.stamp_lag / 2);

	if (*outcomes > 1) {
		if (wanted)
			stamp_last_outcome(now);
		put_tnt();
	} else if (next == untimed_tip_end) {
		if (wanted)
			stamp_untimed_tip(now);
		untimed_tip_end = NULL;
	} else if (is_late(now, config.stamp_lag)) {
		stamp_address(ip);
	}
}

void encode_stamped_call(Addr ip, Addr return_address, Addr target)
{
	stamp_direct(ip, True);
	push_return(return_address);
	check_psb(target);
}

void encode_stamped_jump(Addr ip, Addr target)
{
	stamp_direct(ip, False);
	check_psb(target);
}

void encode_stamped_outcome(Addr target)
{
	ULong now = link_now();

	if (is_late(now, config.stamp_lag / 2))
		stamp_last_outcome(now);
	encode_spill(target);
}

void encode_indirect_jump(Addr target)
{
	next = write_ip(write_tnt(next), TIP, target);
	check_psb(target);
}

void encode_indirect_call(Addr return_address, Addr target)
{
	push_return(return_address);
	encode_indirect_jump(target);
}

void encode_return(Addr target)
{
	Addr expected = flow.returns[flow.top];

	/* Decoders disagree on whether a return to another address pops, so
	 * after one, rely on none of the calls before it. */
	forget_returns();
	if (UNLIKELY(expected != target || !expected)) {
		encode_indirect_jump(target);
		return;
	}
	flow.top = (flow.top - 1) % RETURN_STACK;
	if (LIKELY((Long)*outcomes > 0)) {
		encode_outcome(1);
		return;
	}
	put_full_tnt();
	encode_outcome(1);
	check_psb(target);
}

static inline Bool leaves_selection(Addr target)
{
	if (!config.filtered || code_is_selected(target))
		return False;
	encode_exit(target);
	return True;
}

void encode_checked_jump(Addr target, Addr body, SizeT body_size)
{
	if (leaves_selection(target))
		return;
	if (target - body < body_size) {
		untimed_tip = write_tnt(next);
		untimed_tip_end = next = write_ip(untimed_tip, TIP, target);
		check_psb(target);
		return;
	}
	if (config.stamp_lag) {
		ULong now = link_now();

		if (is_late(now, config.stamp_lag / 2))
			stamp(now);
	}
	encode_indirect_jump(target);
}

void encode_checked_call(Addr return_address, Addr target)
{
	if (leaves_selection(target))
		return;
	if (config.stamp_lag)
		stamp(link_now());
	encode_indirect_call(return_address, target);
}

void encode_checked_return(Addr target)
{
	if (leaves_selection(target))
		return;
	if (config.stamp_lag)
		stamp(link_now());
	encode_return(target);
	/* Or the next call would stamp it again. */
	if (config.stamp_lag)
		encode_spill(target);
}

void encode_trigger(Addr ip)
{
	struct ptk_request request = { .type = PTK_REQUEST_TRIGGER };
	Bool was_on = flow.on != 0;

	if (was_on)
		encode_interrupt(ip);
	encoder_commit();
	stacks_send(ip, -1);
	link_ask(&request, -1);
	if (was_on)
		encode_resume(ip);
}
