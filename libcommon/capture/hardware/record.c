/* record.c - the hardware back end: start the events, watch them, stop them. */
#include "capture/hardware/session.h"

#include "capture/hardware/process.h"
#include "capture/hardware/pt.h"
#include "capture/hardware/system.h"
#include "capture/launch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define MILLISECOND (PTK_SECOND / 1000)
#define TICK (250 * MILLISECOND)
/* How long after it was stamped a record may reach its ring. */
#define SLACK (100 * MILLISECOND)
#define MOST_UNMARKED ((uint64_t)8 << 20)
#define USUAL_INTERVAL PTK_SECOND
#define ATTACH_TRIES 4

/* What the loop keeps between rounds. */
struct loop {
	PTK_VEC(struct pollfd) fds;
	uint64_t next_tick, next_reading;
	uint64_t last_snapshot; /* or the start */
	bool ended;
};

int ptk_hardware_has_pt(struct ptk_error *err)
{
	struct ptk_finding found;

	if (ptk_diagnose(PTK_FEATURE_PT, &found))
		return 0;
	return ptk_error_set(err, "%s", found.evidence);
}

/* Fills in the threads and CPUs of a pid, or of the machine if that is -1. */
static void find_target(struct ptk_target *t, pid_t pid, bool at_exec)
{
	t->threads.count = t->cpus.count = 0;
	t->pid = pid;
	t->at_exec = at_exec;
	ptk_sysfs_online_cpus(&t->cpus);
	if (pid > 0 && !at_exec)
		ptk_sysfs_list_numbers(&t->threads, "/proc/%d/task", pid);
	if (!t->threads.count)
		*PTK_PUSH(t->threads) = pid;
}

static int check_process(pid_t pid, struct ptk_error *err)
{
	struct perf_event_attr attr =
		ptk_user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int64_t group = ptk_sysfs_status(pid, "Tgid", 10, pid);
	struct ptk_target t = { 0 };
	struct ptk_finding found;
	int code = ESRCH;

	if (group != pid)
		return ptk_error_set(err, "%d is a thread; its process is %d",
				     pid, (int)group);
	find_target(&t, pid, false);
	for (size_t i = 0; i < t.threads.count && code == ESRCH; i++)
		code = ptk_event_try(&attr, t.threads.at[i], -1, -1);
	free(t.threads.at);
	free(t.cpus.at);
	if (!code)
		return 0;
	ptk_diagnose_refusal(&attr, pid, code, &found);
	return ptk_finding_error(&found, "cannot attach", err);
}

static void close_events(struct ptk_session *s)
{
	for (size_t i = 0; i < s->buffers.all.count; i++)
		ptk_stream_free(s->buffers.all.at[i]->stream);
	ptk_buffers_close(&s->buffers);
	ptk_counters_close(s->counters);
	s->counters = NULL;
}

static void close_session(struct ptk_session *s)
{
	close_events(s);
	ptk_mark_close(s->marks);
	ptk_trigger_free(s->trigger);
	ptk_filter_free(s->filter);
	ptk_events_free(s->events);
	ptk_plan_free(&s->plan);
	free(s->target.threads.at);
	free(s->target.cpus.at);
	free(s->processes.at);
}

static int make_plan(struct ptk_session *s, const char *command_path)
{
	if (ptk_plan_make(&s->plan, s->opt, s->err) ||
	    (s->opt->pid && check_process(s->opt->pid, s->err)))
		return -1;
	s->buffers.plan = &s->plan;
	s->buffers.snapshot = s->opt->snapshot;
	if (s->opt->trigger)
		s->trigger = ptk_trigger_new(s->opt->trigger, command_path);
	if (!s->opt->only.count)
		return 0;
	s->filter = ptk_filter_new(s->opt, command_path, s->err);
	if (!s->filter)
		return -1;
	s->buffers.filter = ptk_filter_text(s->filter);
	return 0;
}

static int open_counters(struct ptk_session *s)
{
	if (!s->opt->count)
		return 0;
	s->counters = ptk_counters_open(&s->plan, s->opt->count_events,
					&s->target, s->err);
	return s->counters ? 0 : -1;
}

static int open_events(struct ptk_session *s)
{
	if (ptk_buffers_open(&s->buffers, &s->target, s->opt->buffer_size,
			     s->err))
		return -1;
	return open_counters(s);
}

/* This process on one CPU stands in for the target. */
int ptk_hardware_check(const struct ptk_capture_options *opt,
		       struct ptk_error *err)
{
	struct ptk_session s = { .opt = opt, .err = err };
	struct ptk_error unfound;
	int status, rc;
	char *command_path = opt->command ? ptk_launch_find(opt->command[0],
							    &status, &unfound) :
					    NULL;

	rc = make_plan(&s, command_path);
	if (!rc) {
		find_target(&s.target, s.plan.trial_pid, false);
		s.target.cpus.count = 1;
		s.buffers.smallest = true;
		rc = open_events(&s);
	}
	close_session(&s);
	free(command_path);
	return rc;
}

static bool has_new_threads(const struct ptk_target *t)
{
	ptk_numbers now = { 0 };
	bool found = false;

	ptk_sysfs_list_numbers(&now, "/proc/%d/task", t->pid);
	for (size_t i = 0; i < now.count; i++)
		found |= !ptk_numbers_have(&t->threads, now.at[i]);
	free(now.at);
	return found;
}

/* A thread that starts meanwhile may or may not inherit the events, and there
 * is no telling which, so the only safe course is to start again. */
static int attach(struct ptk_session *s)
{
	for (int tries = 1;; tries++) {
		find_target(&s->target, s->opt->pid, false);
		if (open_events(s))
			return -1;
		if (!has_new_threads(&s->target))
			return 0;
		if (tries == ATTACH_TRIES)
			break;
		close_events(s);
	}
	ptk_plan_note(&s->plan, "the process kept starting threads while its "
				"events were opened, so a few may be missing");
	return 0;
}

static int open_target(struct ptk_session *s, pid_t child)
{
	if (s->opt->pid)
		return attach(s);
	find_target(&s->target, s->opt->all_cpus ? -1 : child,
		    !s->opt->all_cpus);
	return open_events(s);
}

static int write_facts(struct ptk_session *s)
{
	struct ptk_buf info = { 0 };
	struct ptk_chunk chunk;
	int rc = 0;

	ptk_clock_describe(&s->plan.clock, &info);
	for (size_t i = 0; i < s->plan.channels.count; i++)
		if (s->plan.channels.at[i].is_pt)
			ptk_pt_describe(&s->plan.channels.at[i].attr, &info);
	if (s->opt->snapshot)
		ptk_info_put(&info, "pt-snapshot", "1");
	chunk = ptk_chunk_of(PTK_CHUNK_INFO, info.data, info.len);
	if (info.len)
		rc = ptk_writer_put(s->cap->writer, &chunk, s->err);
	for (size_t i = 0; i < s->plan.notes.count && !rc; i++)
		rc = ptk_system_note(s->cap, s->plan.notes.at[i], s->err);
	ptk_buf_free(&info);
	return rc;
}

static void switch_rings(struct ptk_session *s, bool on, bool sideband)
{
	for (size_t i = 0; i < s->buffers.all.count; i++)
		if ((s->buffers.all.at[i]->kind == PTK_RING_SIDEBAND) ==
		    sideband)
			ptk_buffer_switch(s->buffers.all.at[i], on, false);
}

/* Sideband first, so that no mapping falls between /proc and the ring. */
static int enable(struct ptk_session *s)
{
	switch_rings(s, true, true);
	if (s->plan.channels.count && ptk_session_describe(s, s->watermark))
		return -1;
	switch_rings(s, true, false);
	if (s->counters)
		ptk_counters_enable(s->counters);
	return 0;
}

static int start(struct ptk_session *s)
{
	struct ptk_capture *cap = s->cap;
	struct ptk_error unheard;
	pid_t child = 0;

	s->marks = ptk_mark_listen(&unheard);
	if (!s->marks)
		cap->warn("%s", unheard.text);
	if (s->opt->command)
		child = ptk_launch_fork(cap->launch, cap->command_path,
					s->opt->command,
					s->opt->stdout_to_stderr, s->err);
	if (child < 0)
		return -1;
	ptk_launch_raise_file_limit();
	ptk_mark_set_target(s->marks, s->opt->pid ? s->opt->pid : child);
	s->events = ptk_events_new();
	s->watermark = ptk_session_now(s);
	if (open_target(s, child) || write_facts(s) || ptk_session_adopt(s) ||
	    !(s->archive = ptk_archive_open(cap, s->err)))
		return -1;
	if (s->plan.kernel_code || s->plan.kernel_branches)
		ptk_archive_kernel(s->archive, s->plan.kernel_code,
				   s->watermark);
	if (!s->target.at_exec && enable(s))
		return -1;
	s->enabled = true;
	return child ? ptk_launch_release(cap->launch, s->err) : 0;
}

static void switch_pt(struct ptk_session *s, bool on)
{
	for (size_t i = 0; i < s->buffers.all.count; i++)
		if (s->buffers.all.at[i]->stream)
			ptk_buffer_switch(s->buffers.all.at[i], on, true);
}

static int mark(struct ptk_session *s, bool snapshot, const char *text)
{
	s->unmarked_bytes++;
	return ptk_mark_write(s->cap->writer, ptk_session_now(s), snapshot,
			      text, s->err);
}

static int take_snapshot(struct ptk_session *s, struct loop *l,
			 const char *text)
{
	int rc;

	switch_pt(s, false);
	rc = mark(s, true, text);
	if (!rc)
		rc = ptk_session_drain(s);
	for (size_t i = 0; i < s->buffers.all.count && !rc; i++) {
		struct ptk_buffer *buffer = s->buffers.all.at[i];

		if (buffer->stream)
			rc = ptk_snapshot_write(buffer->stream, &buffer->ring,
						s->err);
	}
	s->triggered = false;
	s->cap->snapshots++;
	l->last_snapshot = ptk_session_now(s);
	if (s->enabled)
		switch_pt(s, true);
	return rc;
}

static int answer_marks(struct ptk_session *s, struct loop *l)
{
	struct ptk_mark_request request;
	int rc = 0;

	while (!rc && ptk_mark_next(s->marks, &request)) {
		if (request.snapshot && !s->opt->snapshot) {
			ptk_mark_answer(s->marks,
					"it was not started with --snapshot");
			continue;
		}
		rc = request.snapshot ? take_snapshot(s, l, request.text) :
					mark(s, false, request.text);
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

/* Makes the kernel show what a CPU has written. Turning PT off and on would
 * lose some; taking the CPU from the thread for a moment loses none. A whole
 * CPU's event does have to be turned off, but then only we run untraced. */
static int show_hidden(struct ptk_session *s, struct ptk_buffer *buffer,
		       uint64_t now)
{
	struct ptk_stream *stream = buffer->stream;
	struct restart r = { .buffer = buffer };
	bool whole = s->target.pid < 0;

	if (!whole && !stream->running_tid)
		stream->shown = now;
	if (stream->shown + TICK > now)
		return 0;
	if (ptk_kernel_visit(whole ? buffer->cpu : stream->running_cpu,
			     whole ? restart_here : NULL, &r))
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

/* Brings in what the CPUs hold back, and lowers *safe to what they still do. */
static int collect(struct ptk_session *s, uint64_t now, uint64_t *safe)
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
		struct ptk_stream *stream = s->buffers.all.at[i]->stream;

		if (stream && ptk_stream_write(stream, PTK_STREAM_ALL, s->err))
			return -1;
	}
	return 0;
}

static int advance(struct ptk_session *s, uint64_t safe)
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
static int tick(struct ptk_session *s, struct loop *l, uint64_t now)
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
	/* A reader distrusts mappings up to the watermark after a loss. */
	return s->undescribed ? ptk_session_redescribe(s) : 0;
}

static int read_counters(struct ptk_session *s, struct loop *l)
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

/* Any of a ring's events wakes us for all of them, but one whose threads have
 * gone would do so without end. */
static int wait_for_work(struct ptk_session *s, struct loop *l)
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
static int retire_threads(struct ptk_session *s)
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

static int answer_signals(struct ptk_session *s, struct loop *l)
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

static int one_round(struct ptk_session *s, struct loop *l)
{
	const struct pollfd *others;
	uint64_t now;

	if (wait_for_work(s, l))
		return -1;
	others = &l->fds.at[l->fds.count - 2];
	now = ptk_session_now(s);
	if (ptk_session_drain(s) || retire_threads(s) ||
	    (s->triggered && take_snapshot(s, l, s->opt->trigger)) ||
	    (others[1].revents && answer_marks(s, l)) ||
	    (others[0].revents && answer_signals(s, l)) ||
	    (now >= l->next_reading && read_counters(s, l)))
		return -1;
	if (now < l->next_tick && s->unmarked_bytes < MOST_UNMARKED)
		return 0;
	return tick(s, l, now);
}

static int stop(struct ptk_session *s, struct loop *l)
{
	struct ptk_error missing;

	s->enabled = false;
	switch_rings(s, false, false);
	switch_rings(s, false, true);
	if (read_counters(s, l) || ptk_session_drain(s) ||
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

static int run(struct ptk_session *s)
{
	uint64_t now = ptk_session_now(s);
	struct loop l = { .next_tick = now + TICK,
			  .next_reading = PTK_END_OF_TIME,
			  .last_snapshot = s->watermark };
	int rc = 0;

	if (s->counters)
		l.next_reading = now + (s->opt->interval ? s->opt->interval :
							   USUAL_INTERVAL);
	while (!rc && !l.ended)
		rc = one_round(s, &l);
	free(l.fds.at);
	return rc ? rc : stop(s, &l);
}

int ptk_hardware_capture(struct ptk_capture *cap, struct ptk_error *err)
{
	struct ptk_session s = { .cap = cap, .opt = cap->opt, .err = err };
	struct ptk_error late;
	int rc = make_plan(&s, cap->command_path);

	if (!rc)
		rc = start(&s);
	if (!rc)
		rc = run(&s);
	if (ptk_archive_close(s.archive, rc ? &late : err))
		rc = -1;
	close_session(&s);
	cap->exit_status = ptk_launch_status(cap->launch);
	return rc;
}
