/* tracker.h - the call tracker: every thread's stack, through forks, execs and
 * gaps. calls/follow.h moves one thread's stack by a branch.
 *
 * The decoder feeds it steps, and the filters feed it lines.
 */
#ifndef PTK_CALLS_TRACKER_H
#define PTK_CALLS_TRACKER_H

#include "calls/parked.h"

struct ptk_tracked_process {
	int32_t pid;
	size_t threads;
	struct ptk_parked parked; /* any of its threads may resume these */
};

struct ptk_thread {
	struct ptk_stack stack; /* the one that it runs on */

	/* The system call or interrupt at which tracing stopped; its kind is
	 * PTK_BRANCH_NONE if there is none. */
	struct ptk_transfer paused;
	bool outside; /* tracing is off */
	bool switching; /* it left the traced code in order to switch stacks */
	bool fresh; /* it has just been made, or has just run exec */
	bool after_gap; /* set at each gap; the feeder may clear it */
	uint64_t line_time; /* of its last branch line; see calls/line.h */
	struct ptk_stack_search search;
	uint32_t unidentified_number; /* of its stack during a search */

	struct ptk_tracker *tracker;
	struct ptk_tracked_process *process;
	uint64_t key;
};

/* Set hooks and thread_size, and zero the rest. */
struct ptk_tracker {
	struct ptk_call_hooks hooks;
	/* Of the feeder's own struct, which starts with a struct ptk_thread. */
	size_t thread_size;
	bool too_deep; /* some stack has passed PTK_CALLS_MAX */
	/* Branch lines that are earlier than the one before, and those that
	 * cannot follow it; see calls/line.h. */
	uint64_t lines_out_of_order, breaks;

	/* Private. */
	struct ptk_map threads, processes;
	struct ptk_thread *latest;
	uint32_t stacks; /* how many have a number */
};

/* The thread of a stamp, which is new if need be. Where the tid is unknown,
 * stream tells apart the traces that have no CPU either. */
struct ptk_thread *ptk_tracker_thread(struct ptk_tracker *tr,
				      const struct ptk_stamp *stamp,
				      uint32_t stream);
/* NULL if it has not run, or has ended. */
struct ptk_thread *ptk_tracker_find(const struct ptk_tracker *tr, int32_t tid);

/* Branches are missing in this thread or, if the stamp has none, in any that
 * it could be. The open calls end where they were last seen. */
void ptk_tracker_gap(struct ptk_tracker *tr, const struct ptk_stamp *stamp);
/* The same for one thread, whose calls end as given. */
void ptk_thread_lose_track(struct ptk_thread *th, enum ptk_call_end how);

/* parent is a tid, or -1. */
void ptk_tracker_fork(struct ptk_tracker *tr, const struct ptk_stamp *child,
		      int32_t parent);
void ptk_tracker_exec(struct ptk_tracker *tr, const struct ptk_stamp *stamp);
void ptk_tracker_exit(struct ptk_tracker *tr, int32_t tid);

/* Ends every call as open, and forgets all threads. */
void ptk_tracker_clear(struct ptk_tracker *tr);

/* For calls/: ends a search, with or without an answer. */
void ptk_thread_stop_search(struct ptk_thread *th);

#endif
