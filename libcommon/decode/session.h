/* session.h - the state of one decode. Private to this directory.
 *
 * Chunks pile up until a watermark. Then a round applies the sideband from
 * before it to the machine, has the PT from before it decoded, and merges
 * everything by time. The machine changes only while no worker runs.
 */
#ifndef PTK_DECODE_SESSION_H
#define PTK_DECODE_SESSION_H

#include "calls/tracker.h"
#include "decode/options.h"
#include "decode/record.h"
#include "decode/select.h"
#include "x86/pebs/record.h"
#include "x86/pt/engine.h"

struct ptk_gap_tally {
	char what[16];
	uint64_t count;
};

struct ptk_session {
	const struct ptk_decode_options *opt;
	struct ptk_source *src;
	struct ptk_modules *modules;
	struct ptk_consumer *consumer;

	struct ptk_info info;
	struct ptk_setup setup;
	struct ptk_pebs_setup pebs_in_pt;
	struct ptk_events *events;
	struct ptk_machine *machine;
	struct ptk_selection selection;

	struct ptk_record_queue *queue;
	struct ptk_streams *streams;
	size_t stream_count; /* of those that have not ended */
	struct ptk_edges *edges; /* NULL but for EDGES */
	struct ptk_counts *counts; /* NULL but for COUNTS */
	bool stamps_calls; /* each call and return has a time of its own */
	bool counting; /* the workers count the steps, and pass on none */
	bool flow_only; /* of the other records, only gaps are wanted */
	struct ptk_follower *follower; /* NULL unless calls are followed */
	struct ptk_tracker tracker; /* which that feeds */
	struct ptk_stacks *stacks; /* NULL but for STACKS */
	struct ptk_map thread_states; /* these two are thread-events.c's */
	struct ptk_table syscall_names;
	struct ptk_entered *entered; /* NULL until the first such event */
	bool has_switches;
	struct ptk_map waits; /* by tid; switches.c's */

	PTK_VEC(struct ptk_gap_tally) gaps;
	uint64_t damaged; /* how many stretches */
};

static inline void ptk_session_emit(const struct ptk_session *s,
				    const struct ptk_trace_record *rec)
{
	s->consumer->record(s->consumer, rec);
}

/* gaps.c: records that say what is missing. */

/* Tells the tracker of a gap, and emits it if it is selected. */
void ptk_session_gap(struct ptk_session *s, const struct ptk_flow_gap *gap);
/* Emits a "corrupt" or "truncated" gap, and makes the status PTK_DAMAGED. */
void ptk_session_damage(struct ptk_session *s, const char *what,
			const char *detail);
/* Sums the gaps up in one warning. */
void ptk_session_summarize(const struct ptk_session *s);

#endif
