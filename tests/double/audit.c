/* audit.c - hold a recording to the promises that a streaming reader relies on.
 *
 * Prints each broken one and fails; else prints how many chunks of each
 * interesting kind there are.
 */
#include "file/source.h"
#include "perf/records.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PSB "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"

struct file {
	bool embedded;
	uint64_t first_mapped; /* 0: never */
};

struct audit {
	struct ptk_events *events;
	struct ptk_table files, positions;
	uint64_t watermark;
	unsigned watermarks, synced, last, lost_sideband, faults;
};

static void require(struct audit *a, bool held, const char *promise)
{
	if (!held)
		printf("after watermark %" PRIu64 ": %s\n", a->watermark,
		       promise);
	a->faults += !held;
}

static struct file *file_of(struct audit *a, const struct ptk_build_id *id)
{
	return ptk_table_put(&a->files, id->bytes, id->size,
			     sizeof(struct file), NULL);
}

static void take_records(struct audit *a, const struct ptk_chunk *chunk)
{
	struct ptk_cursor bytes = { chunk->data, chunk->size, false };
	struct ptk_error err;
	struct ptk_record rec;
	int rc;

	while ((rc = ptk_record_next(a->events, &bytes, &rec, &err))) {
		require(a, rc > 0 && rec.event, "a record of no known event");
		require(a, rc < 0 || rec.time >= a->watermark,
			"an earlier record");
		if (rc > 0 && rec.type == PERF_RECORD_MMAP2 &&
		    rec.mmap.build_id.size && rec.mmap.executable &&
		    !file_of(a, &rec.mmap.build_id)->first_mapped)
			file_of(a, &rec.mmap.build_id)->first_mapped = rec.time;
	}
}

static void take_pt(struct audit *a, const struct ptk_chunk *chunk)
{
	uint64_t *position =
		ptk_table_put(&a->positions, &chunk->stream,
			      sizeof(chunk->stream), sizeof(*position), NULL);

	require(a, chunk->position == *position, "PT that skips");
	*position = chunk->position + chunk->size;
	a->last += (chunk->flags & PTK_CHUNK_LAST) != 0;
	if (!(chunk->flags & PTK_CHUNK_SYNCED))
		return;
	a->synced++;
	require(a, chunk->size >= 16 && memcmp(chunk->data, PSB, 16) == 0,
		"SYNCED PT with no PSB");
	require(a, chunk->time_first >= a->watermark, "earlier PT");
}

static void take_watermark(struct audit *a, uint64_t time)
{
	require(a, time >= a->watermark, "an earlier watermark");
	a->watermarks++;
	a->watermark = time;
	for (size_t i = 0; i < a->files.values.count; i++) {
		const struct file *file = a->files.values.at[i];

		require(a, file->embedded || file->first_mapped >= time,
			"a mapping's module is still to come");
	}
}

static void take(struct audit *a, const struct ptk_chunk *chunk)
{
	struct ptk_module_desc desc;
	struct ptk_error err;

	a->lost_sideband += (chunk->flags & PTK_CHUNK_LOST_SIDEBAND) != 0;
	if (chunk->flags & PTK_CHUNK_RESTATED)
		return;
	switch (chunk->type) {
	case PTK_CHUNK_EVENT:
		require(a, !ptk_events_add(a->events, chunk, &err),
			"a bad event");
		break;
	case PTK_CHUNK_MODULE:
		if (ptk_module_desc_get(chunk, &desc))
			file_of(a, &desc.build_id)->embedded = true;
		break;
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		take_records(a, chunk);
		break;
	case PTK_CHUNK_PT:
		take_pt(a, chunk);
		break;
	case PTK_CHUNK_WATERMARK:
		take_watermark(a, chunk->time_last);
		break;
	case PTK_CHUNK_COUNTERS:
	case PTK_CHUNK_MARK:
	case PTK_CHUNK_LOSS:
		require(a, chunk->time_first >= a->watermark,
			"an earlier notice");
		break;
	default:
		require(a, chunk->type != PTK_CHUNK_DAMAGE, "damage");
	}
}

int main(int argc, char **argv)
{
	struct ptk_error err;
	struct ptk_source *src = ptk_source_open(argv[argc - 1], &err);
	struct audit a = { .events = ptk_events_new() };
	struct ptk_chunk chunk;

	require(&a, src, "no recording");
	while (src && ptk_source_next(src, &chunk, &err) > 0 &&
	       !ptk_source_load(src, &chunk, &err))
		take(&a, &chunk);
	printf("watermarks %u\nsynced %u\nlast %u\nlost-sideband %u\n",
	       a.watermarks, a.synced, a.last, a.lost_sideband);
	ptk_source_close(src);
	ptk_events_free(a.events);
	ptk_table_clear(&a.files);
	ptk_table_clear(&a.positions);
	return a.faults > 0;
}
