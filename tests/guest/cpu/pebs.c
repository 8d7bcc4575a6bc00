/* pebs.c - PEBS records of formats 3 and 4, written into the DS area.
 *
 * Addresses, registers and branches are the program's. The data source, the
 * latency and the TSX word are made up, to take every value that they can.
 */
#include "cpu.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DS_PEBS_INDEX 0x28
#define DS_PEBS_MAXIMUM 0x30
#define DS_PEBS_THRESHOLD 0x38
#define DS_RESET 0x40
#define DS_FIXED_RESET 0x80

#define GROUP_MEMORY BIT(0)
#define GROUP_GPR BIT(1)
#define GROUP_XMM BIT(2)
#define GROUP_LBR BIT(3)
#define SELECT_ADAPTIVE BIT(34)

struct record {
	uint64_t words[4 + 4 + 18 + 32 + 3 * LBR_DEPTH];
	size_t count;
};

static int copy = -1;

bool pebs_open_copy(const char *path)
{
	copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666);
	return copy >= 0;
}

static void add(struct record *r, uint64_t word)
{
	r->words[r->count++] = word;
}

static void add_registers(struct record *r, struct cpu *c, uint64_t rip,
			  const enum reg first[8])
{
	add(r, get_register(c, RFLAGS));
	add(r, rip);
	for (int i = 0; i < 16; i++)
		add(r, get_register(c, i < 8 ? first[i] : (enum reg)i));
}

/* The address, the data source and the latency. */
static void add_access(struct record *r, struct cpu *c, enum event event,
		       const struct occurrence *at)
{
	bool adaptive = model->pebs_format >= 4;
	uint64_t latency = at->latency, source = made_up(c);

	/* A level, STLB miss and lock; on Golden Cove also what blocked it. */
	if (event == EVENT_SLOW_LOAD)
		source &= adaptive ? 0xff : 0x3f;
	else if (event == EVENT_STORE)
		source &= adaptive ? 0x3f : 0x1;
	else
		source = latency = 0;
	/* The whole instruction's latency, below that of the cache. */
	if (adaptive && latency)
		latency = (event == EVENT_STORE ? 0 : latency << 32) |
			  (latency + made_up(c) % 50);
	else if (event == EVENT_STORE)
		latency = 0;
	add(r, at->address);
	add(r, source);
	add(r, latency);
}

/* One record in four is that of an abort: its cycles, and why. */
static void add_tsx(struct record *r, struct cpu *c)
{
	uint64_t word = made_up(c) & 0xff00000fff;

	add(r, made_up(c) % 4 ? 0 : word);
}

static void fill_fixed(struct record *r, struct cpu *c, unsigned bit,
		       enum event event, const struct occurrence *at)
{
	add_registers(r, c, at->next,
		      (enum reg[]){ RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP });
	add(r, BIT(bit));
	add_access(r, c, event, at);
	add(r, at->ip);
	add_tsx(r, c);
	add(r, guest_tsc());
}

static bool wants_groups(const struct cpu *c, unsigned bit)
{
	if (bit < FIRST_FIXED)
		return c->msr[MSR_PERFEVTSEL0 + bit] & SELECT_ADAPTIVE;
	return c->msr[MSR_FIXED_CTR_CTRL] & BIT(32 + 4 * (bit - FIRST_FIXED));
}

static void fill_adaptive(struct record *r, struct cpu *c, unsigned bit,
			  enum event event, const struct occurrence *at)
{
	uint64_t groups = wants_groups(c, bit) ? c->msr[MSR_PEBS_DATA_CFG] : 0;

	add(r, groups);
	add(r, at->ip);
	add(r, BIT(bit));
	add(r, guest_tsc());
	if (groups & GROUP_MEMORY) {
		add_access(r, c, event, at);
		add_tsx(r, c);
	}
	if (groups & GROUP_GPR)
		add_registers(
			r, c, at->next,
			(enum reg[]){ RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI });
	for (int i = 0; groups & GROUP_XMM && i < 16; i++, r->count += 2)
		memcpy(&r->words[r->count], get_wide_register(c, XMM0 + i), 16);
	for (unsigned i = 0; groups & GROUP_LBR && i <= (groups >> 24 & 31);
	     i++) {
		add(r, c->msr[MSR_ARCH_LBR_FROM0 + i]);
		add(r, c->msr[MSR_ARCH_LBR_TO0 + i]);
		add(r, c->msr[MSR_ARCH_LBR_INFO0 + i]);
	}
	r->words[0] |= (uint64_t)(8 * r->count) << 48;
}

void pebs_record(struct cpu *c, unsigned bit, enum event event,
		 const struct occurrence *at)
{
	uint64_t ds = c->msr[MSR_DS_AREA];
	uint64_t index = load_linear(c, ds + DS_PEBS_INDEX);
	uint64_t reset = bit < FIRST_FIXED ?
				 DS_RESET + 8 * bit :
				 DS_FIXED_RESET + 8 * (bit - FIRST_FIXED);
	struct record r = { .count = 0 };
	size_t size;

	if (model->pebs_format >= 4)
		fill_adaptive(&r, c, bit, event, at);
	else
		fill_fixed(&r, c, bit, event, at);
	size = 8 * r.count;
	if (index + size > load_linear(c, ds + DS_PEBS_MAXIMUM))
		return;
	store_linear(c, index, r.words, size);
	if (write(copy, r.words, size) != (ssize_t)size)
		abort();
	index += size;
	store_linear(c, ds + DS_PEBS_INDEX, &index, sizeof(index));
	*counter_register(c, bit) = load_linear(c, ds + reset) & (BIT(48) - 1);
	if (index >= load_linear(c, ds + DS_PEBS_THRESHOLD) &&
	    !(c->msr[MSR_GLOBAL_STATUS] & GLOBAL_PEBS_BUFFER))
		raise_pmi(c, GLOBAL_PEBS_BUFFER);
}
