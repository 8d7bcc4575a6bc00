/* data-source.c - what a record's data source and latency words mean. */
#include "x86/pebs/data-source.h"

#include <linux/perf_event.h>

/* The values are those of perf_mem_data_src's mem_lvl_num. */
enum level {
	L1 = 1,
	L2 = 2,
	L3 = 3,
	L4 = 4,
	L2_BUFFER = 5,
	SIDE_CACHE = 6,
	UNCACHED = 8,
	IO = 10,
	ANY_CACHE = 11,
	FILL_BUFFER = 12,
	DRAM = 13,
	PMEM = 14,
	LEVEL_MASK = 15,
	REMOTE = 1 << 4,
	MISSED = 1 << 5,
};

enum snoop {
	NONE = 1,
	HIT,
	MISS,
	HITM,
	FORWARD
};

/* 0 is unknown in each. */
struct origin {
	uint8_t level, snoop;
};

#define CODES 18

static const struct origin sandy_bridge[CODES] = {
	{ L3 | MISSED, 0 },    { L1, NONE },
	{ FILL_BUFFER, NONE }, { L2, NONE },
	{ L3, NONE },	       { L3, MISS },
	{ L3, HIT },	       { L3, HITM },
	{ L3 | REMOTE, HIT },  { L3 | REMOTE, HITM },
	{ DRAM, HIT },	       { DRAM | REMOTE, HIT },
	{ DRAM, MISS },	       { DRAM | REMOTE, MISS },
	{ IO, NONE },	       { UNCACHED, NONE },
};

static const struct origin lion_cove[CODES] = {
	[0x0] = { L3 | MISSED, 0 },    [0x1] = { L1, NONE },
	[0x2] = { L1, NONE },	       [0x3] = { FILL_BUFFER, NONE },
	[0x5] = { L2, NONE },	       [0x6] = { L2_BUFFER, NONE },
	[0x8] = { L3, NONE },	       [0xc] = { L3, FORWARD },
	[0xd] = { L3, HITM },	       [0xf] = { L3 | MISSED, HITM },
	[0x10] = { SIDE_CACHE, NONE }, [0x11] = { DRAM, NONE },
};

/* The rest give only where they differ from Sandy Bridge. */
static const struct origin nehalem[CODES] = {
	[0x5] = { L3, HIT },
	[0x6] = { L3, HITM },
};

static const struct origin skylake[CODES] = {
	[0x8] = { L4, HIT },
	[0x9] = { L4 | REMOTE, HIT },
	[0xb] = { DRAM | REMOTE, NONE },
	[0xc] = { ANY_CACHE | REMOTE, FORWARD },
	[0xd] = { ANY_CACHE | REMOTE, HITM },
};

static const struct origin server[CODES] = {
	[0x8] = { PMEM, HIT },
	[0x9] = { PMEM | REMOTE, HIT },
	[0xb] = { DRAM | REMOTE, NONE },
	[0xc] = { ANY_CACHE | REMOTE, FORWARD },
	[0xd] = { ANY_CACHE | REMOTE, HITM },
};

static const struct origin gracemont[CODES] = {
	[0x5] = { L3, HIT },
	[0x6] = { L3, HITM },
	[0x8] = { L3, FORWARD },
};

static const struct origin crestmont[CODES] = {
	[0x7] = { L3, FORWARD },
	[0x8] = { L3, HITM },
	[0xa] = { DRAM, NONE },
	[0xb] = { DRAM | REMOTE, NONE },
	[0xc] = { DRAM | REMOTE, FORWARD },
	[0xd] = { DRAM | REMOTE, HITM },
};

enum stores {
	NO_STORES,
	L1_AND_FLAGS, /* bit 0 is an L1 hit; the TLB and lock bits hold */
	L1_ONLY,
	AS_LOADS, /* and the latency word holds two latencies */
};

/* The last four are masks of one bit, or 0 where the core has none. */
static const struct core {
	const struct origin *own, *base;
	enum stores stores;
	uint16_t code, tlb_miss, locked, data_block, address_block;
} cores[PTK_CORES] = {
	[PTK_CORE_NEHALEM] = { nehalem, sandy_bridge, NO_STORES, 0xf, 0, 0, 0,
			       0 },
	[PTK_CORE_WESTMERE] = { nehalem, sandy_bridge, NO_STORES, 0xf, 1 << 4,
				1 << 5, 0, 0 },
	[PTK_CORE_SANDY_BRIDGE] = { sandy_bridge, sandy_bridge, L1_AND_FLAGS,
				    0xf, 1 << 4, 1 << 5, 0, 0 },
	[PTK_CORE_HASWELL] = { sandy_bridge, sandy_bridge, L1_ONLY, 0xf, 1 << 4,
			       1 << 5, 0, 0 },
	[PTK_CORE_SKYLAKE] = { skylake, sandy_bridge, L1_ONLY, 0xf, 1 << 4,
			       1 << 5, 0, 0 },
	[PTK_CORE_SKYLAKE_SERVER] = { server, sandy_bridge, L1_ONLY, 0xf,
				      1 << 4, 1 << 5, 0, 0 },
	[PTK_CORE_GOLDEN_COVE] = { skylake, sandy_bridge, AS_LOADS, 0xf, 1 << 4,
				   1 << 5, 1 << 6, 1 << 7 },
	[PTK_CORE_GOLDEN_COVE_SERVER] = { server, sandy_bridge, AS_LOADS, 0xf,
					  1 << 4, 1 << 5, 1 << 6, 1 << 7 },
	[PTK_CORE_GRACEMONT] = { gracemont, sandy_bridge, AS_LOADS, 0xf, 1 << 5,
				 1 << 4, 1 << 6, 0 },
	[PTK_CORE_CRESTMONT] = { crestmont, sandy_bridge, AS_LOADS, 0x1f,
				 1 << 6, 1 << 5, 1 << 7, 0 },
	[PTK_CORE_LION_COVE] = { lion_cove, lion_cove, AS_LOADS, 0xff, 1 << 10,
				 1 << 11, 1 << 12, 1 << 13 },
};

enum fact {
	LEVEL,
	SNOOP,
	TLB,
	LOCK,
	BLOCK,
	FACTS
};

/* 0 is unknown in each. */
struct reading {
	uint8_t facts[FACTS];
};

static struct reading read_source(const struct core *core,
				  enum ptk_access access, uint64_t word)
{
	bool store = access == PTK_ACCESS_STORE;
	uint64_t code = word & core->code;
	struct reading r = { 0 };

	if (!core->own || (store && core->stores == NO_STORES))
		return r;
	if (store && core->stores != AS_LOADS) {
		r.facts[LEVEL] = word & 1 ? L1 : L1 | MISSED;
		if (core->stores == L1_ONLY)
			return r;
	} else if (code < CODES) {
		struct origin origin = core->own[code].level ? core->own[code] :
							       core->base[code];

		r.facts[LEVEL] = origin.level;
		r.facts[SNOOP] = origin.snoop;
	}
	if (core->tlb_miss)
		r.facts[TLB] = word & core->tlb_miss ? PERF_MEM_TLB_MISS :
						       PERF_MEM_TLB_HIT;
	if (word & core->locked)
		r.facts[LOCK] = PERF_MEM_LOCK_LOCKED;
	/* Golden Cove's store word has no blocking bits. */
	if (store && core->address_block == 1 << 7)
		return r;
	if (word & core->data_block)
		r.facts[BLOCK] |= PERF_MEM_BLK_DATA;
	if (word & core->address_block)
		r.facts[BLOCK] |= PERF_MEM_BLK_ADDR;
	return r;
}

static uint64_t perf_word(enum ptk_access access, struct reading r)
{
	static const uint64_t ops[] = { 0, PERF_MEM_S(OP, LOAD),
					PERF_MEM_S(OP, STORE) };
	static const uint64_t snoops[] = {
		[NONE] = PERF_MEM_S(SNOOP, NONE),
		[HIT] = PERF_MEM_S(SNOOP, HIT),
		[MISS] = PERF_MEM_S(SNOOP, MISS),
		[HITM] = PERF_MEM_S(SNOOP, HITM),
		[FORWARD] = PERF_MEM_S(SNOOPX, FWD),
	};
	uint64_t level = r.facts[LEVEL], word = ops[access];

	if (level)
		word |= level & MISSED ? PERF_MEM_S(LVL, MISS) :
					 PERF_MEM_S(LVL, HIT);
	if (level & REMOTE)
		word |= PERF_MEM_S(REMOTE, REMOTE);
	return word | (level & LEVEL_MASK) << PERF_MEM_LVLNUM_SHIFT |
	       snoops[r.facts[SNOOP]] |
	       (uint64_t)r.facts[TLB] << PERF_MEM_TLB_SHIFT |
	       (uint64_t)r.facts[LOCK] << PERF_MEM_LOCK_SHIFT |
	       (uint64_t)r.facts[BLOCK] << PERF_MEM_BLK_SHIFT;
}

static struct reading agreed(uint16_t mask, enum ptk_access access,
			     uint64_t word)
{
	struct reading common = { 0 };
	bool first = true;

	for (int i = 0; i < PTK_CORES; i++) {
		struct reading r;

		if (!(mask >> i & 1))
			continue;
		r = read_source(&cores[i], access, word);
		for (int f = 0; f < FACTS; f++)
			common.facts[f] =
				first || common.facts[f] == r.facts[f] ?
					r.facts[f] :
					0;
		first = false;
	}
	return common;
}

struct ptk_pebs_memory ptk_pebs_memory(uint16_t mask, enum ptk_access access,
				       uint64_t source, uint64_t latency)
{
	bool one_latency = false, two_latencies = false, gives_source;
	struct ptk_pebs_memory memory = { 0 };

	for (int i = 0; i < PTK_CORES; i++) {
		if (mask >> i & 1 && cores[i].own) {
			one_latency |= cores[i].stores != AS_LOADS;
			two_latencies |= cores[i].stores == AS_LOADS;
		}
	}
	if (two_latencies && (!one_latency || latency >> 32)) {
		memory.insn_latency = latency & 0xffff;
		memory.latency = latency >> 32 & 0xffff;
	} else if (one_latency) {
		memory.latency = latency & UINT32_MAX;
	}
	/* Load events other than the latency one leave both words zero. */
	gives_source = latency || access == PTK_ACCESS_STORE ||
		       (access == PTK_ACCESS_LOAD && source);
	memory.data_source =
		perf_word(access, gives_source ? agreed(mask, access, source) :
						 (struct reading){ 0 });
	return memory;
}
