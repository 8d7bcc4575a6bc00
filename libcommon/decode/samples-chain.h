/* samples-chain.h - a sample's whole call chain, however it was recorded. */
#ifndef PTK_DECODE_SAMPLES_CHAIN_H
#define PTK_DECODE_SAMPLES_CHAIN_H

#include "decode/options.h"
#include "perf/sample.h"
#include "process/unwind.h"
#include "x86/pt/insn.h"

/* All zero, but for machine and opt, is ready for use. */
struct ptk_chain_builder {
	const struct ptk_machine *machine;
	const struct ptk_decode_options *opt; /* for its touch; or NULL */
	PTK_VEC(uint64_t) words;
	struct ptk_insn_decoder *insns; /* made when first needed */
};

/* Whether samples of this attr have a chain. */
bool ptk_chain_is_recorded(const struct perf_event_attr *attr);

/* The chain in the kernel's form, with the user frames that the stack or the
 * LBR call stack gives; borrowed until the next call.
 *
 * The address after a PERF_CONTEXT_* marker is exact, and any other is a return
 * address, so a marker is repeated before each further exact one. Markers at
 * the very end stand for the cause that cut the chain short. All this survives
 * being written back to a sample, and perf reads it. */
struct ptk_words ptk_chain_build(struct ptk_chain_builder *b,
				 const struct ptk_sample *sample,
				 const struct perf_event_attr *attr,
				 enum ptk_arch arch);

/* One word for why a built chain stops short, or NULL. */
const char *ptk_chain_cut(struct ptk_words chain);

void ptk_chain_builder_clear(struct ptk_chain_builder *b);

static inline bool ptk_chain_is_marker(uint64_t word)
{
	return word >= (uint64_t)PERF_CONTEXT_MAX;
}

#endif
