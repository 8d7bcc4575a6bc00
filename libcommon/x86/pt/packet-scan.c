/* packet-scan.c - sort a period's packets into the queues that a walk
 * consumes. The common ones are taken here, the rest in packet-rules.c. */
#include "x86/pt/packet-scan.h"

#include "x86/pt/packet-rules.h"

/* A TIP, TIP.PGE or TIP.PGD. */
struct ip_form {
	uint64_t kept; /* the bits of the last IP that stay */
	/* As in an item. */
	uint8_t type, mode;
	bool has_target, off;
	int32_t target_mask; /* all ones, or 0 without a target */
};

#define FORM(opcode, item, form, bits)                                         \
	[(form) << 5 | (opcode)] = { bits,                                     \
				     item,                                     \
				     0,                                        \
				     (form) > 0,                               \
				     (item) == PTK_ITEM_OFF,                   \
				     -((form) > 0) }
#define FORMS(opcode, item)                                                    \
	FORM(opcode, item, 1, ~0xffffULL),                                     \
		FORM(opcode, item, 2, ~0xffffffffULL),                         \
		FORM(opcode, item, 3, 0)

/* By the first byte, for the usual forms of IP. All zero for other packets. */
static const struct ip_form ip_forms[256] = {
	FORMS(0x0d, PTK_ITEM_TIP),
	FORMS(0x11, PTK_ITEM_ON),
	FORMS(0x01, PTK_ITEM_OFF),
	FORM(0x01, PTK_ITEM_OFF, 0, UINT64_MAX),
};

/* The size of one of those. The next packet waits for it, so it is no lookup.
 */
static inline size_t ip_packet_size(size_t first)
{
	return first >> 4 | 1;
}

/* Given the bytes that would start a packet of two, returns those that end one.
 * In each run of set bits the first, the third and so on do start one. Adding a
 * run's first bit clears the run, which is done for those that start at an odd
 * position. */
static inline uint64_t second_bytes(uint64_t pairs)
{
	const uint64_t even = 0x5555555555555555, follows = pairs << 1;
	uint64_t odd_starts = pairs & ~even & ~follows;

	return (even ^ (odd_starts + pairs) << 1) & follows;
}

/* Takes the packets that make up nearly all of a trace, up to any other. Only
 * those with an IP cost an iteration. Nothing may be open. If the last
 * packet is cut short, this ends past the bytes. */
PTK_INLINE void scan_common_packets(struct ptk_packet_scan *s, bool skip_timing)
{
	struct ptk_packet_queue *queue = s->queue;
	struct ptk_queued_packet *item = queue->items.at + queue->items.count;
	const uint64_t mode = (uint64_t)s->mode << 8, tsc = s->tsc;
	size_t at = ptk_packet_scan_offset(s), base = at - at % PTK_WINDOW;
	struct ptk_byte_window *w = &queue->windows[base / PTK_WINDOW];
	const uint8_t *bytes = queue->bytes + base;
	uint64_t ip = s->packets.last_ip, next;

	for (at -= base;; w++, base += PTK_WINDOW, bytes += PTK_WINDOW) {
		const uint64_t pairs = skip_timing ? w->pairs : 0;
		const uint64_t stops =
			w->others & ~(skip_timing ? w->timing : 0);
		uint64_t rest = UINT64_MAX << at, passed = 0;

		for (;;) {
			const struct ip_form *form;
			uint64_t kind, payload;
			size_t size;

			rest &= ~second_bytes(pairs & rest);
			next = stops & rest;
			passed |= rest & (next ^ (next - 1));
			if (!next)
				break;
			at = (unsigned)__builtin_ctzll(next);
			form = &ip_forms[bytes[at]];
			kind = ptk_le(&form->type, 4);
			if (!kind)
				break;
			size = ip_packet_size(bytes[at]);
			rest = (next | -next) << size;
			payload =
				(uint64_t)((int64_t)ptk_le(bytes + at - 1, 8) >>
					   16);
			ip = payload ^ ((payload ^ ip) & form->kept);
			at += size;
			kind |= mode;
			item->target = ip & (uint64_t)form->target_mask;
			item->end = (uint32_t)(base + at);
			memcpy(&item->type, &kind, sizeof(kind));
			item++->tsc = tsc;
		}
		w->tnt |= passed & ~w->others;
		if (next)
			break;
		at = PTK_MAX(at, PTK_WINDOW + ((pairs & rest) >> 63)) -
		     PTK_WINDOW;
	}
	s->packets.at = bytes + at;
	s->packets.last_ip = ip;
	queue->items.count = (size_t)(item - queue->items.at);
}

static PTK_SHIFTING void scan_flow_packets(struct ptk_packet_scan *s)
{
	scan_common_packets(s, false);
}

static PTK_SHIFTING void scan_past_timing(struct ptk_packet_scan *s)
{
	scan_common_packets(s, true);
}

static enum ptk_packet_result next_uncommon(struct ptk_packet_scan *s,
					    struct ptk_packet *packet)
{
	if (ptk_packet_scan_is_open(s))
		ptk_packets_skip_pads(&s->packets);
	else if (s->has_timing)
		scan_past_timing(s);
	else
		scan_flow_packets(s);
	if (s->packets.at <= s->packets.end)
		return ptk_packets_next(&s->packets, packet);
	s->queue->items.count--;
	s->packets.at = s->packets.end;
	return PTK_PACKET_CUT;
}

static enum ptk_item_type scan_body(struct ptk_packet_scan *s)
{
	while (s->timed || !s->queue->peculiar) {
		struct ptk_packet packet;
		enum ptk_packet_result result = next_uncommon(s, &packet);

		if (result == PTK_PACKET_END ||
		    (result == PTK_PACKET_CUT && !s->period->continued))
			return PTK_ITEM_END;
		if (result != PTK_PACKET_READ ||
		    !ptk_packet_scan_take(s, &packet))
			break;
	}
	return PTK_ITEM_INVALID;
}

/* Copies and classifies the bytes. scan_common_packets() stops at their end. */
static void load_bytes(struct ptk_packet_queue *queue,
		       const struct ptk_period *period,
		       const struct ptk_byte_scanner *scanner)
{
	const size_t size = period->size, windows = (size + 8) / PTK_WINDOW + 1;
	const uint64_t last = 1ULL << (size - 1) % PTK_WINDOW;

	ptk_packet_queue_reserve(queue, windows);
	memcpy(queue->bytes, period->data, size);
	memset(queue->bytes + size, 0,
	       windows * PTK_WINDOW + PTK_WINDOW_SLACK - size);
	scanner->classify(queue->bytes, windows, queue->windows);
	queue->windows[(size - 1) / PTK_WINDOW].timing &= ~last;
	queue->windows[(size - 1) / PTK_WINDOW].pairs &= ~last;
	queue->windows[size / PTK_WINDOW].others |= UINT64_MAX
						    << size % PTK_WINDOW;
	if (windows - 1 > size / PTK_WINDOW)
		queue->windows[windows - 1].others = UINT64_MAX;
}

/* Gives the items and the marks their places among the bits. */
static void place_among_bits(struct ptk_packet_queue *queue)
{
	const struct ptk_tnt_bits tnt = queue->tnt;
	struct ptk_queued_packet *item = queue->items.at,
				 *end = item + queue->items.count;
	struct ptk_mark *marks = queue->marks.at;
	size_t kept = 0;

	for (; item < end; item++)
		item->bit = ptk_tnt_bits_before(&tnt, item->end);
	for (size_t i = 0; i < queue->marks.count; i++) {
		uint64_t bit = ptk_tnt_bits_before(&tnt, marks[i].bit);

		kept -= kept && marks[kept - 1].bit == bit;
		marks[kept++] = (struct ptk_mark){ bit, marks[i].tsc };
	}
	queue->marks.count = kept;
	*PTK_PUSH(queue->marks) = (struct ptk_mark){ UINT32_MAX, 0 };
}

void ptk_packet_scan_period(struct ptk_packet_queue *queue,
			    const struct ptk_setup *setup,
			    const struct ptk_period *period, bool timed)
{
	const struct ptk_byte_scanner *scanner = ptk_byte_scanner_get(0);
	struct ptk_packet_scan s = {
		.queue = queue,
		.period = period,
		.clock = { .setup = setup },
		.timed = timed,
	};
	enum ptk_item_type end = PTK_ITEM_INVALID;
	struct ptk_psb psb;

	load_bytes(queue, period, scanner);
	s.packets = ptk_packets_of(setup, queue->bytes, period->size);
	PTK_RESERVE(queue->items, period->size);
	queue->items.count = queue->marks.count = queue->pebs.count = 0;
	queue->foreign = false;
	if (period->continued && period->next.tsc >= period->psb.tsc)
		s.clock.ceiling = period->next.tsc;

	if (!ptk_psb_read(&s.packets, &s.clock, &psb) && !psb.valid &&
	    !period->continued)
		end = PTK_ITEM_END;
	s.tsc = psb.tsc;
	s.mode = (uint8_t)psb.mode;
	queue->peculiar = psb.peculiar;
	if (psb.valid)
		end = scan_body(&s);
	ptk_packet_scan_end(&s, end);
	scanner->join(queue->bytes, ptk_packet_scan_offset(&s) / PTK_WINDOW + 1,
		      queue->windows, queue->tnt);
	place_among_bits(queue);
}
