/* pt-split.c - cut one thread's or one CPU's PT bytes into jobs. */
#include "decode/pt-split.h"

#include "decode/record-queue.h"

#include <inttypes.h>
#include <stdlib.h>

/* Steps take about 30 times the room of their trace; counts take none. */
#define FEW_STREAMS 16
#define JOB_BYTES ((size_t)32 << 10)
#define COUNTING_JOB_BYTES ((size_t)256 << 10)
/* For counting, shorter periods than this are joined. */
#define JOINED_BYTES ((size_t)4 << 10)

static const uint8_t *bytes_of(const struct ptk_stream *st)
{
	return (const uint8_t *)st->bytes.data;
}

static uint64_t time_of(const struct ptk_stream *st, uint64_t tsc)
{
	return ptk_setup_time(&st->s->setup, tsc);
}

static bool selects_time(const struct ptk_stream *st)
{
	const struct ptk_span *span = &st->s->selection.span;

	return span->begin || span->end != PTK_END_OF_TIME;
}

/* Takes its turn in time like a loss that the recorder noticed. */
static void report(struct ptk_stream *st, const char *what, char *detail)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;

	ptk_notice_put(&payload, &(struct ptk_notice){ what, detail });
	chunk = ptk_chunk_of(PTK_CHUNK_LOSS, payload.data, payload.len);
	chunk.time_first = st->time;
	chunk.cpu = st->stamp.cpu;
	chunk.pid = st->stamp.pid;
	chunk.tid = st->stamp.tid;
	ptk_record_queue_add(st->s->queue, &chunk, 0);
	ptk_buf_free(&payload);
	free(detail);
}

static bool read_psb(const struct ptk_stream *st, size_t at,
		     struct ptk_psb *psb)
{
	const struct ptk_setup *setup = &st->s->setup;
	struct ptk_packets p =
		ptk_packets_of(setup, bytes_of(st) + at,
			       PTK_MIN(st->bytes.len - at, PTK_PERIOD_MAX));
	struct ptk_clock clock = { .setup = setup };

	return ptk_psb_read(&p, &clock, psb) ||
	       st->bytes.len - at > PTK_PERIOD_MAX;
}

static struct ptk_job *new_job(struct ptk_stream *st, const struct ptk_psb *psb)
{
	struct ptk_job *job = PTK_NEW(struct ptk_job);

	st->time = PTK_MAX(st->time, time_of(st, psb->tsc));
	job->stream = st->stamp;
	job->span.begin = st->time;
	job->serial = st->jobs_made++;
	job->frugal = st->s->stream_count > FEW_STREAMS && !st->s->counting;
	job->after_hole = st->broken && !st->led;
	return job;
}

/* Gives a job its own copy of its periods' bytes, and queues it. */
static void close_job(struct ptk_stream *st, struct ptk_job *job)
{
	const struct ptk_period *last =
		&job->periods.at[job->periods.count - 1];
	const uint8_t *start = job->periods.at[0].data;
	uint64_t tsc = last->continued ? last->next.tsc :
					 ptk_tail_read(&st->s->setup,
						       last->data, last->size)
						 .tsc;

	/* Trace without times can use the sideband only when all is there. */
	job->span.end = tsc || st->time ? PTK_MAX(time_of(st, tsc), st->time) :
					  PTK_END_OF_TIME;
	job->bytes =
		ptk_memdup(start, (size_t)(last->data - start) + last->size +
					  (last->continued ? PTK_PSB_SIZE : 0));
	for (size_t i = 0; i < job->periods.count; i++)
		job->periods.at[i].data =
			job->bytes + (job->periods.at[i].data - start);
	*(st->first ? &st->last->next : &st->first) = job;
	st->last = job;
}

/* Whether the time selection needs a period. A view that follows threads
 * needs all that came before, too; and a span is open only if it never ends. */
static bool wanted(const struct ptk_stream *st, const struct ptk_period *p)
{
	const struct ptk_session *s = st->s;
	uint64_t begin = time_of(st, p->psb.tsc),
		 end = time_of(st, p->next.tsc);

	if (!p->continued || !begin || end < begin)
		return true;
	return (begin < s->selection.span.end ||
		s->opt->mode == PTK_DECODE_SPANS) &&
	       (end >= s->selection.span.begin || s->follower);
}

/* Adds the period to *job, which it opens and closes as need be. */
static void add_period(struct ptk_stream *st, struct ptk_job **job, size_t at,
		       struct ptk_period p)
{
	bool keep;

	p.data = bytes_of(st) + at;
	p.position = st->position + at;
	p.fresh = !st->led;
	p.resume = st->resume;
	keep = wanted(st, &p);
	if (keep && !*job)
		*job = new_job(st, &p.psb);
	if (keep)
		*PTK_PUSH((*job)->periods) = p;
	if (*job &&
	    (!keep || !p.continued || (*job)->frugal ||
	     p.position + p.size - (*job)->periods.at[0].position >=
		     (st->s->counting ? COUNTING_JOB_BYTES : JOB_BYTES))) {
		close_job(st, *job);
		*job = NULL;
	}
}

static bool holds_flow(const struct ptk_stream *st, size_t start, size_t end)
{
	struct ptk_packets p = ptk_packets_of(
		&st->s->setup, bytes_of(st) + start, end - start);
	enum ptk_packet_result result;
	struct ptk_packet packet;

	while ((result = ptk_packets_next(&p, &packet)) == PTK_PACKET_READ)
		if (!ptk_packet_is_timing(packet.type))
			return true;
	return result == PTK_PACKET_INVALID;
}

/* Moves *at to the next PSB. If there is none yet, keeps what may start one. */
static bool synchronize(struct ptk_stream *st, size_t *at, bool final)
{
	size_t len = st->bytes.len,
	       found = ptk_packet_find_psb(bytes_of(st), len, *at, final);

	st->synced = found < len;
	if (!st->synced && !final)
		found = PTK_MAX(*at, len - PTK_MIN(len, PTK_PSB_SIZE + 1));
	if (!st->broken && holds_flow(st, *at, found))
		st->skipped = true;
	*at = found;
	if (st->skipped && (st->synced || final)) {
		if (!ptk_info_text(&st->s->info, "pt-snapshot"))
			report(st, "desync",
			       ptk_format("the first %" PRIu64
					  " bytes of the trace hold no "
					  "PSB, so they cannot be decoded",
					  st->position + found));
		st->skipped = false;
	}
	return st->synced;
}

/* Finds where the period at this offset ends. False if that is still open. */
static bool measure(struct ptk_stream *st, size_t at, bool final,
		    struct ptk_period *p)
{
	size_t len = st->bytes.len;
	size_t end = ptk_packet_find_psb(
		bytes_of(st), len, PTK_MAX(at + PTK_PSB_SIZE, st->searched),
		final);

	*p = (struct ptk_period){ .size = end - at, .continued = end < len };
	read_psb(st, at, &p->psb);
	if (p->size > PTK_PERIOD_MAX + PTK_PSB_SIZE + 2) {
		p->size = PTK_PERIOD_MAX;
		p->continued = false;
		report(st, "desync",
		       ptk_format("no PSB for more than %zu bytes after the "
				  "one at 0x%" PRIx64 "; the rest is skipped",
				  PTK_PERIOD_MAX, st->position + at));
		return true;
	}
	if (p->continued)
		return read_psb(st, end, &p->next) || final;
	st->searched = len - PTK_MIN(len, PTK_PSB_SIZE + 2);
	return final;
}

/* Ends the period at this offset at a PSB some way on, if there is one. */
static bool measure_joined(struct ptk_stream *st, size_t at,
			   struct ptk_period *p)
{
	size_t len = PTK_MIN(st->bytes.len, at + 4 * JOINED_BYTES), end;

	if (!st->s->counting || selects_time(st) || st->resume || st->searched)
		return false;
	end = ptk_packet_find_psb(bytes_of(st), len, at + JOINED_BYTES, false);
	*p = (struct ptk_period){ .size = end - at,
				  .continued = true,
				  .joined = true };
	return end < len && read_psb(st, at, &p->psb) &&
	       read_psb(st, end, &p->next);
}

static void cut(struct ptk_stream *st, bool final)
{
	struct ptk_job *job = NULL;
	struct ptk_period p;
	size_t at = 0;

	while ((st->synced || synchronize(st, &at, final)) &&
	       (measure_joined(st, at, &p) || measure(st, at, final, &p))) {
		add_period(st, &job, at, p);
		at += p.size;
		st->resume = st->searched = 0;
		st->synced = st->led = p.continued;
		st->broken |= !p.continued;
	}
	if (job)
		close_job(st, job);
	if (st->synced)
		st->time = PTK_MAX(st->time, time_of(st, p.psb.tsc));
	ptk_buf_drop(&st->bytes, at);
	st->position += at;
	st->searched -= PTK_MIN(st->searched, at);
	st->idle = !st->synced;
	st->grown = st->synced;
}

void ptk_stream_end(struct ptk_stream *st)
{
	if (st->bytes.len)
		cut(st, true);
	ptk_buf_free(&st->bytes);
	st->ended = st->broken = true;
}

void ptk_stream_add(struct ptk_stream *st, const struct ptk_chunk *chunk)
{
	uint64_t expected = st->position + st->bytes.len;

	if (chunk->position != expected) {
		/* A time selection makes holes of its own, outside its span. */
		bool lost = expected && !st->ended && !selects_time(st);

		ptk_stream_end(st);
		st->position = chunk->position;
		if (lost)
			report(st, "lost",
			       ptk_format("the trace from 0x%" PRIx64
					  " to 0x%" PRIx64 " is missing",
					  expected, chunk->position));
	}
	st->ended = false;
	ptk_buf_add(&st->bytes, chunk->data, chunk->size);
	cut(st, false);
	if (chunk->flags & PTK_CHUNK_LAST)
		ptk_stream_end(st);
}

void ptk_stream_settle(struct ptk_stream *st, uint64_t watermark)
{
	struct ptk_period p = { 0 };
	struct ptk_job *job = NULL;
	struct ptk_tail tail;

	/* Counts are written at the end, and no other stream waits for them. */
	if (!st->grown || (st->s->counting && watermark == PTK_END_OF_TIME))
		return;
	tail = ptk_tail_read(&st->s->setup, bytes_of(st), st->bytes.len);
	if (tail.idle && (!tail.tsc || time_of(st, tail.tsc) >= watermark))
		return;
	st->grown = false;
	st->idle = tail.idle;
	if (!tail.idle || tail.stop <= st->resume)
		return;
	read_psb(st, 0, &p.psb);
	p.size = tail.stop;
	add_period(st, &job, 0, p);
	st->resume = tail.stop;
	st->led = true;
}
