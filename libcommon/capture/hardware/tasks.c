/* tasks.c - act on the recorded processes' new threads, mappings and exits. */
#include "capture/hardware/session.h"

#include "capture/hardware/process.h"
#include "capture/hardware/system.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static int show_to_trigger(struct ptk_capture_session *s,
			   const struct ptk_mmap *map)
{
	int fd = ptk_mapping_open(map), rc = 0;
	struct ptk_error refusal;

	if (fd < 0)
		return 0;
	if (ptk_trigger_show(s->trigger, &s->buffers, &s->target.cpus, fd, map,
			     &refusal)) {
		if (!s->trigger_failed)
			rc = ptk_system_note(s->cap, refusal.text, s->err);
		s->trigger_failed = true;
	}
	close(fd);
	return rc ? rc : ptk_session_adopt(s);
}

int ptk_session_take_mapping(struct ptk_capture_session *s,
			     const struct ptk_record *rec)
{
	int selected = s->filter ? ptk_follow_mapping(s, rec) : 1;

	if (selected < 0 ||
	    (s->trigger && ptk_mapping_is_file_code(&rec->mmap) &&
	     show_to_trigger(s, &rec->mmap)))
		return -1;
	/* Samples may fall anywhere, whatever PT traces. */
	return ptk_archive_mapping(s->archive, rec,
				   selected || s->opt->samples.count,
				   s->watermark, s->err);
}

static int take_described(void *arg, const struct ptk_record *rec)
{
	struct ptk_capture_session *s = arg;

	s->unmarked_bytes += sizeof(*rec);
	if (rec->type == PERF_RECORD_MMAP2)
		return ptk_session_take_mapping(s, rec);
	return ptk_system_write_record(s->cap->writer, rec, s->err);
}

static void remember_process(struct ptk_capture_session *s, int pid)
{
	if (s->target.pid > 0 && !ptk_numbers_have(&s->processes, pid))
		*PTK_PUSH(s->processes) = pid;
}

static void forget_process(struct ptk_capture_session *s, int pid)
{
	for (size_t i = 0; i < s->processes.count; i++)
		if (s->processes.at[i] == pid && pid != s->target.pid)
			s->processes.at[i] =
				s->processes.at[--s->processes.count];
}

/* Finds the children too, whose FORK records may be among those lost. */
static void remember_children(struct ptk_capture_session *s, int pid)
{
	ptk_numbers threads = { 0 };

	ptk_sysfs_list_numbers(&threads, "/proc/%d/task", pid);
	for (size_t i = 0; i < threads.count; i++) {
		char *text = ptk_sysfs_text("/proc/%d/task/%d/children", pid,
					    threads.at[i]);
		int child;

		for (char *at = text; at && (child = (int)strtol(at, &at, 10));)
			remember_process(s, child);
		free(text);
	}
	free(threads.at);
}

int ptk_session_describe(struct ptk_capture_session *s, uint64_t time)
{
	if (s->target.pid < 0) {
		s->processes.count = 0;
		ptk_sysfs_list_numbers(&s->processes, "/proc");
	}
	remember_process(s, s->target.pid);
	for (size_t i = 0; i < s->processes.count; i++)
		if (ptk_process_describe(s->processes.at[i], time,
					 s->plan.data_mappings, take_described,
					 s))
			return -1;
	return 0;
}

/* The kernel cannot hand a thread's own ring down to a new thread. */
static int follow_thread(struct ptk_capture_session *s,
			 const struct ptk_record *rec)
{
	struct ptk_record where = { .time = rec->time,
				    .cpu = -1,
				    .pid = rec->task.pid,
				    .tid = rec->task.tid };
	struct ptk_finding found;
	struct ptk_error refusal;

	if (!ptk_buffers_add_thread(&s->buffers, where.pid, where.tid,
				    &found)) {
		if (ptk_session_adopt(s))
			return -1;
		if (s->hold >= 0)
			return 0;
		s->cap->losses++;
		return ptk_session_loss(
			s, &where, 0,
			"this thread ran untraced for its first "
			"%" PRIu64 " microseconds",
			(ptk_session_now(s) - rec->time) / 1000);
	}
	ptk_finding_error(&found, "some threads are not traced", &refusal);
	if (!s->thread_failed && ptk_system_note(s->cap, refusal.text, s->err))
		return -1;
	s->thread_failed = true;
	s->cap->losses++;
	return ptk_session_loss(s, &where, 0, "this thread is not traced: %s",
				found.evidence);
}

static void take_exit(struct ptk_capture_session *s,
		      const struct ptk_record *rec)
{
	if (rec->task.pid == s->child && rec->time > s->last_exit.time)
		s->last_exit =
			(struct ptk_stamp){ rec->time, rec->cpu, rec->task.pid,
					    rec->task.tid };
	if (rec->task.pid == rec->task.tid)
		forget_process(s, rec->task.pid);
	/* A thread's last switch is not recorded. */
	for (size_t i = 0; i < s->buffers.all.count; i++) {
		struct ptk_aux_stream *stream = s->buffers.all.at[i]->stream;

		if (stream && stream->running_tid == rec->task.tid)
			stream->running_tid = 0;
	}
}

int ptk_session_redescribe(struct ptk_capture_session *s)
{
	s->undescribed = false;
	remember_process(s, s->target.pid);
	for (size_t i = 0; s->target.pid > 0 && i < s->processes.count; i++)
		remember_children(s, s->processes.at[i]);
	ptk_archive_kernel_again(s->archive, ptk_session_now(s));
	return ptk_session_describe(s, ptk_session_now(s));
}

int ptk_session_take_task(struct ptk_capture_session *s,
			  const struct ptk_record *rec)
{
	if (rec->type == PERF_RECORD_EXIT)
		take_exit(s, rec);
	if (rec->type == PERF_RECORD_FORK) {
		remember_process(s, rec->task.pid);
		if (s->plan.pt && s->plan.per_thread && follow_thread(s, rec))
			return -1;
	}
	if (s->filter &&
	    (rec->type == PERF_RECORD_FORK || rec->type == PERF_RECORD_COMM) &&
	    ptk_follow_task(s, rec))
		return -1;
	return 0;
}
