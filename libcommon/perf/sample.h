/* sample.h - every field of a PERF_RECORD_SAMPLE, read and written. */
#ifndef PTK_PERF_SAMPLE_H
#define PTK_PERF_SAMPLE_H

#include "perf/records.h"

/* 64-bit words at any alignment. */
struct ptk_words {
	const uint8_t *at;
	size_t count;
};

static inline uint64_t ptk_word(struct ptk_words words, size_t index)
{
	return ptk_le(words.at + index * 8, 8);
}

struct ptk_sample_regs {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_*; NONE has no values */
	uint64_t mask; /* the attr's: a bit for each value */
	struct ptk_words values;
};

enum ptk_arch {
	PTK_ARCH_X86,
	PTK_ARCH_ARM,
	PTK_ARCH_ARM64,
	PTK_ARCH_OTHER,
};

/* From uname's name for the machine. NULL is x86. */
enum ptk_arch ptk_arch_of(const char *machine);

/* Fields that the attr does not ask for are zero. Pointers lead into the
 * record. */
struct ptk_sample {
	uint16_t misc;
	uint64_t id, stream_id;
	int32_t pid, tid, cpu; /* -1 where absent */
	uint64_t ip, time, address, period;
	struct ptk_words read; /* see ptk_sample_count() */
	struct ptk_words chain; /* leaf first, with PERF_CONTEXT_* markers */
	struct ptk_str raw;
	uint64_t branch_index;
	struct ptk_words branches; /* source, target and flags, newest first */
	struct ptk_words branch_counters;
	struct ptk_sample_regs user_regs, intr_regs;
	struct ptk_str stack; /* only the bytes that the kernel could copy */
	uint64_t weight, data_source, transaction, physical_address, cgroup;
	uint64_t data_page_size, code_page_size;
	struct ptk_str aux;
};

/* Fails if the record is too short, or its event is unknown. */
int ptk_sample_parse(const struct ptk_record *rec, struct ptk_sample *sample,
		     struct ptk_error *err);

/* Appends the sample as the kernel would write it for attr, which need not be
 * the one that it was read by: registers with no ABI and an empty stack take
 * 8 bytes each. Appends nothing and returns false past 65535 bytes. */
bool ptk_sample_put(struct ptk_buf *out, const struct perf_event_attr *attr,
		    const struct ptk_sample *sample);

/* A counter that was read with the sample. */
struct ptk_sample_count {
	uint64_t id; /* 0 without PERF_FORMAT_ID */
	uint64_t value; /* since it was enabled */
};

/* Gets counter number index of the sample's group; false past the last. */
bool ptk_sample_count(const struct ptk_sample *sample,
		      const struct perf_event_attr *attr, size_t index,
		      struct ptk_sample_count *count);

#endif
