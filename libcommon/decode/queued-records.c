/* queued-records.c - the records for everything but control flow. */
#include "decode/queued-records.h"

#include "decode/call-records.h"
#include "decode/entered.h"
#include "decode/pebs-sample.h"
#include "decode/samples.h"
#include "decode/stacks.h"
#include "decode/switches.h"
#include "decode/thread-events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct ptk_entries {
	struct ptk_session *s;
	struct ptk_samples *samples;
	struct ptk_table filters; /* those that have been emitted */
};

struct ptk_entries *ptk_entries_new(struct ptk_session *s)
{
	struct ptk_entries *e = PTK_NEW(struct ptk_entries);

	e->s = s;
	e->samples =
		ptk_samples_new(s->machine, s->events, &s->info, s->opt->warn);
	ptk_samples_report_reads(e->samples, s->opt);
	return e;
}

void ptk_entries_free(struct ptk_entries *e)
{
	if (!e)
		return;
	ptk_samples_free(e->samples);
	ptk_table_clear(&e->filters);
	free(e);
}

static bool split_record(struct ptk_entries *e, struct ptk_cursor *rest,
			 const uint8_t **start, uint64_t *time)
{
	struct ptk_record rec;
	struct ptk_error err;
	int rc;

	while ((rc = ptk_record_next(e->s->events, rest, &rec, &err)) < 0)
		ptk_session_damage(e->s, "corrupt", err.text);
	if (rc) {
		*start = rec.raw;
		*time = rec.time;
	}
	return rc;
}

static bool split_pebs(struct ptk_session *s, struct ptk_payload *payload,
		       struct ptk_cursor *rest, const uint8_t **start,
		       uint64_t *time)
{
	struct ptk_pebs_record rec;
	struct ptk_error err;
	int rc = 0;

	if (!payload->pebs) {
		payload->pebs = PTK_NEW(struct ptk_pebs_reader);
		rc = ptk_pebs_open(payload->pebs, &payload->chunk, &err);
	}
	*start = payload->pebs->records.at;
	if (rc == 0)
		rc = ptk_pebs_next(payload->pebs, &rec, &err);
	if (rc < 0)
		ptk_session_damage(s, "corrupt", err.text);
	if (rc > 0) {
		*rest = payload->pebs->records;
		*time = ptk_session_pebs_time(s, &rec);
	}
	return rc > 0;
}

bool ptk_entries_split(struct ptk_entries *e, struct ptk_payload *payload,
		       struct ptk_cursor *rest, const uint8_t **start,
		       uint64_t *time)
{
	const struct ptk_chunk *chunk = &payload->chunk;
	struct ptk_reading reading;
	struct ptk_notice notice;

	*start = rest->at;
	if (!rest->left)
		return false;
	switch (chunk->type) {
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		return split_record(e, rest, start, time);
	case PTK_CHUNK_PEBS:
		return split_pebs(e->s, payload, rest, start, time);
	case PTK_CHUNK_COUNTERS:
		if (!ptk_reading_get(rest, &reading))
			break;
		*time = reading.time;
		return true;
	default:
		if (!ptk_notice_get(chunk, &notice))
			break;
		*time = chunk->time_first;
		return ptk_cursor_take(rest, rest->left);
	}
	ptk_session_damage(e->s, "corrupt", "a chunk's payload is malformed");
	return false;
}

/* Emits a filter, if it lies in this mapping. */
static void announce_filter(struct ptk_entries *e, const struct ptk_filter *f,
			    const struct ptk_mmap *map)
{
	struct ptk_trace_record rec;
	struct ptk_module *module;
	uint64_t shift = 0, key[3];
	bool added;

	if (*f->path ? strcmp(f->path, map->path) != 0 :
		       f->start - map->start >= map->size)
		return;
	module = ptk_modules_for_mapping(e->s->modules, map);
	if (!*f->path)
		shift = ptk_module_place_offset(module, map) - map->start;
	ptk_record_start(&rec, PTK_RECORD_ONLY, &PTK_NO_STAMP, NULL);
	rec.ip.module = module;
	key[0] = ptk_hash(ptk_module_name(module).at,
			  ptk_module_name(module).len);
	key[1] = rec.ip.offset = f->start + shift;
	key[2] = rec.target.offset = f->end + shift;
	ptk_table_put(&e->filters, key, sizeof(key), 1, &added);
	if (added)
		ptk_session_emit(e->s, &rec);
}

void ptk_entries_apply(struct ptk_entries *e, struct ptk_cursor entry,
		       bool trusted)
{
	const struct ptk_setup *setup = &e->s->setup;
	struct ptk_record rec;
	struct ptk_error err;

	if (ptk_record_next(e->s->events, &entry, &rec, &err) <= 0 ||
	    (rec.type == PERF_RECORD_MMAP2 && !trusted))
		return;
	ptk_machine_apply(e->s->machine, &rec);
	ptk_entered_expect(e->s, &rec);
	ptk_pebs_setup_apply(&e->s->pebs_in_pt, &rec);
	if (rec.type != PERF_RECORD_MMAP2 || !rec.mmap.executable)
		return;
	for (size_t i = 0; i < setup->filters.count; i++)
		if (!setup->filters.at[i].stop)
			announce_filter(e, &setup->filters.at[i], &rec.mmap);
}

static void track_task(struct ptk_tracker *tracker,
		       const struct ptk_record *rec,
		       const struct ptk_stamp *stamp)
{
	if (rec->type == PERF_RECORD_FORK)
		ptk_tracker_fork(tracker, stamp, rec->task.parent_tid);
	else if (rec->type == PERF_RECORD_EXIT)
		ptk_tracker_exit(tracker, stamp->tid);
	else if (rec->comm.exec)
		ptk_tracker_exec(tracker, stamp);
}

static void write_task(struct ptk_session *s, const struct ptk_record *rec)
{
	bool named = rec->type == PERF_RECORD_COMM,
	     forked = rec->type == PERF_RECORD_FORK;
	struct ptk_stamp stamp = { rec->time, rec->cpu,
				   named ? rec->comm.pid : rec->task.pid,
				   named ? rec->comm.tid : rec->task.tid };
	const char *comm =
		named ? rec->comm.name :
			ptk_machine_comm(s->machine, stamp.tid, rec->time);
	struct ptk_trace_record task;

	/* perf makes up a FORK for each task that was running already. */
	if (forked && rec->misc & PERF_RECORD_MISC_FORK_EXEC)
		return;
	if (s->stacks && rec->type == PERF_RECORD_EXIT)
		ptk_stacks_at_exit(s->stacks, &stamp);
	if (s->follower)
		track_task(&s->tracker, rec, &stamp);
	if (s->flow_only || !ptk_selection_has(&s->selection, &stamp))
		return;
	ptk_record_start(&task, PTK_RECORD_TASK, &stamp,
			 named	? (rec->comm.exec ? "exec" : "name") :
			 forked ? "fork" :
				  "exit");
	if (comm)
		ptk_tag_text(&task, "comm", comm);
	if (forked && rec->task.parent_tid >= 0)
		ptk_tag_dec(&task, "parent", (uint64_t)rec->task.parent_tid);
	if (rec->type == PERF_RECORD_EXIT)
		ptk_session_tag_exit(s, &task);
	ptk_session_emit(s, &task);
}

static void write_thread_event(struct ptk_session *s,
			       const struct ptk_record *rec)
{
	struct ptk_stamp stamp = { rec->time, rec->cpu, rec->pid, rec->tid };
	struct ptk_thread_event event;

	if (s->flow_only || rec->tid < 0 || !ptk_thread_event_get(rec, &event))
		return;
	ptk_session_thread_event(s, &stamp, &event.body);
	if (s->stacks)
		ptk_stacks_event(s->stacks, &stamp, &event);
}

static void write_loss(struct ptk_session *s, const struct ptk_record *rec)
{
	char detail[96];
	struct ptk_flow_gap gap = { .stamp = { rec->time, rec->cpu, -1, -1 },
				    .what = "lost",
				    .detail = detail };

	if (rec->type == PERF_RECORD_AUX) {
		if (!(rec->aux.flags &
		      (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)))
			return;
		snprintf(detail, sizeof(detail), "%s",
			 rec->aux.flags & PERF_AUX_FLAG_TRUNCATED ?
				 "the trace buffer was full; a larger one "
				 "helps" :
				 "the trace has holes where a guest ran");
	} else {
		if (!rec->lost)
			return;
		snprintf(detail, sizeof(detail),
			 "the kernel dropped %" PRIu64 " %s%s", rec->lost,
			 rec->type == PERF_RECORD_LOST ? "record" : "sample",
			 rec->lost == 1 ? "" : "s");
	}
	ptk_session_gap(s, &gap);
}

static void write_record(struct ptk_entries *e, struct ptk_cursor *entry)
{
	struct ptk_session *s = e->s;
	struct ptk_record rec;
	struct ptk_error err;

	if (ptk_record_next(s->events, entry, &rec, &err) <= 0)
		return;
	switch (rec.type) {
	case PERF_RECORD_SAMPLE:
		if (!ptk_session_wants_sample(
			    s, &(struct ptk_stamp){ rec.time, rec.cpu, rec.pid,
						    rec.tid }))
			ptk_samples_skip(e->samples, &rec);
		else if (ptk_samples_emit(e->samples, &rec, s->consumer, &err) <
			 0)
			ptk_session_damage(s, "corrupt", err.text);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		write_task(s, &rec);
		if (rec.type == PERF_RECORD_EXIT)
			ptk_session_forget_thread(s, rec.task.tid);
		break;
	case PTK_RECORD_THREAD_EVENT:
		write_thread_event(s, &rec);
		break;
	case PERF_RECORD_SWITCH:
		ptk_session_take_switch(s, &rec);
		break;
	case PERF_RECORD_LOST:
		ptk_session_forget_switches(s);
		__attribute__((fallthrough));
	case PERF_RECORD_AUX:
	case PERF_RECORD_LOST_SAMPLES:
		write_loss(s, &rec);
		break;
	default:
		break;
	}
}

static void write_reading(struct ptk_session *s, struct ptk_cursor entry)
{
	struct ptk_reading r;
	struct ptk_stamp stamp;
	struct ptk_trace_record rec;

	if (!ptk_reading_get(&entry, &r))
		return;
	stamp = (struct ptk_stamp){ r.time, r.cpu, r.pid, r.tid };
	if (!ptk_selection_has(&s->selection, &stamp))
		return;
	ptk_record_start(&rec, PTK_RECORD_COUNTER, &stamp, r.event);
	if (*r.why) {
		ptk_tag_text(&rec, "value", NULL);
		ptk_tag_text(&rec, "why", r.why);
	} else {
		ptk_tag_dec(&rec, "value", r.value);
		ptk_tag_dec(&rec, "enabled", r.enabled);
		ptk_tag_dec(&rec, "running", r.running);
	}
	ptk_session_emit(s, &rec);
}

static void write_notice(struct ptk_session *s, const struct ptk_chunk *chunk)
{
	struct ptk_stamp stamp = { chunk->time_first, chunk->cpu, chunk->pid,
				   chunk->tid };
	struct ptk_trace_record rec;
	struct ptk_notice n;

	if (!ptk_notice_get(chunk, &n))
		return;
	if (chunk->type == PTK_CHUNK_LOSS) {
		ptk_session_gap(
			s, &(struct ptk_flow_gap){ .stamp = stamp,
						   .what = n.what,
						   .detail = (char *)n.text });
	} else if (!s->flow_only &&
		   ptk_selection_has_notice(&s->selection, &stamp)) {
		ptk_record_start(&rec, PTK_RECORD_MARK, &stamp, n.what);
		ptk_tag_text(&rec, "text", n.text);
		ptk_session_emit(s, &rec);
	}
	if (s->stacks && chunk->type == PTK_CHUNK_MARK)
		ptk_stacks_at_mark(s->stacks, stamp.time, n.what);
}

static void write_pebs(struct ptk_session *s, struct ptk_pebs_reader *reader,
		       struct ptk_cursor entry)
{
	struct ptk_pebs_record rec;
	struct ptk_error err;

	reader->records = entry;
	if (ptk_pebs_next(reader, &rec, &err) > 0)
		ptk_session_pebs(s, &reader->setup, &rec);
}

void ptk_entries_write(struct ptk_entries *e, const struct ptk_payload *payload,
		       const uint8_t *data, size_t size)
{
	struct ptk_cursor entry = { data, size, false };
	const struct ptk_chunk *chunk = &payload->chunk;

	switch (chunk->type) {
	case PTK_CHUNK_SIDEBAND:
	case PTK_CHUNK_SAMPLES:
		if (!(chunk->flags & PTK_CHUNK_RESTATED))
			write_record(e, &entry);
		break;
	case PTK_CHUNK_PEBS:
		write_pebs(e->s, payload->pebs, entry);
		break;
	case PTK_CHUNK_COUNTERS:
		write_reading(e->s, entry);
		break;
	case PTK_CHUNK_DAMAGE:
		if (e->s->stacks && chunk->flags & PTK_CHUNK_TRUNCATED)
			ptk_stacks_at_end(e->s->stacks);
		ptk_session_damage(e->s,
				   chunk->flags & PTK_CHUNK_TRUNCATED ?
					   "truncated" :
					   "corrupt",
				   (const char *)chunk->data);
		break;
	default:
		write_notice(e->s, chunk);
		break;
	}
}
