/* packet-queue.h - a period's packets, sorted into the queues that a walk
 * consumes.
 *
 * TNT bits and everything else are separate queues, since the hardware may
 * defer a TIP past later bits. Timing packets leave only marks, so they do
 * not break up a run of bits.
 */
#ifndef PTK_X86_PT_PACKET_QUEUE_H
#define PTK_X86_PT_PACKET_QUEUE_H

#include "x86/pt/byte-scan.h"
#include "x86/pt/period.h"

/* Compiles a function twice, for the loader to pick the one with BMI2, whose
 * shifts take their count from any register. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define PTK_SHIFTING __attribute__((target_clones("bmi2", "default")))
#else
#define PTK_SHIFTING
#endif

enum ptk_item_type {
	PTK_ITEM_TIP, /* a branch went to target */
	PTK_ITEM_TIP_MODE, /* the same, and the mode changed */
	PTK_ITEM_ON, /* tracing starts at target */
	PTK_ITEM_OFF, /* a branch stops it */
	PTK_ITEM_ASYNC, /* before the instruction at ip, control went to target
			 */
	PTK_ITEM_AT, /* execution reached ip */
	PTK_ITEM_PTWRITE, /* it passed a PTWRITE: the one at ip, or the next */
	PTK_ITEM_OVERFLOW,
	/* A joined period starts; if has_ip, tracing is on there. */
	PTK_ITEM_PSB,
	/* The last item is one of these. */
	PTK_ITEM_END,
	PTK_ITEM_INVALID, /* a packet that is unknown or out of place */
};

struct ptk_queued_packet {
	uint64_t target;
	uint32_t bit; /* how many TNT bits came before it */
	uint32_t
		end; /* the offset after its last packet; of a PSB, before it */
	uint8_t type;
	uint8_t mode; /* at the target */
	bool has_target;
	bool off; /* tracing stops */
	bool has_ip;
	bool abort; /* of an ASYNC */
	uint64_t ip;
	uint64_t tsc;
};

/* The type, mode and has_target, to be compared at once. */
static inline uint32_t ptk_item_kind(const struct ptk_queued_packet *item)
{
	return (uint32_t)ptk_le(&item->type, 4) & 0xffffff;
}

/* The bits from this one on came at this time. */
struct ptk_mark {
	uint64_t bit, tsc;
};

/* One value of a PEBS record that was written into the trace. */
struct ptk_pebs_item {
	uint64_t value;
	uint64_t tsc;
	uint32_t end; /* the offset after its packet */
	uint8_t block, id;
	bool narrow; /* the code is not 64-bit */
	bool last; /* of its record */
};

/* All zero is empty. Its buffers serve one period after another. */
struct ptk_packet_queue {
	struct ptk_tnt_bits tnt;
	PTK_VEC(struct ptk_queued_packet) items;
	PTK_VEC(struct ptk_mark)
	marks; /* ends with one that is never reached */
	PTK_VEC(struct ptk_pebs_item) pebs;
	bool foreign; /* it has packets that libipt does not know */
	bool peculiar; /* it has a sequence that is left to libipt */

	/* A copy of the period, with each long TNT rewritten as short ones. */
	uint8_t *bytes;
	struct ptk_byte_window *windows;
	size_t window_room; /* of these two and of tnt */
};

/* Makes room for that many windows of bytes; what they held is lost. */
void ptk_packet_queue_reserve(struct ptk_packet_queue *queue, size_t windows);
void ptk_packet_queue_clear(struct ptk_packet_queue *queue);

/* A TIP may be deferred past the bits of one TNT packet. Returns whether those
 * from number bit up to the item are in one; there must be some. */
bool ptk_packet_queue_defers(const struct ptk_packet_queue *queue,
			     const struct ptk_queued_packet *item, size_t bit);

/* At least 56 bits, from this one on, with the oldest at the top. */
static inline uint64_t ptk_packet_queue_peek(const uint8_t *bits, size_t bit)
{
	return __builtin_bswap64(ptk_le(bits + bit / 8, 8)) << bit % 8;
}

#endif
