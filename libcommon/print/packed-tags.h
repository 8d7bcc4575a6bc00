/* packed-tags.h - the packed words of a sample, as tags of the line format. */
#ifndef PTK_PRINT_PACKED_TAGS_H
#define PTK_PRINT_PACKED_TAGS_H

#include "perf/sample.h"

/* A perf_mem_data_src: op=, src= (or miss= where all that is known is a level
 * that missed), snoop=, tlb=, locked= and blocked=. What the word leaves
 * unknown gets no tag. If any is known, the word itself follows, unless raw_key
 * is NULL. */
void ptk_put_data_source(struct ptk_buf *buf, const char *raw_key,
			 uint64_t word);

/* A PERF_SAMPLE_TRANSACTION word: tsx= and tsx_code=; nothing for 0. */
void ptk_put_transaction(struct ptk_buf *buf, uint64_t word);

/* One tag for each register, with prefix before its name. */
void ptk_put_registers(struct ptk_buf *buf, const struct ptk_sample_regs *regs,
		       enum ptk_arch arch, const char *prefix);

#endif
