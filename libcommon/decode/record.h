/* record.h - the decoder's output: a stream of typed records.
 *
 * A record has the columns and tags of a line (formats/lines.md), as values.
 * Control flow is far too dense for that, so it comes as batches of steps,
 * which decode/branch.h turns into records once for each distinct step.
 */
#ifndef PTK_DECODE_RECORD_H
#define PTK_DECODE_RECORD_H

#include "perf/sample.h"
#include "x86/pt/flow.h"

/* An address, and where it lies. */
struct ptk_place {
	uint64_t ip, offset;
	struct ptk_module *module; /* NULL if nothing is known to be mapped */
	bool known;
};

enum ptk_record_kind {
	PTK_RECORD_BRANCH,
	PTK_RECORD_INSN,
	PTK_RECORD_SPAN,
	PTK_RECORD_SAMPLE,
	PTK_RECORD_COUNTER,
	PTK_RECORD_TASK,
	PTK_RECORD_MARK,
	PTK_RECORD_GAP,
	PTK_RECORD_PACKET,

	/* These are about the stream. */
	PTK_RECORD_BEGIN,
	PTK_RECORD_INFO, /* one TEXT tag */
	PTK_RECORD_ONLY, /* only the offsets from ip up to target were traced */
	PTK_RECORD_MODULE, /* a later record will use the module of ip */
	PTK_RECORD_PAUSE, /* the next record may be a long time coming */
	PTK_RECORD_END, /* one DEC tag: the status */
};

enum ptk_tag_type {
	PTK_TAG_DEC,
	PTK_TAG_HEX,
	PTK_TAG_TIME,
	PTK_TAG_TEXT, /* NULL is unknown */
	PTK_TAG_BYTES, /* a list of uint8_t */
	PTK_TAG_NUMBERS, /* a list of uint64_t */
	PTK_TAG_PLACES, /* a list of struct ptk_place */
	PTK_TAG_RANGES, /* a list of struct ptk_code_range */
	PTK_TAG_COUNTERS, /* a bit for each PEBS counter */
	/* Each of these stands for several tags. */
	PTK_TAG_DATA_SOURCE, /* a perf_mem_data_src */
	PTK_TAG_TRANSACTION, /* a PERF_SAMPLE_TRANSACTION word */
	PTK_TAG_REGISTERS, /* the key is a prefix for their names */
};

struct ptk_tag {
	const char *key;
	enum ptk_tag_type type;
	union {
		uint64_t number;
		const char *text;
		struct {
			const void *at;
			size_t count;
		} list;
		struct {
			const struct ptk_sample_regs *values;
			enum ptk_arch arch;
		} registers;
	};
};

/* Enough for a PEBS record with the value of every counter. */
#define PTK_TAGS_MAX 96

struct ptk_trace_record {
	enum ptk_record_kind kind;
	struct ptk_stamp stamp;
	const char *what; /* NULL is unknown */
	struct ptk_place ip, target;
	size_t tag_count;
	struct ptk_tag tags[PTK_TAGS_MAX];
};

/* Steps that share a time and a thread. */
struct ptk_run {
	struct ptk_stamp stamp;
	uint32_t stream;
	bool filtered; /* only some of the code was traced */
	struct ptk_graph *graph;
	const char *syscall; /* the name of one that they make, or NULL */
};

static inline bool ptk_flow_is_steps(uint64_t event)
{
	return ptk_flow_type(event) <= PTK_FLOW_STEP;
}

struct ptk_consumer {
	/* All that the record points to is borrowed for the call. */
	void (*record)(struct ptk_consumer *c,
		       const struct ptk_trace_record *rec);
	/* In the views of branches, calls and instructions: takes PATH and STEP
	 * events up to one of another type or the end, and returns where it
	 * stopped. Their "user" fields are the consumer's. May be NULL. */
	const uint64_t *(*steps)(struct ptk_consumer *c,
				 const struct ptk_run *run,
				 const uint64_t *event, const uint64_t *end);
	bool stopped; /* set by the consumer: it wants no more */
};

static inline void ptk_record_start(struct ptk_trace_record *rec,
				    enum ptk_record_kind kind,
				    const struct ptk_stamp *stamp,
				    const char *what)
{
	rec->kind = kind;
	rec->stamp = *stamp;
	rec->what = what;
	rec->ip = rec->target = (struct ptk_place){ 0 };
	rec->tag_count = 0;
}

static inline struct ptk_tag *ptk_tag_add(struct ptk_trace_record *rec,
					  const char *key,
					  enum ptk_tag_type type,
					  uint64_t number)
{
	struct ptk_tag *tag = &rec->tags[rec->tag_count++];

	tag->key = key;
	tag->type = type;
	tag->number = number;
	return tag;
}

static inline void ptk_tag_dec(struct ptk_trace_record *rec, const char *key,
			       uint64_t value)
{
	ptk_tag_add(rec, key, PTK_TAG_DEC, value);
}

static inline void ptk_tag_nonzero(struct ptk_trace_record *rec,
				   const char *key, uint64_t value)
{
	if (value)
		ptk_tag_dec(rec, key, value);
}

static inline void ptk_tag_hex(struct ptk_trace_record *rec, const char *key,
			       uint64_t value)
{
	ptk_tag_add(rec, key, PTK_TAG_HEX, value);
}

static inline void ptk_tag_text(struct ptk_trace_record *rec, const char *key,
				const char *text)
{
	ptk_tag_add(rec, key, PTK_TAG_TEXT, 0)->text = text;
}

/* An empty list gets no tag. */
static inline void ptk_tag_list(struct ptk_trace_record *rec, const char *key,
				enum ptk_tag_type type, const void *at,
				size_t count)
{
	if (count) {
		struct ptk_tag *tag = ptk_tag_add(rec, key, type, 0);

		tag->list.at = at;
		tag->list.count = count;
	}
}

static inline void ptk_tag_registers(struct ptk_trace_record *rec,
				     const char *prefix,
				     const struct ptk_sample_regs *values,
				     enum ptk_arch arch)
{
	struct ptk_tag *tag = ptk_tag_add(rec, prefix, PTK_TAG_REGISTERS, 0);

	tag->registers.values = values;
	tag->registers.arch = arch;
}

#endif
