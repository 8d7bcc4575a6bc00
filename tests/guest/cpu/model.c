/* model.c - what CPUID and the MSRs say on each emulated processor. */
#include "cpu.h"

#include <string.h>

#define COUNTER_MASK (BIT(48) - 1)

/* CPUID leaf 1 of QEMU's Nehalem, with DS, DTES64 and PDCM. */
#define FEATURES_ECX (0x00982201 | 1 << 2 | 1 << 15)
#define FEATURES_EDX (0x078bfbfd | 1 << 21)
/* Leaf 7. */
#define EBX_RTM (1 << 11)
#define EBX_PT (1 << 25)
#define EDX_ARCH_LBR (1 << 19)

/* AMD's leaf 0x80000001: long mode, NX and SYSCALL; LAHF and IBS. */
#define AMD_EDX 0x20100800
#define AMD_ECX (1 << 0 | 1 << 10)
#define AMD_PERFEVTSEL0 0xc0010000
#define AMD_COUNTER_MSRS 8
#define AMD_IBSCTL 0xc001103a
#define APIC_EXTENDED_LVT0 0x500

static const struct model models[] = {
	{ "skylake", 0x506e3, 4, 4, 3, 3, false, false },
	{ "sapphirerapids", 0x806f8, 5, 8, 4, 4, true, false },
	{ .name = "zen3", .signature = 0xa00f11, .amd = true },
};

static const struct {
	uint32_t first, count;
} own_msrs[] = {
	{ MSR_PMC0, 8 },
	{ MSR_PLATFORM_INFO, 1 },
	{ MSR_PERFEVTSEL0, 8 },
	{ MSR_MISC_ENABLE, 1 },
	{ MSR_OFFCORE_RSP0, 2 },
	{ MSR_LBR_SELECT, 2 },
	{ MSR_DEBUGCTL, 1 },
	{ MSR_FIXED_CTR0, 4 },
	{ MSR_PERF_CAPABILITIES, 1 },
	{ MSR_FIXED_CTR_CTRL, 4 },
	{ MSR_PEBS_ENABLE, 7 },
	{ MSR_A_PMC0, 8 },
	{ MSR_RTIT_OUTPUT_BASE, 2 },
	{ MSR_RTIT_CTL, 2 },
	{ MSR_RTIT_ADDR0_A, 2 * PT_RANGES },
	{ MSR_DS_AREA, 1 },
	{ MSR_LBR_FROM0, LBR_DEPTH },
	{ MSR_LBR_TO0, LBR_DEPTH },
	{ MSR_LBR_INFO0, LBR_DEPTH },
	{ MSR_ARCH_LBR_INFO0, LBR_DEPTH },
	{ MSR_ARCH_LBR_CTL, 2 },
	{ MSR_ARCH_LBR_FROM0, LBR_DEPTH },
	{ MSR_ARCH_LBR_TO0, LBR_DEPTH },
};

const struct model *model;

bool model_choose(const char *name)
{
	for (size_t i = 0; i < sizeof(models) / sizeof(*models); i++)
		if (strcmp(name, models[i].name) == 0)
			model = &models[i];
	return model;
}

void model_reset(struct cpu *c)
{
	/* PEBS comes after its instruction and has the registers; counters
	 * take writes of their full width. */
	uint64_t capabilities = BIT(6) | BIT(7) | BIT(13);

	capabilities |= model->arch_lbr ? 0x3f : 5;
	capabilities |= model->pebs_format << 8;
	if (model->pebs_format >= 4)
		capabilities |= BIT(14); /* adaptive, on every counter */
	c->msr[MSR_PERF_CAPABILITIES] = capabilities;
	/* Fast strings and performance monitoring, but no BTS. */
	c->msr[MSR_MISC_ENABLE] = BIT(0) | BIT(7) | BIT(11);
	c->msr[MSR_PLATFORM_INFO] = BUS_RATIO << 8;
	c->msr[MSR_ARCH_LBR_DEPTH] = LBR_DEPTH;
	c->pt.tnt = 1;
	c->random = c->index;
}

static bool answer(uint32_t out[4], uint32_t eax, uint32_t ebx, uint32_t ecx,
		   uint32_t edx)
{
	memcpy(out, (uint32_t[]){ eax, ebx, ecx, edx }, 4 * sizeof(*out));
	return true;
}

static bool describe_pmu(uint32_t out[4])
{
	unsigned fixed = model->fixed_counters;

	return answer(out,
		      7 << 24 | 48 << 16 | model->counters << 8 |
			      model->pmu_version,
		      0, model->pmu_version >= 5 ? (1U << fixed) - 1 : 0,
		      48 << 5 | fixed);
}

static bool describe_pt(uint32_t subleaf, uint32_t out[4])
{
	/* CYC and PSB periods, address filters and MTC; ToPA with many entries,
	 * and a single range. */
	if (subleaf == 0)
		return answer(out, 1, 0xe, 0x7, 0);
	/* The MTC periods; the PSB periods and the CYC thresholds. */
	return answer(out, 0x249 << 16 | PT_RANGES, 0x3f << 16 | 0x1, 0, 0);
}

static bool describe_amd(uint32_t leaf, uint32_t out[4])
{
	if (leaf == 0x80000001)
		return answer(out, model->signature, 0, AMD_ECX, AMD_EDX);
	/* IBS samples fetches and micro-ops. */
	return leaf == 0x8000001b && answer(out, 0x1f, 0, 0, 0);
}

bool model_cpuid(struct cpu *c, uint32_t leaf, uint32_t subleaf, bool user,
		 uint32_t out[4])
{
	if (model->amd)
		return describe_amd(leaf, out);
	switch (leaf) {
	case 0x01:
		return answer(out, model->signature, c->index << 24 | 8 << 8,
			      FEATURES_ECX, FEATURES_EDX);
	case 0x07:
		if (subleaf)
			return false;
		/* The driver reads PEBS's TSX word only with RTM, whose
		 * instructions QEMU lacks; so programs are not told. */
		return answer(out, 0, EBX_PT | (user ? 0 : EBX_RTM), 0,
			      model->arch_lbr ? EDX_ARCH_LBR : 0);
	case 0x0a:
		return describe_pmu(out);
	case 0x14:
		return describe_pt(subleaf, out);
	case 0x15:
		return answer(out, 2, 2 * TSC_PER_CRYSTAL_TICK, 0, 0);
	case 0x1c:
		/* 32 entries; every filter, and every field of the info. */
		return model->arch_lbr && answer(out, 1 << 3, 7, 7, 0);
	default:
		return false;
	}
}

static bool is_own(uint32_t msr)
{
	for (size_t i = 0; i < sizeof(own_msrs) / sizeof(*own_msrs); i++)
		if (msr - own_msrs[i].first < own_msrs[i].count)
			return true;
	return false;
}

/* IBS's driver wants a free entry, that is a masked one, for its interrupt. */
bool model_read_apic(uint64_t offset, uint64_t *value)
{
	*value = BIT(16);
	return offset == APIC_EXTENDED_LVT0;
}

static bool is_amd_counter(uint32_t msr)
{
	return msr - AMD_PERFEVTSEL0 < AMD_COUNTER_MSRS;
}

/* AMD's counters keep their values in places that Intel's leave free. */
static uint64_t *amd_counter_msr(struct cpu *c, uint32_t msr)
{
	return &c->msr[MSR_A_PMC0 + msr - AMD_PERFEVTSEL0];
}

bool model_read_msr(struct cpu *c, uint32_t msr, uint64_t *value)
{
	if (is_amd_counter(msr) || msr == AMD_IBSCTL) {
		/* The latter: IBS's interrupt is that of the first entry. */
		*value = msr == AMD_IBSCTL ? BIT(8) : *amd_counter_msr(c, msr);
		return true;
	}
	if (!is_own(msr))
		return false;
	*value = c->msr[msr - MSR_A_PMC0 < 8 ? msr - MSR_A_PMC0 + MSR_PMC0 :
					       msr];
	return true;
}

static void clear_arch_lbr(struct cpu *c)
{
	for (int i = 0; i < LBR_DEPTH; i++)
		c->msr[MSR_ARCH_LBR_FROM0 + i] = c->msr[MSR_ARCH_LBR_TO0 + i] =
			c->msr[MSR_ARCH_LBR_INFO0 + i] = 0;
}

void model_write_msr(struct cpu *c, uint32_t msr, uint64_t value, uint64_t ip)
{
	if (is_amd_counter(msr))
		*amd_counter_msr(c, msr) = value;
	if (!is_own(msr))
		return;
	if (msr - MSR_PMC0 < 8)
		c->msr[msr] = (uint64_t)(int32_t)value & COUNTER_MASK;
	else if (msr - MSR_A_PMC0 < 8)
		c->msr[msr - MSR_A_PMC0 + MSR_PMC0] = value & COUNTER_MASK;
	else if (msr - MSR_FIXED_CTR0 < 4)
		c->msr[msr] = value & COUNTER_MASK;
	else if (msr == MSR_GLOBAL_STATUS_RESET)
		c->msr[MSR_GLOBAL_STATUS] &= ~value;
	else if (msr == MSR_RTIT_CTL)
		pt_control(c, value, ip);
	else
		c->msr[msr] = value;
	if (msr == MSR_ARCH_LBR_DEPTH)
		clear_arch_lbr(c);
	c->watched = counters_configure(c) || pt_is_on(c) || lbr_is_on(c);
}
