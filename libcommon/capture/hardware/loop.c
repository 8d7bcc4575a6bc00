/* loop.c - watch a running capture: wake-ups, marks, snapshots and watermarks.
 */
#include "capture/hardware/session.h"

#include "capture/hardware/overwritten.h"
#include "capture/hardware/process.h"
#include "capture/hardware/system.h"
#include "capture/launch.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#define MILLISECOND (PTK_SECOND / 1000)
#define TICK (400 * MILLISECOND)
/* How long after it was stamped a record may reach its ring. */
#define SLACK (100 * MILLISECOND)
#define MOST_UNMARKED ((uint64_t)8 << 20)
#define USUAL_INTERVAL PTK_SECOND

/* What the loop keeps between rounds. */
struct loop {
	PTK_VEC(struct pollfd) fds;
	uint64_t next_tick, next_reading;
	uint64_t last_snapshot; /* or the start */
	bool ended;
};

static void switch_pt(struct ptk_capture_session *s, bool on)
{
	for (size_t i = 0; i < s->buffers.all.count; i++)
		if (s->buffers.all.at[i]->stream)
			ptk_buffer_switch(s->buffers.all.at[i], on, true);
}

static int mark(struct ptk_capture_session *s, uint64_t time, bool snapshot,
		const char *text)
{
	s->unmarked_bytes++;
	return ptk_mark_write(s->cap->writer, time, snapshot, text, s->err);
}

/* Says what the rings of the snapshot at this time do not show of stacks. */
static int write_stacks(struct ptk_capture_session *s,
			struct ptk_snapshot_extent *extent, uint64_t time)
{
	if (ptk_overwritten_write(s, extent))
		return -1;
	if (!s->sleepers)
		return 0;
	ptk_sleepers_save(s->sleepers, time);
	if (ptk_session_drain(s))
		return -1;
	return ptk_sleepers_write(s->sleepers, extent->whole_from, time,
				  s->cap->writer, s->err);
}

static int take_snapshot(struct ptk_capture_session *s, struct loop *l,
			 const char *text)
{
	struct ptk_snapshot_extent extent = { .whole_from = s->watermark };
	uint64_t time;
	int rc;

	switch_pt(s, false);
	time = ptk_session_now(s);
	rc = mark(s, time, true, text);
	if (!rc)
		rc = ptk_session_drain_for_snapshot(s);
	for (size_t i = 0; i < s->buffers.all.count && !rc; i++) {
		struct ptk_buffer *buffer = s->buffers.all.at[i];

		if (buffer->stream)
			rc = ptk_snapshot_write(buffer->stream, &buffer->ring,
						&extent, s->err);
	}
	s->triggered = false;
	s->cap->snapshots++;
	l->last_snapshot = ptk_session_now(s);
	if (s->enabled)
		switch_pt(s, true);
	if (!rc)
		rc = write_stacks(s, &extent, time);
	free(extent.switches.at);
	return rc;
}

static int answer_trigger(struct ptk_capture_session *s, struct loop *l)
{
	char *text = ptk_format("trigger %s", s->opt->trigger);
	int rc = take_snapshot(s, l, text);

	free(text);
	return rc;
}

static int answer_marks(struct ptk_capture_session *s, struct loop *l)
{
	struct ptk_mark_request request;
	int rc = 0;

	while (!rc && ptk_mark_next(s->marks, &request)) {
		if (request.snapshot && !s->opt->snapshot) {
			ptk_mark_answer(s->marks,
					"it was not started with --snapshot");
			continue;
		}
		rc = request.snapshot ?
			     take_snapshot(s, l, request.text) :
			     mark(s, ptk_session_now(s), false, request.text);
		ptk_mark_answer(s->marks,
				rc ? "it cannot write its file" : NULL);
	}
	return rc;
}

static long own_switches(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

struct restart {
	const struct ptk_buffer *buffer;
	bool disturbed; /* something else ran while PT was off */
};

static void restart_here(void *arg)
{
	struct restart *r = arg;
	long before = own_switches();

	ptk_buffer_switch(r->buffer, false, true);
	ptk_buffer_switch(r->buffer, true, true);
	r->disturbed = own_switches() != before;
}

/* We would wait for the CPU for as long as such a thread keeps it. */
static bool is_real_time(pid_t tid)
{
	int policy = tid > 0 ? sched_getscheduler(tid) : -1;

	policy &= ~SCHED_RESET_ON_FORK;
	return policy == SCHED_FIFO || policy == SCHED_RR ||
	       policy == SCHED_DEADLINE;
}

/* Makes the kernel show what a CPU has written. Where PT has no address filters
 * to do it by, taking the CPU from the thread for a moment loses none either. A
 * whole CPU's event then has to be turned off, but only we run untraced. */
static int show_hidden(struct ptk_capture_session *s, struct ptk_buffer *buffer,
		       uint64_t now)
{
	struct ptk_aux_stream *stream = buffer->stream;
	struct restart r = { .buffer = buffer };
	bool whole = s->target.pid < 0;

	if (!whole && !stream->running_tid)
		stream->shown = now;
	if (stream->shown + TICK > now)
		return 0;
	if (ptk_buffer_flush_pt(buffer) ||
	    (!is_real_time(stream->running_tid) &&
	     ptk_kernel_visit(whole ? buffer->cpu : stream->running_cpu,
			      whole ? restart_here : NULL, &r)))
		stream->shown = now;
	if (!r.disturbed)
		return 0;
	s->cap->losses++;
	return ptk_session_loss(
		s,
		&(struct ptk_record){
			.time = now, .cpu = buffer->cpu, .pid = -1, .tid = -1 },
		0, "PT was off for a moment, to empty its buffer");
}

/* Collects the trace that the CPUs have not published yet, and lowers *safe to
 * the time of the earliest that is still unpublished. */
static int collect(struct ptk_capture_session *s, uint64_t now, uint64_t *safe)
{
	for (size_t i = 0; i < s->buffers.all.count; i++) {
		struct ptk_buffer *buffer = s->buffers.all.at[i];

		ptk_buffer_flush_pebs(buffer);
		if (!buffer->stream || s->opt->snapshot)
			continue;
		if (show_hidden(s, buffer, now))
			return -1;
		*safe = PTK_MIN(*safe, buffer->stream->shown - SLACK);
	}
	if (ptk_session_drain(s))
		return -1;
	for (size_t i = 0; i < s->buffers.all.count; i++) {
		struct ptk_aux_stream *stream = s->buffers.all.at[i]->stream;

		if (stream && ptk_stream_write(stream, PTK_STREAM_ALL, s->err))
			return -1;
	}
	return 0;
}

static int advance(struct ptk_capture_session *s, uint64_t safe)
{
	safe = PTK_MIN(safe, ptk_archive_hold(s->archive));
	/* Between snapshots the file must not grow. */
	if (s->opt->snapshot && safe <= s->watermark && !s->unmarked_bytes)
		return 0;
	s->watermark = PTK_MAX(s->watermark, safe);
	s->unmarked_bytes = 0;
	return ptk_writer_watermark(s->cap->writer, s->watermark, s->err);
}

/* now was read before the last drain. */
static int tick(struct ptk_capture_session *s, struct loop *l, uint64_t now)
{
	uint64_t safe = now - SLACK;

	l->next_tick = now + TICK;
	if (s->opt->pid && ptk_process_ended(s->opt->pid))
		l->ended = true;
	/* The next snapshot may reach back to the last. */
	if (s->opt->snapshot)
		safe = PTK_MIN(safe, l->last_snapshot);
	if (collect(s, now, &safe) || advance(s, safe))
		return -1;
	ptk_archive_jit_maps(s->archive, now);
	ptk_sleepers_save(s->sleepers, now - TICK);
	ptk_follow_forget_ended(s);
	/* A reader distrusts mappings up to the watermark after a loss. */
	return s->undescribed ? ptk_session_redescribe(s) : 0;
}

static int read_counters(struct ptk_capture_session *s, struct loop *l)
{
	uint64_t interval =
		s->opt->interval ? s->opt->interval : USUAL_INTERVAL;
	uint64_t now = ptk_session_now(s);

	if (!s->counters)
		return 0;
	l->next_reading +=
		((now - PTK_MIN(now, l->next_reading)) / interval + 1) *
		interval;
	s->unmarked_bytes++;
	if (ptk_counters_write(s->counters, s->cap->writer, now, s->err))
		return -1;
	/* With no ring to wait for, a reader can have the row at once. */
	return s->buffers.all.count ? 0 : advance(s, ptk_session_now(s));
}

static void watch(struct loop *l, int fd)
{
	*PTK_PUSH(l->fds) = (struct pollfd){ .fd = fd, .events = POLLIN };
}

/* Polling any event of a ring reports data from all of them. But an event whose
 * threads have gone is always ready, so it must not be polled. */
static int wait_for_work(struct ptk_capture_session *s, struct loop *l)
{
	uint64_t now = ptk_session_now(s);
	uint64_t until = PTK_MIN(l->next_tick, l->next_reading);
	uint64_t wait = until > now ? until - now + MILLISECOND - 1 : 0;
	size_t count = s->buffers.all.count;

	l->fds.count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct ptk_buffer *b = s->buffers.all.at[i];

		watch(l,
		      b->ended < b->taps.count ? b->taps.at[b->ended].fd : -1);
	}
	watch(l, ptk_launch_fd(s->cap->launch));
	watch(l, ptk_mark_fd(s->marks));
	watch(l, s->hold);
	if (ptk_kernel_poll(l->fds.at, l->fds.count,
			    (int)(wait / MILLISECOND)) < 0 &&
	    errno != EINTR)
		return ptk_error_sys(s->err, "cannot wait for the rings");
	for (size_t i = 0; i < count; i++)
		s->buffers.all.at[i]->ended +=
			(l->fds.at[i].revents & POLLHUP) != 0;
	return 0;
}

/* Frees the locked memory of threads that have gone. */
static int retire_threads(struct ptk_capture_session *s)
{
	for (size_t i = s->buffers.all.count; i-- && !s->opt->snapshot;) {
		struct ptk_buffer *buffer = s->buffers.all.at[i];

		if (buffer->cpu >= 0 || buffer->ended < buffer->taps.count)
			continue;
		if (ptk_session_finish_buffer(s, buffer))
			return -1;
		ptk_stream_free(buffer->stream);
		ptk_buffers_remove(&s->buffers, i);
	}
	return 0;
}

static int answer_signals(struct ptk_capture_session *s, struct loop *l)
{
	unsigned events = ptk_launch_events(s->cap->launch);

	l->ended |= (events & PTK_LAUNCH_ENDED) != 0;
	if (!(events & PTK_LAUNCH_SNAPSHOT))
		return 0;
	if (s->opt->snapshot)
		return take_snapshot(s, l, "SIGUSR2");
	s->cap->warn("SIGUSR2 takes a snapshot only with --snapshot");
	return 0;
}

static int one_round(struct ptk_capture_session *s, struct loop *l)
{
	const struct pollfd *others;
	uint64_t now;

	if (wait_for_work(s, l))
		return -1;
	others = &l->fds.at[l->fds.count - 3];
	now = ptk_session_now(s);
	if (ptk_session_drain(s) || retire_threads(s) ||
	    (s->triggered && answer_trigger(s, l)) ||
	    (others[2].revents && ptk_follow_holds(s)) ||
	    (others[1].revents && answer_marks(s, l)) ||
	    (others[0].revents && answer_signals(s, l)) ||
	    (now >= l->next_reading && read_counters(s, l)))
		return -1;
	if (now < l->next_tick && s->unmarked_bytes < MOST_UNMARKED)
		return 0;
	return tick(s, l, now);
}

/* Gives the command's last thread its wait status, unless the tracepoints have
 * told how it ended. */
static int write_wait_status(struct ptk_capture_session *s)
{
	struct ptk_thread_event_body body = { .kind = PTK_THREAD_ENDING };
	struct ptk_stamp stamp = s->last_exit;
	bool killed;

	body.number = ptk_launch_ending(s->cap->launch, &killed);
	body.flags = PTK_THREAD_WAITED | (killed ? PTK_THREAD_FATAL : 0);
	if (!s->opt->flow || body.number < 0 || stamp.time <= s->watermark ||
	    ptk_watch_has_ending(s->watch, s->child))
		return 0;
	stamp.time--;
	return ptk_system_write_event(s->cap->writer, &stamp, &body,
				      sizeof(body), s->err);
}

static int stop(struct ptk_capture_session *s, struct loop *l)
{
	struct ptk_error missing;

	s->enabled = false;
	ptk_session_switch(s, false, false);
	ptk_session_switch(s, false, true);
	if (read_counters(s, l) || ptk_session_drain(s) ||
	    write_wait_status(s) ||
	    (s->opt->snapshot && take_snapshot(s, l, "exit")))
		return -1;
	for (size_t i = 0; i < s->buffers.all.count; i++)
		if (ptk_session_finish_buffer(s, s->buffers.all.at[i]))
			return -1;
	if (s->trigger && ptk_trigger_check(s->trigger, &missing) &&
	    ptk_system_note(s->cap, missing.text, s->err))
		return -1;
	return s->filter ? ptk_filter_finish(s->filter, s->cap, s->err) : 0;
}

int ptk_session_run(struct ptk_capture_session *s)
{
	uint64_t now = ptk_session_now(s);
	struct loop l = { .next_tick = now + TICK,
			  .next_reading = PTK_END_OF_TIME,
			  .last_snapshot = s->watermark };
	int rc = 0;

	if (s->counters)
		l.next_reading = now + (s->opt->interval ? s->opt->interval :
							   USUAL_INTERVAL);
	ptk_launch_limit(s->cap->launch, s->opt->duration);
	while (!rc && !l.ended)
		rc = one_round(s, &l);
	free(l.fds.at);
	return rc ? rc : stop(s, &l);
}
