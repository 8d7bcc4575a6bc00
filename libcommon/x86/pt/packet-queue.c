/* packet-queue.c - sort a period's packets into the queues that a walk
 * consumes. */
#include "x86/pt/packet-queue.h"

#include <stdlib.h>

/* The most bytes that one iteration of scan_common_packets() reads. */
#define READ_AHEAD 16
/* The bytes that one run of common packets takes at most. */
#define SCAN_STEP 2048
/* TNT bits collect in a word, and are stored once it has more than this many.
 */
#define BITS_HELD 50

struct scan {
	struct ptk_packet_queue *queue;
	const uint8_t *start;
	struct ptk_packets packets;
	struct ptk_clock clock;
	bool timed;
	bool dense; /* an untimed scan has met a CYC */

	size_t bit; /* how many so far */
	uint64_t recent; /* the last of them, the newest in bit 0 */
	uint8_t slack;
	uint64_t tsc, marked_tsc;
	uint8_t mode, pebs_block;
	struct ptk_queued_packet tip; /* what the TIPs of a common run share */

	/* What earlier packets have left open. */
	bool new_mode; /* for the next target */
	bool aborted; /* the next FUP is a transaction's abort */
	bool overflowed; /* the next FUP is where tracing resumes */
	bool paged; /* the last packet other than timing was a PIP or a VMCS */
	bool announced; /* the next FUP belongs to an item of this type */
	enum ptk_item_type announced_type;
	bool interrupted; /* a FUP at this ip awaits its TIP */
	uint64_t interrupted_ip;
};

/* What a one-byte packet adds to the bits: the outcomes in the low byte, and
 * their number above. A PAD or a short CYC adds none. LONGER stands for any
 * other first byte. */
#define LONGER 0xffff
#define WIDTH(b)                                                               \
	(((b) > 3) + ((b) > 7) + ((b) > 15) + ((b) > 31) + ((b) > 63) +        \
	 ((b) > 127))
#define TNT(b) (WIDTH(b) << 8 | ((b) >> 1 & ((1 << WIDTH(b)) - 1)))
#define ROW(b)                                                                 \
	TNT(b), LONGER, (b) ? TNT((b) + 2) : LONGER, 0, TNT((b) + 4), LONGER,  \
		TNT((b) + 6), LONGER
#define ROWS(b) ROW(b), ROW((b) + 8), ROW((b) + 16), ROW((b) + 24)

static const uint16_t short_packets[256] = {
	ROWS(0),   ROWS(32),  ROWS(64),	 ROWS(96),
	ROWS(128), ROWS(160), ROWS(192), ROWS(224),
};

/* The size of a TIP that has an address, by its first byte; else 0. The hot
 * loop is faster with a table than with the formula. */
#define TIP(form) [(form) << 5 | 0x0d] = PTK_PACKET_IP_SIZE(form)
static const uint8_t tip_sizes[256] = { TIP(1), TIP(2), TIP(3), TIP(4),
					TIP(6) };

static void mark_time(struct scan *s)
{
	if (s->tsc != s->marked_tsc)
		*PTK_PUSH(s->queue->marks) =
			(struct ptk_mark){ s->bit, s->tsc };
	s->marked_tsc = s->tsc;
}

/* Writes the newest bits, up to bit number end, from the byte that holds bit
 * number old. */
static inline void store_bits(uint8_t *bits, size_t old, size_t end,
			      uint64_t recent)
{
	uint64_t word = __builtin_bswap64(recent << ((old / 8 * 8 - end) & 63));

	memcpy(bits + old / 8, &word, sizeof(word));
}

static void add_bits(struct scan *s, uint64_t bits, uint64_t count)
{
	mark_time(s);
	s->recent = s->recent << count | bits;
	store_bits(s->queue->bits.at, s->bit, s->bit + count, s->recent);
	s->bit += count;
	s->slack = (uint8_t)count;
}

static struct ptk_queued_packet *add_item(struct scan *s,
					  enum ptk_item_type type)
{
	struct ptk_queued_packet *item = PTK_PUSH(s->queue->items);

	*item = (struct ptk_queued_packet){
		.type = (uint8_t)type,
		.tsc = s->tsc,
		.bit = (uint32_t)s->bit,
		.end = (uint32_t)(s->packets.at - s->start),
		.mode = s->mode,
		.slack = s->slack,
	};
	if (type != PTK_ITEM_TIP)
		s->slack = 0;
	return item;
}

/* A CYC of two bytes that no OVF cuts into (SKD007). */
static inline bool is_long_cyc(uint64_t bytes)
{
	return ((bytes & 0x107) == 7) & ((bytes & 0xff0000) != 0xf30000);
}

/* The length of the timing packets that usually precede a flow packet when
 * cycles are counted: an optional MTC, a CYC, an optional PAD. They come in no
 * predictable pattern, so this has no branch. */
static inline size_t usual_timing(uint64_t bytes)
{
	size_t mtc = (size_t)((bytes & 0xff0107) == 0x590007) * 4, cyc;

	bytes >>= 8 * mtc;
	cyc = ((bytes & 7) == 3) + (size_t)is_long_cyc(bytes) * 2;
	return mtc + cyc + !(bytes >> 8 * cyc & 0xff);
}

/* Takes the packets that make up nearly all of a trace, up to any other. The
 * one-byte ones need no branch on their kind. In a timed scan, timing packets
 * end the run. */
PTK_INLINE void scan_common_packets(struct scan *s, bool timed, bool dense)
{
	struct ptk_packet_queue *queue = s->queue;
	const uint8_t *at = s->packets.at, *start = s->start;
	size_t room = PTK_MIN((size_t)(s->packets.end - at), SCAN_STEP),
	       bit = s->bit;
	const uint8_t *end = at + room - PTK_MIN(room, READ_AHEAD);
	uint64_t recent = s->recent, ip = s->packets.last_ip;
	size_t full = bit + BITS_HELD;
	uint8_t *bits = queue->bits.at;
	size_t slack = s->slack;
	struct ptk_queued_packet *item;

	PTK_RESERVE(queue->items, queue->items.count + SCAN_STEP);
	item = queue->items.at + queue->items.count;
	s->tip.tsc = s->tsc;
	s->tip.mode = s->mode;
	while (at < end) {
		size_t first, entry, count;

		if (dense)
			at += usual_timing(ptk_le(at, 8));
		first = *at;
		entry = short_packets[first];
		count = entry >> 8;

		if (entry != LONGER && !(timed && first & 1)) {
			recent = recent << count | (entry & 0xff);
			bit += count;
			slack = count ? count : slack;
			at++;
			if (__builtin_expect(bit > full, 0)) {
				store_bits(bits, full - BITS_HELD, bit, recent);
				full = bit + BITS_HELD;
			}
		} else if (tip_sizes[first]) {
			ip = ptk_packet_ip((unsigned)first >> 5,
					   ptk_le(at + 1, 8), ip);
			at += tip_sizes[first];
			*item = s->tip;
			item->target = ip;
			item->bit = (uint32_t)bit;
			item->end = (uint32_t)(at - start);
			item++->slack = (uint8_t)slack;
		} else if (!timed &&
			   (first == 0x59 || is_long_cyc(ptk_le(at, 4)))) {
			at += 2; /* or an MTC */
			s->dense |= first != 0x59;
		} else {
			break;
		}
	}
	store_bits(bits, full - BITS_HELD, bit, recent);
	if (timed && bit != s->bit)
		mark_time(s);
	queue->items.count = (size_t)(item - queue->items.at);
	s->packets.at = at;
	s->packets.last_ip = ip;
	s->bit = bit;
	s->recent = recent;
	s->slack = (uint8_t)slack;
}

static bool anything_open(const struct scan *s)
{
	return s->new_mode || s->aborted || s->overflowed || s->paged ||
	       s->announced || s->interrupted || s->packets.item_size;
}

static void close_all(struct scan *s)
{
	s->new_mode = s->aborted = s->overflowed = s->paged = false;
	s->announced = s->interrupted = false;
}

static void announce(struct scan *s, enum ptk_item_type type)
{
	s->announced = true;
	s->announced_type = type;
}

static bool take_target(struct scan *s, const struct ptk_packet *packet)
{
	bool off = packet->type == PTK_PACKET_PGD;
	enum ptk_item_type type = packet->type == PTK_PACKET_PGE ? PTK_ITEM_ON :
				  s->interrupted ? PTK_ITEM_ASYNC :
				  off		 ? PTK_ITEM_OFF :
				  s->new_mode	 ? PTK_ITEM_TIP_MODE :
						   PTK_ITEM_TIP;
	struct ptk_queued_packet *item;

	if ((!off && !packet->has_ip) ||
	    (type == PTK_ITEM_ON && s->interrupted))
		return false;
	/* MODE.TSX announces a FUP only while tracing is on. */
	s->queue->peculiar |=
		type != PTK_ITEM_ON && (s->overflowed || s->announced ||
					(s->aborted && !s->interrupted));
	item = add_item(s, type);
	item->target = packet->value;
	item->has_target = packet->has_ip;
	item->ip = s->interrupted_ip;
	item->has_ip = s->interrupted;
	item->off = off;
	item->abort = s->aborted;
	close_all(s);
	return true;
}

static bool take_fup(struct scan *s, const struct ptk_packet *packet)
{
	struct ptk_queued_packet *item;

	if (!packet->has_ip)
		return false;
	if (s->overflowed) {
		s->queue->peculiar |= s->new_mode || s->announced;
		item = add_item(s, PTK_ITEM_ON);
		item->target = packet->value;
		item->has_target = true;
		close_all(s);
	} else if (s->announced ||
		   (s->new_mode && (!s->interrupted || s->queue->foreign))) {
		/* With event tracing, MODE.Exec has a FUP when IF changes. */
		s->queue->foreign |= !s->announced;
		item = add_item(s,
				s->announced ? s->announced_type : PTK_ITEM_AT);
		item->ip = packet->value;
		item->has_ip = true;
		s->announced = s->new_mode = s->paged = false;
	} else if (s->interrupted && !s->queue->foreign) {
		return false;
	} else {
		/* Events are traced while branches are not, with no TIP. */
		s->interrupted = true;
		s->interrupted_ip = packet->value;
	}
	return true;
}

static void take_overflow(struct scan *s)
{
	const struct pt_errata *errata = &s->clock.setup->errata;

	s->queue->peculiar |=
		anything_open(s) || errata->apl11 || errata->apl12;
	add_item(s, PTK_ITEM_OVERFLOW);
	close_all(s);
	s->overflowed = true;
}

/* The FUP after a CFE for an interrupt, SIPI, INIT, VM exit, shutdown or user
 * interrupt is the one that the transfer has anyway. */
static bool has_own_fup(const struct ptk_packet *packet)
{
	const unsigned asynchronous = 1 << 1 | 1 << 3 | 1 << 5 | 1 << 6 |
				      1 << 8 | 1 << 9 | 1 << 10 | 1 << 12;

	return packet->has_ip && (packet->type != PTK_PACKET_CFE ||
				  !(asynchronous >> packet->value & 1));
}

static void take_foreign(struct scan *s, const struct ptk_packet *packet)
{
	struct ptk_packet_queue *queue = s->queue;

	queue->foreign = true;
	if (packet->type == PTK_PACKET_BBP)
		s->pebs_block = (uint8_t)packet->value;
	if (packet->type == PTK_PACKET_BIP)
		*PTK_PUSH(queue->pebs) =
			(struct ptk_pebs_item){ .value = packet->value,
						.tsc = s->tsc,
						.narrow =
							s->mode != PTK_MODE_64,
						.block = s->pebs_block,
						.id = (uint8_t)packet->extra };
	if (packet->type == PTK_PACKET_BEP && queue->pebs.count) {
		struct ptk_pebs_item *last =
			&queue->pebs.at[queue->pebs.count - 1];

		last->last = true;

		last->end = (uint32_t)(s->packets.at - s->start);
	}
	if (has_own_fup(packet))
		announce(s, PTK_ITEM_AT);
}

static void drop_open_pebs_record(struct ptk_packet_queue *queue)
{
	while (queue->pebs.count && !queue->pebs.at[queue->pebs.count - 1].last)
		queue->pebs.count--;
}

/* Returns false for a packet that cannot stand here. */
static bool take_packet(struct scan *s, const struct ptk_packet *packet)
{
	s->queue->peculiar |= packet->reserved;
	switch (packet->type) {
	case PTK_PACKET_TNT:
		if (s->interrupted)
			return false;
		s->paged = false;
		s->queue->peculiar |= anything_open(s) || !packet->extra;
		add_bits(s, packet->value, packet->extra);
		return true;
	case PTK_PACKET_TIP:
	case PTK_PACKET_PGE:
	case PTK_PACKET_PGD:
		return take_target(s, packet);
	case PTK_PACKET_FUP:
		return take_fup(s, packet);
	case PTK_PACKET_MODE_EXEC:
		s->mode = packet->value & 3;
		s->new_mode = true;
		return s->mode < PTK_MODES;
	case PTK_PACKET_MODE_TSX:
		s->aborted = packet->value & 2;
		s->queue->peculiar |=
			s->interrupted ||
			(s->aborted && s->clock.setup->errata.bdm64);
		if (!s->aborted)
			announce(s, PTK_ITEM_AT);
		return true;
	case PTK_PACKET_PTW:
		s->queue->peculiar |= s->interrupted;
		if (packet->has_ip)
			announce(s, PTK_ITEM_PTWRITE);
		else
			add_item(s, PTK_ITEM_PTWRITE);
		return true;
	case PTK_PACKET_EXSTOP:
		if (packet->has_ip)
			announce(s, PTK_ITEM_AT);
		return true;
	case PTK_PACKET_PIP:
	case PTK_PACKET_VMCS:
		s->paged = true;
		return true;
	case PTK_PACKET_OVF:
		drop_open_pebs_record(s->queue);
		take_overflow(s);
		return true;
	case PTK_PACKET_PSB:
	case PTK_PACKET_PSBEND:
		return false;
	default:
		if (packet->type >= PTK_PACKET_BBP) {
			take_foreign(s, packet);
		} else if (s->timed) {
			ptk_clock_take(&s->clock, packet);
			s->tsc = s->clock.tsc;
		}
		return true;
	}
}

static PTK_SHIFTING enum ptk_item_type scan_body(struct scan *s, bool continued)
{
	for (;;) {
		struct ptk_packet packet;

		if (!anything_open(s) && s->timed)
			scan_common_packets(s, true, false);
		else if (!anything_open(s) && s->dense)
			scan_common_packets(s, false, true);
		else if (!anything_open(s))
			scan_common_packets(s, false, false);
		switch (ptk_packets_next(&s->packets, &packet)) {
		case PTK_PACKET_READ:
			if (take_packet(s, &packet))
				break;
			return PTK_ITEM_INVALID;
		case PTK_PACKET_END:
			return PTK_ITEM_END;
		case PTK_PACKET_CUT:
			return continued ? PTK_ITEM_INVALID : PTK_ITEM_END;
		default:
			return PTK_ITEM_INVALID;
		}
	}
}

void ptk_packet_queue_scan(struct ptk_packet_queue *queue,
			   const struct ptk_setup *setup,
			   const struct ptk_period *period, bool timed)
{
	struct scan s = {
		.queue = queue,
		.start = period->data,
		.packets = ptk_packets_of(setup, period->data, period->size),
		.clock = { .setup = setup },
		.timed = timed,
		.tip = { .type = PTK_ITEM_TIP, .has_target = true },
	};
	enum ptk_item_type end = PTK_ITEM_INVALID;
	struct ptk_psb psb;

	/* No packet holds more than eight bits a byte. */
	PTK_RESERVE(queue->bits, period->size + 16);
	memset(queue->bits.at, 0, 8);
	queue->items.count = queue->marks.count = queue->pebs.count = 0;
	queue->foreign = false;
	if (period->continued && period->next.tsc >= period->psb.tsc)
		s.clock.ceiling = period->next.tsc;

	if (!ptk_psb_read(&s.packets, &s.clock, &psb) && !psb.valid &&
	    !period->continued)
		end = PTK_ITEM_END;
	s.tsc = s.marked_tsc = psb.tsc;
	s.mode = (uint8_t)psb.mode;
	queue->peculiar = psb.peculiar;
	if (psb.valid)
		end = scan_body(&s, period->continued);
	add_item(&s, end);
	*PTK_PUSH(queue->marks) = (struct ptk_mark){ UINT32_MAX, 0 };
	drop_open_pebs_record(queue);
}

void ptk_packet_queue_clear(struct ptk_packet_queue *queue)
{
	free(queue->bits.at);
	free(queue->items.at);
	free(queue->marks.at);
	free(queue->pebs.at);
	*queue = (struct ptk_packet_queue){ 0 };
}
