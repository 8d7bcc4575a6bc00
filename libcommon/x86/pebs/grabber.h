/* grabber.h - put PEBS records together again from pebs-grabber's tracepoints.
 *
 * The driver fires pebs_v1, pebs_v2, pebs_v3 and pebs_regs in turn for each
 * record, as far as the format has them. Any of them may be off.
 */
#ifndef PTK_X86_PEBS_GRABBER_H
#define PTK_X86_PEBS_GRABBER_H

#include "base/table.h"
#include "x86/pebs/record.h"

/* All zero is a new one. */
struct ptk_grabber {
	/* Whole records, as PTK_PEBS_STAMPED; the caller takes them out. */
	struct ptk_buf records;
	bool drop_tsc; /* nothing relates it to the tracepoints' clock */

	struct ptk_map cpus;
	struct ptk_grabbed *current;
};

void ptk_grabber_clear(struct ptk_grabber *g);

/* Whether an event's name, or a line of text, is one of the tracepoints. */
bool ptk_grabber_knows(struct ptk_str text);

/* Takes a line from perf script or ftrace; those of other events are skipped.
 * False if it is a tracepoint's, and malformed. */
bool ptk_grabber_line(struct ptk_grabber *g, struct ptk_str line);

/* Takes the PERF_SAMPLE_RAW of one of the events. False if it is too short. */
bool ptk_grabber_sample(struct ptk_grabber *g, const char *event,
			struct ptk_str raw, const struct ptk_stamp *stamp);

/* Ends the records that were begun before this time. */
void ptk_grabber_flush(struct ptk_grabber *g, uint64_t time);

#endif
