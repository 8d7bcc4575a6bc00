/* watch.h - system calls, signals and exit statuses beside Intel PT: the
 * kernel's tracepoints, turned into thread events.
 *
 * A capture that has no watch passes NULL, and has no ring to take from.
 */
#ifndef PTK_CAPTURE_HARDWARE_WATCH_H
#define PTK_CAPTURE_HARDWARE_WATCH_H

#include "capture/hardware/buffers.h"

struct ptk_watch;

/* Opens the tracepoints, disabled, in rings of the kind PTK_RING_WATCH. If it
 * cannot, opens none and returns NULL with the cause. */
struct ptk_watch *ptk_watch_open(struct ptk_buffers *b,
				 const struct ptk_target *target,
				 struct ptk_error *err);
/* After the buffers have closed. */
void ptk_watch_free(struct ptk_watch *w);

/* Takes a record from one of those rings. */
void ptk_watch_take(struct ptk_watch *w,
		    const struct perf_event_header *header);
/* Takes a FORK or EXIT record, and ignores any other. */
void ptk_watch_take_task(struct ptk_watch *w, const struct ptk_record *rec);
/* Says that records from before this time may be missing. */
void ptk_watch_lost(struct ptk_watch *w, uint64_t time);

/* Whether the events that were written tell how a process ends. */
bool ptk_watch_has_ending(const struct ptk_watch *w, pid_t pid);

/* Finds RBP as it was at the thread's latest system call, if that was made at
 * this ip and sp. */
bool ptk_watch_frame_pointer(const struct ptk_watch *w, pid_t tid, uint64_t ip,
			     uint64_t sp, uint64_t *bp);

/* Writes the events from before a time, since which every ring was emptied.
 * Under --snapshot it holds back all but endings, unless snapshot is set.
 * Returns roughly the bytes written, or -1. */
ssize_t ptk_watch_write(struct ptk_watch *w, uint64_t before, bool snapshot,
			struct ptk_writer *writer, struct ptk_error *err);

#endif
