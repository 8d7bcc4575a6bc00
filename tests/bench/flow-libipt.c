/* flow-libipt - the peer for "ptk-decode --edges": libipt's block decoder.
 *
 * Usage: flow-libipt TRACE.PTK
 *
 * It gets every advantage: the code comes from the mapped files through its
 * section cache, and it only adds up instructions, where ptk-decode counts and
 * prints each edge. The trace must be of one process that unmaps nothing.
 */
#include "cli/cli.h"
#include "file/source.h"
#include "perf/records.h"
#include "x86/pt/setup.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct recording {
	struct ptk_info info;
	struct ptk_events *events;
	struct pt_image_section_cache *sections;
	struct pt_image *image;
	struct ptk_buf trace;
};

static void map_code(struct recording *r, const struct ptk_chunk *chunk)
{
	struct ptk_cursor rest = ptk_chunk_cursor(chunk);
	struct ptk_record rec;
	struct ptk_error err;

	while (ptk_record_next(r->events, &rest, &rec, &err) > 0)
		if (rec.type == PERF_RECORD_MMAP2 && rec.mmap.executable)
			pt_image_add_cached(r->image, r->sections,
					    pt_iscache_add_file(r->sections,
								rec.mmap.path,
								rec.mmap.offset,
								rec.mmap.size,
								rec.mmap.start),
					    NULL);
}

static int read_recording(const char *path, struct recording *r,
			  struct ptk_error *err)
{
	struct ptk_source *src = ptk_source_open(path, err);
	struct ptk_chunk chunk;
	int rc = -1;

	while (src && (rc = ptk_source_next(src, &chunk, err)) > 0) {
		if (chunk.type == PTK_CHUNK_MODULE_DATA)
			continue;
		if ((rc = ptk_source_load(src, &chunk, err)) < 0)
			break;
		if (chunk.type == PTK_CHUNK_INFO)
			ptk_info_add(&r->info, &chunk);
		else if (chunk.type == PTK_CHUNK_EVENT)
			ptk_events_add(r->events, &chunk, err);
		else if (chunk.type == PTK_CHUNK_SIDEBAND)
			map_code(r, &chunk);
		else if (chunk.type == PTK_CHUNK_PT)
			ptk_buf_add(&r->trace, chunk.data, chunk.size);
	}
	ptk_source_close(src);
	return rc;
}

static int decode(struct pt_block_decoder *decoder, uint64_t *instructions)
{
	int status = pt_blk_sync_forward(decoder);

	while (status >= 0) {
		struct pt_block block;
		struct pt_event event;

		if (status & pts_event_pending) {
			status = pt_blk_event(decoder, &event, sizeof(event));
		} else {
			status = pt_blk_next(decoder, &block, sizeof(block));
			*instructions += block.ninsn;
		}
	}
	return status;
}

int main(int argc, char **argv)
{
	static struct recording r;
	struct pt_block_decoder *decoder;
	struct ptk_setup setup = { 0 };
	uint64_t instructions = 0;
	struct pt_config config;
	struct ptk_error err;
	int status;

	if (argc != 2)
		ptk_cli_usage("name one trace");
	r.events = ptk_events_new();
	r.sections = pt_iscache_alloc(NULL);
	r.image = pt_image_alloc(NULL);
	pt_iscache_set_limit(r.sections, UINT64_MAX);
	if (read_recording(argv[1], &r, &err) < 0)
		return ptk_cli_fail(&err);
	ptk_setup_read(&setup, &r.info);
	pt_config_init(&config);
	config.begin = (uint8_t *)r.trace.data;
	config.end = config.begin + r.trace.len;
	config.cpuid_0x15_ebx = setup.ctc_numerator;
	config.cpuid_0x15_eax = setup.ctc_denominator;
	config.nom_freq = (uint8_t)setup.nominal_ratio;
	ptk_setup_clear(&setup);
	decoder = pt_blk_alloc_decoder(&config);
	pt_blk_set_image(decoder, r.image);
	status = decode(decoder, &instructions);
	pt_blk_free_decoder(decoder);
	printf("%" PRIu64 "\n", instructions);
	if (status != -pte_eos)
		ptk_cli_warn("%s", pt_errstr(pt_errcode(status)));
	return status != -pte_eos;
}
