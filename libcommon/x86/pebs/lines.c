/* lines.c - PEBS records as "sample" lines, and BTS records as "branch" lines.
 */
#include "x86/pebs/lines.h"

#include "perf/tags.h"

#include <elf.h>

#define TSX_RTM (1 << 1)
#define BTS_PREDICTED (1 << 4)

struct printer {
	const struct ptk_pebs_setup *setup;
	const struct ptk_pebs_record *rec;
	const struct ptk_stamp *stamp;
	const struct ptk_machine *machine;
	uint16_t cores;
	struct ptk_buf line, *notes;
};

static bool locate(const struct printer *p, uint64_t address,
		   struct ptk_mapping *found)
{
	return ptk_machine_locate(p->machine, p->stamp->pid, p->stamp->time,
				  address, found);
}

/* In 32-bit code, the upper half of an address is undefined. */
static uint64_t code_address(const struct printer *p, uint64_t address)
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

static void put_place(struct printer *p, uint64_t address)
{
	ptk_machine_put_place(p->machine, p->stamp->pid, p->stamp->time,
			      address, &p->line, p->notes);
}

/* An address and its place: two columns. */
static void put_address(struct printer *p, bool known, uint64_t address)
{
	if (!known) {
		ptk_put_unknown(&p->line, 2);
		return;
	}
	ptk_buf_char(&p->line, '\t');
	ptk_buf_hex(&p->line, address);
	ptk_buf_char(&p->line, '\t');
	put_place(p, address);
}

static void put_branch(struct printer *p)
{
	const uint64_t *words = p->rec->words;

	ptk_put_head(&p->line, "branch", p->stamp);
	ptk_put_unknown(&p->line, 1);
	put_address(p, true, code_address(p, words[PTK_PEBS_RIP]));
	put_address(p, true, code_address(p, words[PTK_PEBS_ADDRESS]));
	if (words[PTK_PEBS_SOURCE] & BTS_PREDICTED)
		ptk_put_tag_dec(&p->line, "predicted", 1);
	ptk_buf_char(&p->line, '\n');
}

static void put_counters(struct ptk_buf *line, const char *key, uint64_t bits)
{
	ptk_buf_char(line, '\t');
	ptk_buf_text(line, key);
	for (char before = '='; bits; bits &= bits - 1, before = ',') {
		unsigned counter = (unsigned)__builtin_ctzll(bits);

		ptk_buf_char(line, before);
		if (counter >= PTK_PEBS_FIRST_FIXED)
			ptk_buf_text(line, "fixed");
		ptk_buf_dec(line, counter % PTK_PEBS_FIRST_FIXED);
	}
}

static void put_lbr(struct printer *p)
{
	const char *before = "\tlbr=";

	for (size_t i = 0; i < p->rec->lbr_count; i++) {
		const uint64_t *entry = p->rec->lbr[i];

		for (size_t end = 0; end < 2 && (entry[0] || entry[1]); end++) {
			ptk_buf_text(&p->line, before);
			put_place(p, entry[end]);
			before = ";";
		}
	}
}

static enum ptk_access access_of(const char *event)
{
	if (event && strcasestr(event, "store"))
		return PTK_ACCESS_STORE;
	return event && strcasestr(event, "load") ? PTK_ACCESS_LOAD :
						    PTK_ACCESS_UNKNOWN;
}

static void put_count(struct ptk_buf *line, const char *key, uint64_t value)
{
	if (value)
		ptk_put_tag_dec(line, key, value);
}

static void put_memory(struct printer *p, const char *event)
{
	const uint64_t *words = p->rec->words;
	bool sourced = ptk_pebs_has(p->rec, PTK_PEBS_SOURCE);
	struct ptk_pebs_memory memory = ptk_pebs_memory(
		p->cores, access_of(event), words[PTK_PEBS_SOURCE],
		words[PTK_PEBS_LATENCY]);

	put_count(&p->line, "lat", memory.latency);
	put_count(&p->line, "insn_lat", memory.insn_latency);
	put_count(&p->line, "retire_lat", words[PTK_PEBS_RETIRE_LATENCY]);
	if (sourced)
		ptk_put_data_source(&p->line, memory.data_source);
	if (words[PTK_PEBS_SOURCE] && p->cores > 1 << PTK_CORE_GOLDMONT)
		ptk_put_tag_hex(&p->line, "dse", words[PTK_PEBS_SOURCE]);
}

/* After an explicit abort, RAX has bit 0 set and the code in its top byte. */
static void put_tsx(struct printer *p)
{
	const uint64_t *words = p->rec->words;
	uint64_t flags = words[PTK_PEBS_TSX] >> 32 & 0xff;

	if (p->cores <= 1 << PTK_CORE_GOLDMONT)
		return;
	if (flags & TSX_RTM && words[PTK_PEBS_RAX] & 1)
		flags |= (words[PTK_PEBS_RAX] >> 24 & 0xff)
			 << PERF_TXN_ABORT_SHIFT;
	ptk_put_transaction(&p->line, flags);
	put_count(&p->line, "tsx_cycles", words[PTK_PEBS_TSX] & UINT32_MAX);
}

static void put_registers(struct printer *p)
{
	/* For each of perf's register bits, the record's word. */
	static const int8_t word_of[] = { 2,  3,  4,  5,  6,  7,  8,  9,
					  1,  0,  -1, -1, -1, -1, -1, -1,
					  10, 11, 12, 13, 14, 15, 16, 17 };
	uint64_t values[PTK_PEBS_REGISTERS + PTK_PEBS_XMM_WORDS];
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
	ptk_put_registers(&p->line, &regs, PTK_ARCH_X86, "");
}

/* The values that other counters had, in format 6. */
static void put_snapshot(struct printer *p)
{
	struct ptk_cursor c = p->rec->counters;
	uint64_t bits = ptk_cursor_le(&c, 8);

	ptk_cursor_take(&c, 8);
	for (; bits; bits &= bits - 1) {
		int counter = __builtin_ctzll(bits);

		ptk_buf_printf(&p->line, "\t%s%d=",
			       counter < PTK_PEBS_FIRST_FIXED ? "pmc" : "fixed",
			       counter % PTK_PEBS_FIRST_FIXED);
		ptk_buf_dec(&p->line, ptk_cursor_le(&c, 8));
	}
	if (c.left) {
		ptk_put_tag_hex(&p->line, "metrics_base", ptk_cursor_le(&c, 8));
		ptk_put_tag_hex(&p->line, "metrics", ptk_cursor_le(&c, 8));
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

static void put_sample(struct printer *p, struct ptk_pebs_owners owners)
{
	const struct ptk_pebs_record *rec = p->rec;
	struct ptk_pebs_event event = event_of(p->setup, owners);
	bool eventing = ptk_pebs_has(rec, PTK_PEBS_EVENTING_IP);
	enum ptk_pebs_word ip = eventing ? PTK_PEBS_EVENTING_IP : PTK_PEBS_RIP;
	uint64_t data = rec->words[PTK_PEBS_ADDRESS];
	const char *comm =
		ptk_machine_comm(p->machine, p->stamp->tid, p->stamp->time);

	ptk_put_head(&p->line, "sample", p->stamp);
	ptk_put_field(&p->line, event.name ? event.name : "pebs");
	put_address(p, ptk_pebs_has(rec, ip), code_address(p, rec->words[ip]));
	put_address(p, data && p->cores != 1 << PTK_CORE_NO_MEMORY, data);
	if (comm)
		ptk_put_tag(&p->line, "comm", comm);
	put_count(&p->line, "period", event.period);
	put_count(&p->line, "exact",
		  eventing || p->setup->flags & PTK_PEBS_EXACT_IPS);
	if (owners.counters)
		put_counters(&p->line,
			     owners.collision ? "collision" : "counter",
			     owners.counters);
	put_lbr(p);
	put_memory(p, event.name);
	put_tsx(p);
	put_registers(p);
	put_snapshot(p);
	ptk_buf_char(&p->line, '\n');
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

void ptk_pebs_put(const struct ptk_pebs_setup *setup,
		  const struct ptk_pebs_record *rec,
		  const struct ptk_stamp *stamp,
		  const struct ptk_machine *machine, struct ptk_buf *out)
{
	char room[2048];
	struct printer p = {
		.setup = setup,
		.rec = rec,
		.stamp = stamp,
		.machine = machine,
		.cores = possible_cores(setup, rec),
		.line = { .data = room, .room = sizeof(room), .lent = true },
		.notes = out,
	};
	struct ptk_pebs_owners owners = ptk_pebs_owners(setup, rec);

	if (setup->format == PTK_PEBS_BTS)
		put_branch(&p);
	else if (owners.collision || !owners.counters)
		put_sample(&p, owners);
	else
		for (uint64_t bits = owners.counters; bits; bits &= bits - 1)
			put_sample(&p, (struct ptk_pebs_owners){
					       .counters = bits & -bits });
	ptk_buf_add(out, p.line.data, p.line.len);
	ptk_buf_free(&p.line);
}
