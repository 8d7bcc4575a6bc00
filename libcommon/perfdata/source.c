/* source.c - a perf.data as a series of chunks. */
#include "container/backend.h"

#include "base/file.h"
#include "perfdata/auxtrace.h"
#include "perfdata/kcore.h"
#include "perfdata/meta.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define BATCH_BYTES ((size_t)64 << 10)
#define BYTES_PER_WATERMARK ((uint64_t)1 << 20)

/* Records on their way into one chunk. */
struct batch {
	struct ptk_buf records;
	uint64_t first, last;
	bool undated;
};

struct source {
	struct ptk_input in;
	int own_fd; /* of a copy of the input, or of a part; or -1 */
	struct ptk_perf_stream stream;
	struct ptk_perf_queue queue;
	struct ptk_perf_meta meta;
	struct ptk_perf_aux *aux;
	struct ptk_perf_kcore *kcore;
	struct batch sideband, samples;

	unsigned parts; /* of "perf record --threads", opened so far */
	bool has_parts, has_aux_info, told_of_aux, finished;
	char *ending; /* why the file is not whole, or NULL */

	uint64_t newest; /* time of any record so far */
	uint64_t newest_before_round;
	uint64_t settled; /* no record to come is earlier */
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
	uint64_t time = PTK_MIN(s->settled, ptk_perf_aux_time(s->aux));

	/* A pipe may be live, and its reader waiting. */
	if (time <= s->watermark || time == PTK_END_OF_TIME ||
	    (s->stream.seekable &&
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

/* perf has now read every ring again, so whatever was in one when it finished
 * the round before is in the file. */
static void finish_round(struct source *s)
{
	if (s->has_parts)
		return;
	s->settled = s->newest_before_round;
	s->newest_before_round = s->newest;
	offer_watermark(s);
}

static int make_seekable(struct source *s, struct ptk_error *err)
{
	if (s->stream.seekable)
		return 0;
	if (ptk_perf_stream_spool(&s->stream, err) < 0)
		return -1;
	s->own_fd = s->stream.fd;
	return 0;
}

static int take_aux_info(struct source *s, struct ptk_cursor record,
			 struct ptk_error *err)
{
	struct ptk_cursor body = record;
	struct ptk_perf_pt_info pt;
	const struct ptk_event *event;

	ptk_cursor_take(&body, sizeof(struct perf_event_header));
	if (s->has_aux_info || s->parts)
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
	s->aux = ptk_perf_aux_new(&s->stream, s->meta.events, &pt,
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
			      s->stream.offset - record.left, type);
		report_damage(s, 0, err->text);
	}
	return 0;
}

/* -1 if there is none. */
static int open_part(const struct source *s)
{
	char *path;
	int fd;

	if (!s->in.directory)
		return -1;
	path = ptk_format("%s/data.%u", s->in.directory, s->parts);
	fd = ptk_file_open_regular(path);
	free(path);
	return fd;
}

/* Goes on with the next file of a directory, or notes the end of the records.
 */
static void end_stream(struct source *s)
{
	int fd = s->aux ? -1 : open_part(s);

	if (fd < 0) {
		s->settled = PTK_END_OF_TIME;
		return;
	}
	if (s->own_fd >= 0)
		close(s->own_fd);
	s->own_fd = fd;
	s->parts++;
	ptk_perf_stream_clear(&s->stream);
	s->stream = (struct ptk_perf_stream){ .fd = fd,
					      .name = s->in.name,
					      .seekable = true,
					      .end = PTK_PERF_UNKNOWN_END };
}

static int read_record(struct source *s, struct ptk_error *err)
{
	struct ptk_cursor record;

	switch (ptk_perf_stream_next(&s->stream, &record, err)) {
	case PTK_PERF_RECORD:
		return take_record(s, record, err);
	case PTK_PERF_CORRUPT:
		report_damage(s, PTK_CHUNK_LOST_SIDEBAND, err->text);
		return 0;
	case PTK_PERF_CUT_SHORT:
		if (!s->ending)
			s->ending = ptk_strdup(err->text);
		return 0;
	case PTK_PERF_END:
		end_stream(s);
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
	if (ptk_perf_aux_time(s->aux) < s->settled)
		return take_trace(s, err);
	if (s->settled != PTK_END_OF_TIME)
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
	fd = s->stream.fd;
	if (ptk_file_pread(fd, (char *)&header + known, rest, known) !=
	    (ssize_t)rest)
		return too_short(s, err);
	if (ptk_perf_meta_read_attrs(&s->meta, fd, s->in.name, &header, err) <
	    0)
		return -1;
	s->stream.offset = header.data.offset & INT64_MAX;
	if (!header.data.size) {
		s->ending = ptk_strdup(
			"perf record did not finish this file, so it has no "
			"build-ids; every whole record was read");
		return 0;
	}
	s->stream.end = s->stream.offset + (header.data.size & INT64_MAX);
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
	ptk_perf_stream_clear(&s->stream);
	ptk_perf_meta_clear(&s->meta);
	ptk_perf_queue_clear(&s->queue);
	ptk_buf_free(&s->sideband.records);
	ptk_buf_free(&s->samples.records);
	if (s->own_fd >= 0)
		close(s->own_fd);
	free(s->ending);
	free(s);
}

static void *source_open(const struct ptk_input *in, struct ptk_error *err)
{
	struct source *s = PTK_NEW(struct source);
	int part;

	s->in = *in;
	s->own_fd = -1;
	s->stream = (struct ptk_perf_stream){
		.fd = in->fd,
		.name = in->name,
		.seekable = in->seekable,
		.offset = PTK_PERF_PIPE_HEADER_SIZE,
		.end = PTK_PERF_UNKNOWN_END,
	};
	ptk_perf_meta_init(&s->meta, &s->queue);
	if (open_layout(s, err) < 0) {
		source_close(s);
		return NULL;
	}
	part = open_part(s);
	s->has_parts = part >= 0;
	if (part >= 0)
		close(part);
	if (in->directory)
		s->kcore = ptk_perf_kcore_open(in->directory, &s->queue);
	return s;
}

static uint64_t source_bytes_read(const void *state)
{
	const struct source *s = state;

	if (!s->aux)
		return s->parts ? s->in.size : s->stream.offset;
	return s->bytes_read + ptk_perf_aux_taken(s->aux);
}

const struct ptk_backend ptk_perfdata_backend = {
	.open = source_open,
	.next = source_next,
	.bytes_read = source_bytes_read,
	.close = source_close,
};
