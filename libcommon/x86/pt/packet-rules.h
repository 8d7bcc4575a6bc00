/* packet-rules.h - the state of a scan that fills a packet queue, and what each
 * packet does to it. */
#ifndef PTK_X86_PT_PACKET_RULES_H
#define PTK_X86_PT_PACKET_RULES_H

#include "x86/pt/packet-queue.h"

/* Until it ends, marks hold offsets and items have no bit. */
struct ptk_packet_scan {
	struct ptk_packet_queue *queue;
	const struct ptk_period *period;
	struct ptk_packets packets; /* in queue->bytes */
	struct ptk_clock clock;
	bool timed;
	bool has_timing; /* an untimed scan has met an MTC or a CYC */
	uint64_t tsc;
	uint8_t mode, pebs_block;
	/* The last PSB sequence inside a joined period. */
	struct ptk_psb psb;
	const uint8_t *psb_bytes;
	size_t psb_size;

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

static inline bool ptk_packet_scan_is_open(const struct ptk_packet_scan *s)
{
	return s->new_mode || s->aborted || s->overflowed || s->paged ||
	       s->announced || s->interrupted || s->packets.item_size;
}

static inline size_t ptk_packet_scan_offset(const struct ptk_packet_scan *s)
{
	return (size_t)(s->packets.at - s->queue->bytes);
}

/* Takes the packet that was just read. Returns false if it cannot stand here.
 */
bool ptk_packet_scan_take(struct ptk_packet_scan *s,
			  const struct ptk_packet *packet);
/* Adds the last item. */
void ptk_packet_scan_end(struct ptk_packet_scan *s, enum ptk_item_type type);

#endif
