/* flow-densify - add timing packets to a trace, as densely as hardware does.
 *
 * Usage: flow-densify IN.PTK >OUT.PTK
 *
 * A Skylake server with cycle counting on sent, for each TNT or IP packet,
 * 1.42 CYC, 0.46 MTC and 0.26 PAD. These go in at random, which is the hardest
 * case for a branch predictor.
 */
#include "chunk/payload.h"
#include "cli/cli.h"
#include "file/container/writer.h"
#include "file/source.h"
#include "chunk/pt-packet.h"

#include <stdlib.h>

static bool chance(int percent)
{
	return lrand48() % 100 < percent;
}

static void put_cyc(struct ptk_buf *out, bool two_bytes)
{
	ptk_buf_le(out, (uint64_t)lrand48() << 3 | (two_bytes ? 7 : 3), 1);
	if (two_bytes)
		ptk_buf_le(out, (uint64_t)(lrand48() % 12 + 1) << 1, 1);
}

static void put_timing(struct ptk_buf *out, unsigned *crystal)
{
	if (chance(46)) {
		put_cyc(out, true);
		ptk_buf_le(out, ++*crystal << 8 | 0x59, 2);
	}
	if (chance(96))
		put_cyc(out, chance(12));
	if (chance(26))
		ptk_buf_char(out, 0);
}

static void densify(const struct ptk_chunk *chunk, struct ptk_buf *out)
{
	struct ptk_packets p = { .at = chunk->data,
				 .end = chunk->data + chunk->size };
	static unsigned crystal;
	struct ptk_packet packet;

	while (ptk_packets_next(&p, &packet) == PTK_PACKET_READ) {
		if (packet.type >= PTK_PACKET_TNT &&
		    packet.type <= PTK_PACKET_PGD)
			put_timing(out, &crystal);
		ptk_buf_add(out, p.at - packet.size, packet.size);
		if (packet.type == PTK_PACKET_TSC) /* a TMA */
			ptk_buf_le(out,
				   (uint64_t)(crystal & 0xffff) << 16 | 0x7302,
				   7);
	}
}

static int put_clock_facts(struct ptk_writer *w, struct ptk_error *err)
{
	struct ptk_buf facts = { 0 };
	struct ptk_chunk chunk;
	int rc;

	ptk_info_put(&facts, "pt-ctc-ratio", "2:1");
	ptk_info_put(&facts, "pt-nominal-ratio", "1");
	chunk = ptk_chunk_of(PTK_CHUNK_INFO, facts.data, facts.len);
	rc = ptk_writer_put(w, &chunk, err);
	ptk_buf_free(&facts);
	return rc;
}

static int copy(struct ptk_source *src, struct ptk_writer *w,
		struct ptk_error *err)
{
	struct ptk_buf dense = { 0 };
	struct ptk_chunk chunk;
	uint64_t position = 0;
	int rc = put_clock_facts(w, err);

	while (rc == 0 && (rc = ptk_source_next(src, &chunk, err)) > 0 &&
	       (rc = ptk_source_load(src, &chunk, err)) == 0) {
		if (chunk.type == PTK_CHUNK_PT) {
			dense.len = 0;
			densify(&chunk, &dense);
			chunk.data = (const uint8_t *)dense.data;
			chunk.size = dense.len;
			chunk.position = position;
			position += dense.len;
		}
		rc = ptk_writer_put(w, &chunk, err);
	}
	ptk_buf_free(&dense);
	return rc < 0 ? -1 : ptk_writer_finish(w, err);
}

int main(int argc, char **argv)
{
	struct ptk_writer *w = NULL;
	struct ptk_source *src;
	struct ptk_error err;
	int rc = -1;

	if (argc != 2)
		ptk_cli_usage("name one trace, of one thread");
	srand48(1);
	if ((src = ptk_source_open(argv[1], &err)) &&
	    (w = ptk_writer_open(1, "standard output", 0, &err)))
		rc = copy(src, w, &err);
	ptk_writer_close(w);
	ptk_source_close(src);
	return rc < 0 ? ptk_cli_fail(&err) : 0;
}
