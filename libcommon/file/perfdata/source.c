/* source.c - a perf.data as a series of chunks. */
#include "file/backend.h"

#include "base/file.h"
#include "file/perfdata/auxtrace.h"
#include "file/perfdata/kcore.h"
#include "file/perfdata/meta.h"
#include "file/perfdata/time-index.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define BATCH_BYTES ((size_t)64 << 10)
#define BYTES_PER_WATERMARK ((uint64_t)1 << 20)
#define MOST_BYTES_IN_A_ROUND ((uint64_t)16 << 20)

/* One file of records. "perf record --threads" writes several. */
struct part {
	struct ptk_perf_stream stream;
	uint64_t start; /* of its records */
	uint64_t count; /* of those read */
	struct ptk_time_index index;
	uint64_t settled; /* a lower bound on the times of its unread records */
};

/* Records on their way into one chunk. */
struct batch {
	struct ptk_buf records;
	uint64_t first, last;
	bool undated;
};

struct source {
	struct ptk_input in;
	PTK_VEC(struct part) parts;
	struct part *part; /* the one that is furthest behind */
	struct ptk_perf_queue queue;
	struct ptk_perf_meta meta;
	struct ptk_perf_aux *aux;
	struct ptk_perf_kcore *kcore;
	struct batch sideband, samples;

	bool has_aux_info, told_of_aux, finished;
	char *ending; /* why the file is not whole, or NULL */

	uint64_t newest; /* time of any record so far */
	uint64_t newest_before_round, bytes_before_round;
	uint64_t watermark, bytes_since_watermark;
	uint64_t bytes_read;
};

static void flush_batch(struct source *s, struct batch *b,
			enum ptk_chunk_type type)
{
	struct ptk_chunk *chunk;

	if (!b->records.len)
		return;
	chunk = ptk_perf_queue_add(&s->queue, type, &b->records);
	chunk->time_first = b->undated ? PTK_NO_TIME : b->first;
	chunk->time_last = b->last;
	*b = (struct batch){ 0 };
}

static void flush(struct source *s)
{
	ptk_perf_meta_announce(&s->meta);
	flush_batch(s, &s->sideband, PTK_CHUNK_SIDEBAND);
	flush_batch(s, &s->samples, PTK_CHUNK_SAMPLES);
}

static void report_damage(struct source *s, unsigned flags, const char *text)
{
	flush(s);
	ptk_perf_queue_damage(&s->queue, flags, text);
}

/* For data that is whole, but that ptkit has no decoder for. */
static void report_loss(struct source *s, const char *text)
{
	struct ptk_buf payload = { 0 };

	flush(s);
	ptk_notice_put(&payload, &(struct ptk_notice){ "lost", text });
	ptk_perf_queue_add(&s->queue, PTK_CHUNK_LOSS, &payload);
}

static void offer_watermark(struct source *s)
{
	uint64_t time = PTK_MIN(s->part->settled, ptk_perf_aux_time(s->aux));

	/* A pipe may be live, and its reader waiting. */
	if (time <= s->watermark || time == PTK_END_OF_TIME ||
	    (s->part->stream.seekable &&
	     s->bytes_since_watermark < BYTES_PER_WATERMARK))
		return;
	flush(s);
	ptk_perf_queue_add(&s->queue, PTK_CHUNK_WATERMARK, NULL)->time_last =
		time;
	s->watermark = time;
	s->bytes_since_watermark = 0;
}

static bool is_of_a_guest(const struct ptk_record *rec)
{
	return rec->type == PERF_RECORD_MMAP2 &&
	       (rec->misc & PERF_RECORD_MISC_CPUMODE_MASK) >
		       PERF_RECORD_MISC_USER;
}

/* A malformed one is passed on, for its reader to report. */
static void take_kernel_record(struct source *s, struct ptk_cursor record)
{
	struct batch *b = ptk_le(record.at, 4) == PERF_RECORD_SAMPLE ?
				  &s->samples :
				  &s->sideband;
	struct ptk_cursor copy = record;
	struct ptk_record rec;
	struct ptk_error err;

	if (ptk_record_next(s->meta.events, &copy, &rec, &err) < 0)
		rec.time = PTK_NO_TIME;
	else if (is_of_a_guest(&rec))
		return;
	if (!b->records.len) {
		ptk_buf_reserve(&b->records, BATCH_BYTES);
		b->first = rec.time;
	}
	ptk_buf_add(&b->records, record.at, record.left);
	b->undated |= rec.time == PTK_NO_TIME;
	b->first = PTK_MIN(b->first, rec.time);
	b->last = PTK_MAX(b->last, rec.time);
	s->newest = PTK_MAX(s->newest, rec.time);
	s->bytes_since_watermark += record.left;
	if (b->records.len + record.left >= BATCH_BYTES)
		flush(s);
}

/* At a FINISHED_ROUND perf has read every ring once more. So every record that
 * existed at the end of the round before is now in the file. */
static void finish_round(struct source *s)
{
	if (s->parts.count > 1 || s->part->index.floors.count)
		return;
	s->part->settled = PTK_MIN(s->newest_before_round, PTK_END_OF_TIME - 1);
	s->newest_before_round = s->newest;
	s->bytes_before_round = s->bytes_read;
	offer_watermark(s);
}

static int make_seekable(struct source *s, struct ptk_error *err)
{
	struct ptk_perf_stream *stream = &s->part->stream;

	return stream->seekable ? 0 : ptk_perf_stream_spool(stream, err);
}

static int take_aux_info(struct source *s, struct ptk_cursor record,
			 struct ptk_error *err)
{
	struct ptk_cursor body = record;
	struct ptk_perf_pt_info pt;
	const struct ptk_event *event;

	ptk_cursor_take(&body, sizeof(struct perf_event_header));
	if (s->has_aux_info)
		return 0;
	s->has_aux_info = true;
	if ((uint32_t)ptk_cursor_le(&body, 8) != PTK_PERF_AUX_KIND_PT)
		return 0;
	ptk_perf_pt_info_get(body, s->meta.events, &pt, &s->meta.facts);
	if (pt.words[PTK_PERF_PT_SWITCHES] == PTK_PERF_TRACEPOINT_SWITCHES)
		report_loss(s, "context switches were recorded as tracepoints, "
			       "which ptkit does not read; PT may be given to "
			       "the wrong thread");
	for (size_t i = 0; (event = ptk_events_at(s->meta.events, i)); i++)
		if (event->attr.sample_type & PERF_SAMPLE_AUX) {
			report_loss(s, "the PT inside samples (--aux-sample) "
				       "is not decoded");
			break;
		}
	if (make_seekable(s, err) < 0)
		return -1;
	s->aux = ptk_perf_aux_new(&s->part->stream, s->meta.events, &pt,
				  &s->meta.facts);
	return 0;
}

static int take_record(struct source *s, struct ptk_cursor record,
		       struct ptk_error *err)
{
	uint64_t type = ptk_le(record.at, 4);

	s->bytes_read += record.left;
	if (type < PTK_PERF_FIRST_TOOL_TYPE) {
		take_kernel_record(s, record);
	} else if (type == PTK_PERF_FINISHED_ROUND) {
		finish_round(s);
	} else if (type == PTK_PERF_AUXTRACE_INFO) {
		return take_aux_info(s, record, err);
	} else if (type == PTK_PERF_AUXTRACE) {
		if (!s->aux && !s->told_of_aux)
			report_loss(s, "the file holds a hardware trace that "
				       "is not Intel PT, which only perf can "
				       "decode");
		s->told_of_aux = true;
	} else if (!ptk_perf_meta_take(&s->meta, record)) {
		ptk_error_set(err,
			      "byte %" PRIu64 ": a record of type %" PRIu64
			      " is malformed",
			      s->part->stream.offset - record.left, type);
		report_damage(s, 0, err->text);
	}
	return 0;
}

static void choose_part(struct source *s)
{
	s->part = s->parts.at;
	for (size_t i = 1; i < s->parts.count; i++)
		if (s->parts.at[i].settled < s->part->settled)
			s->part = &s->parts.at[i];
	offer_watermark(s);
}

/* Where rounds are missing or long, a time index takes their place. */
static void count_record(struct source *s)
{
	struct part *part = s->part;

	if (++part->count % PTK_TIME_INDEX_STEP)
		return;
	if (!part->index.floors.count) {
		if (!s->in.seekable || (s->parts.count == 1 &&
					s->bytes_read - s->bytes_before_round <
						MOST_BYTES_IN_A_ROUND))
			return;
		ptk_time_index_make(&part->index, &part->stream, part->start,
				    s->meta.events);
	}
	part->settled = ptk_time_index_floor(&part->index, part->count);
	choose_part(s);
}

static int read_record(struct source *s, struct ptk_error *err)
{
	struct ptk_cursor record;

	switch (ptk_perf_stream_next(&s->part->stream, &record, err)) {
	case PTK_PERF_RECORD:
		if (take_record(s, record, err) < 0)
			return -1;
		count_record(s);
		return 0;
	case PTK_PERF_CORRUPT:
		report_damage(s, PTK_CHUNK_LOST_SIDEBAND, err->text);
		return 0;
	case PTK_PERF_CUT_SHORT:
		if (!s->ending)
			s->ending = ptk_strdup(err->text);
		return 0;
	case PTK_PERF_END:
		s->part->settled = PTK_END_OF_TIME;
		choose_part(s);
		return 0;
	default:
		return -1;
	}
}

static int take_trace(struct source *s, struct ptk_error *err)
{
	uint64_t before = ptk_perf_aux_taken(s->aux);

	flush(s);
	if (ptk_perf_aux_take(s->aux, &s->queue, err) < 0)
		return -1;
	s->bytes_since_watermark += ptk_perf_aux_taken(s->aux) - before;
	offer_watermark(s);
	return 0;
}

/* Advances whichever of the records and the trace is behind. */
static int step(struct source *s, struct ptk_error *err)
{
	if (s->kcore && ptk_perf_kcore_take(s->kcore, &s->queue))
		return 0;
	if (ptk_perf_aux_time(s->aux) < s->part->settled)
		return take_trace(s, err);
	if (s->part->settled != PTK_END_OF_TIME)
		return read_record(s, err);
	flush(s);
	if (s->ending)
		report_damage(s, PTK_CHUNK_TRUNCATED, s->ending);
	s->finished = true;
	return 0;
}

static int source_next(void *state, struct ptk_chunk *chunk,
		       struct ptk_error *err)
{
	struct source *s = state;

	while (!ptk_perf_queue_take(&s->queue, chunk)) {
		if (s->finished)
			return 0;
		if (step(s, err) < 0)
			return -1;
	}
	return 1;
}

static int too_short(const struct source *s, struct ptk_error *err)
{
	return ptk_error_set(err,
			     "%s: this perf.data ends within its header; "
			     "nothing was recorded",
			     s->in.name);
}

static int open_file_layout(struct source *s, uint64_t header_size,
			    struct ptk_error *err)
{
	const size_t known = PTK_PERF_PIPE_HEADER_SIZE;
	struct ptk_perf_header header = { .size = header_size };
	size_t rest = PTK_MIN(header_size, sizeof(header)) - known;
	int fd;

	if (make_seekable(s, err) < 0)
		return -1;
	fd = s->part->stream.fd;
	if (ptk_file_pread(fd, (char *)&header + known, rest, known) !=
	    (ssize_t)rest)
		return too_short(s, err);
	if (ptk_perf_meta_read_attrs(&s->meta, fd, s->in.name, &header, err) <
	    0)
		return -1;
	s->part->stream.offset = s->part->start =
		header.data.offset & INT64_MAX;
	if (!header.data.size) {
		s->ending = ptk_strdup(
			"perf record did not finish this file, so it has no "
			"build-ids; every whole record was read");
		return 0;
	}
	s->part->stream.end =
		s->part->stream.offset + (header.data.size & INT64_MAX);
	if (!ptk_perf_meta_read_features(&s->meta, fd, &header))
		s->ending = ptk_strdup(
			"the file ends before its build-ids and event names; "
			"was the recording or a copy interrupted?");
	return 0;
}

static int open_layout(struct source *s, struct ptk_error *err)
{
	uint64_t size;

	if (memcmp(s->in.head, PTK_PERF_MAGIC, sizeof(s->in.head)) != 0)
		return ptk_error_set(err,
				     "%s: is a perf.data from a big-endian "
				     "machine, which ptkit cannot read; use "
				     "perf script",
				     s->in.name);
	if (ptk_file_read(s->in.fd, &size, sizeof(size)) != sizeof(size))
		return too_short(s, err);
	if (size == PTK_PERF_PIPE_HEADER_SIZE)
		return 0;
	if (size < offsetof(struct ptk_perf_header, features))
		return ptk_error_set(err,
				     "%s: byte 8: the header of this perf.data "
				     "is damaged (its size is %" PRIu64 ")",
				     s->in.name, size);
	return open_file_layout(s, size, err);
}

static void source_close(void *state)
{
	struct source *s = state;

	if (!s)
		return;
	ptk_perf_aux_free(s->aux);
	ptk_perf_kcore_close(s->kcore);
	for (size_t i = 0; i < s->parts.count; i++) {
		struct part *part = &s->parts.at[i];

		if (part->stream.fd != s->in.fd)
			close(part->stream.fd);
		ptk_perf_stream_clear(&part->stream);
		free(part->index.floors.at);
	}
	free(s->parts.at);
	ptk_perf_meta_clear(&s->meta);
	ptk_perf_queue_clear(&s->queue);
	ptk_buf_free(&s->sideband.records);
	ptk_buf_free(&s->samples.records);
	free(s->ending);
	free(s);
}

static void add_part(struct source *s, int fd, bool seekable, uint64_t start)
{
	*PTK_PUSH(s->parts) = (struct part){
		.stream = { .fd = fd,
			    .name = s->in.name,
			    .seekable = seekable,
			    .offset = start,
			    .end = PTK_PERF_UNKNOWN_END },
		.start = start,
	};
	s->part = s->parts.at;
}

static int open_directory(struct source *s, struct ptk_error *err)
{
	int fd, rc = 0;

	do {
		char *path = ptk_format("%s/data.%zu", s->in.directory,
					s->parts.count - 1);

		fd = ptk_file_open_regular(path);
		if (fd >= 0)
			add_part(s, fd, true, 0);
		else if (errno != ENOENT)
			rc = ptk_error_sys(err, "%s: cannot open", path);
		free(path);
	} while (fd >= 0);
	s->kcore = ptk_perf_kcore_open(s->in.directory, &s->queue);
	return rc;
}

static void *source_open(const struct ptk_input *in, struct ptk_error *err)
{
	struct source *s = PTK_NEW(struct source);

	s->in = *in;
	add_part(s, in->fd, in->seekable, PTK_PERF_PIPE_HEADER_SIZE);
	ptk_perf_meta_init(&s->meta, &s->queue);
	if (open_layout(s, err) < 0 ||
	    (in->directory && open_directory(s, err) < 0)) {
		source_close(s);
		return NULL;
	}
	return s;
}

static uint64_t source_bytes_read(const void *state)
{
	const struct source *s = state;

	return s->aux ? s->bytes_read + ptk_perf_aux_taken(s->aux) :
			s->parts.at[0].stream.offset;
}

const struct ptk_backend ptk_perfdata_backend = {
	.open = source_open,
	.next = source_next,
	.bytes_read = source_bytes_read,
	.close = source_close,
};
