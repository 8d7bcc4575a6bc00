/* packets.c - list PT packets, in the order of the file. */
#include "decode/packets.h"

#include <inttypes.h>
#include <stdlib.h>

struct listed_stream {
	struct ptk_buf bytes; /* of a packet that the last chunk cut */
	uint64_t position;
	bool synced;
	struct ptk_packets packets;
	struct ptk_clock clock;
};

struct ptk_packet_lister {
	struct ptk_session *s;
	struct ptk_map streams;
};

/* The tags for a packet's value and extra. A name with a "#" is decimal. */
static const char *const tag_names[PTK_PACKET_TYPES][2] = {
	[PTK_PACKET_TSC] = { "tsc" },
	[PTK_PACKET_MTC] = { "ctc" },
	[PTK_PACKET_CYC] = { "#cycles" },
	[PTK_PACKET_TMA] = { "ctc", "fc" },
	[PTK_PACKET_CBR] = { "#ratio" },
	[PTK_PACKET_MNT] = { "payload" },
	[PTK_PACKET_PTW] = { "payload" },
	[PTK_PACKET_MWAIT] = { "payload" },
	[PTK_PACKET_PWRE] = { "payload" },
	[PTK_PACKET_PWRX] = { "payload" },
	[PTK_PACKET_BBP] = { "#block" },
	[PTK_PACKET_BIP] = { "payload", "#id" },
	[PTK_PACKET_CFE] = { "#type", "#vector" },
	[PTK_PACKET_EVD] = { "payload", "#type" },
	[PTK_PACKET_TRIG] = { "payload" },
};

struct ptk_packet_lister *ptk_packet_lister_new(struct ptk_session *s)
{
	struct ptk_packet_lister *l = PTK_NEW(struct ptk_packet_lister);

	l->s = s;
	return l;
}

static void free_stream(void *value)
{
	struct listed_stream *st = value;

	if (st)
		ptk_buf_free(&st->bytes);
	free(st);
}

void ptk_packet_lister_free(struct ptk_packet_lister *l)
{
	if (l)
		ptk_map_clear(&l->streams, free_stream);
	free(l);
}

static void tag_named(struct ptk_trace_record *rec, const char *name,
		      uint64_t value)
{
	if (name && *name == '#')
		ptk_tag_dec(rec, name + 1, value);
	else if (name)
		ptk_tag_hex(rec, name, value);
}

static void tag_payload(struct ptk_trace_record *rec,
			const struct ptk_packet *p, char *taken)
{
	static const char *const modes[] = { "16", "64", "32", "-" };

	switch (p->type) {
	case PTK_PACKET_TNT:
		ptk_tag_text(rec, "taken", taken);
		for (uint64_t i = p->extra; i--;)
			*taken++ = p->value >> i & 1 ? '1' : '0';
		*taken = '\0';
		break;
	case PTK_PACKET_TIP:
	case PTK_PACKET_PGE:
	case PTK_PACKET_PGD:
	case PTK_PACKET_FUP:
		if (p->has_ip)
			ptk_tag_hex(rec, "ip", p->value);
		else
			ptk_tag_text(rec, "ip", "-");
		break;
	case PTK_PACKET_MODE_EXEC:
		ptk_tag_text(rec, "bits", modes[p->value & 3]);
		break;
	case PTK_PACKET_MODE_TSX:
		ptk_tag_text(rec, "state",
			     p->value & 2 ? "abort" :
			     p->value & 1 ? "in" :
					    "out");
		break;
	case PTK_PACKET_PIP:
		ptk_tag_hex(rec, "cr3", p->value >> 1 << 5);
		ptk_tag_dec(rec, "guest", p->value & 1);
		break;
	case PTK_PACKET_VMCS:
		ptk_tag_hex(rec, "vmcs", p->value << 12);
		break;
	default:
		tag_named(rec, tag_names[p->type][0], p->value);
		tag_named(rec, tag_names[p->type][1], p->extra);
		if (p->has_ip)
			ptk_tag_dec(rec, "fup", 1);
		break;
	}
}

static void emit_packet(struct ptk_session *s, const struct ptk_stamp *stamp,
			uint64_t position, const struct ptk_packet *p)
{
	struct ptk_trace_record rec;
	char taken[64];

	ptk_record_start(&rec, PTK_RECORD_PACKET, stamp,
			 ptk_packet_name(p->type));
	ptk_tag_hex(&rec, "offset", position);
	tag_payload(&rec, p, taken);
	ptk_session_emit(s, &rec);
}

/* Lists from this offset up to a fault or the end; returns where it got. */
static size_t list(struct ptk_session *s, struct listed_stream *st,
		   struct ptk_stamp stamp, size_t at)
{
	const uint8_t *bytes = (const uint8_t *)st->bytes.data;
	enum ptk_packet_result result;
	struct ptk_packet p;

	st->packets.at = bytes + at;
	st->packets.end = bytes + st->bytes.len;
	st->packets.skd007 = s->setup.errata.skd007;
	for (; (result = ptk_packets_next(&st->packets, &p)) == PTK_PACKET_READ;
	     at += p.size) {
		ptk_clock_take(&st->clock, &p);
		stamp.time = ptk_setup_time(&s->setup, st->clock.tsc);
		if (ptk_selection_has_notice(&s->selection, &stamp))
			emit_packet(s, &stamp, st->position + at, &p);
	}
	if (result == PTK_PACKET_INVALID) {
		struct ptk_flow_gap gap = { .stamp = stamp, .what = "desync" };

		gap.detail = ptk_format(
			"no packet starts like the bytes at 0x%" PRIx64,
			st->position + at);
		ptk_session_gap(s, &gap);
		free(gap.detail);
		st->synced = false;
	}
	return at;
}

void ptk_packet_lister_add(struct ptk_packet_lister *l,
			   const struct ptk_chunk *chunk)
{
	struct listed_stream *st = ptk_map_get(&l->streams, chunk->stream);
	struct ptk_stamp stamp = { PTK_NO_TIME, chunk->cpu, chunk->pid,
				   chunk->tid };
	size_t at = 0;

	if (!st || chunk->position != st->position + st->bytes.len) {
		free_stream(st);
		st = PTK_NEW(struct listed_stream);
		st->position = chunk->position;
		st->clock.setup = &l->s->setup;
		ptk_map_put(&l->streams, chunk->stream, st);
	}
	ptk_buf_add(&st->bytes, chunk->data, chunk->size);
	do {
		size_t len = st->bytes.len;
		size_t psb =
			st->synced ?
				at :
				ptk_packet_find_psb((uint8_t *)st->bytes.data,
						    len, at, true);

		if (psb == len) {
			at = PTK_MAX(at, len - PTK_MIN(len, PTK_PSB_SIZE - 1));
			break;
		}
		st->synced = true;
		at = list(l->s, st, stamp, psb);
	} while (!st->synced);
	ptk_buf_drop(&st->bytes, at);
	st->position += at;
	if (chunk->flags & PTK_CHUNK_LAST)
		free_stream(ptk_map_remove(&l->streams, chunk->stream));
}
