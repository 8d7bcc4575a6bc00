/* drop-pgd-ips - copy a container, leaving the IP out of some TIP.PGD packets,
 * as hardware may.
 *
 * Usage: drop-pgd-ips IN OUT < ADDRESSES. The packets that hold one of the hex
 * addresses lose it, and later IPs are compressed anew. libipt reads and writes
 * the packets. Prints how many were changed.
 */
#include "cli/output.h"
#include "base/table.h"
#include "cli/cli.h"
#include "file/container/writer.h"
#include "file/source.h"

#include <intel-pt.h>
#include <stdio.h>
#include <stdlib.h>

struct stream {
	uint64_t last_read,
		last_written; /* the IPs that compression is against */
	uint64_t position;
};

static struct ptk_map addresses, streams;
static struct ptk_error err;
static unsigned long dropped;

static void check(bool ok)
{
	if (!ok)
		exit(ptk_cli_fail(&err));
}

static uint64_t expand(const struct pt_packet_ip *packet, uint64_t last)
{
	switch (packet->ipc) {
	case pt_ipc_update_16:
		return last >> 16 << 16 | packet->ip;
	case pt_ipc_update_32:
		return last >> 32 << 32 | packet->ip;
	case pt_ipc_update_48:
		return last >> 48 << 48 | packet->ip;
	case pt_ipc_sext_48:
		return (uint64_t)((int64_t)(packet->ip << 16) >> 16);
	default:
		return packet->ip;
	}
}

static struct pt_packet_ip compress(uint64_t ip, uint64_t last)
{
	if (ip >> 16 == last >> 16)
		return (struct pt_packet_ip){ pt_ipc_update_16, (uint16_t)ip };
	if (ip >> 32 == last >> 32)
		return (struct pt_packet_ip){ pt_ipc_update_32, (uint32_t)ip };
	return (struct pt_packet_ip){ pt_ipc_sext_48, ip << 16 >> 16 };
}

static void edit(struct stream *s, struct pt_packet *packet)
{
	struct pt_packet_ip *ip = &packet->payload.ip;

	if (packet->type == ppt_psb || packet->type == ppt_ovf)
		s->last_written = 0;
	if ((packet->type != ppt_tip && packet->type != ppt_tip_pge &&
	     packet->type != ppt_tip_pgd && packet->type != ppt_fup) ||
	    ip->ipc == pt_ipc_suppressed) {
		if (packet->type == ppt_psb)
			s->last_read = 0;
		return;
	}
	s->last_read = expand(ip, s->last_read);
	if (packet->type == ppt_tip_pgd &&
	    ptk_map_get(&addresses, s->last_read)) {
		*ip = (struct pt_packet_ip){ pt_ipc_suppressed, 0 };
		dropped++;
		return;
	}
	*ip = compress(s->last_read, s->last_written);
	s->last_written = s->last_read;
}

static struct pt_config config_for(const void *data, size_t size)
{
	struct pt_config config;

	pt_config_init(&config);
	config.begin = (uint8_t *)data;
	config.end = config.begin + size;
	return config;
}

/* Points the chunk at its new bytes, in buf. */
static void rewrite(struct ptk_chunk *chunk, struct ptk_buf *buf)
{
	size_t room = 3 * chunk->size;
	struct pt_config from = config_for(chunk->data, chunk->size);
	struct pt_config to = config_for(ptk_buf_reserve(buf, room), room);
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&from);
	struct pt_encoder *encoder = pt_alloc_encoder(&to);
	struct stream *s = ptk_map_get(&streams, chunk->stream);
	uint64_t read = 0, written = 0;
	struct pt_packet packet;

	if (!s) {
		s = PTK_NEW(struct stream);
		ptk_map_put(&streams, chunk->stream, s);
	}
	pt_pkt_sync_set(decoder, 0);
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) > 0) {
		edit(s, &packet);
		if (pt_enc_next(encoder, &packet) < 0)
			abort();
	}
	pt_pkt_get_offset(decoder, &read);
	pt_enc_get_offset(encoder, &written);
	ptk_error_set(&err, "a chunk does not end where a packet does");
	check(read == chunk->size);
	chunk->data = to.begin;
	chunk->size = written;
	chunk->position = s->position;
	s->position += written;
	pt_pkt_free_decoder(decoder);
	pt_free_encoder(encoder);
}

int main(int argc, char **argv)
{
	struct ptk_buf buf = { 0 };
	struct ptk_source *src;
	struct ptk_writer *w;
	struct ptk_chunk chunk;
	char line[64];
	int rc;

	if (argc != 3)
		return PTK_USAGE;
	while (fgets(line, sizeof(line), stdin))
		ptk_map_put(&addresses, strtoull(line, NULL, 16), &addresses);
	src = ptk_source_open(argv[1], &err);
	check(src);
	rc = ptk_cli_output_open(argv[2], true, PTK_OUTPUT_LIVE, &err);
	check(rc >= 0);
	w = ptk_writer_open(rc, argv[2], 0, &err);
	check(w);
	while ((rc = ptk_source_next(src, &chunk, &err)) > 0) {
		check(ptk_source_load(src, &chunk, &err) == 0);
		if (chunk.type == PTK_CHUNK_PT && chunk.size)
			rewrite(&chunk, &buf);
		check(ptk_writer_put(w, &chunk, &err) == 0);
	}
	check(rc == 0 && ptk_writer_finish(w, &err) == 0);
	printf("%lu\n", dropped);
	ptk_writer_close(w);
	ptk_source_close(src);
	ptk_buf_free(&buf);
	ptk_map_clear(&addresses, NULL);
	ptk_map_clear(&streams, free);
	return PTK_OK;
}
