/* insns.h - a step's instructions as records. */
#ifndef PTK_DECODE_INSNS_H
#define PTK_DECODE_INSNS_H

#include "decode/record.h"

/* Set the first three, and zero the rest. */
struct ptk_step_insns {
	const struct ptk_insn_decoder *decoder;
	const struct ptk_run *run;
	const struct ptk_step *step;

	unsigned done, distance;
	uint8_t bytes[PTK_INSN_MAX];
	struct ptk_listing listing;
};

/* Returns false past the last. The record borrows from insns. */
bool ptk_step_next_insn(struct ptk_step_insns *insns,
			struct ptk_trace_record *rec);

#endif
