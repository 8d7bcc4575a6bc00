/* outline.c - what kinds of data a recording holds and how its command ended.
 */
#include "process/outline.h"

#include <signal.h>
#include <stdlib.h>

struct ptk_outline_chunk {
	uint64_t time;
	uint32_t size;
	int32_t tid;
};

/* A crash tells more than a signal that was sent, such as SIGPIPE; and the
 * command's own more than a child's. */
static int rank_of(const struct ptk_outline *o, int32_t pid, int32_t number)
{
	bool crash = number == SIGSEGV || number == SIGBUS ||
		     number == SIGILL || number == SIGFPE ||
		     number == SIGABRT || number == SIGTRAP || number == SIGSYS;

	return 2 * crash + (pid == o->command_pid);
}

static void take_event(struct ptk_outline *o, const struct ptk_record *rec,
		       const struct ptk_thread_event_body *body)
{
	int rank = rank_of(o, rec->pid, body->number);

	/* The process ends as its last thread does, unless one ends all. */
	if (body->kind == PTK_THREAD_ENDING && rec->pid == o->command_pid &&
	    !(body->flags & PTK_THREAD_WAITED) &&
	    (!o->command_ending.kind ||
	     o->command_ending.flags & PTK_THREAD_ALONE))
		o->command_ending = *body;
	if (body->kind != PTK_THREAD_SIGNAL ||
	    !(body->flags & PTK_THREAD_FATAL))
		return;
	o->fatal_signals++;
	if (rank > (o->signal.kind ?
			    rank_of(o, o->signal_stamp.pid, o->signal.number) :
			    0)) {
		o->signal = *body;
		o->signal_stamp = (struct ptk_stamp){ rec->time, rec->cpu,
						      rec->pid, rec->tid };
	}
}

static void take_sideband(struct ptk_outline *o,
			  const struct ptk_events *events,
			  const struct ptk_chunk *chunk, uint64_t *first_exec)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	struct ptk_thread_event event;
	struct ptk_error ignored;
	struct ptk_record rec;
	int rc;

	while ((rc = ptk_record_next(events, &c, &rec, &ignored))) {
		if (rc < 0) {
			o->damages++;
		} else if (ptk_thread_event_get(&rec, &event)) {
			take_event(o, &rec, &event.body);
		} else if (rec.type == PERF_RECORD_COMM && rec.comm.exec &&
			   rec.time < *first_exec) {
			*first_exec = rec.time;
			o->command_pid = rec.comm.pid;
		} else if (rec.type == PERF_RECORD_EXIT &&
			   rec.task.pid == o->command_pid) {
			o->command_exit_time =
				PTK_MAX(o->command_exit_time, rec.time);
		} else if (rec.type == PERF_RECORD_SWITCH) {
			o->switches = true;
		} else if (rec.type == PERF_RECORD_LOST ||
			   rec.type == PERF_RECORD_LOST_SAMPLES) {
			o->losses += rec.lost > 0;
		} else if (rec.type == PERF_RECORD_AUX) {
			o->losses +=
				!!(rec.aux.flags & PERF_AUX_FLAG_TRUNCATED);
		}
	}
}

static void take_chunk(struct ptk_outline *o, struct ptk_events *events,
		       const struct ptk_chunk *chunk)
{
	struct ptk_error ignored;
	struct ptk_notice notice;

	switch (chunk->type) {
	case PTK_CHUNK_INFO:
		ptk_info_add(&o->info, chunk);
		break;
	case PTK_CHUNK_EVENT:
		ptk_events_add(events, chunk, &ignored);
		break;
	case PTK_CHUNK_PT:
		o->flow_bytes += chunk->size;
		*PTK_PUSH(o->chunks) = (struct ptk_outline_chunk){
			chunk->time_first, (uint32_t)chunk->size, chunk->tid
		};
		break;
	case PTK_CHUNK_MARK:
		if (ptk_notice_get(chunk, &notice) &&
		    strcmp(notice.what, "snapshot") == 0)
			*PTK_PUSH(o->snapshots) = chunk->time_first;
		break;
	default:
		o->samples |= ptk_chunk_is_bulk(chunk);
		o->memory_samples |= chunk->type == PTK_CHUNK_PEBS;
		o->counters |= chunk->type == PTK_CHUNK_COUNTERS;
		o->losses += chunk->type == PTK_CHUNK_LOSS;
		o->damages += chunk->type == PTK_CHUNK_DAMAGE;
		break;
	}
}

static void conclude(struct ptk_outline *o, const struct ptk_events *events)
{
	const struct ptk_event *event;

	for (size_t i = 0; (event = ptk_events_at(events, i)); i++)
		o->memory_samples |= o->samples && event->attr.sample_type &
							   PERF_SAMPLE_DATA_SRC;
	for (size_t i = 0; i < o->snapshots.count; i++)
		if (o->command_exit_time == PTK_NO_TIME ||
		    o->snapshots.at[i] < o->command_exit_time)
			o->snapshot_time =
				PTK_MAX(o->snapshot_time, o->snapshots.at[i]);
}

int ptk_outline_read(struct ptk_outline *o, struct ptk_source *src,
		     struct ptk_error *err)
{
	struct ptk_events *events = ptk_events_new();
	uint64_t first_exec = PTK_END_OF_TIME;
	struct ptk_chunk chunk;
	int rc;

	while ((rc = ptk_source_next(src, &chunk, err)) > 0) {
		if (!ptk_chunk_is_bulk(&chunk) &&
		    chunk.type != PTK_CHUNK_MODULE_DATA &&
		    (rc = ptk_source_load(src, &chunk, err)) < 0)
			break;
		if (chunk.type != PTK_CHUNK_SIDEBAND)
			take_chunk(o, events, &chunk);
		else if (!(chunk.flags & PTK_CHUNK_RESTATED))
			take_sideband(o, events, &chunk, &first_exec);
	}
	conclude(o, events);
	ptk_events_free(events);
	return rc;
}

bool ptk_outline_has_flow(const struct ptk_outline *o, int32_t tid)
{
	for (size_t i = 0; i < o->chunks.count; i++)
		if (o->chunks.at[i].tid < 0 || o->chunks.at[i].tid == tid)
			return true;
	return false;
}

uint64_t ptk_outline_tail(const struct ptk_outline *o, int32_t tid,
			  uint64_t end, uint64_t bytes)
{
	uint64_t found = 0, from = PTK_NO_TIME;

	for (size_t i = o->chunks.count; i--;) {
		const struct ptk_outline_chunk *c = &o->chunks.at[i];

		if ((c->tid >= 0 && c->tid != tid) || c->time > end)
			continue;
		if (found >= bytes)
			return from;
		found += c->size;
		from = c->time;
	}
	return PTK_NO_TIME;
}

void ptk_outline_clear(struct ptk_outline *o)
{
	ptk_info_clear(&o->info);
	free(o->snapshots.at);
	free(o->chunks.at);
}
