/* sample.c - the layout of PERF_RECORD_SAMPLE. */
#include "perf/sample.h"

/* Newer than some of the kernel headers that we build with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_COUNTERS (1U << 19)

#define FORMAT_TIMES                                                           \
	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

/* The words of one counter in a group's reading. */
static size_t member_words(const struct perf_event_attr *attr)
{
	return 1 +
	       count_bits(attr->read_format & (PERF_FORMAT_ID | FORMAT_LOST));
}

static uint64_t take_if(struct ptk_cursor *in, uint64_t present)
{
	return present ? ptk_cursor_le(in, 8) : 0;
}

/* Takes count items of each words. */
static struct ptk_words take_words(struct ptk_cursor *in, uint64_t count,
				   size_t each)
{
	uint64_t words = PTK_MIN(count, UINT16_MAX) * each;
	const uint8_t *at = ptk_cursor_take(in, words * 8);

	return (struct ptk_words){ at, at ? words : 0 };
}

static struct ptk_str take_bytes(struct ptk_cursor *in, size_t size_bytes)
{
	uint64_t size = ptk_cursor_le(in, size_bytes);
	const uint8_t *at = ptk_cursor_take(in, size);

	return (struct ptk_str){ (const char *)at, at ? size : 0 };
}

static struct ptk_words take_read(struct ptk_cursor *in,
				  const struct perf_event_attr *attr)
{
	size_t times = count_bits(attr->read_format & FORMAT_TIMES);
	struct ptk_cursor peek = *in;
	uint64_t members;

	if (!(attr->read_format & PERF_FORMAT_GROUP))
		return take_words(in, times + member_words(attr), 1);
	members = ptk_cursor_le(&peek, 8);
	members = PTK_MIN(members, UINT16_MAX);
	return take_words(in, 1 + times + members * member_words(attr), 1);
}

static void take_branches(struct ptk_cursor *in, uint64_t kind,
			  struct ptk_sample *s)
{
	uint64_t count = ptk_cursor_le(in, 8);

	s->branch_index = take_if(in, kind & PERF_SAMPLE_BRANCH_HW_INDEX);
	s->branches = take_words(in, count, 3);
	if (kind & BRANCH_COUNTERS)
		s->branch_counters = take_words(in, count, 1);
}

static void take_regs(struct ptk_cursor *in, uint64_t mask,
		      struct ptk_sample_regs *regs)
{
	regs->abi = ptk_cursor_le(in, 8);
	regs->mask = mask;
	if (regs->abi != PERF_SAMPLE_REGS_ABI_NONE)
		regs->values = take_words(in, count_bits(mask), 1);
}

static struct ptk_str take_stack(struct ptk_cursor *in)
{
	struct ptk_str stack = take_bytes(in, 8);
	uint64_t copied = take_if(in, stack.len);

	stack.len = PTK_MIN(stack.len, copied);
	return stack;
}

static void take_head(struct ptk_cursor *in, uint64_t type,
		      struct ptk_sample *s)
{
	s->id = take_if(in, type & PERF_SAMPLE_IDENTIFIER);
	s->ip = take_if(in, type & PERF_SAMPLE_IP);
	take_if(in, type & PERF_SAMPLE_TID); /* the record has it */
	s->time = take_if(in, type & PERF_SAMPLE_TIME);
	s->address = take_if(in, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_ID)
		s->id = ptk_cursor_le(in, 8);
	s->stream_id = take_if(in, type & PERF_SAMPLE_STREAM_ID);
	take_if(in, type & PERF_SAMPLE_CPU);
	s->period = take_if(in, type & PERF_SAMPLE_PERIOD);
}

static void take_tail(struct ptk_cursor *in, const struct perf_event_attr *attr,
		      struct ptk_sample *s)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_READ)
		s->read = take_read(in, attr);
	if (type & PERF_SAMPLE_CALLCHAIN)
		s->chain = take_words(in, ptk_cursor_le(in, 8), 1);
	if (type & PERF_SAMPLE_RAW)
		s->raw = take_bytes(in, 4);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(in, attr->branch_sample_type, s);
	if (type & PERF_SAMPLE_REGS_USER)
		take_regs(in, attr->sample_regs_user, &s->user_regs);
	if (type & PERF_SAMPLE_STACK_USER)
		s->stack = take_stack(in);
	s->weight = take_if(in, type & PERF_SAMPLE_WEIGHT_TYPE);
	s->data_source = take_if(in, type & PERF_SAMPLE_DATA_SRC);
	s->transaction = take_if(in, type & PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		take_regs(in, attr->sample_regs_intr, &s->intr_regs);
	s->physical_address = take_if(in, type & PERF_SAMPLE_PHYS_ADDR);
	s->cgroup = take_if(in, type & PERF_SAMPLE_CGROUP);
	s->data_page_size = take_if(in, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	s->code_page_size = take_if(in, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (type & PERF_SAMPLE_AUX)
		s->aux = take_bytes(in, 8);
}

int ptk_sample_parse(const struct ptk_record *rec, struct ptk_sample *sample,
		     struct ptk_error *err)
{
	struct ptk_cursor in = { rec->raw, rec->size, false };

	/* In one piece, it would be cleared by a slow string instruction. */
#pragma GCC unroll 8
	for (size_t at = 0; at < sizeof(*sample); at += 64)
		memset((char *)sample + at, 0,
		       PTK_MIN(64, sizeof(*sample) - at));
	sample->misc = rec->misc;
	sample->pid = rec->pid;
	sample->tid = rec->tid;
	sample->cpu = rec->cpu;
	if (!rec->event)
		return ptk_error_set(err, "a sample belongs to no known event");
	ptk_cursor_take(&in, sizeof(struct perf_event_header));
	take_head(&in, rec->event->attr.sample_type, sample);
	take_tail(&in, &rec->event->attr, sample);
	if (in.overrun)
		return ptk_error_set(err,
				     "a sample of %s is too short at %zu bytes",
				     rec->event->name, rec->size);
	return 0;
}

bool ptk_sample_count(const struct ptk_sample *sample,
		      const struct perf_event_attr *attr, size_t index,
		      struct ptk_sample_count *count)
{
	size_t times = count_bits(attr->read_format & FORMAT_TIMES);
	bool group = attr->read_format & PERF_FORMAT_GROUP;
	size_t value = group ? 1 + times + index * member_words(attr) : 0;
	size_t id = value + 1 + (group ? 0 : times);

	if (value >= sample->read.count || (index && !group))
		return false;
	count->value = ptk_word(sample->read, value);
	count->id = attr->read_format & PERF_FORMAT_ID ?
			    ptk_word(sample->read, id) :
			    0;
	return true;
}

static void put_if(struct ptk_buf *out, uint64_t present, uint64_t value)
{
	if (present)
		ptk_buf_le(out, value, 8);
}

static void put_words(struct ptk_buf *out, struct ptk_words words)
{
	ptk_buf_add(out, words.at, words.count * 8);
}

/* The size counts the padding that keeps the next field aligned. */
static void put_bytes(struct ptk_buf *out, struct ptk_str bytes,
		      size_t size_bytes)
{
	size_t padding = -(size_bytes + bytes.len) % 8;

	ptk_buf_le(out, bytes.len + padding, size_bytes);
	ptk_buf_str(out, bytes);
	ptk_buf_zeros(out, padding);
}

static void put_regs(struct ptk_buf *out, const struct ptk_sample_regs *regs)
{
	ptk_buf_le(out, regs->abi, 8);
	if (regs->abi != PERF_SAMPLE_REGS_ABI_NONE)
		put_words(out, regs->values);
}

static void put_head(struct ptk_buf *out, uint64_t type,
		     const struct ptk_sample *s)
{
	put_if(out, type & PERF_SAMPLE_IDENTIFIER, s->id);
	put_if(out, type & PERF_SAMPLE_IP, s->ip);
	put_if(out, type & PERF_SAMPLE_TID,
	       (uint64_t)(uint32_t)s->tid << 32 | (uint32_t)s->pid);
	put_if(out, type & PERF_SAMPLE_TIME, s->time);
	put_if(out, type & PERF_SAMPLE_ADDR, s->address);
	put_if(out, type & PERF_SAMPLE_ID, s->id);
	put_if(out, type & PERF_SAMPLE_STREAM_ID, s->stream_id);
	put_if(out, type & PERF_SAMPLE_CPU, (uint32_t)s->cpu);
	put_if(out, type & PERF_SAMPLE_PERIOD, s->period);
}

static void put_tail(struct ptk_buf *out, const struct perf_event_attr *attr,
		     const struct ptk_sample *s)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_READ)
		put_words(out, s->read);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		ptk_buf_le(out, s->chain.count, 8);
		put_words(out, s->chain);
	}
	if (type & PERF_SAMPLE_RAW)
		put_bytes(out, s->raw, 4);
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		ptk_buf_le(out, s->branches.count / 3, 8);
		put_if(out,
		       attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX,
		       s->branch_index);
		put_words(out, s->branches);
		put_words(out, s->branch_counters);
	}
	if (type & PERF_SAMPLE_REGS_USER)
		put_regs(out, &s->user_regs);
	if (type & PERF_SAMPLE_STACK_USER) {
		put_bytes(out, s->stack, 8);
		put_if(out, s->stack.len, s->stack.len);
	}
	put_if(out, type & PERF_SAMPLE_WEIGHT_TYPE, s->weight);
	put_if(out, type & PERF_SAMPLE_DATA_SRC, s->data_source);
	put_if(out, type & PERF_SAMPLE_TRANSACTION, s->transaction);
	if (type & PERF_SAMPLE_REGS_INTR)
		put_regs(out, &s->intr_regs);
	put_if(out, type & PERF_SAMPLE_PHYS_ADDR, s->physical_address);
	put_if(out, type & PERF_SAMPLE_CGROUP, s->cgroup);
	put_if(out, type & PERF_SAMPLE_DATA_PAGE_SIZE, s->data_page_size);
	put_if(out, type & PERF_SAMPLE_CODE_PAGE_SIZE, s->code_page_size);
	if (type & PERF_SAMPLE_AUX)
		put_bytes(out, s->aux, 8);
}

bool ptk_sample_put(struct ptk_buf *out, const struct perf_event_attr *attr,
		    const struct ptk_sample *sample)
{
	struct perf_event_header header = { PERF_RECORD_SAMPLE, sample->misc,
					    0 };
	size_t start = out->len;

	ptk_buf_zeros(out, sizeof(header));
	put_head(out, attr->sample_type, sample);
	put_tail(out, attr, sample);
	if (out->len - start > UINT16_MAX) {
		out->len = start;
		return false;
	}
	header.size = (uint16_t)(out->len - start);
	memcpy(out->data + start, &header, sizeof(header));
	return true;
}

enum ptk_arch ptk_arch_of(const char *machine)
{
	if (!machine || strstr(machine, "86") || !strcmp(machine, "amd64"))
		return PTK_ARCH_X86;
	if (!strcmp(machine, "aarch64") || !strcmp(machine, "arm64"))
		return PTK_ARCH_ARM64;
	return strncmp(machine, "arm", 3) ? PTK_ARCH_OTHER : PTK_ARCH_ARM;
}
