/* pebs.h - raw PEBS records to lines, from their own chunks or from PT. */
#ifndef PTK_ANALYSIS_DECODE_PEBS_H
#define PTK_ANALYSIS_DECODE_PEBS_H

#include "analysis/decode/session.h"

uint64_t ptk_session_pebs_time(const struct ptk_session *s,
			       const struct ptk_pebs_record *rec);

/* Writes a record, if it is selected. */
void ptk_session_pebs(struct ptk_session *s, const struct ptk_pebs_setup *setup,
		      const struct ptk_pebs_record *rec);

/* Writes the records in a flow from item number *next on, as far as they came
 * before the given time. */
void ptk_session_flow_pebs(struct ptk_session *s,
			   const struct ptk_stamp *stream,
			   const struct ptk_flow *flow, size_t *next,
			   uint64_t before);

#endif
