/* flow.h - batches of steps as lines of branches, calls or instructions. */
#ifndef PTK_PRINT_FLOW_H
#define PTK_PRINT_FLOW_H

#include "decode/options.h"
#include "decode/record.h"

struct ptk_flow_printer;

struct ptk_flow_printer *ptk_flow_printer_new(enum ptk_decode_mode mode,
					      struct ptk_out *out);
void ptk_flow_printer_free(struct ptk_flow_printer *p);

/* As a consumer's steps(). */
const uint64_t *ptk_flow_print(struct ptk_flow_printer *p,
			       const struct ptk_run *run, const uint64_t *event,
			       const uint64_t *end);

#endif
