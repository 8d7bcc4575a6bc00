/* samples.c - perf samples to sample records. */
#include "decode/samples.h"

#include "base/table.h"
#include "decode/samples-chain.h"
#include "decode/tracepoints.h"

#include <stdlib.h>

#define PAGE_BITS 16
#define KNOWN_PAGES 512 /* a power of two */

/* The mapping that an address in some page was last found in. */
struct known_page {
	uint64_t start, end, offset;
	uint64_t version;
	struct ptk_module *module;
	int32_t pid;
	bool kernel;
};

/* Whose addresses. Of a guest's or a hypervisor's, nothing is known. */
enum space {
	SPACE_ANY,
	SPACE_USER,
	SPACE_KERNEL,
	SPACE_FOREIGN
};

struct ptk_samples {
	const struct ptk_machine *machine;
	const struct ptk_events *events;
	const struct ptk_info *info;
	ptk_warn_fn *warn;
	size_t facts_seen;
	enum ptk_arch arch;
	struct ptk_chain_builder chains;
	struct ptk_table last_counts; /* by id and thread */
	struct ptk_tracepoints tracepoints;
	bool warned_of_stacks;

	/* Of the sample being emitted. */
	struct ptk_stamp stamp;
	uint64_t version;
	PTK_VEC(struct ptk_place) frames, branches;
	PTK_VEC(uint64_t) exact_frames;
	struct ptk_trace_record rec;

	struct known_page pages[KNOWN_PAGES];
};

struct ptk_samples *ptk_samples_new(const struct ptk_machine *machine,
				    const struct ptk_events *events,
				    const struct ptk_info *info,
				    ptk_warn_fn *warn)
{
	struct ptk_samples *s = PTK_NEW(struct ptk_samples);

	s->machine = s->chains.machine = machine;
	s->events = events;
	s->info = info;
	s->warn = warn;
	return s;
}

void ptk_samples_report_reads(struct ptk_samples *s,
			      const struct ptk_decode_options *opt)
{
	s->chains.opt = opt;
}

void ptk_samples_free(struct ptk_samples *s)
{
	if (!s)
		return;
	ptk_chain_builder_clear(&s->chains);
	ptk_table_clear(&s->last_counts);
	ptk_tracepoints_clear(&s->tracepoints);
	free(s->frames.at);
	free(s->branches.at);
	free(s->exact_frames.at);
	free(s);
}

static bool learn_page(struct ptk_samples *s, uint64_t address,
		       struct known_page *page)
{
	struct ptk_mapping map;

	if (!ptk_machine_locate(s->machine, s->stamp.pid, s->stamp.time,
				address, &map))
		return false;
	*page = (struct known_page){
		.start = map.start,
		.end = map.end,
		.offset = map.offset,
		.version = s->version,
		.module = map.module,
		.pid = s->stamp.pid,
		.kernel = ptk_module_class(map.module) == PTK_CLASS_KERNEL,
	};
	return true;
}

static inline const struct known_page *find_page(struct ptk_samples *s,
						 uint64_t address)
{
	uint64_t key = (address >> PAGE_BITS) + (uint64_t)s->stamp.pid * 509;
	struct known_page *page = &s->pages[(key ^ key >> 9) % KNOWN_PAGES];

	if (address >= page->start && address < page->end &&
	    page->pid == s->stamp.pid && page->version == s->version)
		return page;
	return learn_page(s, address, page) ? page : NULL;
}

/* A walk by frame pointers turns up stray words, and one from a user stack
 * must not be given a name in the kernel. */
PTK_INLINE void locate(struct ptk_samples *s, uint64_t address,
		       enum space space, struct ptk_place *place)
{
	const struct known_page *page =
		space == SPACE_FOREIGN ? NULL : find_page(s, address);

	place->ip = place->offset = address;
	place->module = NULL;
	place->known = true;
	if (page &&
	    (space == SPACE_ANY || page->kernel == (space == SPACE_KERNEL))) {
		place->offset += page->offset - page->start;
		place->module = page->module;
	}
}

/* The mode is that of the interrupt, which a precise ip can precede. */
static enum space space_of_sample(const struct ptk_sample *sample)
{
	return (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) >
			       PERF_RECORD_MISC_USER ?
		       SPACE_FOREIGN :
		       SPACE_ANY;
}

static enum space space_of_marker(uint64_t marker)
{
	if (marker == (uint64_t)PERF_CONTEXT_USER)
		return SPACE_USER;
	return marker == (uint64_t)PERF_CONTEXT_KERNEL ? SPACE_KERNEL :
							 SPACE_FOREIGN;
}

/* Whether a chain's first address is in the sample's own frame. With a precise
 * event it is where the interrupt came, a little after the sample's ip. */
static bool is_own_frame(const struct ptk_sample *sample, uint64_t address,
			 enum space space)
{
	bool user = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
		    PERF_RECORD_MISC_USER;

	return address == sample->ip ||
	       (space == (user ? SPACE_USER : SPACE_KERNEL) &&
		(address ^ sample->ip) >> 63 == 0);
}

/* Whether the chain's first address is in the kernel though the sample is in
 * user code: the thread entered the kernel before the interrupt came. */
static bool entered_kernel(const struct ptk_sample *sample, uint64_t address,
			   enum space space)
{
	return space == SPACE_KERNEL && address != sample->ip &&
	       ((sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
			PERF_RECORD_MISC_USER ||
		address >> 63 > sample->ip >> 63);
}

static void tag_chain(struct ptk_samples *s, const struct ptk_sample *sample,
		      const struct perf_event_attr *attr)
{
	struct ptk_words chain =
		ptk_chain_build(&s->chains, sample, attr, s->arch);
	const char *cut = ptk_chain_cut(chain);
	enum space space = space_of_sample(sample);
	uint64_t skid = sample->ip;
	size_t count = 1;
	bool exact = false, first = true, entered = false;

	s->exact_frames.count = 0;
	PTK_RESERVE(s->frames, chain.count + 1);
	s->frames.at[0] = s->rec.ip;
	for (size_t i = 0; i < chain.count; i++) {
		uint64_t word = ptk_word(chain, i);

		if (ptk_chain_is_marker(word)) {
			space = space_of_marker(word);
			exact = true;
			continue;
		}
		if (first && !entered && entered_kernel(sample, word, space)) {
			entered = true;
			skid = word;
		}
		/* Those kernel frames are not the sample's callers. */
		if (entered && space == SPACE_KERNEL)
			continue;
		if (first && (entered || is_own_frame(sample, word, space))) {
			skid = entered ? skid : word;
		} else {
			if (exact)
				*PTK_PUSH(s->exact_frames) = count;
			locate(s, word, space, &s->frames.at[count++]);
		}
		exact = first = false;
	}
	ptk_tag_list(&s->rec, "chain", PTK_TAG_PLACES, s->frames.at, count);
	ptk_tag_list(&s->rec, "resume", PTK_TAG_NUMBERS, s->exact_frames.at,
		     s->exact_frames.count);
	if (skid != sample->ip)
		ptk_tag_hex(&s->rec, "skid", skid);
	if (cut)
		ptk_tag_text(&s->rec, "cut", cut);
}

static void tag_branches(struct ptk_samples *s, const struct ptk_sample *sample)
{
	enum space space = space_of_sample(sample);

	s->branches.count = 0;
	for (size_t i = 0; i < sample->branches.count; i += 3) {
		uint64_t source = ptk_word(sample->branches, i);
		uint64_t target = ptk_word(sample->branches, i + 1);

		if (!source && !target) /* a register not yet filled */
			continue;
		locate(s, source, space, PTK_PUSH(s->branches));
		locate(s, target, space, PTK_PUSH(s->branches));
	}
	ptk_tag_list(&s->rec, "lbr", PTK_TAG_PLACES, s->branches.at,
		     s->branches.count);
}

static void tag_memory(struct ptk_trace_record *rec,
		       const struct ptk_sample *sample, uint64_t fields)
{
	uint64_t weight = sample->weight;

	if (fields & PERF_SAMPLE_WEIGHT_STRUCT) {
		ptk_tag_nonzero(rec, "insn_lat", weight >> 32 & UINT16_MAX);
		ptk_tag_nonzero(rec, "retire_lat", weight >> 48);
		weight &= UINT32_MAX;
	}
	/* An abort that is no memory access weighs its transaction's length. */
	ptk_tag_nonzero(rec,
			sample->transaction && !sample->address ? "tsx_cycles" :
								  "lat",
			weight);
	if (sample->data_source)
		ptk_tag_add(rec, "data_src", PTK_TAG_DATA_SOURCE,
			    sample->data_source);
	if (sample->transaction)
		ptk_tag_add(rec, NULL, PTK_TAG_TRANSACTION,
			    sample->transaction);
	if (sample->physical_address)
		ptk_tag_hex(rec, "phys", sample->physical_address);
	ptk_tag_nonzero(rec, "data_page", sample->data_page_size);
	ptk_tag_nonzero(rec, "code_page", sample->code_page_size);
}

static void tag_registers(struct ptk_samples *s,
			  const struct ptk_sample *sample, uint64_t fields)
{
	bool in_user = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
		       PERF_RECORD_MISC_USER;

	if (sample->intr_regs.values.count)
		ptk_tag_registers(&s->rec, "", &sample->intr_regs, s->arch);
	/* Those that come with a stack are there for the unwinder. */
	if (sample->user_regs.values.count &&
	    !(fields & PERF_SAMPLE_STACK_USER))
		ptk_tag_registers(&s->rec,
				  in_user && !sample->intr_regs.abi ? "" :
								      "user_",
				  &sample->user_regs, s->arch);
}

/* The record of one event: the sample's own, or a member of its group. */
static void emit(struct ptk_samples *s, struct ptk_consumer *consumer,
		 const struct ptk_sample *sample,
		 const struct perf_event_attr *attr, const char *event,
		 uint64_t period)
{
	const char *comm =
		ptk_machine_comm(s->machine, s->stamp.tid, s->stamp.time);
	bool has_ip = attr->sample_type & PERF_SAMPLE_IP;
	struct ptk_trace_record *rec = &s->rec;

	ptk_record_start(rec, PTK_RECORD_SAMPLE, &s->stamp, event);
	if (has_ip)
		locate(s, sample->ip, space_of_sample(sample), &rec->ip);
	if (sample->address)
		locate(s, sample->address, space_of_sample(sample),
		       &rec->target);
	if (comm || !s->stamp.tid)
		ptk_tag_text(rec, "comm", comm ? comm : "swapper");
	ptk_tag_nonzero(rec, "period", period);
	if (sample->misc & PERF_RECORD_MISC_EXACT_IP)
		ptk_tag_dec(rec, "exact", 1);
	tag_memory(rec, sample, attr->sample_type);
	ptk_tag_nonzero(rec, "cgroup", sample->cgroup);
	if (has_ip && ptk_chain_is_recorded(attr))
		tag_chain(s, sample, attr);
	tag_branches(s, sample);
	tag_registers(s, sample, attr->sample_type);
	ptk_tracepoints_tag(&s->tracepoints, s->info, attr, sample->raw, rec,
			    s->warn);
	consumer->record(consumer, rec);
}

static bool reads_counters(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_READ &&
	       attr->read_format & PERF_FORMAT_ID;
}

/* An inherited event counts for each thread apart, under one id. */
static uint64_t increase(struct ptk_samples *s, const struct ptk_record *rec,
			 const struct ptk_sample_count *count)
{
	uint64_t key[2] = { count->id,
			    rec->event->attr.inherit ? (uint32_t)rec->tid : 0 };
	uint64_t *last = ptk_table_put(&s->last_counts, key, sizeof(key),
				       sizeof(*last), NULL);
	uint64_t before = count->value < *last ? 0 : *last;

	*last = count->value;
	return count->value - before;
}

static void emit_group(struct ptk_samples *s, struct ptk_consumer *consumer,
		       const struct ptk_record *rec,
		       const struct ptk_sample *sample)
{
	const struct perf_event_attr *attr = &rec->event->attr;
	struct ptk_sample_count count;

	for (size_t i = 0; ptk_sample_count(sample, attr, i, &count); i++) {
		const struct ptk_event *member =
			ptk_events_by_id(s->events, count.id);
		uint64_t period = increase(s, rec, &count);

		if (period)
			emit(s, consumer, sample, attr,
			     member ? member->name : "", period);
	}
}

void ptk_samples_skip(struct ptk_samples *s, const struct ptk_record *rec)
{
	struct ptk_sample_count count;
	struct ptk_sample sample;
	struct ptk_error err;

	if (!rec->event || !reads_counters(&rec->event->attr) ||
	    ptk_sample_parse(rec, &sample, &err) < 0)
		return;
	for (size_t i = 0;
	     ptk_sample_count(&sample, &rec->event->attr, i, &count); i++)
		increase(s, rec, &count);
}

static int take(struct ptk_samples *s, const struct ptk_record *rec,
		struct ptk_sample *sample, struct ptk_error *err)
{
	if (ptk_sample_parse(rec, sample, err) < 0)
		return -1;
	if (s->facts_seen != s->info->facts.count) {
		s->facts_seen = s->info->facts.count;
		s->arch = ptk_arch_of(ptk_info_text(s->info, "arch"));
	}
	if (sample->stack.len && s->arch != PTK_ARCH_X86 && s->warn &&
	    !s->warned_of_stacks) {
		s->warned_of_stacks = true;
		s->warn("only x86 user stacks can be unwound; record with "
			"frame pointers instead");
	}
	return 0;
}

int ptk_samples_emit(struct ptk_samples *s, const struct ptk_record *rec,
		     struct ptk_consumer *consumer, struct ptk_error *err)
{
	const struct perf_event_attr *attr;
	struct ptk_sample sample;

	if (take(s, rec, &sample, err) < 0)
		return -1;
	attr = &rec->event->attr;
	if (!(attr->sample_type & PERF_SAMPLE_PERIOD) && !attr->freq)
		sample.period = attr->sample_period;
	s->stamp =
		(struct ptk_stamp){ rec->time, rec->cpu, rec->pid, rec->tid };
	s->version =
		ptk_machine_revision(s->machine, rec->pid, rec->time).version;
	if (reads_counters(attr))
		emit_group(s, consumer, rec, &sample);
	else
		emit(s, consumer, &sample, attr, rec->event->name,
		     sample.period);
	return 0;
}

void ptk_samples_redact_attr(struct perf_event_attr *attr)
{
	if (ptk_chain_is_recorded(attr) &&
	    attr->sample_type & PERF_SAMPLE_STACK_USER) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->exclude_callchain_user = 0;
		attr->sample_max_stack = UINT16_MAX;
	}
	attr->sample_type &=
		~(uint64_t)(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER |
			    PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_RAW |
			    PERF_SAMPLE_AUX);
	attr->sample_regs_user = attr->sample_regs_intr = 0;
	attr->sample_stack_user = attr->aux_sample_size = 0;
}

int ptk_samples_redact(struct ptk_samples *s, const struct ptk_record *rec,
		       struct ptk_buf *out, struct ptk_error *err)
{
	struct perf_event_attr attr;
	struct ptk_sample sample;

	if (take(s, rec, &sample, err) < 0)
		return -1;
	attr = rec->event->attr;
	if (attr.sample_type & PERF_SAMPLE_STACK_USER)
		sample.chain =
			ptk_chain_build(&s->chains, &sample, &attr, s->arch);
	ptk_samples_redact_attr(&attr);
	if (!ptk_sample_put(out, &attr, &sample))
		return ptk_error_set(err, "a sample's chain is too long");
	return 0;
}
