/* packet-rules.c - what each packet means, after those that came before it. */
#include "x86/pt/packet-rules.h"

#define SHORT_TNT_BITS 6U

static struct ptk_queued_packet *add_item(struct ptk_packet_scan *s,
					  enum ptk_item_type type)
{
	struct ptk_queued_packet *item = PTK_PUSH(s->queue->items);

	*item = (struct ptk_queued_packet){
		.type = (uint8_t)type,
		.tsc = s->tsc,
		.end = (uint32_t)ptk_packet_scan_offset(s),
		.mode = s->mode,
	};
	return item;
}

/* Spreads the outcomes over the packet's own bytes, as short TNT packets. All
 * but the first have bit 0 set. */
static void add_bits(struct ptk_packet_scan *s, const struct ptk_packet *packet)
{
	size_t at = ptk_packet_scan_offset(s) - packet->size;
	uint64_t left = packet->extra;

	for (unsigned i = 0; i < packet->size; i++, at++) {
		uint64_t count = PTK_MIN(left, SHORT_TNT_BITS);
		uint64_t stop = (uint64_t)1 << count;

		left -= count;
		s->queue->bytes[at] =
			(uint8_t)((stop | (packet->value >> left & (stop - 1)))
					  << 1 |
				  !!i);
		s->queue->windows[at / PTK_WINDOW].tnt |= 1ULL
							  << at % PTK_WINDOW;
	}
}

static void take_timing(struct ptk_packet_scan *s,
			const struct ptk_packet *packet)
{
	if (!s->timed) {
		s->has_timing |= packet->type == PTK_PACKET_MTC ||
				 packet->type == PTK_PACKET_CYC;
		return;
	}
	ptk_clock_take(&s->clock, packet);
	if (s->tsc != s->clock.tsc)
		*PTK_PUSH(s->queue->marks) =
			(struct ptk_mark){ ptk_packet_scan_offset(s),
					   s->clock.tsc };
	s->tsc = s->clock.tsc;
}

static void close_all(struct ptk_packet_scan *s)
{
	s->new_mode = s->aborted = s->overflowed = s->paged = false;
	s->announced = s->interrupted = false;
}

static void announce(struct ptk_packet_scan *s, enum ptk_item_type type)
{
	s->announced = true;
	s->announced_type = type;
}

static bool take_target(struct ptk_packet_scan *s,
			const struct ptk_packet *packet)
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

static bool take_fup(struct ptk_packet_scan *s, const struct ptk_packet *packet)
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

static void take_overflow(struct ptk_packet_scan *s)
{
	const struct pt_errata *errata = &s->clock.setup->errata;

	s->queue->peculiar |=
		ptk_packet_scan_is_open(s) || errata->apl11 || errata->apl12;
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

static void take_foreign(struct ptk_packet_scan *s,
			 const struct ptk_packet *packet)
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
		last->end = (uint32_t)ptk_packet_scan_offset(s);
	}
	if (has_own_fup(packet))
		announce(s, PTK_ITEM_AT);
}

static void drop_open_pebs_record(struct ptk_packet_queue *queue)
{
	while (queue->pebs.count && !queue->pebs.at[queue->pebs.count - 1].last)
		queue->pebs.count--;
}

/* Reads the sequence of the PSB that was just passed into s->psb. Where tracing
 * is off and has no TSC, one such sequence mostly has the bytes of the last. */
static void read_psb(struct ptk_packet_scan *s)
{
	const uint8_t *start = s->packets.at - PTK_PSB_SIZE;
	struct ptk_clock clock = { .setup = s->clock.setup };

	if (s->psb.valid && !s->psb.on && !s->psb.ip &&
	    s->psb_size <= (size_t)(s->packets.end - start) &&
	    memcmp(start, s->psb_bytes, s->psb_size) == 0) {
		s->packets.at = start + s->psb_size;
		return;
	}
	s->packets.at = s->psb_bytes = start;
	ptk_psb_read(&s->packets, &clock, &s->psb);
	s->psb_size = (size_t)(s->packets.at - start);
}

/* Periods are joined on the strength of the times at their two ends, so a PSB
 * between them must have a time between those. */
static bool take_psb(struct ptk_packet_scan *s)
{
	const uint64_t first = s->period->psb.tsc, last = s->period->next.tsc;
	const size_t start = ptk_packet_scan_offset(s) - PTK_PSB_SIZE;
	const struct ptk_psb *psb = &s->psb;
	struct ptk_queued_packet *item;

	read_psb(s);
	if (!psb->valid || psb->peculiar || psb->overflow ||
	    !psb->tsc != !first || psb->tsc < first || psb->tsc > last)
		return false;
	close_all(s);
	s->mode = (uint8_t)psb->mode;
	item = add_item(s, PTK_ITEM_PSB);
	item->end = (uint32_t)start;
	item->has_ip = psb->on;
	item->ip = psb->ip;
	return true;
}

bool ptk_packet_scan_take(struct ptk_packet_scan *s,
			  const struct ptk_packet *packet)
{
	s->queue->peculiar |= packet->reserved;
	switch (packet->type) {
	case PTK_PACKET_TNT:
		if (s->interrupted)
			return false;
		s->paged = false;
		s->queue->peculiar |=
			ptk_packet_scan_is_open(s) || !packet->extra;
		add_bits(s, packet);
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
		return s->period->joined && take_psb(s);
	case PTK_PACKET_PSBEND:
		return false;
	default:
		if (packet->type >= PTK_PACKET_BBP)
			take_foreign(s, packet);
		else
			take_timing(s, packet);
		return true;
	}
}

void ptk_packet_scan_end(struct ptk_packet_scan *s, enum ptk_item_type type)
{
	add_item(s, type);
	drop_open_pebs_record(s->queue);
}
