/* period.c - read the two ends of a PSB period. */
#include "x86/pt/period.h"

static enum ptk_packet_result next_unpadded(struct ptk_packets *p,
					    struct ptk_packet *packet)
{
	ptk_packets_skip_pads(p);
	return ptk_packets_next(p, packet);
}

/* BDM70: just before tracing starts, a PSB may carry a FUP although tracing
 * is still off. The TIP.PGE that follows gives it away. */
static bool check_bdm70(struct ptk_packets p, struct ptk_psb *psb)
{
	enum ptk_packet_result result;
	struct ptk_packet packet;

	while ((result = next_unpadded(&p, &packet)) == PTK_PACKET_READ) {
		if (packet.type == PTK_PACKET_PGE)
			psb->on = false;
		if (!ptk_packet_is_timing(packet.type) &&
		    packet.type != PTK_PACKET_MODE_EXEC &&
		    packet.type != PTK_PACKET_MODE_TSX &&
		    packet.type != PTK_PACKET_PIP &&
		    packet.type != PTK_PACKET_VMCS)
			return true;
	}
	return result == PTK_PACKET_INVALID;
}

/* Returns false for a packet that has no place in the sequence. */
static bool take_status(const struct ptk_packet *packet, struct ptk_psb *psb)
{
	switch (packet->type) {
	case PTK_PACKET_FUP:
		psb->on = true;
		psb->ip = packet->value;
		return packet->has_ip;
	case PTK_PACKET_MODE_EXEC:
		psb->has_mode = (packet->value & 3) < PTK_MODES;
		if (psb->has_mode)
			psb->mode = packet->value & 3;
		return psb->has_mode;
	case PTK_PACKET_MODE_TSX:
	case PTK_PACKET_PIP:
	case PTK_PACKET_VMCS:
	case PTK_PACKET_MNT:
		return true;
	default:
		return ptk_packet_is_timing(packet->type);
	}
}

bool ptk_psb_read(struct ptk_packets *p, struct ptk_clock *clock,
		  struct ptk_psb *psb)
{
	enum ptk_packet_result result;
	struct ptk_packet packet;

	*psb = (struct ptk_psb){ .mode = PTK_MODE_64 };
	p->at += PTK_PSB_SIZE;
	p->last_ip = p->item_size = 0;
	while ((result = next_unpadded(p, &packet)) == PTK_PACKET_READ) {
		if (ptk_packet_is_timing(packet.type))
			ptk_clock_take(clock, &packet);
		if (!psb->tsc)
			psb->tsc = clock->tsc;
		psb->peculiar |= packet.reserved;
		if (packet.type == PTK_PACKET_OVF) {
			p->at -= packet.size;
			psb->valid = psb->overflow = true;
			return true;
		}
		if (packet.type == PTK_PACKET_PSBEND) {
			psb->valid = true;
			return !psb->on || !clock->setup->errata.bdm70 ||
			       check_bdm70(*p, psb);
		}
		if (!take_status(&packet, psb))
			return true;
	}
	return result == PTK_PACKET_INVALID;
}

void ptk_period_skip(const struct ptk_setup *setup, struct ptk_period *p,
		     size_t offset)
{
	struct ptk_clock clock = { .setup = setup };
	struct ptk_packets packets;

	p->data += offset;
	p->size -= offset;
	p->position += offset;
	p->fresh = false;
	packets = ptk_packets_of(setup, p->data, p->size + PTK_PSB_SIZE);
	ptk_psb_read(&packets, &clock, &p->psb);
}

struct ptk_period ptk_period_take(const struct ptk_setup *setup,
				  struct ptk_period *rest)
{
	struct ptk_period first = *rest;

	first.joined = false;
	if (rest->joined)
		first.size = ptk_packet_find_psb(rest->data,
						 rest->size + PTK_PSB_SIZE,
						 PTK_PSB_SIZE, true);
	if (first.size < rest->size) {
		ptk_period_skip(setup, rest, first.size);
		first.next = rest->psb;
	} else {
		first.size = rest->size;
		rest->size = 0;
	}
	return first;
}

struct ptk_tail ptk_tail_read(const struct ptk_setup *setup,
			      const uint8_t *data, size_t size)
{
	struct ptk_packets p = ptk_packets_of(setup, data, size);
	struct ptk_clock clock = { .setup = setup };
	struct ptk_tail tail = { 0 };
	struct ptk_packet packet;
	struct ptk_psb psb;

	if (!ptk_psb_read(&p, &clock, &psb) || !psb.valid)
		return tail;
	tail.idle = !psb.on;
	tail.tsc = psb.tsc;
	while (ptk_packets_next(&p, &packet) == PTK_PACKET_READ) {
		ptk_clock_take(&clock, &packet);
		if (!ptk_packet_is_timing(packet.type))
			tail.tsc = clock.tsc;
		if (packet.type == PTK_PACKET_PGD) {
			tail.idle = true;
			tail.stop = (size_t)(p.at - data);
		} else if (packet.type == PTK_PACKET_PGE ||
			   packet.type == PTK_PACKET_OVF ||
			   packet.type == PTK_PACKET_BEP) {
			tail.idle = false;
		}
	}
	return tail;
}
