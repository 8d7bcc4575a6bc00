/* pt-packet.c - split Intel PT bytes into packets. */
#include "chunk/pt-packet.h"

#define EXTENDED 0x02

static const uint8_t psb[PTK_PSB_SIZE] = {
	2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
};

struct layout {
	uint8_t type, size;
	uint8_t start, length; /* of the value */
};

/* By the byte after EXTENDED. Bit 7 of PTW, EXSTOP and BEP announces a FUP. */
static const struct layout extended[256] = {
	[0x03] = { PTK_PACKET_CBR, 4, 2, 1 },
	[0x12] = { PTK_PACKET_PTW, 6, 2, 4 },
	[0x92] = { PTK_PACKET_PTW, 6, 2, 4 },
	[0x32] = { PTK_PACKET_PTW, 10, 2, 8 },
	[0xb2] = { PTK_PACKET_PTW, 10, 2, 8 },
	[0x13] = { PTK_PACKET_CFE, 4, 2, 1 },
	[0x22] = { PTK_PACKET_PWRE, 4, 2, 2 },
	[0x23] = { PTK_PACKET_PSBEND, 2, 2, 0 },
	[0x33] = { PTK_PACKET_BEP, 2, 2, 0 },
	[0xb3] = { PTK_PACKET_BEP, 2, 2, 0 },
	[0x43] = { PTK_PACKET_PIP, 8, 2, 6 },
	[0x53] = { PTK_PACKET_EVD, 11, 3, 8 },
	[0x62] = { PTK_PACKET_EXSTOP, 2, 2, 0 },
	[0xe2] = { PTK_PACKET_EXSTOP, 2, 2, 0 },
	[0x63] = { PTK_PACKET_BBP, 3, 2, 1 },
	[0x73] = { PTK_PACKET_TMA, 7, 2, 2 },
	[0x82] = { PTK_PACKET_PSB, PTK_PSB_SIZE, 2, 0 },
	[0x83] = { PTK_PACKET_STOP, 2, 2, 0 },
	[0xa2] = { PTK_PACKET_PWRX, 7, 2, 5 },
	[0xa3] = { PTK_PACKET_TNT, 8, 2, 6 },
	[0xc2] = { PTK_PACKET_MWAIT, 10, 2, 8 },
	[0xc3] = { PTK_PACKET_MNT, 11, 3, 8 },
	[0xc8] = { PTK_PACKET_VMCS, 7, 2, 5 },
	[0xf3] = { PTK_PACKET_OVF, 2, 2, 0 },
};

const char *ptk_packet_name(enum ptk_packet_type type)
{
	static const char *const names[PTK_PACKET_TYPES] = {
		"pad",	"tnt",	     "tip",	 "tip.pge", "tip.pgd",
		"fup",	"mode.exec", "mode.tsx", "tsc",	    "mtc",
		"cyc",	"tma",	     "cbr",	 "psb",	    "psbend",
		"ovf",	"tracestop", "pip",	 "vmcs",    "mnt",
		"ptw",	"exstop",    "mwait",	 "pwre",    "pwrx",
		"bbp",	"bip",	     "bep",	 "cfe",	    "evd",
		"trig",
	};

	return names[type];
}

size_t ptk_packet_find_psb(const void *bytes, size_t size, size_t from,
			   bool final)
{
	const uint8_t *data = bytes, *at;
	size_t left;

	if (from >= size ||
	    !(at = memmem(data + from, size - from, psb, sizeof(psb))))
		return size;
	/* The packet before may end in the same two bytes, but no packet after
	 * starts with them. So the PSB is the end of the run. */
	for (left = size - (size_t)(at - data); left >= PTK_PSB_SIZE + 2;
	     left -= 2)
		if (memcmp(data + size - left + PTK_PSB_SIZE, psb, 2) != 0)
			return size - left;
	return final ? size - left : size;
}

/* A load of a fixed size is several times quicker. */
PTK_INLINE uint64_t value_of(const struct ptk_packets *p, struct layout layout)
{
	const uint8_t *at = p->at + layout.start;

	if (p->end - at < 8)
		return ptk_le(at, layout.length);
	return ptk_le(at, 8) &
	       ~(UINT64_MAX << 4 * layout.length << 4 * layout.length);
}

PTK_INLINE enum ptk_packet_result take(const struct ptk_packets *p,
				       struct layout layout,
				       struct ptk_packet *packet)
{
	if (!layout.size)
		return PTK_PACKET_INVALID;
	if (p->end - p->at < layout.size)
		return PTK_PACKET_CUT;
	*packet = (struct ptk_packet){ .type = layout.type,
				       .size = layout.size,
				       .value = value_of(p, layout) };
	return PTK_PACKET_READ;
}

/* The outcomes stand below a stop bit, the oldest highest. */
static enum ptk_packet_result unpack_tnt(struct ptk_packet *packet,
					 uint64_t bits)
{
	if (!bits)
		return PTK_PACKET_INVALID;
	packet->extra = (uint64_t)(63 - __builtin_clzll(bits));
	packet->value = bits ^ 1ULL << packet->extra;
	return PTK_PACKET_READ;
}

static enum ptk_packet_result read_extended(struct ptk_packets *p,
					    struct ptk_packet *packet)
{
	const uint8_t *at = p->at;
	enum ptk_packet_result result =
		p->end - at < 2 ? PTK_PACKET_CUT :
				  take(p, extended[at[1]], packet);

	if (result != PTK_PACKET_READ)
		return result;
	switch (packet->type) {
	case PTK_PACKET_TNT:
		return unpack_tnt(packet, packet->value);
	case PTK_PACKET_PSB:
		if (memcmp(at, psb, sizeof(psb)) != 0)
			return PTK_PACKET_INVALID;
		p->last_ip = 0;
		break;
	case PTK_PACKET_MNT:
		return at[2] == 0x88 ? result : PTK_PACKET_INVALID;
	case PTK_PACKET_TMA:
		packet->extra = ptk_le(at + 5, 2) & 0x1ff;
		packet->reserved = at[4] || at[6] > 1;
		break;
	case PTK_PACKET_PTW:
	case PTK_PACKET_EXSTOP:
	case PTK_PACKET_BEP:
		packet->has_ip = at[1] >> 7;
		break;
	case PTK_PACKET_BBP:
		p->item_size = at[2] >> 7 ? 4 : 8;
		packet->value &= 0x1f;
		break;
	case PTK_PACKET_CFE:
		packet->has_ip = at[2] >> 7;
		packet->value &= 0x1f;
		packet->extra = at[3];
		break;
	case PTK_PACKET_EVD:
		packet->extra = at[2] & 0x3f;
		break;
	default:
		break;
	}
	return result;
}

static enum ptk_packet_result read_ip(struct ptk_packets *p,
				      enum ptk_packet_type type,
				      struct ptk_packet *packet)
{
	unsigned form = *p->at >> 5;
	uint8_t size = (uint8_t)PTK_PACKET_IP_SIZE(form);
	enum ptk_packet_result result = take(
		p,
		(struct layout){ (uint8_t)type, size, 1, (uint8_t)(size - 1) },
		packet);

	if (result == PTK_PACKET_READ && form) {
		p->last_ip = ptk_packet_ip(form, packet->value, p->last_ip);
		packet->value = p->last_ip;
		packet->has_ip = true;
	}
	return result;
}

static enum ptk_packet_result read_cyc(const struct ptk_packets *p,
				       struct ptk_packet *packet)
{
	bool more = *p->at & 4;

	*packet = (struct ptk_packet){ .type = PTK_PACKET_CYC,
				       .size = 1,
				       .value = *p->at >> 3 };
	for (unsigned shift = 5; more; shift += 7) {
		const uint8_t *at = p->at + packet->size;

		if (at == p->end)
			return PTK_PACKET_CUT;
		/* SKD007: an OVF may cut into a CYC, whose count is then lost.
		 */
		if (p->skd007 && at[0] == EXTENDED && at + 1 < p->end &&
		    at[1] == 0xf3) {
			packet->value = 0;
			break;
		}
		if (shift > 57)
			return PTK_PACKET_INVALID;
		packet->value |= (uint64_t)(*at >> 1) << shift;
		packet->size++;
		more = *at & 1;
	}
	return PTK_PACKET_READ;
}

static enum ptk_packet_result read_mode(const struct ptk_packets *p,
					struct ptk_packet *packet)
{
	enum ptk_packet_result result = take(
		p, (struct layout){ PTK_PACKET_MODE_EXEC, 2, 1, 1 }, packet);

	if (result != PTK_PACKET_READ)
		return result;
	if (packet->value >> 5 > 1)
		return PTK_PACKET_INVALID;
	if (packet->value >> 5)
		packet->type = PTK_PACKET_MODE_TSX;
	packet->value &= 7;
	return result;
}

static enum ptk_packet_result read_trig(const struct ptk_packets *p,
					struct ptk_packet *packet)
{
	uint8_t flags = p->end - p->at > 1 ? p->at[1] : 0;
	uint8_t size = flags & 0x40 ? 5 : 3;
	enum ptk_packet_result result =
		take(p,
		     (struct layout){ PTK_PACKET_TRIG, size, 1,
				      (uint8_t)(size - 1) },
		     packet);

	packet->has_ip = flags >> 7;
	return result;
}

static enum ptk_packet_result read_item(const struct ptk_packets *p,
					struct ptk_packet *packet)
{
	uint8_t length = (uint8_t)p->item_size;
	enum ptk_packet_result result =
		take(p,
		     (struct layout){ PTK_PACKET_BIP, (uint8_t)(length + 1), 1,
				      length },
		     packet);

	packet->extra = *p->at >> 3;
	return result;
}

static enum ptk_packet_result read_packet(struct ptk_packets *p,
					  struct ptk_packet *packet)
{
	uint8_t first = *p->at;

	if (first == EXTENDED)
		return read_extended(p, packet);
	if (p->item_size && (first & 7) == 4)
		return read_item(p, packet);
	if (!(first & 1)) {
		*packet = (struct ptk_packet){ .type = first ? PTK_PACKET_TNT :
							       PTK_PACKET_PAD,
					       .size = 1 };
		return first ? unpack_tnt(packet, first >> 1) : PTK_PACKET_READ;
	}
	if (first & 2)
		return read_cyc(p, packet);
	switch (first & 0x1f) {
	case 0x0d:
		return read_ip(p, PTK_PACKET_TIP, packet);
	case 0x11:
		return read_ip(p, PTK_PACKET_PGE, packet);
	case 0x01:
		return read_ip(p, PTK_PACKET_PGD, packet);
	case 0x1d:
		return read_ip(p, PTK_PACKET_FUP, packet);
	default:
		break;
	}
	switch (first) {
	case 0x19:
		return take(p, (struct layout){ PTK_PACKET_TSC, 8, 1, 7 },
			    packet);
	case 0x59:
		return take(p, (struct layout){ PTK_PACKET_MTC, 2, 1, 1 },
			    packet);
	case 0x99:
		return read_mode(p, packet);
	case 0xd9:
		return read_trig(p, packet);
	default:
		return PTK_PACKET_INVALID;
	}
}

static bool continues_block(enum ptk_packet_type type)
{
	return ptk_packet_is_timing(type) || type == PTK_PACKET_BBP ||
	       type == PTK_PACKET_BIP || type == PTK_PACKET_MNT ||
	       type == PTK_PACKET_FUP || type == PTK_PACKET_EXSTOP ||
	       type == PTK_PACKET_PWRE || type == PTK_PACKET_PWRX;
}

enum ptk_packet_result ptk_packets_next(struct ptk_packets *p,
					struct ptk_packet *packet)
{
	enum ptk_packet_result result =
		p->at == p->end ? PTK_PACKET_END : read_packet(p, packet);

	if (result == PTK_PACKET_READ) {
		p->at += packet->size;
		if (p->item_size && !continues_block(packet->type))
			p->item_size = 0;
	}
	return result;
}

static bool is_status(enum ptk_packet_type type)
{
	return ptk_packet_is_timing(type) || type == PTK_PACKET_FUP ||
	       type == PTK_PACKET_MODE_EXEC || type == PTK_PACKET_MODE_TSX ||
	       type == PTK_PACKET_PIP || type == PTK_PACKET_VMCS ||
	       type == PTK_PACKET_MNT;
}

uint64_t ptk_packet_psb_tsc(const void *bytes, size_t size, uint64_t reference)
{
	const uint64_t lap = (uint64_t)1 << 56;
	struct ptk_packets p = { .at = bytes };
	struct ptk_packet packet;

	if (size < PTK_PSB_SIZE)
		return 0;
	p.end = p.at + size;
	p.at += PTK_PSB_SIZE;
	while (ptk_packets_next(&p, &packet) == PTK_PACKET_READ &&
	       is_status(packet.type))
		if (packet.type == PTK_PACKET_TSC)
			return packet.value +
			       (PTK_MAX(reference, packet.value) -
				packet.value + lap / 2) /
				       lap * lap;
	return 0;
}
