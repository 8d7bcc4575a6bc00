/* tracker.c - every thread's stack, through forks, execs and gaps. */
#include "calls/tracker.h"

#include <stdlib.h>

struct thread_list {
	PTK_VEC(struct ptk_thread *) all;
};

static uint64_t key_of(const struct ptk_stamp *stamp, uint32_t stream)
{
	if (stamp->tid >= 0)
		return (uint64_t)stamp->tid;
	return (uint64_t)(stamp->pid + 2LL) << 32 |
	       (stamp->cpu >= 0 ? (uint32_t)stamp->cpu : ~stream);
}

static struct ptk_tracked_process *join_process(struct ptk_tracker *tr,
						int32_t pid)
{
	struct ptk_tracked_process *p =
		ptk_map_get(&tr->processes, (uint32_t)pid);

	if (!p) {
		p = PTK_NEW(struct ptk_tracked_process);
		p->pid = pid;
		ptk_map_put(&tr->processes, (uint32_t)pid, p);
	}
	p->threads++;
	return p;
}

void ptk_thread_stop_search(struct ptk_thread *th)
{
	ptk_search_give_up(&th->search, &th->process->parked);
	if (th->stack.unidentified)
		th->stack.number = ++th->tracker->stacks;
	th->stack.unidentified = false;
}

void ptk_thread_lose_track(struct ptk_thread *th, enum ptk_call_end how)
{
	th->tracker->too_deep |= th->stack.too_deep;
	ptk_stack_pop_to(&th->stack, 0, how);
	ptk_thread_stop_search(th);
	th->stack.insns = th->stack.since = 0;
	th->stack.partial = true;
	th->stack.too_deep = false;
	th->paused.kind = PTK_BRANCH_NONE;
	th->outside = th->switching = th->fresh = false;
}

static void free_thread(struct ptk_thread *th)
{
	struct ptk_tracker *tr = th->tracker;

	ptk_thread_lose_track(th, PTK_END_OPEN);
	ptk_stack_clear(&th->stack);
	if (!--th->process->threads) {
		ptk_parked_clear(&th->process->parked);
		free(ptk_map_remove(&tr->processes,
				    (uint32_t)th->process->pid));
	}
	free(th->search.candidates.at);
	free(th->search.ends.at);
	free(ptk_map_remove(&tr->threads, th->key));
	tr->latest = NULL;
}

struct ptk_thread *ptk_tracker_thread(struct ptk_tracker *tr,
				      const struct ptk_stamp *stamp,
				      uint32_t stream)
{
	uint64_t key = key_of(stamp, stream);
	struct ptk_thread *th = tr->latest;

	if (!th || th->key != key)
		th = ptk_map_get(&tr->threads, key);
	/* The tid has been given to a thread of another process. */
	if (th && th->process->pid != stamp->pid) {
		free_thread(th);
		th = NULL;
	}
	if (!th) {
		th = ptk_alloc(1, tr->thread_size);
		th->stack = (struct ptk_stack){ .stamp = *stamp,
						.partial = true,
						.hooks = &tr->hooks };
		th->tracker = tr;
		th->process = join_process(tr, stamp->pid);
		th->key = key;
		ptk_map_put(&tr->threads, key, th);
	}
	return tr->latest = th;
}

struct ptk_thread *ptk_tracker_find(const struct ptk_tracker *tr, int32_t tid)
{
	return tid < 0 ? NULL : ptk_map_get(&tr->threads, (uint64_t)tid);
}

static int by_key(const void *left, const void *right)
{
	const struct ptk_thread *a = *(struct ptk_thread *const *)left;
	const struct ptk_thread *b = *(struct ptk_thread *const *)right;

	return PTK_ORDER(a->key, b->key);
}

/* In the order of their ids; with a pid of -1, those of every process. */
static struct thread_list threads_of(const struct ptk_tracker *tr, int32_t pid)
{
	struct thread_list list = { 0 };

	for (size_t i = 0; i < tr->threads.room; i++) {
		struct ptk_thread *th = tr->threads.slots[i].value;

		if (th && (pid < 0 || th->process->pid == pid))
			*PTK_PUSH(list.all) = th;
	}
	PTK_SORT(list.all, by_key);
	return list;
}

/* In the gap, the thread may have parked or resumed any stack. */
static void break_off(struct ptk_thread *th)
{
	ptk_thread_lose_track(th, PTK_END_OPEN);
	ptk_parked_clear(&th->process->parked);
	th->after_gap = true;
}

void ptk_tracker_gap(struct ptk_tracker *tr, const struct ptk_stamp *stamp)
{
	struct thread_list list;

	if (stamp->tid >= 0) {
		if (ptk_tracker_find(tr, stamp->tid))
			break_off(ptk_tracker_find(tr, stamp->tid));
		return;
	}
	list = threads_of(tr, stamp->pid);
	for (size_t i = 0; i < list.all.count; i++)
		break_off(list.all.at[i]);
	free(list.all.at);
}

void ptk_tracker_fork(struct ptk_tracker *tr, const struct ptk_stamp *child,
		      int32_t parent)
{
	struct ptk_thread *th = ptk_tracker_thread(tr, child, 0);
	const struct ptk_thread *maker = ptk_tracker_find(tr, parent);

	if (th->stack.calls.count)
		return;
	th->fresh = child->pid != child->tid;
	/* A process begins inside the calls of the thread that made it. Those
	 * are known if that thread has not come back from making it. */
	if (th->fresh || !maker || !maker->outside || maker->stack.unidentified)
		return;
	th->stack.since = child->time;
	ptk_stack_copy(&th->stack, &maker->stack);
	th->paused = maker->paused;
	th->outside = true;
	th->process->parked.complete = maker->process->parked.complete &&
				       !maker->process->parked.groups.count;
}

void ptk_tracker_exec(struct ptk_tracker *tr, const struct ptk_stamp *stamp)
{
	struct ptk_thread *th = ptk_tracker_thread(tr, stamp, 0);

	break_off(th);
	th->stack.number = 0;
	th->fresh = true;
}

void ptk_tracker_exit(struct ptk_tracker *tr, int32_t tid)
{
	if (ptk_tracker_find(tr, tid))
		free_thread(ptk_tracker_find(tr, tid));
}

void ptk_tracker_clear(struct ptk_tracker *tr)
{
	struct thread_list list = threads_of(tr, -1);

	for (size_t i = 0; i < list.all.count; i++)
		free_thread(list.all.at[i]);
	free(list.all.at);
	ptk_map_clear(&tr->threads, NULL);
	ptk_map_clear(&tr->processes, NULL);
}
