/* shapes.h - remember instructions by the bytes that decide what they are.
 *
 * A program has few different opcodes with their prefixes and ModRM bytes, and
 * looking one up takes a tenth of the time that decoding it does.
 */
#ifndef PTK_PT_SHAPES_H
#define PTK_PT_SHAPES_H

#include "pt/insn.h"

/* One thread at a time may use it. */
struct ptk_shapes;

struct ptk_shapes *ptk_shapes_new(void);
void ptk_shapes_free(struct ptk_shapes *s);

/* Gives what ptk_insn_decode() does. */
int ptk_shapes_decode(struct ptk_shapes *s, enum ptk_mode mode,
		      const uint8_t *bytes, size_t size, uint64_t ip,
		      struct ptk_insn *insn);

#endif
