/* sleepers.h - save the stacks of sleeping threads for a snapshot, whose rings
 * may have overwritten the calls that led there.
 *
 * Every function but the first takes NULL for a capture that saves none.
 */
#ifndef PTK_CAPTURE_HARDWARE_SLEEPERS_H
#define PTK_CAPTURE_HARDWARE_SLEEPERS_H

#include "capture/hardware/watch.h"
#include "text/put.h"

struct ptk_sleepers;

/* watch may be NULL. */
struct ptk_sleepers *ptk_sleepers_new(const struct ptk_capture_clock *clock,
				      const struct ptk_watch *watch);
void ptk_sleepers_free(struct ptk_sleepers *all);

/* The thread has come onto a CPU or left it; or its switches are recorded from
 * this time on. */
void ptk_sleepers_switch(struct ptk_sleepers *all,
			 const struct ptk_stamp *stamp);
/* Records of switches may be missing up to now. */
void ptk_sleepers_forget(struct ptk_sleepers *all);

/* Saves the stacks of the threads that have slept since before a time. The
 * rings must have been emptied after that time. */
void ptk_sleepers_save(struct ptk_sleepers *all, uint64_t before);
/* Writes them for the snapshot that was taken at mark, and has trace for every
 * CPU from whole_from on. The rings must have been emptied after the last save.
 * Returns 0 or -1. */
int ptk_sleepers_write(const struct ptk_sleepers *all, uint64_t whole_from,
		       uint64_t mark, struct ptk_writer *writer,
		       struct ptk_error *err);

#endif
