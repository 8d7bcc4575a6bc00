/* samples.c - samples, laid out as linux/perf_event.h and Intel's manual say.
 *
 * Sample n is a load from DATA + 8n that takes 40 + n % 100 cycles, from L1 if
 * n is even and else from DRAM, and every register holds n.
 */
#include "double.h"

#include <inttypes.h>

#define DATA 0x10000000
#define PEBS_BUFFER_RECORDS 300
#define AUX_OUTPUT_HW_ID 21
#define COUNTER 2

static void word(struct ptk_buf *out, uint64_t value)
{
	ptk_buf_le(out, value, 8);
}

static uint64_t latency(uint64_t n)
{
	return 40 + n % 100;
}

static void note_played(struct place at, uint64_t ip, uint64_t n)
{
	FILE *played = root_file("played");

	fprintf(played,
		"%" PRIu64 ".%09" PRIu64 "\t%d\t%d\t0x%" PRIx64 "\t0x%" PRIx64
		"\t%" PRIu64 "\t%s\n",
		machine.now / PTK_SECOND, machine.now % PTK_SECOND, at.cpu,
		at.tid, ip, DATA + 8 * n, latency(n), n % 2 ? "dram" : "l1");
	fclose(played);
}

static void put_registers(struct ptk_buf *out, uint64_t mask, uint64_t n)
{
	word(out, PERF_SAMPLE_REGS_ABI_64);
	for (int i = __builtin_popcountll(mask); i--;)
		word(out, n);
}

static void put_chains(struct ptk_buf *out, const struct perf_event_attr *attr,
		       uint64_t ip)
{
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		word(out, 2);
		word(out, (uint64_t)PERF_CONTEXT_USER);
		word(out, ip);
	}
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		word(out, 1);
		word(out, ip + 4);
		word(out, ip + 13);
		word(out, 0);
	}
}

static void put_memory(struct ptk_buf *out, uint64_t type, uint64_t n)
{
	if (type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		word(out, latency(n));
	if (type & PERF_SAMPLE_DATA_SRC)
		word(out, PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) |
				  (n % 2 ? PERF_MEM_S(LVL, LOC_RAM) :
					   PERF_MEM_S(LVL, L1)));
	if (type & PERF_SAMPLE_TRANSACTION)
		word(out, 0);
}

static void put_sample(struct ptk_buf *out, const struct event *e,
		       struct place at, uint64_t ip, uint64_t n)
{
	uint64_t type = e->attr.sample_type;
	const uint64_t head[][2] = {
		{ PERF_SAMPLE_IDENTIFIER, e->id },
		{ PERF_SAMPLE_IP, ip },
		{ PERF_SAMPLE_TID, (uint64_t)at.tid << 32 | (uint32_t)at.pid },
		{ PERF_SAMPLE_TIME, machine.now },
		{ PERF_SAMPLE_ADDR, DATA + 8 * n },
		{ PERF_SAMPLE_CPU, (uint64_t)at.cpu },
		{ PERF_SAMPLE_PERIOD, 1000 },
	};
	struct perf_event_header header = { PERF_RECORD_SAMPLE,
					    PERF_RECORD_MISC_USER, 0 };
	size_t start = out->len;

	ptk_buf_zeros(out, sizeof(header));
	for (size_t i = 0; i < PTK_COUNT(head); i++)
		if (type & head[i][0])
			word(out, head[i][1]);
	put_chains(out, &e->attr, ip);
	if (type & PERF_SAMPLE_REGS_USER)
		put_registers(out, e->attr.sample_regs_user, n);
	if (type & PERF_SAMPLE_STACK_USER)
		word(out, 0);
	put_memory(out, type, n);
	if (type & PERF_SAMPLE_REGS_INTR)
		put_registers(out, e->attr.sample_regs_intr, n);
	if (e->attr.precise_ip > 1)
		header.misc |= PERF_RECORD_MISC_EXACT_IP;
	header.size = (uint16_t)(out->len - start);
	memcpy(out->data + start, &header, sizeof(header));
}

void sample_take(struct event *e, struct place at, uint64_t ip, uint64_t n)
{
	size_t before = e->held.len;

	if (e->attr.type != PERF_TYPE_BREAKPOINT)
		note_played(at, ip, n);
	put_sample(&e->held, e, at, ip, n);
	if (!is_large_pebs(&e->attr) ||
	    e->held.len >= PEBS_BUFFER_RECORDS * (e->held.len - before))
		pebs_drain(e);
}

static void put_block(struct ptk_buf *out, uint8_t type, const uint64_t *items,
		      size_t count)
{
	ptk_buf_add(out, "\x02\x63", 2);
	ptk_buf_le(out, type, 1);
	for (size_t id = 0; id < count; id++) {
		ptk_buf_le(out, id << 3 | 4, 1);
		word(out, items[id]);
	}
}

static void tell_counter(struct event *e, struct place at)
{
	const uint64_t record[] = { (uint64_t)48 << 48 | AUX_OUTPUT_HW_ID,
				    COUNTER,
				    (uint64_t)at.tid << 32 | (uint32_t)at.pid,
				    machine.now,
				    (uint64_t)at.cpu,
				    e->id };

	ring_put(e, record);
}

void sample_encode(struct event *e, struct place at, uint64_t ip, uint64_t n,
		   struct ptk_buf *out)
{
	const uint64_t basic[] = { ip, 1 << COUNTER, ptk_kernel_tsc() };
	const uint64_t memory[] = { DATA + 8 * n, n % 2 ? 0xa : 1, latency(n),
				    0 };

	if (!e->started)
		tell_counter(e, at);
	e->started = true;
	note_played(at, ip, n);
	put_block(out, 4, basic, PTK_COUNT(basic));
	if (e->attr.sample_type & PERF_SAMPLE_ADDR)
		put_block(out, 5, memory, PTK_COUNT(memory));
	ptk_buf_add(out, "\x02\x33", 2);
}
