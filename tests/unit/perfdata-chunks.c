/* perfdata-chunks - list the chunks that a source yields, for the tests.
 *
 * Usage: perfdata-chunks FILE [PREFIX]
 * With PREFIX, each PT stream's bytes are appended to PREFIX.STREAM. A record
 * or PT that is late for a watermark makes a "late" line.
 */
#include "cli/cli.h"
#include "file/source.h"
#include "perf/records.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void save_trace(const char *prefix, const struct ptk_chunk *chunk)
{
	char *path = ptk_format("%s.%u", prefix, chunk->stream);
	FILE *file = fopen(path, "ab");

	if (!file || fwrite(chunk->data, 1, chunk->size, file) != chunk->size ||
	    fclose(file) != 0)
		abort();
	free(path);
}

static void print_trace(const struct ptk_chunk *c, uint64_t watermark)
{
	printf("pt %u cpu=%d pid=%d tid=%d at=%" PRIu64
	       " size=%zu time=%" PRIu64 "%s%s\n",
	       c->stream, c->cpu, c->pid, c->tid, c->position, c->size,
	       c->time_first, c->flags & PTK_CHUNK_SYNCED ? " synced" : "",
	       c->flags & PTK_CHUNK_LAST ? " last" : "");
	if (c->time_first < watermark)
		puts("late");
}

static void print_records(const struct ptk_events *events,
			  const struct ptk_chunk *chunk, uint64_t watermark)
{
	struct ptk_cursor in = { chunk->data, chunk->size, false };
	struct ptk_record rec;
	struct ptk_error err;
	size_t count = 0;

	for (; ptk_record_next(events, &in, &rec, &err) > 0; count++)
		if (rec.time != PTK_NO_TIME && rec.time < watermark)
			puts("late");
	printf("%s %zu\n",
	       chunk->type == PTK_CHUNK_SAMPLES ? "samples" : "sideband",
	       count);
}

int main(int argc, char **argv)
{
	struct ptk_error err = { "usage: perfdata-chunks FILE [PREFIX]", 0 };
	struct ptk_source *src =
		argc > 1 ? ptk_source_open(argv[1], &err) : NULL;
	struct ptk_events *events = ptk_events_new();
	struct ptk_chunk chunk;
	uint64_t watermark = 0;
	int rc = -1;

	while (src && (rc = ptk_source_next(src, &chunk, &err)) > 0 &&
	       (rc = ptk_source_load(src, &chunk, &err)) == 0) {
		if (chunk.type == PTK_CHUNK_EVENT)
			ptk_events_add(events, &chunk, &err);
		else if (chunk.type == PTK_CHUNK_SIDEBAND ||
			 chunk.type == PTK_CHUNK_SAMPLES)
			print_records(events, &chunk, watermark);
		else if (chunk.type == PTK_CHUNK_WATERMARK)
			printf("watermark %" PRIu64 "\n",
			       watermark = chunk.time_last);
		else if (chunk.type == PTK_CHUNK_DAMAGE)
			printf("damage %.*s\n", (int)chunk.size, chunk.data);
		else if (chunk.type == PTK_CHUNK_PT)
			print_trace(&chunk, watermark);
		if (chunk.type == PTK_CHUNK_PT && argc > 2)
			save_trace(argv[2], &chunk);
	}
	ptk_events_free(events);
	ptk_source_close(src);
	return rc < 0 ? ptk_cli_fail(&err) : PTK_OK;
}
