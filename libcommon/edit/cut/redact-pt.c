/* redact-pt.c - take the data values out of PT. */
#include "edit/cut/redact-pt.h"

#include "x86/pebs/record.h"
#include "chunk/pt-packet.h"

#include <stdlib.h>

#define LONGEST_PACKET ((size_t)PTK_PSB_SIZE)
#define OPCODE_SIZE ((size_t)2)

struct stream {
	uint64_t position; /* that the next chunk has, if none is lost */
	bool synced;
	unsigned block, item_size;
	uint8_t tail[LONGEST_PACKET]; /* of a packet that the next chunk ends */
	size_t tail_size;
};

static void keep_tail(struct stream *s, const uint8_t *from, const uint8_t *end)
{
	s->tail_size = (size_t)(end - from);
	memcpy(s->tail, from, s->tail_size);
}

/* Blanks the bytes up to the next PSB, and returns it, or else end. */
static uint8_t *skip_to_psb(struct stream *s, uint8_t *at, uint8_t *end)
{
	size_t size = (size_t)(end - at);
	uint8_t *psb = at + ptk_packet_find_psb(at, size, 0, true);
	uint8_t *stop = psb;

	s->synced = psb < end;
	s->item_size = 0;
	if (!s->synced) {
		while (stop > at && stop > end - (LONGEST_PACKET - 1) &&
		       (stop[-1] & 0x7f) == 0x02)
			stop--;
		keep_tail(s, stop, end);
	}
	memset(at, 0, (size_t)(stop - at));
	return psb;
}

static void blank(struct stream *s, uint8_t *at,
		  const struct ptk_packet *packet)
{
	if (packet->type == PTK_PACKET_BBP)
		s->block = (unsigned)packet->value;
	else if (packet->type == PTK_PACKET_PTW)
		memset(at + OPCODE_SIZE, 0, packet->size - OPCODE_SIZE);
	else if (packet->type == PTK_PACKET_BIP &&
		 ptk_pebs_item_is_register(s->block, (unsigned)packet->extra))
		memset(at, 0, packet->size);
}

/* Zeros follow end, so that a packet which it cuts can still be told. Returns
 * where the packets stop. */
static uint8_t *blank_packets(struct stream *s, uint8_t *at, uint8_t *end,
			      bool skd007)
{
	struct ptk_packets p = { .at = at, .skd007 = skd007 };
	struct ptk_packet packet;

	for (; at < end; at += packet.size) {
		enum ptk_packet_result rc;

		p.end = end;
		p.item_size = s->item_size;
		rc = ptk_packets_next(&p, &packet);
		if (rc == PTK_PACKET_CUT && at >= end - LONGEST_PACKET) {
			keep_tail(s, at, end);
			p.end = end + LONGEST_PACKET;
			if (ptk_packets_next(&p, &packet) == PTK_PACKET_READ)
				blank(s, at, &packet);
			break;
		}
		if (rc != PTK_PACKET_READ) {
			/* Its start stays, so that it still reads as a gap. */
			s->synced = false;
			return PTK_MIN(at + OPCODE_SIZE, end);
		}
		s->item_size = p.item_size;
		blank(s, at, &packet);
	}
	return end;
}

void ptk_pt_redact(struct ptk_pt_redactor *r, struct ptk_chunk *chunk)
{
	struct stream *s = ptk_map_get(&r->streams, chunk->stream);
	uint8_t *at, *end;

	if (!s) {
		s = PTK_NEW(struct stream);
		ptk_map_put(&r->streams, chunk->stream, s);
	}
	if (chunk->position != s->position)
		*s = (struct stream){ 0 };
	r->bytes.len = 0;
	ptk_buf_zeros(&r->bytes, LONGEST_PACKET);
	ptk_buf_add(&r->bytes, s->tail, s->tail_size);
	ptk_buf_add(&r->bytes, chunk->data, chunk->size);
	ptk_buf_zeros(&r->bytes, LONGEST_PACKET);
	at = (uint8_t *)r->bytes.data + LONGEST_PACKET;
	chunk->data = at + s->tail_size;
	end = at + s->tail_size + chunk->size;
	s->tail_size = 0;
	while (at < end)
		at = s->synced ? blank_packets(s, at, end, r->skd007) :
				 skip_to_psb(s, at, end);
	s->position = chunk->position + chunk->size;
	if (chunk->flags & PTK_CHUNK_LAST)
		*s = (struct stream){ 0 };
}

void ptk_pt_redactor_clear(struct ptk_pt_redactor *r)
{
	ptk_map_clear(&r->streams, free);
	ptk_buf_free(&r->bytes);
}
