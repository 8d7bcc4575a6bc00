/* refuse.c - what Linux refuses, in the order in which it looks. */
#include "double.h"

#include <errno.h>
#include <stdlib.h>

#define CAP_IPC_LOCK 14
#define CAP_SYS_ADMIN 21
#define CAP_PERFMON 38
#define BIT(n) (1ULL << (n))
#define PT_CAP(name) ptk_sysfs_number(16, 0, PTK_PMUS "/intel_pt/caps/" name)

static bool capable(int capability)
{
	return (uint64_t)ptk_sysfs_status(0, "CapEff", 16, 0) & BIT(capability);
}

static int64_t paranoid(void)
{
	return ptk_sysfs_number(10, 2, PTK_SYSCTL "/perf_event_paranoid");
}

static int refuse_policy(const struct perf_event_attr *attr, pid_t pid)
{
	bool perfmon = capable(CAP_PERFMON) || capable(CAP_SYS_ADMIN);
	bool kernel = !attr->exclude_kernel ||
		      (attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
		       !attr->exclude_callchain_kernel);

	if (ptk_sysfs_status(0, "Seccomp", 10, 0) == 2 && !perfmon)
		return EPERM;
	if (setting("NOSYS", 0))
		return ENOSYS;
	if (setting("LSM", 0) || (paranoid() > 2 && !capable(CAP_SYS_ADMIN)))
		return EACCES;
	if (!perfmon &&
	    ((kernel && paranoid() > 1) || (pid == -1 && paranoid() > 0) ||
	     (pid > 0 && setting("FOREIGN", 0))))
		return EACCES;
	if (attr->sample_type & PERF_SAMPLE_REGS_INTR && setting("LOCKDOWN", 0))
		return EPERM;
	return 0;
}

static int refuse_attr(const struct perf_event_attr *attr)
{
	if (setting("OLD_KERNEL", 0) &&
	    (attr->build_id || attr->text_poke || attr->remove_on_exec ||
	     attr->inherit_thread ||
	     (attr->inherit && attr->sample_type & PERF_SAMPLE_READ) ||
	     attr->read_format & PTK_FORMAT_LOST ||
	     attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
		return EINVAL;
	if (attr->freq &&
	    attr->sample_freq >
		    (uint64_t)ptk_sysfs_number(
			    10, 0, PTK_SYSCTL "/perf_event_max_sample_rate"))
		return EINVAL;
	if ((attr->sample_regs_intr | attr->sample_regs_user) & 0xf000 ||
	    attr->sample_stack_user % 8 ||
	    attr->sample_stack_user >= UINT16_MAX)
		return EINVAL;
	return 0;
}

static bool allowed(int64_t mask, uint64_t config, unsigned shift)
{
	uint64_t value = config >> shift & 15;

	return !value || (uint64_t)mask & BIT(value);
}

static int refuse_pt(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	uint64_t config = attr->config;
	uint64_t known = BIT(0) | BIT(10) | BIT(11) | BIT(13);

	if (PT_CAP("mtc"))
		known |= BIT(9) | 15 * BIT(14);
	if (PT_CAP("psb_cyc"))
		known |= BIT(1) | 15 * BIT(19) | 15 * BIT(24);
	if (config & ~known || (config & BIT(13) && !(config & BIT(0))) ||
	    !allowed(PT_CAP("mtc_periods"), config, 14) ||
	    !allowed(PT_CAP("psb_periods"), config, 24) || attr->precise_ip)
		return EINVAL;
	if (setting("BUSY", 0))
		return EBUSY;
	for (size_t i = 0; i < machine.events.count; i++) {
		const struct event *e = machine.events.at[i];

		if (is_pt(&e->attr) &&
		    ((e->pid == -1) != (pid == -1) ||
		     (e->pid == pid &&
		      (e->cpu == cpu || e->cpu < 0 || cpu < 0))))
			return EBUSY;
	}
	return 0;
}

/* The PMU with that type, for the caller to free; or NULL. */
static char *pmu_of(uint64_t type)
{
	ptk_words pmus = { 0 };
	char *name = NULL;

	ptk_sysfs_list(&pmus, PTK_PMUS);
	for (size_t i = 0; i < pmus.count && !name; i++)
		if (ptk_sysfs_number(10, -1, PTK_PMUS "/%s/type", pmus.at[i]) ==
		    (int64_t)type)
			name = ptk_strdup(pmus.at[i]);
	ptk_words_free(&pmus);
	return name;
}

static int refuse_ibs(const struct perf_event_attr *attr)
{
	if (attr->precise_ip > 2)
		return EOPNOTSUPP;
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
	    attr->exclude_guest || attr->exclude_host || attr->exclude_idle)
		return EINVAL;
	return !attr->freq && attr->sample_period % 16 ? EINVAL : 0;
}

static int refuse_precise(const struct perf_event_attr *attr, const char *pmu,
			  const struct event *leader)
{
	bool cycles =
		attr->type == PERF_TYPE_HARDWARE && !(uint32_t)attr->config;

	if (ptk_sysfs_exists(PTK_PMUS "/ibs_op"))
		return cycles ? refuse_ibs(attr) : ENOENT;
	if (attr->precise_ip >
	    ptk_sysfs_number(10, 0, PTK_PMUS "/%s/caps/max_precise", pmu))
		return EOPNOTSUPP;
	if (!attr->sample_period ||
	    (attr->type == PERF_TYPE_HARDWARE &&
	     (uint32_t)attr->config == PERF_COUNT_HW_REF_CPU_CYCLES))
		return EINVAL;
	if (attr->config == 0x1cd && attr->sample_type & PERF_SAMPLE_DATA_SRC &&
	    ptk_sysfs_exists(PTK_PMUS "/%s/events/mem-loads-aux", pmu) &&
	    (!leader || leader->attr.config != 0x8203))
		return ENODATA;
	return 0;
}

static int refuse_core(const struct perf_event_attr *attr, const char *pmu,
		       int cpu, const struct event *leader)
{
	ptk_numbers cpus = { 0 };
	bool covered;

	ptk_sysfs_cpus(&cpus, PTK_PMUS "/%s/cpus", pmu);
	covered = !cpus.count || cpu < 0 || ptk_numbers_have(&cpus, cpu);
	free(cpus.at);
	if (!covered)
		return ENOENT;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	    !ptk_sysfs_exists(PTK_PMUS "/%s/caps/branches", pmu))
		return EOPNOTSUPP;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && setting("BUSY", 0))
		return EBUSY;
	if (attr->sample_regs_intr >> 32 &&
	    (!attr->precise_ip || !setting("ADAPTIVE", 0)))
		return EINVAL;
	if (attr->aux_output &&
	    (!attr->precise_ip || !setting("PEBS_VIA_PT", 0) || !leader ||
	     !is_pt(&leader->attr)))
		return EINVAL;
	return attr->precise_ip ? refuse_precise(attr, pmu, leader) : 0;
}

int refuse_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
		const struct event *leader)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE ||
		       attr->type == PERF_TYPE_HW_CACHE;
	int code = refuse_policy(attr, pid);
	char *pmu;

	if (code || (code = refuse_attr(attr)))
		return code;
	if ((pid == -1 && cpu < 0) || cpu >= CPUS ||
	    (leader && (leader->pid != pid || leader->cpu != cpu ||
			leader->attr.inherit != attr->inherit ||
			leader->attr.use_clockid != attr->use_clockid)))
		return EINVAL;
	if (attr->type == PERF_TYPE_SOFTWARE ||
	    attr->type == PERF_TYPE_BREAKPOINT)
		return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ||
				       attr->aux_output ?
			       EOPNOTSUPP :
			       0;
	if (is_pt(attr))
		return refuse_pt(attr, pid, cpu);
	pmu = pmu_of(!generic		? attr->type :
		     attr->config >> 32 ? attr->config >> 32 :
					  PERF_TYPE_RAW);
	if (!pmu)
		return ENOENT;
	code = strcmp(pmu, "ibs_op") == 0 ? refuse_ibs(attr) :
					    refuse_core(attr, pmu, cpu, leader);
	free(pmu);
	return code;
}

static bool power_of_two_pages(size_t size)
{
	return size % PTK_PAGE == 0 && !(size & (size - 1));
}

int refuse_map(const struct event *e, size_t size, size_t offset)
{
	const struct ring *r = &e->own;
	size_t limit = (size_t)ptk_sysfs_number(
		10, 0, PTK_SYSCTL "/perf_event_mlock_kb");

	if (e->output || (e->cpu < 0 && e->attr.inherit))
		return EINVAL;
	if (!offset && !power_of_two_pages(size - PTK_PAGE))
		return EINVAL;
	if (offset && (!e->ring || offset < PTK_PAGE + r->size ||
		       offset != r->page->aux_offset ||
		       size != r->page->aux_size || !power_of_two_pages(size)))
		return EINVAL;
	if (offset && !is_pt(&e->attr))
		return EOPNOTSUPP;
	limit = (limit * CPUS + setting("MEMLOCK", 64)) * 1024;
	return machine.locked + size > limit && paranoid() >= 0 &&
			       !capable(CAP_IPC_LOCK) ?
		       EPERM :
		       0;
}

int refuse_output(const struct event *e, const struct event *to)
{
	if (e->cpu != to->cpu || (e->cpu < 0 && e->pid != to->pid) ||
	    e->attr.use_clockid != to->attr.use_clockid || !to->ring ||
	    e->own.page)
		return EINVAL;
	return 0;
}

/* ADDRESS/SIZE. */
static int refuse_range(char *text)
{
	char *at = text;

	if (!text)
		return EINVAL;
	strtoull(text, &at, 0);
	return *at != '/' || !strtoull(at + 1, &at, 0) || *at ? EINVAL : 0;
}

int refuse_filter(const struct event *e, const char *text)
{
	int64_t room =
		ptk_sysfs_number(10, 0, PTK_PMUS "/intel_pt/nr_addr_filters");
	char *copy = ptk_strdup(text), *rest = copy;
	int code = !is_pt(&e->attr) || !room || strlen(text) >= PTK_PAGE ?
			   EINVAL :
			   0;

	while (*text && rest && !code) {
		const char *action = strsep(&rest, " ,\n");

		if (strcmp(action, "filter") != 0 &&
		    strcmp(action, "stop") != 0)
			code = strcmp(action, "start") == 0 ? EOPNOTSUPP :
							      EINVAL;
		else
			code = refuse_range(strsep(&rest, " ,\n"));
		if (!code && !room--)
			code = EOPNOTSUPP;
	}
	free(copy);
	return code;
}

bool is_large_pebs(const struct perf_event_attr *attr)
{
	uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR |
			  PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
			  PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PERIOD |
			  PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |
			  PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT |
			  PERF_SAMPLE_REGS_INTR;

	if (!attr->use_clockid)
		fields |= PERF_SAMPLE_TIME;
	return attr->precise_ip && !attr->freq &&
	       (attr->watermark || !attr->wakeup_events) &&
	       !(attr->sample_type & ~fields) &&
	       !(attr->sample_regs_intr & ~0xff03ffULL) &&
	       !ptk_sysfs_exists(PTK_PMUS "/ibs_op");
}
