/* pt-merge.c - merge the PT streams and the record queue by time. */
#include "decode/pt-merge.h"

#include "decode/follower.h"
#include "decode/pebs-sample.h"
#include "decode/pt-split.h"
#include "decode/record-queue.h"
#include "decode/thread-events.h"

#include <stdlib.h>

/* A stream, and how far its first job has been written. */
struct lane {
	struct ptk_stream stream;
	uint64_t time; /* of what it writes next; never goes back */
	bool started;
	size_t event, pebs_item;
	struct ptk_run run;
	/* When the round began: the bytes that no job had were idle, or else
	 * had this time. */
	bool was_idle;
	uint64_t hold;
};

struct ptk_streams {
	struct ptk_session *s;
	struct ptk_pool *pool;
	struct ptk_map by_number;
	PTK_VEC(struct lane *) lanes;
	PTK_VEC(struct lane *) heap;
	uint64_t watermark;
};

struct ptk_streams *ptk_streams_new(struct ptk_session *s)
{
	struct ptk_streams *all = PTK_NEW(struct ptk_streams);

	all->s = s;
	all->pool = ptk_pool_new(s);
	return all;
}

static void drop_first_job(struct ptk_pool *pool, struct lane *lane)
{
	struct ptk_job *job = lane->stream.first;

	lane->stream.first = job->next;
	lane->started = false;
	ptk_job_free(pool, job);
}

static void free_lane(void *value)
{
	struct lane *lane = value;

	while (lane->stream.first)
		drop_first_job(NULL, lane);
	ptk_buf_free(&lane->stream.bytes);
	free(lane);
}

void ptk_streams_free(struct ptk_streams *all)
{
	if (!all)
		return;
	ptk_pool_free(all->pool);
	ptk_map_clear(&all->by_number, free_lane);
	free(all->lanes.at);
	free(all->heap.at);
	free(all);
}

void ptk_streams_add(struct ptk_streams *all, const struct ptk_chunk *chunk)
{
	struct lane *lane = ptk_map_get(&all->by_number, chunk->stream);

	if (!lane) {
		lane = PTK_NEW(struct lane);
		lane->stream.s = all->s;
		lane->stream.number = chunk->stream;
		ptk_map_put(&all->by_number, chunk->stream, lane);
		*PTK_PUSH(all->lanes) = lane;
		all->s->stream_count = all->lanes.count;
	}
	lane->stream.stamp = (struct ptk_stamp){ PTK_NO_TIME, chunk->cpu,
						 chunk->pid, chunk->tid };
	ptk_stream_add(&lane->stream, chunk);
}

void ptk_streams_end(struct ptk_streams *all)
{
	for (size_t i = 0; i < all->lanes.count; i++)
		ptk_stream_end(&all->lanes.at[i]->stream);
}

static bool before(const struct lane *a, const struct lane *b)
{
	return a->time != b->time ? a->time < b->time :
				    a->stream.number < b->stream.number;
}

/* Puts a lane into the heap, unless it has nothing to say for now. */
static void enlist(struct ptk_streams *all, struct lane *lane)
{
	const struct ptk_job *job = lane->stream.first;
	size_t i = all->heap.count;

	if ((!job || !job->released) && lane->was_idle)
		return;
	if (!lane->started)
		lane->time = PTK_MAX(lane->time, job && job->released ?
							 job->span.begin :
							 lane->hold);
	*PTK_PUSH(all->heap) = lane;
	for (; i && before(lane, all->heap.at[(i - 1) / 2]); i = (i - 1) / 2)
		all->heap.at[i] = all->heap.at[(i - 1) / 2];
	all->heap.at[i] = lane;
}

static void remove_first(struct ptk_streams *all)
{
	struct lane **heap = all->heap.at, *lane = heap[--all->heap.count];
	size_t i = 0;

	for (size_t child = 1; child < all->heap.count;
	     i = child, child = 2 * i + 1) {
		child += child + 1 < all->heap.count &&
			 before(heap[child + 1], heap[child]);
		if (!before(heap[child], lane))
			break;
		heap[i] = heap[child];
	}
	heap[i] = lane;
}

/* The last time for which all records have arrived. */
static uint64_t known_until(const struct ptk_streams *all)
{
	return all->watermark - (all->watermark != PTK_END_OF_TIME);
}

static void release_job(struct ptk_streams *all, struct ptk_job *job)
{
	for (size_t i = 0; i < job->periods.count; i++)
		job->periods.at[i].known_until = known_until(all);
	ptk_pool_add(all->pool, job);
}

static void release_jobs(struct ptk_streams *all, struct lane *lane)
{
	struct ptk_job *job = lane->stream.first;

	for (; job && (job->span.end < all->watermark ||
		       all->watermark == PTK_END_OF_TIME);
	     job = job->next)
		if (!job->released)
			release_job(all, job);
	lane->was_idle = !job && lane->stream.idle;
	lane->hold = job ? job->span.begin : lane->stream.time;
}

void ptk_streams_release(struct ptk_streams *all, uint64_t watermark)
{
	size_t kept = 0;

	all->watermark = watermark;
	all->heap.count = 0;
	for (size_t i = 0; i < all->lanes.count; i++) {
		struct lane *lane = all->lanes.at[i];

		if (lane->stream.ended && !lane->stream.first) {
			free_lane(ptk_map_remove(&all->by_number,
						 lane->stream.number));
			continue;
		}
		all->lanes.at[kept++] = lane;
		ptk_stream_settle(&lane->stream, watermark);
		release_jobs(all, lane);
		enlist(all, lane);
	}
	all->s->stream_count = all->lanes.count = kept;
	ptk_pool_resume(all->pool);
}

/* Any thread may have run in the missing part of a CPU's trace. */
static void tell_tracker_of_gap(struct ptk_session *s, const struct lane *lane)
{
	ptk_tracker_gap(&s->tracker, &lane->stream.stamp);
}

static void take_thread(struct ptk_session *s, struct lane *lane, size_t index)
{
	const struct ptk_job *job = lane->stream.first;
	const struct ptk_flow_thread *t = &job->flow.threads.at[index];

	lane->run.stamp.pid = t->pid;
	lane->run.stamp.tid = t->tid;
	lane->run.graph = t->graph;
	if (!index && job->after_hole)
		tell_tracker_of_gap(s, lane);
}

static const uint64_t *take_steps(const struct ptk_session *s,
				  struct lane *lane, const uint64_t *event,
				  const uint64_t *end)
{
	if (s->follower)
		return ptk_follower_steps(s->follower, &lane->run, event, end);
	if (s->consumer->steps &&
	    ptk_selection_has(&s->selection, &lane->run.stamp))
		return s->consumer->steps(s->consumer, &lane->run, event, end);
	while (event < end && ptk_flow_is_steps(*event))
		event++;
	return event;
}

/* Takes the job's next event, or run of steps. */
static void take_event(struct ptk_session *s, struct lane *lane,
		       const struct ptk_flow *flow)
{
	const uint64_t *event = flow->events.at + lane->event++;
	const uint64_t *end = flow->events.at + flow->events.count;

	switch (ptk_flow_type(*event)) {
	case PTK_FLOW_TIME:
		lane->run.stamp.time = flow->events.at[lane->event++];
		break;
	case PTK_FLOW_THREAD:
		take_thread(s, lane, *event >> PTK_FLOW_SHIFT);
		break;
	case PTK_FLOW_GAP:
		ptk_session_gap(s, &flow->gaps.at[*event >> PTK_FLOW_SHIFT]);
		tell_tracker_of_gap(s, lane);
		break;
	default:
		lane->run.syscall = ptk_session_run_syscall(s, &lane->run.stamp,
							    event, &end);
		event = take_steps(s, lane, event, end);
		lane->event = (size_t)(event - flow->events.at);
		break;
	}
}

/* Writes the lane's first job for as long as its time is at most until. */
static void play(struct ptk_streams *all, struct lane *lane, uint64_t until)
{
	struct ptk_job *job = lane->stream.first;
	const struct ptk_flow *flow = &job->flow;

	if (!lane->started) {
		ptk_pool_wait(all->pool, job);
		lane->started = true;
		lane->run.stamp = job->stream;
		lane->run.stream = lane->stream.number;
		lane->run.filtered = all->s->setup.filters.count;
		lane->event = lane->pebs_item = 0;
	}
	while (lane->event < flow->events.count ||
	       lane->pebs_item < flow->pebs.count) {
		uint64_t time = lane->run.stamp.time;
		bool sample = lane->pebs_item < flow->pebs.count;

		if (sample) {
			uint64_t sampled = ptk_setup_time(
				&all->s->setup,
				flow->pebs.at[lane->pebs_item].tsc);

			sample = sampled < time ||
				 lane->event == flow->events.count;
			time = sample ? sampled : time;
		}
		lane->time = PTK_MAX(lane->time, time);
		if (lane->time > until)
			return;
		if (sample)
			lane->pebs_item += ptk_session_flow_pebs(
				all->s, &job->stream,
				flow->pebs.at + lane->pebs_item);
		else
			take_event(all->s, lane, flow);
	}
	drop_first_job(all->pool, lane);
}

/* Writes whatever comes first. Returns false if that has yet to arrive. */
static bool write_first(struct ptk_streams *all)
{
	struct lane *lane = all->heap.count ? all->heap.at[0] : NULL;
	uint64_t until = known_until(all), due;

	if (ptk_record_queue_peek(all->s->queue, &due)) {
		if (!lane || due <= lane->time) {
			ptk_record_queue_write(all->s->queue);
			return true;
		}
		until = PTK_MIN(until, due - 1);
	}
	if (!lane || !lane->stream.first || !lane->stream.first->released ||
	    lane->time > until)
		return false;
	remove_first(all);
	if (all->heap.count) {
		const struct lane *rival = all->heap.at[0];

		until = PTK_MIN(until, rival->time - (rival->stream.number <
						      lane->stream.number));
	}
	play(all, lane, until);
	enlist(all, lane);
	return true;
}

uint64_t ptk_streams_write(struct ptk_streams *all)
{
	uint64_t earliest = all->watermark, due;

	while (!all->s->consumer->stopped && write_first(all))
		;
	ptk_pool_pause(all->pool);
	if (ptk_record_queue_peek(all->s->queue, &due))
		earliest = PTK_MIN(earliest, due);
	for (size_t i = 0; i < all->lanes.count; i++) {
		const struct ptk_stream *st = &all->lanes.at[i]->stream;

		if (st->first || st->synced)
			earliest = PTK_MIN(earliest,
					   st->first ? st->first->span.begin :
						       st->time);
	}
	return earliest;
}
