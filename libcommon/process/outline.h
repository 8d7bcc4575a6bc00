/* outline.h - what kinds of data a recording holds and how its command ended,
 * from the headers and the sideband alone. */
#ifndef PTK_PROCESS_OUTLINE_H
#define PTK_PROCESS_OUTLINE_H

#include "file/source.h"
#include "perf/thread-event.h"
#include "text/put.h"

/* All zero is empty. */
struct ptk_outline {
	struct ptk_info info;
	uint64_t flow_bytes;
	bool samples, memory_samples, counters, switches;
	uint64_t losses, damages;

	/* The process that ran the first exec, or 0. */
	int32_t command_pid;
	uint64_t command_exit_time; /* or PTK_NO_TIME */
	struct ptk_thread_event_body command_ending; /* kind 0: unknown */

	/* The fatal signal that tells most; its kind is 0 if there is none. */
	struct ptk_thread_event_body signal;
	struct ptk_stamp signal_stamp;
	uint64_t fatal_signals;

	/* The latest one from before the command's exit, or PTK_NO_TIME. */
	uint64_t snapshot_time;

	/* Private. */
	PTK_VEC(uint64_t) snapshots;
	PTK_VEC(struct ptk_outline_chunk) chunks;
};

/* Reads src to its end. Returns 0 or -1; ptk_outline_clear follows. */
int ptk_outline_read(struct ptk_outline *o, struct ptk_source *src,
		     struct ptk_error *err);
void ptk_outline_clear(struct ptk_outline *o);

/* Whether any PT is the thread's, or may be. */
bool ptk_outline_has_flow(const struct ptk_outline *o, int32_t tid);
/* A time from which a thread has at least that many bytes of PT before end, and
 * not many more; or PTK_NO_TIME if it has no more in all. */
uint64_t ptk_outline_tail(const struct ptk_outline *o, int32_t tid,
			  uint64_t end, uint64_t bytes);

#endif
