/* overwritten.c - tell a reader where a thread's trace has been overwritten. */
#include "capture/hardware/overwritten.h"

#include "capture/hardware/system.h"

#include <stdlib.h>

static int by_thread(const void *left, const void *right)
{
	const struct ptk_stamp *a =
		&((const struct ptk_snapshot_switch *)left)->stamp;
	const struct ptk_stamp *b =
		&((const struct ptk_snapshot_switch *)right)->stamp;

	return a->tid != b->tid ? PTK_ORDER(a->tid, b->tid) :
				  PTK_ORDER(a->time, b->time);
}

static int write_gap(struct ptk_capture_session *s, const struct ptk_stamp *at)
{
	struct ptk_record where = {
		.time = at->time, .cpu = at->cpu, .pid = at->pid, .tid = at->tid
	};

	return ptk_session_loss(s, &where, 0,
				"this thread moved to a CPU whose ring no "
				"longer holds that stretch");
}

int ptk_overwritten_write(struct ptk_capture_session *s,
			  struct ptk_snapshot_extent *extent)
{
	int rc = 0;

	PTK_SORT(extent->switches, by_thread);
	for (size_t i = 0; i < extent->switches.count && !rc; i++) {
		const struct ptk_snapshot_switch *at = &extent->switches.at[i];
		bool first = !i || at[-1].stamp.tid != at->stamp.tid;

		if (at->traced || at->stamp.tid <= 0)
			continue;
		/* Before a thread's first trace there is no gap. But a reader
		 * may have its stack: from its parent, from the last snapshot,
		 * or a saved one. With -a, the thread may have ended. */
		if (!first && at[-1].traced)
			rc = write_gap(s, &at->stamp);
		else if (s->target.pid > 0 &&
			 (first || at->stamp.time > extent->whole_from))
			rc = ptk_system_write_unknown_stack(s->cap->writer,
							    &at->stamp, s->err);
	}
	return rc;
}
