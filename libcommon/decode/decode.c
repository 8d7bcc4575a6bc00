/* decode.c - read a recording's chunks, and run a round at each watermark. */
#include "decode/decode.h"

#include "decode/counts.h"
#include "decode/edges.h"
#include "decode/entered.h"
#include "decode/follower.h"
#include "decode/packets.h"
#include "decode/pt-merge.h"
#include "decode/record-queue.h"
#include "decode/selection-watch.h"
#include "decode/switches.h"

#include <stdlib.h>

/* Once no more watermarks can come, a round runs after this much data. */
#define ROUND_BYTES ((size_t)4 << 20)
/* With one thread, after so little that it is still in the CPU's cache. */
#define LONE_ROUND_BYTES ((size_t)64 << 10)
/* Threads wait for each other at the end of a round, so rounds of counting are
 * joined up to ROUND_BYTES for each thread, or for this many. */
#define JOINED_MAX 8

struct decoder {
	struct ptk_session s;
	struct ptk_packet_lister *packets; /* NULL but for PACKETS */
	struct ptk_selection_watch watch;
	uint64_t watermark;
	bool in_round;
	bool round_due; /* it was put off, and only PT has come since */
	size_t fresh_bytes; /* read since the last round began */
	size_t facts_written;
	bool saw_flow, said_ticks;
};

static void emit_info(const struct ptk_session *s, const char *key,
		      const char *text)
{
	struct ptk_trace_record rec;

	ptk_record_start(&rec, PTK_RECORD_INFO, &PTK_NO_STAMP, NULL);
	ptk_tag_text(&rec, key, text);
	ptk_session_emit(s, &rec);
}

static void emit_state(const struct ptk_session *s, enum ptk_record_kind kind,
		       int status)
{
	struct ptk_trace_record rec;

	ptk_record_start(&rec, kind, &PTK_NO_STAMP, NULL);
	ptk_tag_dec(&rec, "status", (uint64_t)status);
	ptk_session_emit(s, &rec);
}

static void write_facts(struct decoder *d)
{
	static const char *const keys[] = { "backend", "command",  "kernel",
					    "arch",    "cpu-name", "note" };

	for (; d->facts_written < d->s.info.facts.count; d->facts_written++) {
		const struct ptk_fact *fact =
			&d->s.info.facts.at[d->facts_written];

		for (size_t i = 0; i < PTK_COUNT(keys); i++)
			if (strcmp(fact->key, keys[i]) == 0)
				emit_info(&d->s, fact->key, fact->value);
	}
}

static void finish_round(struct decoder *d)
{
	if (!d->in_round)
		return;
	d->in_round = false;
	ptk_machine_forget(d->s.machine, ptk_streams_write(d->s.streams));
}

/* From a file, the round goes on in the workers while the next is read. From
 * a pipe, the next may be a long time coming. */
static void begin_round(struct decoder *d)
{
	uint64_t watermark = PTK_MAX(d->watermark, 1), done, total;

	finish_round(d);
	ptk_record_queue_release(d->s.queue, watermark);
	ptk_streams_release(d->s.streams, watermark);
	d->in_round = true;
	d->round_due = false;
	d->fresh_bytes = 0;
	ptk_source_extent(d->s.src, &done, &total);
	if (d->s.opt->progress)
		d->s.opt->progress(done, total);
	if (!total) {
		finish_round(d);
		emit_state(&d->s, PTK_RECORD_PAUSE, PTK_OK);
	}
}

static bool may_put_off_round(const struct decoder *d)
{
	uint64_t done, total;

	ptk_source_extent(d->s.src, &done, &total);
	return d->s.counting && d->s.opt->jobs > 1 && total &&
	       d->fresh_bytes <
		       PTK_MIN(d->s.opt->jobs, JOINED_MAX) * ROUND_BYTES;
}

static void take_definition(struct decoder *d, const struct ptk_chunk *chunk)
{
	struct ptk_session *s = &d->s;
	struct ptk_error err;

	finish_round(d);
	if (chunk->type == PTK_CHUNK_EVENT &&
	    ptk_events_add(s->events, chunk, &err) < 0)
		ptk_session_damage(s, "corrupt", err.text);
	if (chunk->type == PTK_CHUNK_INFO && !ptk_info_add(&s->info, chunk))
		ptk_session_damage(s, "corrupt",
				   "the recording's facts are malformed");
	/* Later, it would forget which counter belongs to which event. */
	if (!d->saw_flow)
		ptk_pebs_setup_for_pt(&s->pebs_in_pt, &s->info, s->events);
	ptk_setup_read(&s->setup, &s->info);
	ptk_selection_cut(&s->selection, &s->info);
	s->stamps_calls = ptk_info_text(&s->info, "pt-stamp-lag");
	s->has_switches = ptk_session_has_switches(s);
	write_facts(d);
}

static void take_raw(struct decoder *d, const struct ptk_chunk *chunk)
{
	if (!d->s.setup.tsc_mult && !d->said_ticks) {
		emit_info(&d->s, "clock",
			  "the TSC's rate is unknown: one unit of time is 10^9 "
			  "ticks");
		d->said_ticks = true;
	}
	if (chunk->type == PTK_CHUNK_PEBS)
		ptk_record_queue_add(d->s.queue, chunk, d->watermark);
	else if (d->packets)
		ptk_packet_lister_add(d->packets, chunk);
	else
		ptk_streams_add(d->s.streams, chunk);
}

static bool worth_loading(const struct decoder *d,
			  const struct ptk_chunk *chunk)
{
	switch (chunk->type) {
	case PTK_CHUNK_PT:
		/* A child starts with its parent's stack, and calls are
		 * numbered across all threads. */
		return chunk->tid < 0 || chunk->pid < 0 || d->s.follower ||
		       ptk_selection_has_thread(&d->s.selection, chunk->pid,
						chunk->tid);
	case PTK_CHUNK_SAMPLES:
	case PTK_CHUNK_PEBS:
	case PTK_CHUNK_COUNTERS:
		return !d->s.flow_only && !d->s.stacks;
	default:
		return true;
	}
}

static bool needs_round_by_size(const struct decoder *d)
{
	bool lone = d->s.counting && d->s.opt->jobs <= 1;

	if (d->watermark == PTK_END_OF_TIME)
		return d->fresh_bytes > (lone ? LONE_ROUND_BYTES : ROUND_BYTES);
	return d->fresh_bytes > ROUND_BYTES &&
	       ptk_record_queue_has_timeless(d->s.queue);
}

static void take_loaded(struct decoder *d, const struct ptk_chunk *chunk)
{
	switch (chunk->type) {
	case PTK_CHUNK_INFO:
	case PTK_CHUNK_EVENT:
		take_definition(d, chunk);
		break;
	case PTK_CHUNK_WATERMARK:
		d->watermark = PTK_MAX(d->watermark, chunk->time_last);
		d->round_due = may_put_off_round(d);
		if (!d->round_due)
			begin_round(d);
		break;
	case PTK_CHUNK_PT:
	case PTK_CHUNK_PEBS:
		take_raw(d, chunk);
		break;
	case PTK_CHUNK_SIDEBAND:
		if (ptk_record_queue_has_timeless(d->s.queue))
			begin_round(d);
		__attribute__((fallthrough));
	case PTK_CHUNK_SAMPLES:
	case PTK_CHUNK_COUNTERS:
	case PTK_CHUNK_MARK:
	case PTK_CHUNK_LOSS:
	case PTK_CHUNK_DAMAGE:
		ptk_record_queue_add(d->s.queue, chunk, d->watermark);
		break;
	default:
		break;
	}
	d->fresh_bytes += chunk->size;
	if (needs_round_by_size(d))
		begin_round(d);
}

static int take_chunk(struct decoder *d, struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	d->saw_flow |= chunk->type == PTK_CHUNK_PT;
	if (d->round_due && chunk->type != PTK_CHUNK_PT &&
	    chunk->type != PTK_CHUNK_WATERMARK)
		begin_round(d);
	if (chunk->type == PTK_CHUNK_MODULE ||
	    chunk->type == PTK_CHUNK_MODULE_DATA) {
		finish_round(d);
		if (ptk_modules_take(d->s.modules, d->s.src, chunk, err) < 0)
			return -1;
		if (chunk->type != PTK_CHUNK_DAMAGE)
			return 0;
	} else if (!worth_loading(d, chunk)) {
		ptk_selection_watch_take(&d->watch, d->s.events, chunk);
		return 0;
	} else if (ptk_source_load(d->s.src, chunk, err) < 0) {
		return -1;
	}
	ptk_selection_watch_take(&d->watch, d->s.events, chunk);
	take_loaded(d, chunk);
	return 0;
}

static int choose_span(struct ptk_session *s, struct ptk_error *err)
{
	const struct ptk_decode_options *opt = s->opt;
	struct ptk_span *span = &s->selection.span, part;

	*span = opt->span.end ? opt->span :
				(struct ptk_span){ 0, PTK_END_OF_TIME };
	if (opt->shards && !ptk_shards_by_thread(opt)) {
		if (ptk_source_shard(s->src, opt->shard, opt->shards, &part,
				     err) < 0)
			return -1;
		span->begin = PTK_MAX(span->begin, part.begin);
		span->end = PTK_MIN(span->end, part.end);
	}
	part = *span;
	if (ptk_decode_follows_calls(opt))
		part.begin = 0; /* stacks need all that came before */
	if (opt->mode == PTK_DECODE_SPANS)
		part.end =
			PTK_END_OF_TIME; /* or calls would seem to stay open */
	if (part.begin || part.end != PTK_END_OF_TIME)
		ptk_source_narrow(s->src, part);
	return 0;
}

static void open_session(struct decoder *d)
{
	struct ptk_session *s = &d->s;

	s->events = ptk_events_new();
	s->machine = ptk_machine_new(s->modules);
	if (ptk_decode_follows_calls(s->opt))
		s->follower = ptk_follower_new(s);
	if (s->opt->mode == PTK_DECODE_EDGES)
		s->edges = ptk_edges_new();
	if (s->opt->mode == PTK_DECODE_COUNTS)
		s->counts = ptk_counts_new();
	if (s->opt->mode == PTK_DECODE_PACKETS)
		d->packets = ptk_packet_lister_new(s);
	s->counting = (s->edges || s->counts) && !s->follower;
	s->flow_only = s->edges || s->counts || d->packets;
	s->queue = ptk_record_queue_new(s);
	s->streams = ptk_streams_new(s);
}

/* Writes all that was held back. */
static void drain(struct decoder *d)
{
	struct ptk_session *s = &d->s;
	const char *damage;

	finish_round(d);
	ptk_streams_end(s->streams);
	d->watermark = PTK_END_OF_TIME;
	begin_round(d);
	finish_round(d);
	ptk_streams_free(s->streams);
	while ((damage = ptk_modules_next_damage(s->modules)))
		ptk_session_damage(s, "corrupt", damage);
	if (s->follower)
		ptk_follower_finish(s->follower);
	if (s->edges)
		ptk_edges_emit(s->edges, s->consumer);
	if (s->counts)
		ptk_counts_emit(s->counts, s->consumer);
}

static void close_session(struct decoder *d)
{
	struct ptk_session *s = &d->s;

	ptk_follower_free(s->follower);
	ptk_packet_lister_free(d->packets);
	ptk_edges_free(s->edges);
	ptk_counts_free(s->counts);
	ptk_session_forget_switches(s);
	ptk_record_queue_free(s->queue);
	ptk_machine_free(s->machine);
	ptk_events_free(s->events);
	ptk_setup_clear(&s->setup);
	ptk_info_clear(&s->info);
	free(s->selection.cut_tids.ids.at);
	free(s->gaps.at);
	ptk_map_clear(&s->thread_states, free);
	ptk_table_clear(&s->syscall_names);
	ptk_entered_free(s->entered);
}

int ptk_decode(struct ptk_source *src, struct ptk_modules *mods,
	       const struct ptk_decode_options *opt,
	       struct ptk_consumer *consumer, struct ptk_error *err)
{
	struct decoder d = { .s = { .opt = opt,
				    .src = src,
				    .modules = mods,
				    .selection.opt = opt } };
	struct ptk_chunk chunk;
	int rc = 0, status;

	if (choose_span(&d.s, err) < 0)
		return PTK_FAILED;
	d.s.consumer = ptk_selection_watch_start(&d.watch, opt, consumer);
	open_session(&d);
	emit_state(&d.s, PTK_RECORD_BEGIN, PTK_OK);
	while (!consumer->stopped &&
	       (rc = ptk_source_next(src, &chunk, err)) > 0)
		if ((rc = take_chunk(&d, &chunk, err)) < 0)
			break;
	drain(&d);
	status = rc < 0 ? PTK_FAILED : d.s.damaged ? PTK_DAMAGED : PTK_OK;
	emit_state(&d.s, PTK_RECORD_END, status);
	if (!consumer->stopped)
		ptk_session_summarize(&d.s);
	if (!rc && !d.saw_flow && opt->mode != PTK_DECODE_BRANCHES &&
	    !opt->shards && !opt->span.end)
		opt->warn("%s: the recording holds no control flow; "
			  "ptk-capture --flow records it",
			  ptk_source_name(src));
	else if (!rc)
		ptk_selection_watch_warn(&d.watch, src, opt->warn);
	close_session(&d);
	return status;
}
