/* auxinfo.h - the AUXTRACE_INFO record of Intel PT, to and from facts. */
#ifndef PTK_FILE_PERFDATA_AUXINFO_H
#define PTK_FILE_PERFDATA_AUXINFO_H

#include "perf/format.h"
#include "perf/records.h"

struct ptk_perf_pt_info {
	uint64_t words[PTK_PERF_PT_WORDS];
};

/* Reads a record's body, from after its kind, and appends an INFO payload. */
void ptk_perf_pt_info_get(struct ptk_cursor body,
			  const struct ptk_events *events,
			  struct ptk_perf_pt_info *pt, struct ptk_buf *facts);

/* Sets the words that facts give: all but PMU_TYPE, SWITCHES, SNAPSHOT and
 * PER_CPU. */
void ptk_perf_pt_info_set(struct ptk_perf_pt_info *pt,
			  const struct ptk_info *facts);

/* Appends the whole record, with the filters among the facts. */
void ptk_perf_pt_info_put(struct ptk_buf *out, struct ptk_perf_pt_info *pt,
			  const struct ptk_info *facts);

/* The time of a TSC, or PTK_NO_TIME if the recording has no way to tell. */
uint64_t ptk_perf_pt_time(const struct ptk_perf_pt_info *pt, uint64_t tsc);
/* The reverse, to within a few ticks; 0 if there is no way to tell. */
uint64_t ptk_perf_pt_tsc(const struct ptk_perf_pt_info *pt, uint64_t time);

#endif
