/* drain.c - move what the kernel has written into the file. */
#include "capture/hardware/session.h"

#include "capture/hardware/system.h"
#include "perf/sample.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A sample starts with its header, id, ip and thread: see ptk_plan_event. */
#define SAMPLE_TIME 32
/* A LOST record starts with its header and id. */
#define LOST_COUNT 16
#define LONGEST_TRACEPOINT 256 /* of a watch, with a LOST record before it */
#define LONGEST_SIDEBAND (PATH_MAX + 256)
/* The kernel turns the event off a little after it says so. */
#define RESTARTS 2

uint64_t ptk_session_now(const struct ptk_capture_session *s)
{
	return ptk_clock_now(&s->plan.clock);
}

int ptk_session_loss(struct ptk_capture_session *s,
		     const struct ptk_record *where, unsigned flags,
		     const char *fmt, ...)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	char text[PATH_MAX + 256];
	va_list args;
	int rc;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	ptk_notice_put(&payload, &(struct ptk_notice){ "lost", text });
	chunk = ptk_chunk_of(PTK_CHUNK_LOSS, payload.data, payload.len);
	chunk.flags = flags;
	chunk.cpu = where->cpu;
	chunk.pid = where->pid;
	chunk.tid = where->tid;
	chunk.time_first = chunk.time_last = PTK_MAX(where->time, s->watermark);
	rc = ptk_writer_put(s->cap->writer, &chunk, s->err);
	ptk_buf_free(&payload);
	s->unmarked_bytes += chunk.size;
	return rc;
}

static int write_event(struct ptk_capture_session *s,
		       const struct ptk_event *event)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	int rc;

	ptk_event_put(&payload, event);
	chunk = ptk_chunk_of(PTK_CHUNK_EVENT, payload.data, payload.len);
	rc = ptk_events_add(s->events, &chunk, s->err);
	if (!rc)
		rc = ptk_writer_put(s->cap->writer, &chunk, s->err);
	ptk_buf_free(&payload);
	return rc;
}

static int announce(struct ptk_capture_session *s,
		    const struct ptk_channel *channel)
{
	PTK_VEC(uint64_t) ids = { 0 };
	int rc = 0;

	for (size_t i = 0; i < s->buffers.all.count; i++) {
		const struct ptk_buffer *buffer = s->buffers.all.at[i];

		for (size_t j = buffer->adopted; j < buffer->taps.count; j++)
			if (buffer->taps.at[j].channel == channel)
				*PTK_PUSH(ids) = buffer->taps.at[j].id;
	}
	if (ids.count)
		rc = write_event(s, &(struct ptk_event){ channel->attr,
							 channel->name,
							 channel->asked, ids.at,
							 ids.count });
	free(ids.at);
	return rc;
}

int ptk_session_adopt(struct ptk_capture_session *s)
{
	bool first = !ptk_events_at(s->events, 0);

	for (size_t i = 0; i < s->plan.channels.count; i++)
		if (announce(s, &s->plan.channels.at[i]))
			return -1;
	if (first && s->plan.channels.count &&
	    write_event(s, ptk_event_synthetic()))
		return -1;
	for (size_t i = 0; i < s->buffers.all.count; i++) {
		struct ptk_buffer *buffer = s->buffers.all.at[i];

		if (buffer->kind == PTK_RING_PT && !buffer->stream)
			buffer->stream =
				ptk_stream_new(s->cap->writer, &s->plan.clock,
					       buffer, s->stream_count++);
		if (s->enabled && buffer->adopted < buffer->taps.count)
			ptk_buffer_switch(buffer, true, false);
		buffer->adopted = buffer->taps.count;
	}
	return 0;
}

static int take_aux(struct ptk_capture_session *s, struct ptk_buffer *buffer,
		    uint64_t end, bool truncated)
{
	struct ptk_aux_stream *stream = buffer->stream;
	size_t taken = ptk_ring_aux_take(&buffer->ring, end, &stream->bytes);

	s->unmarked_bytes += taken;
	s->cap->losses += truncated;
	/* An event that finds no room as it starts is turned off unannounced.
	 */
	if (truncated || taken > buffer->ring.aux_size / 2)
		stream->restarts = RESTARTS;
	return ptk_stream_write(
		stream, truncated ? PTK_STREAM_LAST : PTK_STREAM_FULL_CHUNKS,
		s->err);
}

static int keep(struct ptk_capture_session *s, const void *record, size_t size,
		uint64_t time)
{
	s->unmarked_bytes += size;
	return ptk_writer_record(s->cap->writer, record, time, s->err);
}

static int take_from_pt(struct ptk_capture_session *s,
			struct ptk_buffer *buffer, const struct ptk_record *rec)
{
	struct ptk_aux_stream *stream = buffer->stream;
	bool switches = rec->type == PERF_RECORD_SWITCH;

	if (switches || rec->type == PERF_RECORD_ITRACE_START) {
		stream->running_tid =
			switches && rec->context_switch.out ? 0 : rec->tid;
		stream->running_cpu = rec->cpu;
	}
	if (switches && s->opt->snapshot) {
		ptk_snapshot_keep(stream, rec);
		ptk_sleepers_switch(s->sleepers,
				    &(struct ptk_stamp){ rec->time, rec->cpu,
							 rec->pid, rec->tid });
		return 0;
	}
	if (rec->type != PERF_RECORD_AUX)
		return keep(s, rec->raw, rec->size, rec->time);
	if (s->opt->snapshot)
		return 0;
	stream->shown = PTK_MAX(stream->shown, rec->time);
	if (keep(s, rec->raw, rec->size, rec->time))
		return -1;
	return take_aux(s, buffer, rec->aux.offset + rec->aux.size,
			rec->aux.flags & PERF_AUX_FLAG_TRUNCATED);
}

static int take_sideband(struct ptk_capture_session *s,
			 struct ptk_buffer *buffer,
			 const struct perf_event_header *header)
{
	struct ptk_cursor bytes = { (const uint8_t *)header, header->size,
				    false };
	struct ptk_error malformed;
	struct ptk_record rec;

	/* What we cannot read, a later decoder may. */
	if (ptk_record_next(s->events, &bytes, &rec, &malformed) <= 0)
		return keep(s, header, header->size, PTK_NO_TIME);
	buffer->latest = PTK_MAX(buffer->latest, rec.time);
	if (buffer->stream)
		return take_from_pt(s, buffer, &rec);
	if (rec.type == PERF_RECORD_MMAP2) {
		s->unmarked_bytes += rec.size;
		return ptk_session_take_mapping(s, &rec);
	}
	ptk_watch_take_task(s->watch, &rec);
	if (ptk_session_take_task(s, &rec))
		return -1;
	return keep(s, header, header->size, rec.time);
}

/* The kernel leaves the room that a short stack does not fill as the ring had
 * it. Those old bytes are no part of the sample, so the room is cut to fit. */
static const struct perf_event_header *trim_stack(
	struct ptk_capture_session *s, const struct perf_event_header *header)
{
	const char *start = (const char *)header, *size_field, *rest;
	struct ptk_cursor bytes = { (const uint8_t *)start, header->size,
				    false };
	struct ptk_error malformed;
	struct ptk_sample sample;
	struct ptk_record rec;

	if (ptk_record_next(s->events, &bytes, &rec, &malformed) <= 0 ||
	    ptk_sample_parse(&rec, &sample, &malformed) || !sample.stack.len)
		return header;
	size_field = sample.stack.at - 8;
	rest = sample.stack.at + ptk_le(size_field, 8);
	s->sample.len = 0;
	ptk_buf_add(&s->sample, start, (size_t)(size_field - start));
	ptk_buf_le(&s->sample, sample.stack.len + -sample.stack.len % 8, 8);
	ptk_buf_str(&s->sample, sample.stack);
	ptk_buf_zeros(&s->sample, -sample.stack.len % 8);
	ptk_buf_add(&s->sample, rest, (size_t)(start + header->size - rest));
	((struct perf_event_header *)s->sample.data)->size =
		(uint16_t)s->sample.len;
	return (const void *)s->sample.data;
}

static int take_sample(struct ptk_capture_session *s, struct ptk_buffer *buffer,
		       const struct perf_event_header *header)
{
	buffer->latest = ptk_le((const char *)header + SAMPLE_TIME, 8);
	s->cap->samples++;
	/* Its symbols are many, so they wait until a sample needs them. */
	if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
	    PERF_RECORD_MISC_KERNEL)
		ptk_archive_kernel(s->archive, false, s->watermark);
	if (s->opt->chain == PTK_CHAIN_DWARF)
		header = trim_stack(s, header);
	return keep(s, header, header->size, buffer->latest);
}

/* Reports the losses since the buffer's last record that the kernel has not
 * reported yet. After lost sideband, writes the present mappings again. */
static int tell_loss(struct ptk_capture_session *s, struct ptk_buffer *buffer,
		     uint64_t lost)
{
	struct ptk_record where = { .time = buffer->latest,
				    .cpu = buffer->cpu,
				    .pid = buffer->pid,
				    .tid = buffer->tid };
	uint64_t count = lost - buffer->lost_told;

	if (lost <= buffer->lost_told)
		return 0;
	buffer->lost_told = lost;
	s->cap->losses += count;
	if (buffer->kind == PTK_RING_SAMPLES)
		return ptk_session_loss(
			s, &where, 0, "%" PRIu64 " samples found the ring full",
			count);
	s->undescribed = true;
	ptk_sleepers_forget(s->sleepers);
	return ptk_session_loss(
		s, &where, PTK_CHUNK_LOST_SIDEBAND,
		"%" PRIu64 " records of %s found the ring full", count,
		buffer->stream ? "context switches" : "mappings and threads");
}

static int take_lost(struct ptk_capture_session *s, struct ptk_buffer *buffer,
		     const struct perf_event_header *header)
{
	uint64_t count = ptk_le((const char *)header + LOST_COUNT, 8);

	buffer->lost_seen += count;
	if (buffer->kind != PTK_RING_SAMPLES)
		return tell_loss(s, buffer, buffer->lost_seen);
	buffer->lost_told += count;
	s->cap->losses += count;
	return take_sideband(s, buffer, header);
}

/* A throttled event takes no sample until the kernel's next tick. */
static int tell_throttles(struct ptk_capture_session *s,
			  struct ptk_buffer *buffer)
{
	struct ptk_record where = { .time = buffer->first_throttle,
				    .cpu = buffer->cpu,
				    .pid = -1,
				    .tid = -1 };
	uint64_t count = buffer->throttles;

	if (!count)
		return 0;
	buffer->throttles = 0;
	s->cap->losses += count;
	if (!s->throttled &&
	    ptk_system_note(
		    s->cap,
		    "the kernel throttled the sampling, so the busiest moments "
		    "have too few samples. Remedy: raise -c, lower -F, or "
		    "raise kernel.perf_event_max_sample_rate",
		    s->err))
		return -1;
	s->throttled = true;
	return ptk_session_loss(s, &where, 0,
				"the kernel throttled the sampling %" PRIu64
				" times from here on",
				count);
}

static int take(struct ptk_capture_session *s, struct ptk_buffer *buffer,
		const struct perf_event_header *header)
{
	if (buffer->kind == PTK_RING_TRIGGER) {
		s->triggered |= header->type == PERF_RECORD_SAMPLE;
		return 0;
	}
	if (buffer->kind == PTK_RING_WATCH) {
		ptk_watch_take(s->watch, header);
		return 0;
	}
	if (header->type == PERF_RECORD_SAMPLE)
		return take_sample(s, buffer, header);
	if (header->type == PERF_RECORD_LOST)
		return take_lost(s, buffer, header);
	if (header->type == PERF_RECORD_THROTTLE && !buffer->throttles++)
		buffer->first_throttle = buffer->latest;
	s->cap->losses += header->type == PERF_RECORD_LOST_SAMPLES;
	return take_sideband(s, buffer, header);
}

/* No trace is lost with the records of tracepoints, so this is no gap. */
static int tell_watch_loss(struct ptk_capture_session *s)
{
	bool told = s->watch_overflowed;

	ptk_watch_lost(s->watch, ptk_session_now(s));
	s->watch_overflowed = true;
	return told ? 0 :
		      ptk_system_note(
			      s->cap,
			      "system calls and page faults came faster than "
			      "they were read, so some calls have no name, and "
			      "signals and exit statuses may be missing",
			      s->err);
}

static int drain_buffer(struct ptk_capture_session *s,
			struct ptk_buffer *buffer)
{
	struct ptk_aux_stream *stream = buffer->stream;
	bool streaming = stream && !s->opt->snapshot;
	/* Read first, so that it is behind any AUX record that is yet to come.
	 */
	uint64_t aux_head = streaming ? ptk_ring_aux_head(&buffer->ring) : 0;
	size_t room = ptk_ring_begin(&buffer->ring);
	bool full = room < LONGEST_TRACEPOINT;
	const struct perf_event_header *header;

	if (room < buffer->ring.size)
		buffer->crowded = room < buffer->ring.size / 2;
	while ((header = ptk_ring_next(&buffer->ring))) {
		full |= header->type == PERF_RECORD_LOST;
		if (take(s, buffer, header))
			return -1;
	}
	if (buffer->kind == PTK_RING_WATCH)
		return full ? tell_watch_loss(s) : 0;
	if (tell_throttles(s, buffer))
		return -1;
	if (room < LONGEST_SIDEBAND &&
	    (stream || buffer->kind == PTK_RING_SIDEBAND) &&
	    tell_loss(s, buffer, ptk_buffer_lost(buffer)))
		return -1;
	if (!streaming)
		return 0;
	/* Bytes with no AUX record: it was lost, and may have said "full". */
	if (aux_head > buffer->ring.aux_tail) {
		stream->restarts = RESTARTS;
		if (take_aux(s, buffer, aux_head,
			     aux_head - buffer->ring.aux_tail >=
				     buffer->ring.aux_size - PTK_PAGE))
			return -1;
	}
	if (stream->restarts && s->enabled) {
		stream->restarts--;
		ptk_buffer_switch(buffer, true, true);
	}
	return 0;
}

static int drain(struct ptk_capture_session *s, bool snapshot)
{
	uint64_t start = s->watch ? ptk_session_now(s) : 0;
	ssize_t written;

	/* Sideband is the first kind: a reader needs it before the rest. */
	for (enum ptk_ring_kind kind = 0; kind < PTK_RING_KINDS; kind++)
		for (size_t i = 0; i < s->buffers.all.count; i++)
			if (s->buffers.all.at[i]->kind == kind &&
			    drain_buffer(s, s->buffers.all.at[i]))
				return -1;
	written = ptk_watch_write(s->watch, start, snapshot, s->cap->writer,
				  s->err);
	if (written < 0)
		return -1;
	s->unmarked_bytes += (uint64_t)written;
	return 0;
}

int ptk_session_drain(struct ptk_capture_session *s)
{
	return drain(s, false);
}

int ptk_session_drain_for_snapshot(struct ptk_capture_session *s)
{
	return drain(s, true);
}

int ptk_session_finish_buffer(struct ptk_capture_session *s,
			      struct ptk_buffer *buffer)
{
	int rc = drain_buffer(s, buffer);

	/* Some kernels also count what fires while a thread is torn down, after
	 * its EXIT record. Only a ring that ended up full has lost anything. */
	if (!rc && buffer->crowded && buffer->kind != PTK_RING_TRIGGER)
		rc = tell_loss(s, buffer, ptk_buffer_lost(buffer));
	if (!rc && buffer->stream)
		rc = ptk_stream_write(buffer->stream, PTK_STREAM_LAST, s->err);
	return rc;
}
