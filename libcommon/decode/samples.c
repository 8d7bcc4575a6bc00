/* samples.c - perf samples to "sample" lines. */
#include "decode/samples.h"

#include "base/digits.h"
#include "base/table.h"
#include "decode/samples-chain.h"

#include <stdlib.h>

#define PAGE_BITS 16
#define KNOWN_PAGES 512 /* a power of two */
#define SHORT_NAME 24

/* The mapping that an address in some page was last found in. */
struct known_page {
	uint64_t start, end, offset;
	uint64_t version;
	struct ptk_str module;
	int32_t pid;
	bool kernel;
	char start_of_name[SHORT_NAME]; /* a copy of a fixed size is quick */
};

/* A text that seldom changes from one sample to the next, and its spelling. */
struct spelling {
	struct ptk_buf text, spelt;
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
	bool warned_of_stacks;

	/* Of the sample being printed. */
	struct ptk_stamp stamp;
	uint64_t version;
	struct ptk_buf notes, exact_frames;

	struct spelling event, comm;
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

void ptk_samples_free(struct ptk_samples *s)
{
	if (!s)
		return;
	ptk_chain_builder_clear(&s->chains);
	ptk_table_clear(&s->last_counts);
	ptk_buf_free(&s->notes);
	ptk_buf_free(&s->exact_frames);
	ptk_buf_free(&s->event.text);
	ptk_buf_free(&s->event.spelt);
	ptk_buf_free(&s->comm.text);
	ptk_buf_free(&s->comm.spelt);
	free(s);
}

static bool learn_page(struct ptk_samples *s, uint64_t address,
		       struct known_page *page)
{
	struct ptk_mapping map;

	if (!ptk_machine_locate(s->machine, s->stamp.pid, s->stamp.time,
				address, &map))
		return false;
	ptk_module_announce(map.module, &s->notes);
	*page = (struct known_page){
		.start = map.start,
		.end = map.end,
		.offset = map.offset,
		.version = s->version,
		.module = ptk_module_name(map.module),
		.pid = s->stamp.pid,
		.kernel = ptk_module_class(map.module) == PTK_CLASS_KERNEL,
	};
	memcpy(page->start_of_name, page->module.at,
	       PTK_MIN(page->module.len, SHORT_NAME));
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
static void put_place(struct ptk_samples *s, struct ptk_buf *out,
		      uint64_t address, enum space space)
{
	static const struct known_page nowhere = { .module = { "?", 1 },
						   .start_of_name = "?" };
	const struct known_page *page =
		space == SPACE_FOREIGN ? NULL : find_page(s, address);
	char *at;

	if (!page ||
	    (space != SPACE_ANY && page->kernel != (space == SPACE_KERNEL)))
		page = &nowhere;
	at = ptk_buf_reserve(out,
			     page->module.len + SHORT_NAME + PTK_DIGITS_ROOM);
	memcpy(at, page->start_of_name, SHORT_NAME);
	if (page->module.len > SHORT_NAME)
		memcpy(at, page->module.at, page->module.len);
	at += page->module.len;
	memcpy(at, "+0x", 4);
	ptk_buf_end(out, ptk_write_hex(at + 3,
				       address + page->offset - page->start));
}

static void put_address(struct ptk_samples *s, struct ptk_buf *out,
			uint64_t address, enum space space)
{
	ptk_buf_char(out, '\t');
	ptk_buf_hex(out, address);
	ptk_buf_char(out, '\t');
	put_place(s, out, address, space);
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

static void put_chain(struct ptk_samples *s, struct ptk_buf *out,
		      const struct ptk_sample *sample,
		      const struct perf_event_attr *attr)
{
	struct ptk_words chain =
		ptk_chain_build(&s->chains, sample, attr, s->arch);
	const char *cut = ptk_chain_cut(chain);
	enum space space = space_of_sample(sample);
	uint64_t skid = sample->ip;
	bool exact = false, first = true;
	size_t depth = 1;

	s->exact_frames.len = 0;
	ptk_buf_text(out, "\tchain=");
	put_place(s, out, sample->ip, space);
	for (size_t i = 0; i < chain.count; i++) {
		uint64_t word = ptk_word(chain, i);

		if (ptk_chain_is_marker(word)) {
			space = space_of_marker(word);
			exact = true;
			continue;
		}
		if (first && is_own_frame(sample, word, space)) {
			skid = word;
		} else {
			if (exact) {
				ptk_buf_char(&s->exact_frames, ',');
				ptk_buf_dec(&s->exact_frames, depth);
			}
			ptk_buf_char(out, ';');
			put_place(s, out, word, space);
			depth++;
		}
		exact = first = false;
	}
	if (s->exact_frames.len)
		ptk_put_tag(out, "resume", ptk_buf_cstr(&s->exact_frames) + 1);
	if (skid != sample->ip)
		ptk_put_tag_hex(out, "skid", skid);
	if (cut)
		ptk_put_tag(out, "cut", cut);
}

static void put_branches(struct ptk_samples *s, struct ptk_buf *out,
			 const struct ptk_sample *sample)
{
	enum space space = space_of_sample(sample);
	const char *before = "\tlbr=";

	for (size_t i = 0; i < sample->branches.count; i += 3) {
		uint64_t source = ptk_word(sample->branches, i);
		uint64_t target = ptk_word(sample->branches, i + 1);

		if (!source && !target) /* a register not yet filled */
			continue;
		ptk_buf_text(out, before);
		put_place(s, out, source, space);
		ptk_buf_char(out, ';');
		put_place(s, out, target, space);
		before = ";";
	}
}

static void put_nonzero(struct ptk_buf *out, const char *key, uint64_t value)
{
	if (value)
		ptk_put_tag_dec(out, key, value);
}

static void put_memory(struct ptk_buf *out, const struct ptk_sample *sample,
		       uint64_t fields)
{
	uint64_t weight = sample->weight;
	size_t before;

	if (fields & PERF_SAMPLE_WEIGHT_STRUCT) {
		put_nonzero(out, "insn_lat", weight >> 32 & UINT16_MAX);
		put_nonzero(out, "retire_lat", weight >> 48);
		weight &= UINT32_MAX;
	}
	/* An abort that is no memory access weighs its transaction's length. */
	put_nonzero(out,
		    sample->transaction && !sample->address ? "tsx_cycles" :
							      "lat",
		    weight);
	before = out->len;
	if (sample->data_source)
		ptk_put_data_source(out, sample->data_source);
	if (out->len != before) /* it is not all "not available" */
		ptk_put_tag_hex(out, "data_src", sample->data_source);
	ptk_put_transaction(out, sample->transaction);
	if (sample->physical_address)
		ptk_put_tag_hex(out, "phys", sample->physical_address);
	put_nonzero(out, "data_page", sample->data_page_size);
	put_nonzero(out, "code_page", sample->code_page_size);
}

static void put_registers(struct ptk_samples *s, struct ptk_buf *out,
			  const struct ptk_sample *sample, uint64_t fields)
{
	bool in_user = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
		       PERF_RECORD_MISC_USER;

	ptk_put_registers(out, &sample->intr_regs, s->arch, "");
	/* Those that come with a stack are there for the unwinder. */
	if (!(fields & PERF_SAMPLE_STACK_USER))
		ptk_put_registers(out, &sample->user_regs, s->arch,
				  in_user && !sample->intr_regs.abi ? "" :
								      "user_");
}

/* A tag, or a column if key is NULL. */
static void put_text(struct ptk_buf *out, struct spelling *last,
		     const char *key, const char *text)
{
	if (!last->spelt.len || strcmp(last->text.data, text) != 0) {
		last->text.len = last->spelt.len = 0;
		ptk_buf_add(&last->text, text, strlen(text) + 1);
		if (key)
			ptk_put_tag(&last->spelt, key, text);
		else
			ptk_put_field(&last->spelt, text);
	}
	ptk_buf_add(out, last->spelt.data, last->spelt.len);
}

/* The line of one event: the sample's own, or a member of its group. */
static void put_line(struct ptk_samples *s, struct ptk_buf *out,
		     const struct ptk_sample *sample,
		     const struct perf_event_attr *attr, const char *event,
		     uint64_t period)
{
	const char *comm =
		ptk_machine_comm(s->machine, s->stamp.tid, s->stamp.time);
	bool has_ip = attr->sample_type & PERF_SAMPLE_IP;

	ptk_put_head(out, "sample", &s->stamp);
	put_text(out, &s->event, NULL, event);
	if (has_ip)
		put_address(s, out, sample->ip, space_of_sample(sample));
	else
		ptk_put_unknown(out, 2);
	if (sample->address)
		put_address(s, out, sample->address, space_of_sample(sample));
	else
		ptk_put_unknown(out, 2);
	if (comm || !s->stamp.tid)
		put_text(out, &s->comm, "comm", comm ? comm : "swapper");
	put_nonzero(out, "period", period);
	if (sample->misc & PERF_RECORD_MISC_EXACT_IP)
		ptk_buf_text(out, "\texact=1");
	put_memory(out, sample, attr->sample_type);
	put_nonzero(out, "cgroup", sample->cgroup);
	if (has_ip && ptk_chain_is_recorded(attr))
		put_chain(s, out, sample, attr);
	put_branches(s, out, sample);
	put_registers(s, out, sample, attr->sample_type);
	ptk_buf_char(out, '\n');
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

static void put_group(struct ptk_samples *s, struct ptk_buf *out,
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
			put_line(s, out, sample, attr,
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

static void insert(struct ptk_buf *out, size_t at, const struct ptk_buf *text)
{
	ptk_buf_reserve(out, text->len);
	memmove(out->data + at + text->len, out->data + at, out->len - at);
	memcpy(out->data + at, text->data, text->len);
	out->len += text->len;
}

int ptk_samples_put(struct ptk_samples *s, const struct ptk_record *rec,
		    struct ptk_buf *out, struct ptk_error *err)
{
	const struct perf_event_attr *attr;
	struct ptk_sample sample;
	size_t start = out->len;

	if (take(s, rec, &sample, err) < 0)
		return -1;
	attr = &rec->event->attr;
	if (!(attr->sample_type & PERF_SAMPLE_PERIOD) && !attr->freq)
		sample.period = attr->sample_period;
	s->stamp =
		(struct ptk_stamp){ rec->time, rec->cpu, rec->pid, rec->tid };
	s->version =
		ptk_machine_revision(s->machine, rec->pid, rec->time).version;
	s->notes.len = 0;
	if (reads_counters(attr))
		put_group(s, out, rec, &sample);
	else
		put_line(s, out, &sample, attr, rec->event->name,
			 sample.period);
	if (s->notes.len)
		insert(out, start, &s->notes);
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
