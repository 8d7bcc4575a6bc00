/* pt-packet.h - split Intel PT bytes into packets. */
#ifndef PTK_CHUNK_PT_PACKET_H
#define PTK_CHUNK_PT_PACKET_H

#include "base/buf.h"

#define PTK_PSB_SIZE ((size_t)16)

/* After each type: what value and extra hold. */
enum ptk_packet_type {
	PTK_PACKET_PAD,
	PTK_PACKET_TNT, /* outcomes, the newest in bit 0; how many */
	PTK_PACKET_TIP, /* these four: the whole IP, if has_ip */
	PTK_PACKET_PGE,
	PTK_PACKET_PGD,
	PTK_PACKET_FUP,
	PTK_PACKET_MODE_EXEC, /* bits 2:0 */
	PTK_PACKET_MODE_TSX, /* bit 0 in a transaction, bit 1 abort */
	PTK_PACKET_TSC,
	PTK_PACKET_MTC,
	PTK_PACKET_CYC,
	PTK_PACKET_TMA, /* crystal clock; fast counter */
	PTK_PACKET_CBR,
	PTK_PACKET_PSB,
	PTK_PACKET_PSBEND,
	PTK_PACKET_OVF,
	PTK_PACKET_STOP,
	PTK_PACKET_PIP,
	PTK_PACKET_VMCS,
	PTK_PACKET_MNT,
	PTK_PACKET_PTW,
	PTK_PACKET_EXSTOP,
	PTK_PACKET_MWAIT,
	PTK_PACKET_PWRE,
	PTK_PACKET_PWRX,
	/* libipt 2.0 knows none from here on. */
	PTK_PACKET_BBP, /* the block's type */
	PTK_PACKET_BIP, /* the item's value; its id */
	PTK_PACKET_BEP,
	PTK_PACKET_CFE, /* type; vector */
	PTK_PACKET_EVD, /* payload; type */
	PTK_PACKET_TRIG,
	PTK_PACKET_TYPES,
};

struct ptk_packet {
	enum ptk_packet_type type;
	unsigned size;
	bool has_ip; /* on other than IP packets: a FUP of its own follows */
	bool reserved; /* bits that should be clear are set */
	uint64_t value, extra;
};

/* Start it at a PSB, with the other fields zero. */
struct ptk_packets {
	const uint8_t *at, *end;
	bool skd007; /* that erratum applies */
	uint64_t last_ip;
	unsigned item_size; /* of a BIP's value; 0 outside a block */
};

enum ptk_packet_result {
	PTK_PACKET_INVALID = -2,
	PTK_PACKET_CUT = -1, /* the bytes end inside it */
	PTK_PACKET_END = 0,
	PTK_PACKET_READ = 1,
};

/* Moves on only when it returns PTK_PACKET_READ. */
enum ptk_packet_result ptk_packets_next(struct ptk_packets *p,
					struct ptk_packet *packet);

/* Moves past PAD packets. A third of a filtered trace can be those. */
static inline void ptk_packets_skip_pads(struct ptk_packets *p)
{
	for (; p->end - p->at >= 8; p->at += 8) {
		uint64_t word = ptk_le(p->at, 8);

		if (word) {
			p->at += __builtin_ctzll(word) / 8;
			return;
		}
	}
}

/* Expands the IP of a packet that starts with this byte. payload is the next
 * eight bytes; form 0 has no IP, and 5 and 7 are invalid. */
static inline uint64_t ptk_packet_ip(unsigned form, uint64_t payload,
				     uint64_t last_ip)
{
	static const uint64_t masks[8] = {
		0, 0xffff, 0xffffffff, 0, 0xffffffffffff, 0, UINT64_MAX, 0,
	};

	if (form == 3)
		return (uint64_t)((int64_t)(payload << 16) >> 16);
	return (last_ip & ~masks[form]) | (payload & masks[form]);
}

/* The size of an IP packet, or 0 if the form is invalid. */
#define PTK_PACKET_IP_SIZE(form) (0x09077531U >> (form)*4 & 15)

/* The offset of the first PSB at or after from, or size if there is none.
 * Unless final says that no bytes will follow, a PSB at the very end does not
 * count: it may be the start of a longer run of the same two bytes. */
size_t ptk_packet_find_psb(const void *bytes, size_t size, size_t from,
			   bool final);

/* The TSC among the status packets of the PSB that the bytes start with, or 0.
 * The packet lacks the top byte, so it gets the one that brings it nearest to
 * reference. */
uint64_t ptk_packet_psb_tsc(const void *bytes, size_t size, uint64_t reference);

/* In lower case. */
const char *ptk_packet_name(enum ptk_packet_type type);

/* Whether it says nothing about control flow. */
static inline bool ptk_packet_is_timing(enum ptk_packet_type type)
{
	return type == PTK_PACKET_PAD ||
	       (type >= PTK_PACKET_TSC && type <= PTK_PACKET_CBR);
}

#endif
