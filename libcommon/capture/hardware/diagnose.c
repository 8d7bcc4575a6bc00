/* diagnose.c - which hardware there is, and whether it can be used. */
#include "capture/hardware/diagnose.h"

#include "base/file.h"
#include "capture/hardware/pt.h"
#include "capture/hardware/ring.h"
#include "capture/hardware/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BIT(word, n) (((word) >> (n)) & 1)
#define MSR_PERF_CAPABILITIES 0x345
#define TRIAL_PERIOD 1000000

static const char *const titles[] = {
	[PTK_FEATURE_COUNTERS] = "the PMU",
	[PTK_FEATURE_PEBS] = "PEBS",
	[PTK_FEATURE_LBR] = "the LBR",
	[PTK_FEATURE_PT] = "Intel PT",
};

/* What serves in a feature's place. */
static const char *const stand_ins[] = {
	[PTK_FEATURE_COUNTERS] = "use cpu-clock and the other software events",
	[PTK_FEATURE_PEBS] =
		"sample cycles or cpu-clock, with skid and no data addresses",
	[PTK_FEATURE_LBR] = "use --chain fp or --chain dwarf",
	[PTK_FEATURE_PT] = "use --backend software",
};

/* How each hypervisor is told to expose a feature; NULL if it cannot be. */
static const struct hypervisor {
	const char *signature, *name;
	const char *pmu;
	const char *more[PTK_FEATURE_PT + 1];
} hypervisors[] = {
	{ "KVMKVMKVM",
	  "KVM",
	  "QEMU: -cpu host,pmu=on; libvirt: <cpu mode='host-passthrough'/> and "
	  "<pmu state='on'/> in <features>; OpenStack: hw:pmu=true in the "
	  "flavor",
	  { [PTK_FEATURE_PEBS] = "an Ice Lake or later host with Linux 6.0",
	    [PTK_FEATURE_LBR] = "-cpu host,migratable=no",
	    [PTK_FEATURE_PT] = "kvm_intel.pt_mode=1 on the host" } },
	{ "VMwareVMware",
	  "VMware",
	  "VMware: \"Virtualize CPU performance counters\", which is "
	  "vpmc.enable = \"TRUE\" in the .vmx file",
	  { NULL } },
	{ "Microsoft Hv",
	  "Hyper-V",
	  "Hyper-V: Set-VMProcessor -Perfmon pmu",
	  { [PTK_FEATURE_PEBS] = "-Perfmon pmu,lbr,pebs",
	    [PTK_FEATURE_LBR] = "-Perfmon pmu,lbr",
	    [PTK_FEATURE_PT] = "-Perfmon pmu,ipt" } },
	{ "XenVMMXenVMM", "Xen", "Xen: vpmu=on on its command line", { NULL } },
};

/* The kernel does not tell the record format, but names the kind of core. */
static const struct {
	const char *cores, *format;
} pebs_formats[] = {
	{ " core2 bonnell ", "0" },
	{ " nehalem westmere sandybridge ivybridge ", "1" },
	{ " haswell broadwell silvermont ", "2" },
	{ " skylake goldmont goldmont_plus ", "3" },
	{ " icelake Tremont ", "4" },
	{ " sapphire_rapids alderlake_hybrid gracemont crestmont "
	  "meteorlake_hybrid granite_rapids lunarlake_hybrid "
	  "arrowlake_h_hybrid ",
	  "4 or later" },
};

struct machine {
	char vendor[13], hypervisor[13];
	bool intel, virtual;
	char pmu[64]; /* the first core PMU, or "" */
	size_t pmu_count;
	int cpu; /* one that it covers, or -1 for any */
};

/* A leaf past the highest one repeats another's values. */
static struct ptk_cpuid cpuid(uint32_t leaf)
{
	return leaf <= ptk_kernel_cpuid(0).eax ? ptk_kernel_cpuid(leaf) :
						 (struct ptk_cpuid){ 0 };
}

static struct machine look(void)
{
	struct ptk_cpuid id = cpuid(0), guest = ptk_kernel_cpuid(0x40000000);
	uint32_t vendor[] = { id.ebx, id.edx, id.ecx };
	uint32_t hypervisor[] = { guest.ebx, guest.ecx, guest.edx };
	struct machine m = { .virtual = BIT(cpuid(1).ecx, 31) };
	ptk_words pmus = { 0 };

	memcpy(m.vendor, vendor, sizeof(vendor));
	memcpy(m.hypervisor, hypervisor, sizeof(hypervisor));
	m.intel = strcmp(m.vendor, "GenuineIntel") == 0;
	ptk_sysfs_core_pmus(&pmus);
	m.pmu_count = pmus.count;
	if (pmus.count)
		snprintf(m.pmu, sizeof(m.pmu), "%s", pmus.at[pmus.count - 1]);
	m.cpu = (int)ptk_sysfs_number(10, -1, PTK_PMUS "/%s/cpus", m.pmu);
	ptk_words_free(&pmus);
	return m;
}

static int64_t core_capability(const struct machine *m, const char *name)
{
	return ptk_sysfs_number(10, 0, PTK_PMUS "/%s/caps/%s", m->pmu, name);
}

static bool other_vendor(const struct machine *m, enum ptk_feature feature,
			 struct ptk_finding *found)
{
	ptk_finding_set(found, "vendor", "the CPU is %s, not Intel",
			strcmp(m->vendor, "AuthenticAMD") == 0 ? "AMD" :
			*m->vendor			       ? m->vendor :
								 "no x86");
	if (feature == PTK_FEATURE_PEBS && ptk_sysfs_exists(PTK_PMUS "/ibs_op"))
		return ptk_finding_advise(found,
					  "AMD's IBS is here, and serves "
					  "--sample cycles and mem-loads");
	return ptk_finding_advise(found, "%s", stand_ins[feature]);
}

static bool hidden(const struct machine *m, enum ptk_feature feature,
		   const char *sign, struct ptk_finding *found)
{
	const struct hypervisor *h = NULL;

	for (size_t i = 0; i < PTK_COUNT(hypervisors); i++)
		if (strcmp(m->hypervisor, hypervisors[i].signature) == 0)
			h = &hypervisors[i];
	ptk_finding_set(
		found, "hypervisor",
		"this is a virtual machine, and %s does not expose %s (%s)",
		h ? h->name : "its hypervisor", titles[feature], sign);
	if (h && feature == PTK_FEATURE_COUNTERS)
		ptk_finding_advise(found, "%s; ", h->pmu);
	else if (h && h->more[feature])
		ptk_finding_advise(found, "%s; %s also needs %s; ", h->pmu,
				   titles[feature], h->more[feature]);
	return ptk_finding_advise(found,
				  "in a cloud, a bare-metal instance; or %s",
				  stand_ins[feature]);
}

/* The processor does not show the feature. */
static bool missing(const struct machine *m, enum ptk_feature feature,
		    const char *sign, struct ptk_finding *found)
{
	if (m->virtual)
		return hidden(m, feature, sign, found);
	ptk_finding_set(found, "cpu", "this CPU does not have %s (%s)",
			titles[feature], sign);
	return ptk_finding_advise(found, "%s", stand_ins[feature]);
}

/* The processor shows it, and the kernel does not. */
static bool no_driver(enum ptk_feature feature, const char *sign,
		      const char *remedy, struct ptk_finding *found)
{
	if (!ptk_sysfs_exists(PTK_PMUS)) {
		ptk_finding_set(found, "sysfs", "there is no " PTK_PMUS);
		return ptk_finding_advise(found, "mount sysfs on /sys");
	}
	ptk_finding_set(found, "kernel", "the kernel does not drive %s (%s)",
			titles[feature], sign);
	return ptk_finding_advise(found, "%s; or %s", remedy,
				  stand_ins[feature]);
}

static bool no_pmu(const struct machine *m, enum ptk_feature feature,
		   struct ptk_finding *found)
{
	if (m->pmu_count)
		return false;
	if (m->intel && !(cpuid(0xa).eax & 0xff))
		return missing(m, feature, "CPUID leaf 0xA shows no counters",
			       found);
	if (!m->intel && m->virtual && ptk_sysfs_exists(PTK_PMUS))
		return hidden(m, feature, "sysfs lists no cpu PMU", found);
	return no_driver(feature, "sysfs lists no cpu PMU",
			 "see what dmesg says after \"Performance Events\"",
			 found);
}

static bool no_pebs(const struct machine *m, struct ptk_finding *found)
{
	struct ptk_cpuid id = cpuid(1);

	if (!m->intel)
		return other_vendor(m, PTK_FEATURE_PEBS, found);
	if (no_pmu(m, PTK_FEATURE_PEBS, found))
		return true;
	if (core_capability(m, "max_precise") > 0)
		return false;
	if (!BIT(id.edx, 21) || !BIT(id.ecx, 2))
		return missing(m, PTK_FEATURE_PEBS,
			       "CPUID shows no 64-bit debug store", found);
	return no_driver(
		PTK_FEATURE_PEBS,
		"the CPU has a debug store, but max_precise is 0",
		"update the kernel, which may not know this record "
		"format, and the microcode, or allow PEBS in the firmware",
		found);
}

static bool no_lbr(const struct machine *m, struct ptk_finding *found)
{
	if (core_capability(m, "branches") > 0)
		return false;
	if (!m->intel)
		return other_vendor(m, PTK_FEATURE_LBR, found);
	return no_pmu(m, PTK_FEATURE_LBR, found) ||
	       missing(m, PTK_FEATURE_LBR, "the PMU has no caps/branches",
		       found);
}

static bool no_pt(const struct machine *m, struct ptk_finding *found)
{
	if (ptk_sysfs_exists(PTK_PMUS "/" PTK_PT_PMU "/type"))
		return false;
	if (!m->intel)
		return other_vendor(m, PTK_FEATURE_PT, found);
	if (!BIT(cpuid(7).ebx, 25))
		return missing(m, PTK_FEATURE_PT, "CPUID leaf 7 lacks its bit",
			       found);
	if (!BIT(cpuid(0x14).ecx, 0))
		return missing(m, PTK_FEATURE_PT,
			       "it lacks the ToPA output that Linux needs",
			       found);
	return no_driver(PTK_FEATURE_PT,
			 "the CPU has it, but sysfs lists no " PTK_PT_PMU,
			 "use a kernel with CONFIG_CPU_SUP_INTEL, and turn off "
			 "any tracing that the firmware starts at boot",
			 found);
}

bool ptk_diagnose_absent(enum ptk_feature feature, struct ptk_finding *found)
{
	struct machine m = look();

	switch (feature) {
	case PTK_FEATURE_COUNTERS:
		return no_pmu(&m, feature, found);
	case PTK_FEATURE_PEBS:
		return no_pebs(&m, found);
	case PTK_FEATURE_LBR:
		return no_lbr(&m, found);
	case PTK_FEATURE_PT:
		return no_pt(&m, found);
	default:
		return false;
	}
}

int ptk_event_try(const struct perf_event_attr *attr, pid_t pid, int cpu,
		  int group)
{
	int fd = ptk_kernel_open(attr, pid, cpu, group);

	if (fd < 0)
		return errno;
	ptk_kernel_close(fd);
	return 0;
}

static struct perf_event_attr trial_event(enum ptk_feature feature,
					  const struct machine *m)
{
	struct perf_event_attr attr =
		ptk_user_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);

	if (feature == PTK_FEATURE_PT)
		return ptk_pt_event(PTK_TIMING_DEFAULT);
	if (feature == PTK_FEATURE_TIMER || feature == PTK_FEATURE_KERNEL)
		attr = ptk_user_event(PERF_TYPE_SOFTWARE,
				      PERF_COUNT_SW_CPU_CLOCK);
	else if (m->pmu_count > 1)
		attr.config |= (uint64_t)ptk_sysfs_number(
				       10, 0, PTK_PMUS "/%s/type", m->pmu)
			       << 32;
	attr.sample_period = feature == PTK_FEATURE_COUNTERS ? 0 : TRIAL_PERIOD;
	attr.exclude_guest = 1;
	attr.exclude_kernel = feature != PTK_FEATURE_KERNEL;
	attr.precise_ip = feature == PTK_FEATURE_PEBS;
	if (feature == PTK_FEATURE_LBR) {
		attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	}
	return attr;
}

/* Whether the event opens, and its smallest buffers can be mapped. */
static bool usable(enum ptk_feature feature, const struct machine *m,
		   struct ptk_finding *found)
{
	struct perf_event_attr attr = trial_event(feature, m);
	size_t aux = feature == PTK_FEATURE_PT ? PTK_RING_LEAST : 0;
	int fd = ptk_kernel_open(&attr, 0, m->cpu, -1);
	struct ptk_ring ring = { 0 };
	bool fine = true;

	if (fd < 0) {
		ptk_diagnose_refusal(&attr, 0, errno, found);
		return false;
	}
	if (feature != PTK_FEATURE_COUNTERS &&
	    ptk_ring_map(&ring, fd, PTK_RING_LEAST, aux, false) < 0) {
		ptk_diagnose_mapping(errno, PTK_RING_LEAST + aux, found);
		fine = false;
	}
	ptk_ring_unmap(&ring);
	ptk_kernel_close(fd);
	return fine;
}

static void put_pebs_format(struct ptk_buf *text, const char *core)
{
	char *device = ptk_kernel_path(ptk_strdup("/dev/cpu/0/msr"));
	char *word = ptk_format(" %s ", core);
	int fd = open(device, O_RDONLY | O_CLOEXEC);
	const char *format = NULL;
	uint64_t caps;

	for (size_t i = 0; i < PTK_COUNT(pebs_formats); i++)
		if (strstr(pebs_formats[i].cores, word))
			format = pebs_formats[i].format;
	if (fd >= 0 && ptk_file_pread(fd, &caps, 8, MSR_PERF_CAPABILITIES) == 8)
		ptk_buf_printf(text, "record format %u%s%s",
			       (unsigned)(caps >> 8 & 15),
			       BIT(caps, 14) ? ", adaptive" : "",
			       BIT(caps, 16) ? ", output to PT" : "");
	else if (format)
		ptk_buf_printf(text, "record format %s, going by the core (%s)",
			       format, core);
	else
		ptk_buf_text(text, "record format unknown (root can read it "
				   "after modprobe msr)");
	if (fd >= 0)
		close(fd);
	free(word);
	free(device);
}

static void describe_pebs(const struct machine *m, const char *core,
			  struct ptk_buf *text)
{
	static const char *const events[] = { "mem-loads", "mem-stores" };

	put_pebs_format(text, core);
	ptk_buf_printf(text, "; precision up to %" PRId64,
		       core_capability(m, "max_precise"));
	for (size_t i = 0; i < PTK_COUNT(events); i++)
		if (ptk_sysfs_exists(PTK_PMUS "/%s/events/%s", m->pmu,
				     events[i]))
			ptk_buf_printf(text, "; %s", events[i]);
}

static void describe_pt(struct ptk_buf *text)
{
	static const char *const caps[][2] = {
		{ "mtc", "MTC timing" },
		{ "psb_cyc", "cycle timing" },
		{ "ptwrite", "PTWRITE" },
		{ "power_event_trace", "power events" },
		{ "event_trace", "event trace" },
		{ "tnt_disable", "TNT disable" },
	};

	ptk_buf_printf(text, "%u address filters", ptk_pt_filter_count());
	for (size_t i = 0; i < PTK_COUNT(caps); i++)
		if (ptk_pt_capability(caps[i][0]))
			ptk_buf_printf(text, "; %s", caps[i][1]);
}

static void describe_counters(const struct machine *m, const char *core,
			      struct ptk_buf *text)
{
	ptk_buf_printf(text, "PMU %s", *core ? core : m->pmu);
	if (m->pmu_count > 1)
		ptk_buf_printf(text, ", for %zu kinds of core", m->pmu_count);
	else if (m->intel)
		ptk_buf_printf(text, ", with %u general counters",
			       cpuid(0xa).eax >> 8 & 0xff);
}

static void describe(enum ptk_feature feature, const struct machine *m,
		     struct ptk_buf *text)
{
	char *core = ptk_sysfs_text(PTK_PMUS "/%s/caps/pmu_name", m->pmu);

	switch (feature) {
	case PTK_FEATURE_TIMER:
		ptk_buf_text(text,
			     "cpu-clock and the other software events open");
		break;
	case PTK_FEATURE_KERNEL:
		ptk_buf_text(text, "events in kernel mode open");
		break;
	case PTK_FEATURE_COUNTERS:
		describe_counters(m, core ? core : "", text);
		break;
	case PTK_FEATURE_PEBS:
		describe_pebs(m, core ? core : "", text);
		break;
	case PTK_FEATURE_LBR:
		ptk_buf_printf(text, "%" PRId64 " branches",
			       core_capability(m, "branches"));
		break;
	case PTK_FEATURE_PT:
		describe_pt(text);
	}
	free(core);
}

bool ptk_diagnose(enum ptk_feature feature, struct ptk_finding *found)
{
	struct machine m = look();
	struct ptk_buf text = { 0 };

	/* The kernel checks permission first, so its refusal says nothing
	 * about the hardware, and a remedy for it would be in vain. */
	if (ptk_diagnose_absent(feature, found) || !usable(feature, &m, found))
		return false;
	describe(feature, &m, &text);
	ptk_finding_set(found, NULL, "%s", ptk_buf_cstr(&text));
	ptk_buf_free(&text);
	return true;
}
