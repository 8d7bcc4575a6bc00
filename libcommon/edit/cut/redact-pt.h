/* redact-pt.h - take the data values out of PT. */
#ifndef PTK_EDIT_CUT_REDACT_PT_H
#define PTK_EDIT_CUT_REDACT_PT_H

#include "chunk/payload.h"

/* All zero is a new one. */
struct ptk_pt_redactor {
	struct ptk_map streams;
	struct ptk_buf bytes;
	bool skd007; /* that erratum applies */
};

/* Takes each loaded PT chunk in turn, and points it at a copy, good until the
 * next call. There PTWRITE values are zero, and the registers of PEBS records
 * and all bytes that are not packets are padding. */
void ptk_pt_redact(struct ptk_pt_redactor *r, struct ptk_chunk *chunk);
void ptk_pt_redactor_clear(struct ptk_pt_redactor *r);

#endif
