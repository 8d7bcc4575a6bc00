/* tracepoints.h - the fields of a tracepoint's sample, as tags. */
#ifndef PTK_DECODE_TRACEPOINTS_H
#define PTK_DECODE_TRACEPOINTS_H

#include "decode/record.h"

/* All zero is empty. */
struct ptk_tracepoints {
	struct ptk_table formats; /* by the event's config */
	struct ptk_buf values; /* of the latest sample, each with a NUL */
};

/* Adds the tags, if the facts have the format of the attr's tracepoint. They
 * last until the next call. */
void ptk_tracepoints_tag(struct ptk_tracepoints *t,
			 const struct ptk_info *facts,
			 const struct perf_event_attr *attr, struct ptk_str raw,
			 struct ptk_trace_record *rec, ptk_warn_fn *warn);
void ptk_tracepoints_clear(struct ptk_tracepoints *t);

#endif
