/* follow.c - keep each process's address filters on the code of --only.
 *
 * A process gets PT events of its own once it has such code. Its threads
 * inherit them, and its children do not. A command's processes are held while
 * this is done. Those of -p are not, and what they ran meanwhile is a loss.
 */
#include "capture/hardware/session.h"

#include "base/file.h"
#include "capture/hardware/hold.h"
#include "capture/hardware/process.h"
#include "capture/hardware/system.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct followed {
	struct ptk_placement placement;
	bool has_events;
	bool watched; /* it is held whenever it maps code */
	/* It was running while its events were opened, so a thread that was
	 * just starting may not have inherited them. */
	bool may_miss_threads;
};

static struct followed *find(const struct ptk_capture_session *s, int pid)
{
	return ptk_map_get(&s->followed, (uint64_t)pid);
}

static struct followed *find_or_add(struct ptk_capture_session *s, int pid)
{
	struct followed *p = find(s, pid);

	if (p)
		return p;
	p = PTK_NEW(struct followed);
	p->has_events = pid == s->target.pid || s->plan.per_thread;
	p->watched = s->hold >= 0;
	ptk_map_put(&s->followed, (uint64_t)pid, p);
	return p;
}

static void free_followed(void *value)
{
	struct followed *p = value;

	free(p->placement.ranges.at);
	free(p);
}

static int lose(struct ptk_capture_session *s, uint64_t time, int pid,
		const char *text)
{
	struct ptk_record where = {
		.time = time, .cpu = -1, .pid = pid, .tid = -1
	};

	s->cap->losses++;
	return ptk_session_loss(s, &where, 0, "%s", text);
}

static int lose_start(struct ptk_capture_session *s, uint64_t time, int pid,
		      const char *what)
{
	char *text = ptk_format("%s ran untraced for up to %" PRIu64
				" microseconds, until its filter was set",
				what, (ptk_session_now(s) - time) / 1000);
	int rc = lose(s, time, pid, text);

	free(text);
	return rc;
}

/* Gives events to those of the process's threads that have none, or only to
 * tid unless that is 0. Returns how many it opened, or -1. */
static int open_events(struct ptk_capture_session *s, int pid, int tid)
{
	struct ptk_target target = { .pid = pid, .cpus = s->target.cpus };
	struct followed *p = find(s, pid);
	char *filter = ptk_filter_text(&p->placement);
	struct ptk_finding found;
	struct ptk_error refusal;
	int opened;

	if (tid)
		*PTK_PUSH(target.threads) = tid;
	else
		ptk_sysfs_list_numbers(&target.threads, "/proc/%d/task", pid);
	p->may_miss_threads |= s->hold < 0 || target.threads.count > 1;
	opened = ptk_buffers_add_pt(&s->buffers, &target, filter, &found);
	free(target.threads.at);
	free(filter);
	if (ptk_session_adopt(s))
		return -1;
	if (opened >= 0)
		return opened;
	ptk_finding_error(&found, "this process is not traced", &refusal);
	return lose(s, ptk_session_now(s), pid, refusal.text);
}

static bool covers(const struct ptk_placement *have,
		   const struct ptk_placement *wanted)
{
	size_t covered = 0;

	for (size_t i = 0; i < wanted->ranges.count; i++)
		for (size_t j = 0; j < have->ranges.count; j++)
			covered += have->ranges.at[j].start <=
					   wanted->ranges.at[i].start &&
				   have->ranges.at[j].end >=
					   wanted->ranges.at[i].end;
	return covered == wanted->ranges.count;
}

/* Sets the process's filters by what it has mapped now. Returns whether they
 * cover more than before, or -1. */
static int refresh(struct ptk_capture_session *s, int pid)
{
	struct followed *p = find_or_add(s, pid);
	struct ptk_placement old = p->placement;
	char *filter;
	bool grown;
	int rc;

	p->placement = (struct ptk_placement){ 0 };
	rc = ptk_filter_place(s->filter, s->cap, pid, &p->placement, s->err);
	grown = !covers(&old, &p->placement);
	free(old.ranges.at);
	if (!rc && p->placement.too_many && !old.too_many)
		rc = lose(s, ptk_session_now(s), pid,
			  "some code of --only is not traced in this process: "
			  "the CPU has too few address filters");
	filter = ptk_filter_text(&p->placement);
	if (!rc && ptk_buffers_set_filter(&s->buffers, pid, filter))
		rc = ptk_error_sys(s->err, "cannot set an address filter");
	free(filter);
	if (rc)
		return -1;
	/* PEBS that goes through PT is not filtered, and needs the events. */
	if (p->has_events || (!p->placement.ranges.count && !s->opt->raw_pebs))
		return grown;
	p->has_events = true;
	return open_events(s, pid, 0) < 0 ? -1 : grown;
}

/* The same for a process that has been running since time. What it had of the
 * selected code is a loss, which is certain if missed, and else shows now. */
static int catch_up(struct ptk_capture_session *s, uint64_t time, int pid,
		    bool missed, const char *what)
{
	int grown = refresh(s, pid);

	if (grown < 0)
		return -1;
	return (grown || missed) && s->enabled ?
		       lose_start(s, time, pid, what) :
		       0;
}

/* Whether the process will be held before it can run this mapping. An exec maps
 * the program and the dynamic loader, and always ends in a hold. */
static bool will_be_held(struct ptk_capture_session *s,
			 const struct ptk_mmap *map)
{
	return s->hold >= 0 &&
	       (find_or_add(s, map->pid)->watched ||
		ptk_mapping_is_program(map) ||
		ptk_starts(ptk_file_base_name(map->path), "ld-"));
}

int ptk_follow_mapping(struct ptk_capture_session *s,
		       const struct ptk_record *rec)
{
	const struct ptk_mmap *map = &rec->mmap;
	struct ptk_placement wanted = { 0 };
	int selected =
		ptk_filter_select(s->filter, s->cap, map, &wanted, s->err);
	int rc = selected < 0;
	bool missed = wanted.ranges.count && !will_be_held(s, map) &&
		      !covers(&find_or_add(s, map->pid)->placement, &wanted);

	free(wanted.ranges.at);
	if (!rc && missed)
		rc = catch_up(s, rec->time, map->pid, true, map->path);
	return rc ? -1 : selected;
}

/* Returns whether the thread needed events, or -1. */
static int check_thread(struct ptk_capture_session *s, int pid, int tid)
{
	const struct followed *p = find(s, pid);

	return p && p->may_miss_threads && pid != tid ?
		       open_events(s, pid, tid) :
		       0;
}

int ptk_follow_task(struct ptk_capture_session *s, const struct ptk_record *rec)
{
	const struct followed *parent;
	int opened;

	if (s->hold >= 0 || (rec->type == PERF_RECORD_COMM && !rec->comm.exec))
		return 0;
	if (rec->type == PERF_RECORD_COMM)
		return catch_up(s, rec->time, rec->comm.pid, false,
				"a new program");
	if (rec->task.pid == rec->task.tid) {
		parent = find(s, rec->task.parent_pid);
		return catch_up(s, rec->time, rec->task.pid,
				parent && parent->placement.ranges.count,
				"a new process");
	}
	if (s->plan.per_thread)
		return catch_up(s, rec->time, rec->task.pid, false, "new code");
	opened = check_thread(s, rec->task.pid, rec->task.tid);
	return opened > 0 ?
		       lose_start(s, rec->time, rec->task.pid, "a new thread") :
		       opened;
}

int ptk_follow_holds(struct ptk_capture_session *s)
{
	struct ptk_hold hold;
	struct followed *p;

	if (!ptk_hold_next(s->hold, &hold))
		return 0;
	/* Its records are judged while it is still known to be waiting. */
	if (ptk_session_drain(s) || refresh(s, hold.pid) < 0 ||
	    check_thread(s, hold.pid, hold.tid) < 0)
		return -1;
	p = find(s, hold.pid);
	p->watched = p->placement.awaits_library;
	ptk_hold_answer(s->hold, ptk_filter_only_programs(s->filter) ?
					 PTK_HOLD_IGNORE_ALL_MAPPINGS :
				 p->watched ? PTK_HOLD_WATCH_MAPPINGS :
					      PTK_HOLD_IGNORE_MAPPINGS);
	return 0;
}

int ptk_follow_command(struct ptk_capture_session *s, pid_t child)
{
	char *text;
	int rc;

	s->hold = ptk_hold_open(child);
	if (s->hold >= 0)
		return 0;
	text = ptk_format("--only cannot hold the command by ptrace (%s), so "
			  "each process runs untraced until its filter is set",
			  strerror(errno));
	rc = ptk_system_note(s->cap, text, s->err);
	free(text);
	return rc;
}

void ptk_follow_forget_ended(struct ptk_capture_session *s)
{
	ptk_numbers ended = { 0 };

	for (size_t i = 0; i < s->followed.room; i++) {
		int pid = (int)s->followed.slots[i].key;

		if (s->followed.slots[i].value && pid != s->target.pid &&
		    ptk_process_ended(pid))
			*PTK_PUSH(ended) = pid;
	}
	for (size_t i = 0; i < ended.count; i++) {
		free_followed(
			ptk_map_remove(&s->followed, (uint64_t)ended.at[i]));
		ptk_buffers_close_process(&s->buffers, ended.at[i]);
	}
	free(ended.at);
}

void ptk_follow_clear(struct ptk_capture_session *s)
{
	ptk_map_clear(&s->followed, free_followed);
}
