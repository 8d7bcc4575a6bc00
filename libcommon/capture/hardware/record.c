/* record.c - the hardware back end: check, open and start the events. */
#include "capture/hardware/session.h"

#include "capture/hardware/process.h"
#include "capture/hardware/pt.h"
#include "capture/hardware/system.h"
#include "capture/hardware/tracefs.h"
#include "capture/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define ATTACH_TRIES 4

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

static void close_events(struct ptk_capture_session *s)
{
	for (size_t i = 0; i < s->buffers.all.count; i++)
		ptk_stream_free(s->buffers.all.at[i]->stream);
	ptk_buffers_close(&s->buffers);
	ptk_counters_close(s->counters);
	s->counters = NULL;
}

static void close_session(struct ptk_capture_session *s)
{
	if (s->hold >= 0)
		close(s->hold);
	ptk_follow_clear(s);
	close_events(s);
	ptk_mark_close(s->marks);
	ptk_trigger_free(s->trigger);
	ptk_sleepers_free(s->sleepers);
	ptk_watch_free(s->watch);
	ptk_filter_free(s->filter);
	ptk_events_free(s->events);
	ptk_plan_free(&s->plan);
	free(s->target.threads.at);
	free(s->target.cpus.at);
	free(s->processes.at);
	ptk_buf_free(&s->sample);
}

static int make_plan(struct ptk_capture_session *s, const char *command_path)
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
	s->buffers.filtered = true;
	return s->filter ? 0 : -1;
}

static int open_counters(struct ptk_capture_session *s)
{
	if (!s->opt->count)
		return 0;
	s->counters = ptk_counters_open(&s->plan, s->opt->count_events,
					&s->target, s->err);
	return s->counters ? 0 : -1;
}

static int open_events(struct ptk_capture_session *s)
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
	struct ptk_capture_session s = { .opt = opt, .err = err, .hold = -1 };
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
static int attach(struct ptk_capture_session *s)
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

static int open_target(struct ptk_capture_session *s, pid_t child)
{
	if (s->opt->pid)
		return attach(s);
	find_target(&s->target, s->opt->all_cpus ? -1 : child,
		    !s->opt->all_cpus);
	return open_events(s);
}

/* Returns why flow has to do without it, or NULL. */
static const char *open_watch(struct ptk_capture_session *s,
			      struct ptk_error *why)
{
	if (!s->opt->flow)
		return NULL;
	if (!s->plan.clock.native)
		return "the kernel's clock does not follow the TSC, so they "
		       "cannot be placed in the trace";
	s->watch = ptk_watch_open(&s->buffers, &s->target, why);
	return s->watch ? NULL : why->text;
}

static int write_facts(struct ptk_capture_session *s, const char *unwatched)
{
	struct ptk_buf info = { 0 };
	struct ptk_chunk chunk;
	int rc = 0;

	ptk_clock_describe(&s->plan.clock, &info);
	for (size_t i = 0; i < s->plan.channels.count; i++)
		if (s->plan.channels.at[i].is_pt)
			ptk_pt_describe(&s->plan.channels.at[i].attr, &info);
	for (size_t i = 0; i < s->plan.channels.count; i++)
		ptk_tracefs_put_format(&info, s->plan.channels.at[i].name,
				       &s->plan.channels.at[i].attr);
	if (unwatched)
		ptk_info_put(&info, "no-thread-events",
			     "signals and system calls were not recorded: %s",
			     unwatched);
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

void ptk_session_switch(struct ptk_capture_session *s, bool on, bool sideband)
{
	for (size_t i = 0; i < s->buffers.all.count; i++)
		if ((s->buffers.all.at[i]->kind == PTK_RING_SIDEBAND) ==
		    sideband)
			ptk_buffer_switch(s->buffers.all.at[i], on, false);
}

/* A thread that sleeps throughout leaves no trace and no switch. */
static int announce_threads(struct ptk_capture_session *s)
{
	for (size_t i = 0; i < s->target.threads.count; i++) {
		struct ptk_stamp stamp = { s->watermark, -1, s->target.pid,
					   s->target.threads.at[i] };

		if (ptk_system_write_unknown_stack(s->cap->writer, &stamp,
						   s->err))
			return -1;
		stamp.time = ptk_session_now(s);
		ptk_sleepers_switch(s->sleepers, &stamp);
	}
	return 0;
}

/* Sideband first, so that no mapping falls between /proc and the ring. */
static int enable(struct ptk_capture_session *s)
{
	ptk_session_switch(s, true, true);
	if (s->plan.channels.count && ptk_session_describe(s, s->watermark))
		return -1;
	ptk_session_switch(s, true, false);
	if (s->counters)
		ptk_counters_enable(s->counters);
	return s->opt->flow && s->opt->pid ? announce_threads(s) : 0;
}

static int start(struct ptk_capture_session *s)
{
	struct ptk_capture *cap = s->cap;
	struct ptk_error unheard, unwatched;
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
	s->child = child;
	ptk_launch_raise_file_limit();
	ptk_mark_set_target(s->marks, s->opt->pid ? s->opt->pid : child);
	s->events = ptk_events_new();
	s->watermark = ptk_session_now(s);
	if (open_target(s, child) ||
	    write_facts(s, open_watch(s, &unwatched)) || ptk_session_adopt(s) ||
	    !(s->archive = ptk_archive_open(cap, &s->plan.clock, s->err)))
		return -1;
	/* A saved stack does not fit a trace of other code than the program's.
	 */
	if (s->opt->snapshot && s->plan.clock.native && s->target.pid > 0 &&
	    !s->filter && !s->opt->kernel)
		s->sleepers = ptk_sleepers_new(&s->plan.clock, s->watch);
	if (s->plan.kernel_code || s->plan.kernel_branches)
		ptk_archive_kernel(s->archive, s->plan.kernel_code,
				   s->watermark);
	if (s->filter && child && ptk_follow_command(s, child))
		return -1;
	if (!s->target.at_exec && enable(s))
		return -1;
	s->enabled = true;
	return child ? ptk_launch_release(cap->launch, s->err) : 0;
}

int ptk_hardware_capture(struct ptk_capture *cap, struct ptk_error *err)
{
	struct ptk_capture_session s = {
		.cap = cap, .opt = cap->opt, .err = err, .hold = -1
	};
	struct ptk_error late;
	int rc = make_plan(&s, cap->command_path);

	if (!rc)
		rc = start(&s);
	if (!rc)
		rc = ptk_session_run(&s);
	if (ptk_archive_close(s.archive, rc ? &late : err))
		rc = -1;
	close_session(&s);
	cap->exit_status = ptk_launch_status(cap->launch);
	return rc;
}
