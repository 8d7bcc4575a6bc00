/* cpu.h - a QEMU plugin that gives each guest CPU Intel's PT, counters, PEBS
 * and LBR, so that a stock kernel's own drivers run on them.
 *
 * Registers, records and packets follow the Intel SDM, volume 3, and have its
 * names. Nothing here may be derived from what ptkit expects.
 */
#ifndef PTK_TESTS_GUEST_CPU_H
#define PTK_TESTS_GUEST_CPU_H

#include "qemu.h"

#define BIT(n) (1ULL << (n))

#define TSC_PER_CRYSTAL_TICK 128
#define BUS_RATIO 30
#define PT_RANGES 2
#define LBR_DEPTH 32
#define RETURN_DEPTH 64

enum msr {
	MSR_PMC0 = 0xc1,
	MSR_PLATFORM_INFO = 0xce,
	MSR_PERFEVTSEL0 = 0x186,
	MSR_MISC_ENABLE = 0x1a0,
	MSR_OFFCORE_RSP0 = 0x1a6,
	MSR_LBR_SELECT = 0x1c8,
	MSR_LBR_TOS = 0x1c9,
	MSR_DEBUGCTL = 0x1d9,
	MSR_FIXED_CTR0 = 0x309,
	MSR_PERF_CAPABILITIES = 0x345,
	MSR_FIXED_CTR_CTRL = 0x38d,
	MSR_GLOBAL_STATUS = 0x38e,
	MSR_GLOBAL_CTRL = 0x38f,
	MSR_GLOBAL_STATUS_RESET = 0x390,
	MSR_PEBS_ENABLE = 0x3f1,
	MSR_PEBS_DATA_CFG = 0x3f2,
	MSR_PEBS_LD_LAT = 0x3f6,
	MSR_A_PMC0 = 0x4c1,
	MSR_RTIT_OUTPUT_BASE = 0x560,
	MSR_RTIT_OUTPUT_MASK = 0x561,
	MSR_RTIT_CTL = 0x570,
	MSR_RTIT_STATUS = 0x571,
	MSR_RTIT_ADDR0_A = 0x580,
	MSR_DS_AREA = 0x600,
	MSR_LBR_FROM0 = 0x680,
	MSR_LBR_TO0 = 0x6c0,
	MSR_LBR_INFO0 = 0xdc0,
	MSR_ARCH_LBR_INFO0 = 0x1200,
	MSR_ARCH_LBR_CTL = 0x14ce,
	MSR_ARCH_LBR_DEPTH = 0x14cf,
	MSR_ARCH_LBR_FROM0 = 0x1500,
	MSR_ARCH_LBR_TO0 = 0x1600,
	MSR_END = MSR_ARCH_LBR_TO0 + LBR_DEPTH
};

/* Bits of MSR_GLOBAL_STATUS, above those of the counters. */
#define GLOBAL_TOPA_PMI BIT(55)
#define GLOBAL_LBR_FROZEN BIT(58)
#define GLOBAL_PEBS_BUFFER BIT(62)
/* The bit of the first fixed counter, in the global registers. */
#define FIRST_FIXED 32

/* As gdb numbers them. */
enum reg {
	RAX,
	RBX,
	RCX,
	RDX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	RIP = 16,
	RFLAGS = 17,
	CR3 = 29,
	XMM0 = 49
};

enum branch_kind {
	NO_BRANCH,
	CONDITIONAL,
	DIRECT_JUMP,
	DIRECT_CALL,
	INDIRECT_JUMP,
	INDIRECT_CALL,
	RETURN,
	FAR_TRANSFER, /* SYSCALL, SYSRET, IRET, and far CALL, JMP and RET */
	INTERRUPT, /* and exceptions and INT n; its ip has not completed */
};

struct branch {
	enum branch_kind kind;
	uint64_t ip, next, target;
};

enum event {
	EVENT_INSTRUCTION, /* and cycle: each takes one */
	EVENT_BRANCH,
	EVENT_LOAD,
	EVENT_SLOW_LOAD, /* above the latency threshold */
	EVENT_STORE,
	EVENT_NEVER,
	EVENT_KINDS
};

/* One instruction that caused an event. */
struct occurrence {
	uint64_t ip, next, address;
	unsigned latency;
};

struct pt_unit {
	bool packets_on; /* PacketEn */
	bool mode_sent, overflowing, overflow_ends;
	unsigned tnt; /* unwritten bits, below a leading 1 */
	uint64_t tnt_time; /* the TSC at the first of them */
	uint64_t last_ip; /* 0 if the next must be written in full */
	uint64_t last_mtc; /* in MTC periods */
	uint64_t last_cyc; /* a TSC */
	uint64_t returns[RETURN_DEPTH];
	unsigned return_top, return_count;
};

struct cpu {
	unsigned index;
	bool watched; /* PT, the LBR or a counter is on */
	bool new_cr3;
	struct branch branch; /* it has begun; the next block is its target */
	uint64_t iret_target;
	/* For each event, in ring 0 and in ring 3: the counters that count. */
	uint64_t counting[EVENT_KINDS][2];
	struct pt_unit pt;
	uint64_t random;
	struct qemu_bytes *bytes;
	uint64_t msr[MSR_END];
};

struct model {
	const char *name;
	uint32_t signature;
	unsigned pmu_version, counters, fixed_counters;
	unsigned pebs_format;
	bool arch_lbr;
	bool amd; /* it has only what the drivers look for, and counts nothing
		   */
};

extern const struct model *model;

static inline bool is_user(uint64_t ip)
{
	return !(ip >> 63);
}

/* access.c: the guest's registers and memory. */
uint64_t get_register(struct cpu *c, enum reg reg);
/* Its bytes are valid until the next register is read. */
const void *get_wide_register(struct cpu *c, enum reg reg);
void set_register(struct cpu *c, enum reg reg, uint64_t value);
uint64_t load_linear(struct cpu *c, uint64_t address);
void store_linear(struct cpu *c, uint64_t address, void *data, size_t size);
uint8_t *physical(uint64_t address);
uint64_t guest_tsc(void);
/* Sets bits of MSR_GLOBAL_STATUS, and sends the performance interrupt. */
void raise_pmi(struct cpu *c, uint64_t status);
/* A seeded number, for what an emulator cannot measure. */
uint64_t made_up(struct cpu *c);

/* model.c: CPUID and the MSRs. A result of false leaves it to QEMU. */
bool model_choose(const char *name);
void model_reset(struct cpu *c);
bool model_cpuid(struct cpu *c, uint32_t leaf, uint32_t subleaf, bool user,
		 uint32_t out[4]);
/* Reads a register of the local APIC, by its offset. */
bool model_read_apic(uint64_t offset, uint64_t *value);
bool model_read_msr(struct cpu *c, uint32_t msr, uint64_t *value);
void model_write_msr(struct cpu *c, uint32_t msr, uint64_t value, uint64_t ip);

/* pt-flow.c: which packets an event gives. */
bool pt_is_on(const struct cpu *c);
/* The WRMSR at ip writes MSR_RTIT_CTL. */
void pt_control(struct cpu *c, uint64_t ctl, uint64_t ip);
void pt_branch(struct cpu *c, const struct branch *b);
/* The instruction at ip is about to run. */
void pt_block(struct cpu *c, uint64_t ip);
/* The CPU's internal buffer overflows, or has room again. */
void pt_overflow(struct cpu *c, bool begins);

/* counters.c */
/* Works out c->counting from the MSRs. Returns whether any counter is on. */
bool counters_configure(struct cpu *c);
uint64_t *counter_register(struct cpu *c, unsigned bit);
void counters_count(struct cpu *c, enum event event, uint64_t count,
		    const struct occurrence *at);
void counters_memory(struct cpu *c, bool store, struct occurrence *at);

/* pebs.c */
/* Every record is also appended to this file of the host. */
bool pebs_open_copy(const char *path);
/* Writes a record for that counter, and reloads it. */
void pebs_record(struct cpu *c, unsigned bit, enum event event,
		 const struct occurrence *at);

/* lbr.c */
bool lbr_is_on(const struct cpu *c);
void lbr_branch(struct cpu *c, const struct branch *b);

#endif
