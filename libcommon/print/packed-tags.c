/* packed-tags.c - data sources, transactions and registers as tags. */
#include "print/packed-tags.h"

#include "text/put.h"

#include <inttypes.h>

/* The fields of perf_mem_data_src, spelt out because kernel headers differ in
 * how many of them they have. */
struct data_source {
	uint64_t op : 5, levels : 14, snoop : 5, lock : 2, tlb : 7;
	uint64_t level : 4, remote : 1, snoop_more : 2, blocked : 3, rest : 21;
};

static void put_word(struct ptk_buf *buf, const char *key, const char *word)
{
	if (!word)
		return;
	ptk_buf_char(buf, '\t');
	ptk_buf_text(buf, key);
	ptk_buf_char(buf, '=');
	ptk_buf_text(buf, word);
}

/* The name of the highest set bit that has one, or NULL. */
static const char *highest(uint64_t bits, const char *const *names,
			   size_t count)
{
	while (count--)
		if (bits >> count & 1 && names[count])
			return names[count];
	return NULL;
}

#define HIGHEST(bits, names) highest(bits, names, PTK_COUNT(names))

/* Kernels since 4.14 number the level; all of them set a bit for it. */
static const char *level_name(struct data_source d)
{
	static const char *const local[16] = {
		[1] = "l1",   [2] = "l2",    [3] = "l3",       [4] = "l4",
		[5] = "lfb",  [6] = "l4",    [8] = "uncached", [10] = "io",
		[12] = "lfb", [13] = "dram", [14] = "pmem",
	};
	static const char *const remote[16] = {
		[1] = "remote-cache",  [2] = "remote-cache",
		[3] = "remote-cache",  [4] = "remote-cache",
		[11] = "remote-cache", [13] = "remote-dram",
	};
	static const char *const by_bit[] = {
		[3] = "l1",	"lfb",	       "l2",	      "l3",
		"dram",		"remote-dram", "remote-dram", "remote-cache",
		"remote-cache", "io",	       "uncached",
	};

	if (d.remote && remote[d.level])
		return remote[d.level];
	return local[d.level] ? local[d.level] : HIGHEST(d.levels, by_bit);
}

void ptk_put_data_source(struct ptk_buf *buf, const char *raw_key,
			 uint64_t word)
{
	static const char *const ops[] = { NULL, "load", "store", "prefetch",
					   "exec" };
	static const char *const snoops[] = { NULL,   "none", "hit", "miss",
					      "hitm", "fwd",  "peer" };
	static const char *const tlbs[] = { NULL, "hit", "miss" };
	static const char *const blocks[] = { NULL, "data", "address" };
	struct data_source d;
	size_t before = buf->len;
	bool missed;

	memcpy(&d, &word, sizeof(word));
	missed = (d.levels & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) ==
		 PERF_MEM_LVL_MISS;
	put_word(buf, "op", HIGHEST(d.op, ops));
	put_word(buf, missed ? "miss" : "src", level_name(d));
	put_word(buf, "snoop",
		 HIGHEST(d.snoop | (unsigned)d.snoop_more << 5, snoops));
	put_word(buf, "tlb", HIGHEST(d.tlb, tlbs));
	put_word(buf, "locked", d.lock & PERF_MEM_LOCK_LOCKED ? "1" : NULL);
	put_word(buf, "blocked", HIGHEST(d.blocked, blocks));
	if (raw_key && buf->len != before)
		ptk_put_tag_hex(buf, raw_key, word);
}

void ptk_put_transaction(struct ptk_buf *buf, uint64_t word)
{
	static const char *const names[] = {
		"hle",	 "rtm",	     "sync",	       "async",
		"retry", "conflict", "write-capacity", "read-capacity",
	};
	const char *before = "\ttsx=";

	for (size_t i = 0; i < PTK_COUNT(names) && word >> i; i++) {
		if (!(word >> i & 1))
			continue;
		ptk_buf_text(buf, before);
		ptk_buf_text(buf, names[i]);
		before = ",";
	}
	if (word >> PERF_TXN_ABORT_SHIFT) {
		ptk_buf_text(buf, "\ttsx_code=");
		ptk_buf_hex(buf, word >> PERF_TXN_ABORT_SHIFT);
	}
}

static void put_register_name(struct ptk_buf *buf, enum ptk_arch arch,
			      unsigned bit)
{
	static const char *const x86[] = {
		"rax", "rbx",	 "rcx", "rdx", "rsi", "rdi", "rbp", "rsp",
		"rip", "rflags", "cs",	"ss",  "ds",  "es",  "fs",  "gs",
		"r8",  "r9",	 "r10", "r11", "r12", "r13", "r14", "r15",
	};
	static const char *const arm[] = { "fp", "ip", "sp", "lr", "pc" };
	static const char *const arm64[] = { "lr", "sp", "pc" };

	if (arch == PTK_ARCH_X86 && bit < PTK_COUNT(x86))
		ptk_buf_text(buf, x86[bit]);
	else if (arch == PTK_ARCH_ARM && bit < 11)
		ptk_buf_printf(buf, "r%u", bit);
	else if (arch == PTK_ARCH_ARM && bit - 11 < PTK_COUNT(arm))
		ptk_buf_text(buf, arm[bit - 11]);
	else if (arch == PTK_ARCH_ARM64 && bit < 30)
		ptk_buf_printf(buf, "x%u", bit);
	else if (arch == PTK_ARCH_ARM64 && bit - 30 < PTK_COUNT(arm64))
		ptk_buf_text(buf, arm64[bit - 30]);
	else
		ptk_buf_printf(buf, "reg%u", bit);
}

void ptk_put_registers(struct ptk_buf *buf, const struct ptk_sample_regs *regs,
		       enum ptk_arch arch, const char *prefix)
{
	uint64_t mask = regs->mask;

	for (size_t i = 0; i < regs->values.count; i++, mask &= mask - 1) {
		unsigned bit = (unsigned)__builtin_ctzll(mask);
		uint64_t value = ptk_word(regs->values, i);

		ptk_buf_char(buf, '\t');
		ptk_buf_text(buf, prefix);
		if (arch == PTK_ARCH_X86 && bit >= PTK_FIRST_XMM_BIT &&
		    bit % 2 == 0 && mask >> bit & 2) {
			ptk_buf_printf(buf, "xmm%u=0x%016" PRIx64 "%016" PRIx64,
				       (bit - PTK_FIRST_XMM_BIT) / 2,
				       ptk_word(regs->values, ++i), value);
			mask &= mask - 1;
			continue;
		}
		put_register_name(buf, arch, bit);
		ptk_buf_char(buf, '=');
		ptk_buf_hex(buf, value);
	}
}
