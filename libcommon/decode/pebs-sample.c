/* pebs-sample.c - raw PEBS records as ordinary samples, and BTS records as
 * branches. */
#include "decode/pebs-sample.h"

#include "decode/call-records.h"

#include <elf.h>
#include <stdio.h>

#define TSX_RTM (1 << 1)
#define BTS_PREDICTED (1 << 4)

struct converter {
	const struct ptk_pebs_setup *setup;
	const struct ptk_pebs_record *rec;
	const struct ptk_stamp *stamp;
	const struct ptk_session *session;
	uint16_t cores;

	/* The record, and what its tags point to. */
	struct ptk_trace_record out;
	struct ptk_place branches[2 * PTK_PEBS_LBR_MAX];
	uint64_t values[PTK_PEBS_REGISTERS + PTK_PEBS_XMM_WORDS];
	struct ptk_sample_regs registers;
	char counter_names[64][sizeof("fixed00")];
};

static bool locate(const struct converter *p, uint64_t address,
		   struct ptk_mapping *found)
{
	return ptk_machine_locate(p->session->machine, p->stamp->pid,
				  p->stamp->time, address, found);
}

/* In 32-bit code, the upper half of an address is undefined. */
static uint64_t code_address(const struct converter *p, uint64_t address)
{
	uint64_t low = address & UINT32_MAX;
	struct ptk_mapping map;
	uint8_t ident[EI_CLASS + 1];

	if (p->rec->narrow || p->setup->flags & PTK_PEBS_32_BIT)
		return low;
	if (address == low || locate(p, address, &map) ||
	    !locate(p, low, &map) || !map.executable ||
	    ptk_module_read(map.module, 0, ident, sizeof(ident)) !=
		    sizeof(ident))
		return address;
	return memcmp(ident, ELFMAG, SELFMAG) == 0 &&
			       ident[EI_CLASS] == ELFCLASS32 ?
		       low :
		       address;
}

static struct ptk_place place_of(const struct converter *p, uint64_t address)
{
	struct ptk_mapping map = { 0 };

	locate(p, address, &map);
	return (struct ptk_place){ address, address - map.start + map.offset,
				   map.module, true };
}

static void emit_branch(struct converter *p)
{
	const uint64_t *words = p->rec->words;

	ptk_record_start(&p->out, PTK_RECORD_BRANCH, p->stamp, NULL);
	p->out.ip = place_of(p, code_address(p, words[PTK_PEBS_RIP]));
	p->out.target = place_of(p, code_address(p, words[PTK_PEBS_ADDRESS]));
	if (words[PTK_PEBS_SOURCE] & BTS_PREDICTED)
		ptk_tag_dec(&p->out, "predicted", 1);
	ptk_session_emit(p->session, &p->out);
}

static void tag_lbr(struct converter *p)
{
	size_t count = 0;

	for (size_t i = 0; i < p->rec->lbr_count; i++) {
		const uint64_t *entry = p->rec->lbr[i];

		for (size_t end = 0; end < 2 && (entry[0] || entry[1]); end++)
			p->branches[count++] = place_of(p, entry[end]);
	}
	ptk_tag_list(&p->out, "lbr", PTK_TAG_PLACES, p->branches, count);
}

static enum ptk_access access_of(const char *event)
{
	if (event && strcasestr(event, "store"))
		return PTK_ACCESS_STORE;
	return event && strcasestr(event, "load") ? PTK_ACCESS_LOAD :
						    PTK_ACCESS_UNKNOWN;
}

static void tag_memory(struct converter *p, const char *event)
{
	const uint64_t *words = p->rec->words;
	bool sourced = ptk_pebs_has(p->rec, PTK_PEBS_SOURCE);
	struct ptk_pebs_memory memory = ptk_pebs_memory(
		p->cores, access_of(event), words[PTK_PEBS_SOURCE],
		words[PTK_PEBS_LATENCY]);

	ptk_tag_nonzero(&p->out, "lat", memory.latency);
	ptk_tag_nonzero(&p->out, "insn_lat", memory.insn_latency);
	ptk_tag_nonzero(&p->out, "retire_lat", words[PTK_PEBS_RETIRE_LATENCY]);
	if (sourced)
		ptk_tag_add(&p->out, NULL, PTK_TAG_DATA_SOURCE,
			    memory.data_source);
	if (words[PTK_PEBS_SOURCE] && p->cores > 1 << PTK_CORE_GOLDMONT)
		ptk_tag_hex(&p->out, "dse", words[PTK_PEBS_SOURCE]);
}

/* After an explicit abort, RAX has bit 0 set and the code in its top byte. */
static void tag_tsx(struct converter *p)
{
	const uint64_t *words = p->rec->words;
	uint64_t flags = words[PTK_PEBS_TSX] >> 32 & 0xff;

	if (p->cores <= 1 << PTK_CORE_GOLDMONT)
		return;
	if (flags & TSX_RTM && words[PTK_PEBS_RAX] & 1)
		flags |= (words[PTK_PEBS_RAX] >> 24 & 0xff)
			 << PERF_TXN_ABORT_SHIFT;
	ptk_tag_add(&p->out, NULL, PTK_TAG_TRANSACTION, flags);
	ptk_tag_nonzero(&p->out, "tsx_cycles",
			words[PTK_PEBS_TSX] & UINT32_MAX);
}

static void tag_registers(struct converter *p)
{
	/* For each of perf's register bits, the record's word. */
	static const int8_t word_of[] = { 2,  3,  4,  5,  6,  7,  8,  9,
					  1,  0,  -1, -1, -1, -1, -1, -1,
					  10, 11, 12, 13, 14, 15, 16, 17 };
	uint64_t *values = p->values;
	struct ptk_sample_regs regs = { .abi = PERF_SAMPLE_REGS_ABI_64,
					.values.at = (const uint8_t *)values };
	const struct ptk_pebs_record *rec = p->rec;

	if (p->setup->flags & PTK_PEBS_REDACTED ||
	    p->setup->format == PTK_PEBS_IPS)
		return;
	for (unsigned bit = 0; bit < PTK_COUNT(word_of); bit++) {
		if (word_of[bit] >= 0 && rec->present >> word_of[bit] & 1) {
			regs.mask |= (uint64_t)1 << bit;
			values[regs.values.count++] = rec->words[word_of[bit]];
		}
	}
	for (unsigned i = 0; i < PTK_PEBS_XMM_WORDS; i += 2) {
		if ((rec->xmm_present >> i & 3) == 3) {
			regs.mask |= (uint64_t)3 << (PTK_FIRST_XMM_BIT + i);
			values[regs.values.count++] = rec->xmm[i];
			values[regs.values.count++] = rec->xmm[i + 1];
		}
	}
	p->registers = regs;
	ptk_tag_registers(&p->out, "", &p->registers, PTK_ARCH_X86);
}

/* The values that other counters had, in format 6. */
static void tag_snapshot(struct converter *p)
{
	struct ptk_cursor c = p->rec->counters;
	uint64_t bits = ptk_cursor_le(&c, 8);

	ptk_cursor_take(&c, 8);
	for (; bits; bits &= bits - 1) {
		int counter = __builtin_ctzll(bits);
		char *name = p->counter_names[counter];

		snprintf(name, sizeof(*p->counter_names), "%s%d",
			 counter < PTK_PEBS_FIRST_FIXED ? "pmc" : "fixed",
			 counter % PTK_PEBS_FIRST_FIXED);
		ptk_tag_dec(&p->out, name, ptk_cursor_le(&c, 8));
	}
	if (c.left) {
		ptk_tag_hex(&p->out, "metrics_base", ptk_cursor_le(&c, 8));
		ptk_tag_hex(&p->out, "metrics", ptk_cursor_le(&c, 8));
	}
}

static struct ptk_pebs_event event_of(const struct ptk_pebs_setup *setup,
				      struct ptk_pebs_owners owners)
{
	struct ptk_pebs_event event = { 0 };

	if (owners.counters && !owners.collision)
		event = setup->counters[__builtin_ctzll(owners.counters)];
	event.name = event.name ? event.name : setup->any.name;
	event.period = event.period ? event.period : setup->any.period;
	return event;
}

static void emit_sample(struct converter *p, struct ptk_pebs_owners owners)
{
	const struct ptk_pebs_record *rec = p->rec;
	struct ptk_pebs_event event = event_of(p->setup, owners);
	bool eventing = ptk_pebs_has(rec, PTK_PEBS_EVENTING_IP);
	enum ptk_pebs_word ip = eventing ? PTK_PEBS_EVENTING_IP : PTK_PEBS_RIP;
	uint64_t data = rec->words[PTK_PEBS_ADDRESS];
	const char *comm = ptk_machine_comm(p->session->machine, p->stamp->tid,
					    p->stamp->time);

	ptk_record_start(&p->out, PTK_RECORD_SAMPLE, p->stamp,
			 event.name ? event.name : "pebs");
	if (ptk_pebs_has(rec, ip))
		p->out.ip = place_of(p, code_address(p, rec->words[ip]));
	if (data && p->cores != 1 << PTK_CORE_NO_MEMORY)
		p->out.target = place_of(p, data);
	if (comm)
		ptk_tag_text(&p->out, "comm", comm);
	ptk_tag_nonzero(&p->out, "period", event.period);
	ptk_tag_nonzero(&p->out, "exact",
			eventing || p->setup->flags & PTK_PEBS_EXACT_IPS);
	if (owners.counters)
		ptk_tag_add(&p->out, owners.collision ? "collision" : "counter",
			    PTK_TAG_COUNTERS, owners.counters);
	tag_lbr(p);
	tag_memory(p, event.name);
	tag_tsx(p);
	tag_registers(p);
	tag_snapshot(p);
	ptk_session_emit(p->session, &p->out);
}

static uint16_t possible_cores(const struct ptk_pebs_setup *setup,
			       const struct ptk_pebs_record *rec)
{
	unsigned format = setup->format;

	if (setup->cores)
		return setup->cores;
	if (format == PTK_PEBS_STAMPED)
		format = ptk_pebs_has(rec, PTK_PEBS_TSC)	 ? 3 :
			 ptk_pebs_has(rec, PTK_PEBS_EVENTING_IP) ? 2 :
								   1;
	return ptk_cores_of_format(format);
}

uint64_t ptk_session_pebs_time(const struct ptk_session *s,
			       const struct ptk_pebs_record *rec)
{
	return ptk_pebs_has(rec, PTK_PEBS_TSC) ?
		       ptk_setup_time(&s->setup, rec->words[PTK_PEBS_TSC]) :
		       rec->stamp.time;
}

void ptk_session_pebs(struct ptk_session *s, const struct ptk_pebs_setup *setup,
		      const struct ptk_pebs_record *rec)
{
	struct ptk_pebs_owners owners = ptk_pebs_owners(setup, rec);
	struct ptk_stamp stamp = rec->stamp;
	struct converter p; /* too large to be zeroed for each record */

	stamp.time = ptk_session_pebs_time(s, rec);
	ptk_machine_fill_stamp(s->machine, &stamp);
	if (!ptk_session_wants_sample(s, &stamp))
		return;
	p.setup = setup;
	p.rec = rec;
	p.stamp = &stamp;
	p.session = s;
	p.cores = possible_cores(setup, rec);
	if (setup->format == PTK_PEBS_BTS)
		emit_branch(&p);
	else if (owners.collision || !owners.counters)
		emit_sample(&p, owners);
	else
		for (uint64_t bits = owners.counters; bits; bits &= bits - 1)
			emit_sample(&p, (struct ptk_pebs_owners){
						.counters = bits & -bits });
}

size_t ptk_session_flow_pebs(struct ptk_session *s,
			     const struct ptk_stamp *stream,
			     const struct ptk_pebs_item *items)
{
	struct ptk_pebs_record rec;
	size_t count = 0;

	ptk_pebs_clear(&rec);
	do
		ptk_pebs_add_item(&rec, items[count].block, items[count].id,
				  items[count].value);
	while (!items[count++].last);
	rec.stamp = *stream;
	rec.stamp.time = ptk_setup_time(&s->setup, items->tsc);
	rec.narrow = items->narrow;
	if (!s->flow_only)
		ptk_session_pebs(s, &s->pebs_in_pt, &rec);
	return count;
}
