/* sleepers.c - save the stacks of sleeping threads for a snapshot.
 *
 * A stack is read while its thread lives, since the snapshot at the exit comes
 * too late for that. It holds until the thread's next context switch.
 */
#include "capture/hardware/sleepers.h"

#include "capture/hardware/blocked.h"
#include "capture/hardware/system.h"

#include <stdlib.h>

/* How long a stack is kept after its thread has woken or ended. */
#define KEPT_FOR (10 * PTK_SECOND)

struct thread {
	struct ptk_stamp latest; /* switch */
	struct ptk_buf stack; /* a thread event; empty if none is saved */
	uint64_t slept, read, woke; /* woke is PTK_END_OF_TIME until it has */
};

struct ptk_sleepers {
	const struct ptk_capture_clock *clock;
	const struct ptk_watch *watch;
	struct ptk_map threads; /* by tid */
};

struct ptk_sleepers *ptk_sleepers_new(const struct ptk_capture_clock *clock,
				      const struct ptk_watch *watch)
{
	struct ptk_sleepers *all = PTK_NEW(struct ptk_sleepers);

	all->clock = clock;
	all->watch = watch;
	return all;
}

static void free_thread(void *value)
{
	struct thread *t = value;

	ptk_buf_free(&t->stack);
	free(t);
}

void ptk_sleepers_free(struct ptk_sleepers *all)
{
	if (all)
		ptk_map_clear(&all->threads, free_thread);
	free(all);
}

void ptk_sleepers_switch(struct ptk_sleepers *all,
			 const struct ptk_stamp *stamp)
{
	struct thread *t;

	if (!all || stamp->tid <= 0)
		return;
	t = ptk_map_get(&all->threads, (uint32_t)stamp->tid);
	if (!t) {
		t = PTK_NEW(struct thread);
		ptk_map_put(&all->threads, (uint32_t)stamp->tid, t);
	}
	/* It may have run while its stack was read, or the tid is another's. */
	if (stamp->time <= t->read || stamp->pid != t->latest.pid)
		t->stack.len = 0;
	t->woke = PTK_MIN(t->woke, stamp->time);
	if (stamp->time > t->latest.time)
		t->latest = *stamp;
}

void ptk_sleepers_forget(struct ptk_sleepers *all)
{
	for (size_t i = 0; all && i < all->threads.room; i++) {
		struct thread *t = all->threads.slots[i].value;

		if (t) {
			t->stack.len = 0;
			t->latest.time = ptk_clock_now(all->clock);
		}
	}
}

/* Returns false if the thread has gone, or may not be looked at. */
static bool save(struct ptk_sleepers *all, struct ptk_blocked_reader *reader,
		 struct thread *t)
{
	struct ptk_blocked at = { .pid = t->latest.pid, .tid = t->latest.tid };
	int found = ptk_blocked_find(&at);

	if (found <= 0)
		return found == 0;
	at.has_bp = ptk_watch_frame_pointer(all->watch, at.tid, at.ip, at.sp,
					    &at.bp);
	t->stack.len = 0;
	ptk_blocked_stack(reader, &at, &t->stack);
	t->slept = t->latest.time;
	t->read = ptk_clock_now(all->clock);
	t->woke = PTK_END_OF_TIME;
	return true;
}

static int by_process(const void *left, const void *right)
{
	const struct thread *a = *(struct thread *const *)left;
	const struct thread *b = *(struct thread *const *)right;

	return PTK_ORDER(a->latest.pid, b->latest.pid);
}

void ptk_sleepers_save(struct ptk_sleepers *all, uint64_t before)
{
	struct ptk_blocked_reader reader = { 0 };
	PTK_VEC(struct thread *) due = { 0 };

	for (size_t i = 0; all && i < all->threads.room; i++) {
		struct thread *t = all->threads.slots[i].value;

		if (t && t->latest.time < before &&
		    (!t->stack.len || t->woke != PTK_END_OF_TIME))
			*PTK_PUSH(due) = t;
	}
	PTK_SORT(due, by_process);
	for (size_t i = 0; i < due.count; i++) {
		struct thread *t = due.at[i];

		if (!save(all, &reader, t) &&
		    (!t->stack.len || t->woke + KEPT_FOR < before))
			free_thread(ptk_map_remove(&all->threads,
						   (uint32_t)t->latest.tid));
	}
	ptk_blocked_reader_clear(&reader);
	free(due.at);
}

static int write_stack(const struct thread *t, uint64_t time,
		       struct ptk_writer *writer, struct ptk_error *err)
{
	struct ptk_stamp stamp = { time, -1, t->latest.pid, t->latest.tid };

	if (!t->stack.len || time <= t->slept || time >= t->woke)
		return 0;
	return ptk_system_write_event(writer, &stamp, t->stack.data,
				      t->stack.len, err);
}

/* A reader forgets every stack where a CPU's trace has a hole. So each is given
 * after the last ring has begun, and again just before the mark. */
int ptk_sleepers_write(const struct ptk_sleepers *all, uint64_t whole_from,
		       uint64_t mark, struct ptk_writer *writer,
		       struct ptk_error *err)
{
	for (size_t i = 0; all && i < all->threads.room; i++) {
		const struct thread *t = all->threads.slots[i].value;

		if (t && (write_stack(t, PTK_MAX(whole_from, t->slept) + 1,
				      writer, err) ||
			  write_stack(t, mark - 1, writer, err)))
			return -1;
	}
	return 0;
}
