/* insn-cache.h - remember instructions by the bytes that decide what they are.
 *
 * A program has few different opcodes with their prefixes and ModRM bytes, and
 * looking one up takes a tenth of the time that decoding it does.
 */
#ifndef PTK_X86_PT_INSN_CACHE_H
#define PTK_X86_PT_INSN_CACHE_H

#include "x86/pt/insn.h"

/* One thread at a time may use it. */
struct ptk_insn_cache;

struct ptk_insn_cache *ptk_insn_cache_new(void);
void ptk_insn_cache_free(struct ptk_insn_cache *s);

/* Gives what ptk_insn_decode() does. */
int ptk_insn_cache_decode(struct ptk_insn_cache *s, enum ptk_mode mode,
			  const uint8_t *bytes, size_t size, uint64_t ip,
			  struct ptk_insn *insn);

#endif
