/* pebs-sample.h - raw PEBS records as ordinary samples, from their own chunks
 * or from PT. */
#ifndef PTK_DECODE_PEBS_SAMPLE_H
#define PTK_DECODE_PEBS_SAMPLE_H

#include "decode/session.h"

uint64_t ptk_session_pebs_time(const struct ptk_session *s,
			       const struct ptk_pebs_record *rec);

/* Writes a record, if it is selected. */
void ptk_session_pebs(struct ptk_session *s, const struct ptk_pebs_setup *setup,
		      const struct ptk_pebs_record *rec);

/* The same for the record that starts at items. Returns how many it has. */
size_t ptk_session_flow_pebs(struct ptk_session *s,
			     const struct ptk_stamp *stream,
			     const struct ptk_pebs_item *items);

#endif
