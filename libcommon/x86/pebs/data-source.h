/* data-source.h - what a record's data source and latency words mean. */
#ifndef PTK_X86_PEBS_DATA_SOURCE_H
#define PTK_X86_PEBS_DATA_SOURCE_H

#include "x86/pebs/cpus.h"

enum ptk_access {
	PTK_ACCESS_UNKNOWN,
	PTK_ACCESS_LOAD,
	PTK_ACCESS_STORE,
};

struct ptk_pebs_memory {
	uint64_t data_source; /* a perf_mem_data_src */
	uint64_t latency, insn_latency; /* in cycles; 0: none */
};

/* Decodes a record's data-source and latency words, keeping only what they mean
 * on every core in the mask. If the event is unknown, a latency above 0 shows
 * that the data source is valid. */
struct ptk_pebs_memory ptk_pebs_memory(uint16_t cores, enum ptk_access access,
				       uint64_t source, uint64_t latency);

#endif
