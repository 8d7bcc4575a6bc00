/* session.h - the state of a hardware capture. record.c starts it, loop.c
 * runs it, drain.c moves what the kernel has written into the file, tasks.c
 * acts on threads and mappings, and follow.c keeps the address filters right.
 *
 * Every function that returns an int returns 0, or -1 with s->err filled.
 */
#ifndef PTK_CAPTURE_HARDWARE_SESSION_H
#define PTK_CAPTURE_HARDWARE_SESSION_H

#include "base/table.h"
#include "capture/hardware/archive.h"
#include "capture/hardware/counters.h"
#include "capture/hardware/filter.h"
#include "capture/hardware/sleepers.h"
#include "capture/hardware/stream.h"
#include "capture/hardware/trigger.h"
#include "capture/hardware/watch.h"
#include "capture/mark.h"
#include "text/put.h"

struct ptk_capture_session {
	struct ptk_capture *cap;
	const struct ptk_capture_options *opt;
	struct ptk_error *err;

	struct ptk_plan plan;
	struct ptk_target target;
	struct ptk_buffers buffers;
	struct ptk_events *events; /* those in the file, to read records by */
	struct ptk_archive *archive;
	struct ptk_mark_listener *marks;
	/* Each is NULL unless its option was given. */
	struct ptk_counters *counters;
	struct ptk_address_filter *filter;
	struct ptk_trigger *trigger;
	struct ptk_watch *watch; /* NULL without flow, or without tracepoints */
	struct ptk_sleepers *sleepers; /* for --snapshot, or NULL */
	/* For --only. */
	struct ptk_map followed; /* by pid */
	int hold; /* from ptk_hold_open, or -1 */

	struct ptk_buf sample; /* room to copy one */
	pid_t child; /* the command's process, or 0 */
	struct ptk_stamp last_exit; /* of one of its threads */
	uint64_t watermark;
	uint64_t unmarked_bytes; /* written since the last one */
	uint32_t stream_count;
	ptk_numbers processes; /* those seen and not seen to exit */
	bool enabled; /* events run, or will from the exec */
	bool undescribed; /* sideband was lost, and /proc not read since */
	bool triggered; /* a snapshot is due */
	bool trigger_failed, thread_failed, watch_overflowed,
		throttled; /* and the user was told */
};

/* The time on the recording's clock. */
uint64_t ptk_session_now(const struct ptk_capture_session *s);

/* Turns on or off the sideband events, or all the others. */
void ptk_session_switch(struct ptk_capture_session *s, bool on, bool sideband);
/* Records until the target ends, then stops the events and empties them. */
int ptk_session_run(struct ptk_capture_session *s);

/* Writes the EVENT chunks for the events that have opened since the last call,
 * gives new PT buffers their streams, and starts those events if s->enabled. */
int ptk_session_adopt(struct ptk_capture_session *s);

/* Writes the threads and mappings that the processes have now, dated at time.
 */
int ptk_session_describe(struct ptk_capture_session *s, uint64_t time);

/* The same, from now on, after sideband was lost. */
int ptk_session_redescribe(struct ptk_capture_session *s);

/* Writes an MMAP2 record, and shows it to the filter and the trigger. */
int ptk_session_take_mapping(struct ptk_capture_session *s,
			     const struct ptk_record *rec);
/* Acts on a FORK, COMM or EXIT record, and ignores any other. */
int ptk_session_take_task(struct ptk_capture_session *s,
			  const struct ptk_record *rec);

/* Empties every ring once. */
int ptk_session_drain(struct ptk_capture_session *s);
/* The same, and writes the thread events that were held for a snapshot. */
int ptk_session_drain_for_snapshot(struct ptk_capture_session *s);
/* Writes all that is left of one buffer, whose events have stopped. */
int ptk_session_finish_buffer(struct ptk_capture_session *s,
			      struct ptk_buffer *buffer);

/* Writes a LOSS chunk, dated at where's time, CPU and thread. */
int ptk_session_loss(struct ptk_capture_session *s,
		     const struct ptk_record *where, unsigned flags,
		     const char *fmt, ...) PTK_PRINTF(4, 5);

/* The rest is for a session with a filter. */

/* Starts to hold the command, or notes that it cannot. */
int ptk_follow_command(struct ptk_capture_session *s, pid_t child);
/* Sets the filters of a thread that is held, if one is, and lets it go. */
int ptk_follow_holds(struct ptk_capture_session *s);
/* Takes an MMAP2 record. Returns 1 if it maps selected code, 0, or -1. */
int ptk_follow_mapping(struct ptk_capture_session *s,
		       const struct ptk_record *rec);
/* Takes a FORK or a COMM record. */
int ptk_follow_task(struct ptk_capture_session *s,
		    const struct ptk_record *rec);
/* Closes the events of the processes that have ended. */
void ptk_follow_forget_ended(struct ptk_capture_session *s);
void ptk_follow_clear(struct ptk_capture_session *s);

#endif
