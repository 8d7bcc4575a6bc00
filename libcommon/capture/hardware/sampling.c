/* sampling.c - settle with the kernel what one --sample will be. */
#include "capture/hardware/plan.h"

#include "capture/hardware/diagnose.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define USUAL_FREQUENCY 4000
/* A prime, so that it does not beat with a loop. */
#define USUAL_PERIOD 100003
#define USUAL_STACK 8192
#define USUAL_LATENCY 30
#define LEAST_LATENCY 3
/* The kernel's timer fires no more often, whatever it is told. */
#define LEAST_TIMER_NS 10000
#define IBS_PERIOD_STEP 16
#define IBS_PRECISION 2
/* Level 3 takes the one counter that has precise distribution. */
#define SHARED_PRECISION 2

/* What a PEBS record has: no segment registers. Asking for more would cost an
 * interrupt for every sample. */
#define PEBS_REGISTERS 0xff03ffULL
#define XMM_REGISTERS 0xffffffff00000000ULL
/* Unwind tables can name any of them but the flags. */
#define UNWIND_REGISTERS 0xff01ffULL

struct request {
	struct ptk_plan *plan;
	const struct ptk_capture_options *opt;
	const char *asked;
	const struct ptk_spec *spec;
	const struct perf_event_attr *pt;
	bool ibs; /* AMD's precise sampling is there for it */
	int cpu; /* one that the PMU covers, or -1 */

	struct perf_event_attr attr;
	struct perf_event_attr helper; /* mem-loads-aux; size is 0 without */
};

static bool is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static bool is_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool is_ibs_pmu(const struct ptk_spec *spec)
{
	return spec->pmu && strcmp(spec->pmu, PTK_IBS_PMU) == 0;
}

static void set_rate(struct request *r)
{
	struct perf_event_attr *attr = &r->attr;
	uint64_t most = (uint64_t)ptk_sysfs_number(
		10, USUAL_FREQUENCY, PTK_SYSCTL "/perf_event_max_sample_rate");

	if (attr->type == PERF_TYPE_TRACEPOINT && !attr->sample_period &&
	    !r->opt->period && !r->opt->frequency) {
		/* Some count for more than 1, as sched_stat_runtime does. */
		attr->sample_period = 1;
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	} else if (!attr->sample_period && (r->opt->period || r->pt)) {
		attr->sample_period =
			r->opt->period ? r->opt->period : USUAL_PERIOD;
	} else if (!attr->sample_period) {
		attr->freq = 1;
		attr->sample_freq = r->opt->frequency ?
					    r->opt->frequency :
					    PTK_MIN(most, USUAL_FREQUENCY);
	}
	/* With PERF_SAMPLE_PERIOD the kernel would sample every software event,
	 * whatever the period. A fixed period is known from the attr anyway. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (is_timer(attr) && !attr->freq &&
	    attr->sample_period < LEAST_TIMER_NS) {
		attr->sample_period = LEAST_TIMER_NS;
		ptk_plan_note(r->plan,
			      "%s: the period is %d ns, the kernel's shortest",
			      r->spec->name, LEAST_TIMER_NS);
	}
}

static void set_chain(struct request *r)
{
	struct perf_event_attr *attr = &r->attr;
	uint64_t stack = r->opt->stack_size ? r->opt->stack_size : USUAL_STACK;

	if (r->opt->chain)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (r->opt->chain == PTK_CHAIN_DWARF) {
		attr->sample_type |=
			PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = UNWIND_REGISTERS;
		attr->sample_stack_user =
			(uint32_t)(PTK_MIN(stack, 65528) & ~7U);
		attr->exclude_callchain_user = 1;
	}
	if (r->opt->chain == PTK_CHAIN_LBR)
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER |
					   PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS;
	if (r->opt->lbr)
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	if (attr->branch_sample_type)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
}

/* Golden Cove gives no data source unless this event leads the group. */
static int find_helper(struct request *r, struct ptk_error *err)
{
	char *name = ptk_format("%s/mem-loads-aux/", r->spec->pmu);
	ptk_specs specs = { 0 };
	int rc = 0;

	if (ptk_sysfs_exists(PTK_PMUS "/%s/events/mem-loads-aux", r->spec->pmu))
		rc = ptk_specs_parse(&specs, name, err);
	if (specs.count)
		r->helper = ptk_plan_event(r->plan, &specs.at->attr);
	ptk_specs_free(&specs);
	free(name);
	return rc;
}

static int set_loads(struct request *r, struct ptk_error *err)
{
	uint64_t latency =
		r->opt->min_latency ? r->opt->min_latency : USUAL_LATENCY;

	if (!r->spec->latency_given &&
	    ptk_pmu_set(r->spec->pmu, "ldlat", PTK_MAX(latency, LEAST_LATENCY),
			&r->attr, err))
		return -1;
	return find_helper(r, err);
}

static int try(const struct request *r, const struct perf_event_attr *attr)
{
	struct perf_event_attr helper = r->helper;

	helper.exclude_kernel = attr->exclude_kernel;
	helper.exclude_hv = attr->exclude_hv;
	return ptk_plan_try(r->plan, attr, helper.size ? &helper : r->pt,
			    r->cpu);
}

/* Takes wish if the kernel grants it. Returns 0 or the errno. */
static int prefer(struct request *r, const struct perf_event_attr *wish)
{
	int code = try(r, wish);

	if (!code)
		r->attr = *wish;
	return code;
}

static int try_precision(struct request *r, unsigned level)
{
	struct perf_event_attr wish = r->attr;
	int code;

	wish.precise_ip = level & 3;
	/* Newer kernels want privilege for a chain that may have their frames.
	 */
	wish.exclude_callchain_kernel = wish.exclude_kernel && r->opt->chain;
	if (r->ibs && !wish.freq && (level || is_ibs_pmu(r->spec)))
		wish.sample_period += -wish.sample_period % IBS_PERIOD_STEP;
	code = prefer(r, &wish);
	if (code != EINVAL || !wish.exclude_guest)
		return code;
	/* IBS and the PMUs outside the cores take no exclusion at all. */
	wish.exclude_guest = 0;
	return prefer(r, &wish) ? code : 0;
}

static unsigned highest_precision(const struct request *r)
{
	unsigned level;

	if (!r->spec->core)
		return 0;
	/* IBS has no branch records, and Linux 6.1 does not say so. */
	if (r->ibs)
		return r->attr.branch_sample_type ? 0 : IBS_PRECISION;
	level = (unsigned)ptk_sysfs_number(10, 0,
					   PTK_PMUS "/%s/caps/max_precise",
					   r->spec->pmu ? r->spec->pmu : "cpu");
	if (r->opt->samples.count > 1 && !r->spec->attr.precise_ip)
		return PTK_MIN(level, SHARED_PRECISION);
	return level;
}

static bool needs_pebs(const struct request *r)
{
	return r->pt || r->spec->loads || r->spec->stores;
}

/* Only a trial tells what an event can have. Returns 0 or the errno. */
static int settle_precision(struct request *r)
{
	unsigned least = needs_pebs(r), level = highest_precision(r);
	int code;

	if (r->spec->attr.precise_ip)
		level = PTK_MIN(level, r->spec->attr.precise_ip);
	level = PTK_MAX(level, least);
	while ((code = try_precision(r, level)) && level > least)
		level--;
	return code;
}

static int settle(struct request *r)
{
	int code;

	if (is_ibs_pmu(r->spec) && r->attr.branch_sample_type)
		return EOPNOTSUPP;
	code = settle_precision(r);
	if (code != EACCES || r->spec->rings_given || r->attr.exclude_kernel ||
	    ptk_event_is_kernels(&r->attr))
		return code;
	r->attr.exclude_kernel = r->attr.exclude_hv = 1;
	code = settle_precision(r);
	/* IBS cannot leave the kernel out, so the first refusal stands. */
	if (code && is_ibs_pmu(r->spec)) {
		r->attr.exclude_kernel = r->attr.exclude_hv = 0;
		return EACCES;
	}
	if (!code)
		ptk_plan_note(r->plan,
			      "sampling user mode only; the kernel needs root, "
			      "CAP_PERFMON or kernel.perf_event_paranoid=1");
	return code;
}

/* What only newer kernels and CPUs have. */
static void add_extras(struct request *r)
{
	struct perf_event_attr wish = r->attr;

	if (wish.sample_type & PERF_SAMPLE_WEIGHT) {
		wish.sample_type ^=
			PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT;
		prefer(r, &wish);
	}
	if (!r->attr.precise_ip || r->ibs)
		return;
	if (r->opt->registers) {
		wish = r->attr;
		wish.sample_regs_intr |= XMM_REGISTERS;
		prefer(r, &wish);
	}
	/* The kernel offers this term on CPUs with TSX. */
	if (ptk_sysfs_exists(PTK_PMUS "/%s/format/in_tx",
			     r->spec->pmu ? r->spec->pmu : "cpu")) {
		wish = r->attr;
		wish.sample_type |= PERF_SAMPLE_TRANSACTION;
		prefer(r, &wish);
	}
}

static bool lacks_hardware(const struct request *r, struct ptk_finding *found)
{
	return (r->attr.branch_sample_type &&
		ptk_diagnose_absent(PTK_FEATURE_LBR, found)) ||
	       (needs_pebs(r) &&
		ptk_diagnose_absent(PTK_FEATURE_PEBS, found)) ||
	       (r->spec->core &&
		ptk_diagnose_absent(PTK_FEATURE_COUNTERS, found));
}

static int refused(const struct request *r, int code, struct ptk_error *err)
{
	char *what = ptk_format("cannot sample %s", r->asked);
	struct perf_event_attr attr = r->attr;
	struct ptk_finding found;

	attr.precise_ip = needs_pebs(r);
	attr.aux_output = 0;
	if (r->pt && !ptk_plan_try(r->plan, &attr, NULL, r->cpu)) {
		ptk_finding_set(
			&found, "cpu",
			"this CPU cannot write PEBS records into PT; "
			"Atom cores from Tremont on can, outside hybrids");
		ptk_finding_advise(&found, "leave out --raw-pebs");
	} else if (!(is_ibs_pmu(r->spec) && code != EACCES &&
		     ptk_diagnose_ibs(&attr, r->plan->trial_pid, &found)) &&
		   !lacks_hardware(r, &found)) {
		ptk_diagnose_refusal(&attr, r->plan->trial_pid, code, &found);
	}
	ptk_finding_error(&found, what, err);
	free(what);
	return -1;
}

static void note_precision(const struct request *r)
{
	unsigned asked = r->spec->attr.precise_ip, granted = r->attr.precise_ip;
	struct ptk_finding found;
	bool absent;

	if (granted >= asked)
		return;
	absent = r->ibs ? ptk_diagnose_ibs(&r->attr, r->plan->trial_pid,
					   &found) :
			  ptk_diagnose_absent(PTK_FEATURE_PEBS, &found);
	ptk_plan_note(r->plan,
		      "%s: precision %u was asked for, and %u granted%s%s",
		      r->spec->name, asked, granted, absent ? ": " : "",
		      absent ? found.evidence : "");
}

static struct ptk_channel *add_channel(const struct request *r,
				       const char *name,
				       const struct perf_event_attr *attr)
{
	struct ptk_channel *channel = ptk_plan_add(
		r->plan, name, attr, r->pt ? PTK_RING_PT : PTK_RING_SAMPLES);

	channel->takes_counter = r->spec->core && !r->pt && !attr->pinned &&
				 !(r->ibs && attr->precise_ip);
	if (r->spec->pmu)
		ptk_sysfs_cpus(&channel->cpus, PTK_PMUS "/%s/cpus",
			       r->spec->pmu);
	return channel;
}

static void add_channels(struct request *r)
{
	struct ptk_channel *channel;

	if (r->helper.size) {
		r->helper.exclude_kernel = r->attr.exclude_kernel;
		r->helper.exclude_hv = r->attr.exclude_hv;
		add_channel(r, "mem-loads-aux", &r->helper)->leads = true;
	}
	channel = add_channel(r, r->spec->name, &r->attr);
	channel->asked = r->asked;
	channel->follows = r->helper.size || r->pt;
	channel->batched = r->attr.precise_ip && !r->attr.freq && !r->ibs &&
			   !r->pt && !r->opt->chain;
	r->plan->data_mappings |= (r->attr.sample_type & PERF_SAMPLE_ADDR) != 0;
	r->plan->kernel_branches |=
		!r->attr.exclude_kernel && (r->opt->lbr || r->pt);
}

static int plan_spec(struct request *r, struct ptk_error *err)
{
	const struct ptk_spec *spec = r->spec;
	int code;

	r->attr = ptk_plan_event(r->plan, &spec->attr);
	r->attr.aux_output = r->pt != NULL;
	r->ibs = (spec->core || is_ibs_pmu(spec)) &&
		 ptk_sysfs_exists(PTK_PMUS "/" PTK_IBS_PMU);
	r->cpu = (int)ptk_sysfs_number(10, -1, PTK_PMUS "/%s/cpus",
				       spec->pmu ? spec->pmu : "cpu");
	set_rate(r);
	set_chain(r);
	if (r->attr.type == PERF_TYPE_TRACEPOINT)
		r->attr.sample_type |= PERF_SAMPLE_RAW;
	if (r->opt->registers) {
		r->attr.sample_type |= PERF_SAMPLE_REGS_INTR;
		r->attr.sample_regs_intr = PEBS_REGISTERS;
	}
	if (spec->loads || spec->stores || spec->addresses || is_ibs_pmu(spec))
		r->attr.sample_type |= PERF_SAMPLE_ADDR;
	if (spec->loads || spec->stores || is_ibs_pmu(spec))
		r->attr.sample_type |=
			PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
	if (spec->loads && set_loads(r, err))
		return -1;
	code = settle(r);
	if (code)
		return refused(r, code, err);
	add_extras(r);
	note_precision(r);
	add_channels(r);
	return 0;
}

/* Replaces the event by another, with the same modifiers. */
static int substitute(ptk_specs *specs, const char *name, const char *asked,
		      struct ptk_error *err)
{
	const char *slash = strrchr(asked, '/'), *colon = strrchr(asked, ':');
	char *text = ptk_format("%s:%s", name,
				slash ? slash + 1 + (slash[1] == ':') :
				colon ? colon + 1 :
					"");
	int rc;

	ptk_specs_free(specs);
	rc = ptk_specs_parse(specs, text, err);
	for (size_t i = 0; i < specs->count; i++)
		specs->at[i].attr.precise_ip = 0;
	free(text);
	return rc;
}

/* For a name that only hardware which is absent would know. */
static int parse_absent(const struct request *r, ptk_specs *specs,
			struct ptk_error *err)
{
	bool memory = strncmp(r->asked, "mem-", 4) == 0;
	char *what = ptk_format("cannot sample %s", r->asked);
	struct ptk_finding found;
	int rc = -1;

	if (memory && ptk_sysfs_exists(PTK_PMUS "/" PTK_IBS_PMU)) {
		ptk_plan_note(r->plan,
			      "%s: sampling " PTK_IBS_PMU
			      " instead, AMD's IBS, which "
			      "picks from all micro-ops and has no latency "
			      "threshold",
			      r->asked);
		rc = substitute(specs, PTK_IBS_PMU "//", r->asked, err);
	} else if (ptk_diagnose_absent(memory ? PTK_FEATURE_PEBS :
						PTK_FEATURE_COUNTERS,
				       &found)) {
		ptk_finding_error(&found, what, err);
	}
	free(what);
	return rc;
}

static int parse(const struct request *r, ptk_specs *specs,
		 struct ptk_error *err)
{
	struct ptk_finding found;

	if (ptk_specs_parse(specs, r->asked, err))
		return err->code == ENOENT ? parse_absent(r, specs, err) : -1;
	/* The LBR and raw records come from the PMU, whatever the event. */
	if (!is_cycles(&specs->at->attr) || r->pt || r->opt->lbr ||
	    r->opt->chain == PTK_CHAIN_LBR ||
	    !ptk_diagnose_absent(PTK_FEATURE_COUNTERS, &found))
		return 0;
	ptk_plan_note(r->plan, "sampling cpu-clock instead of %s%s: %s",
		      r->asked,
		      r->opt->period ? ", with the period in nanoseconds" : "",
		      found.evidence);
	return substitute(specs, "cpu-clock", r->asked, err);
}

int ptk_plan_sampling(struct ptk_plan *plan,
		      const struct ptk_capture_options *opt, const char *asked,
		      const struct perf_event_attr *pt, struct ptk_error *err)
{
	const struct request base = {
		.plan = plan, .opt = opt, .asked = asked, .pt = pt
	};
	ptk_specs specs = { 0 };
	int rc = parse(&base, &specs, err);

	for (size_t i = 0; i < specs.count && !rc; i++) {
		struct request r = base;

		r.spec = &specs.at[i];
		rc = plan_spec(&r, err);
	}
	ptk_specs_free(&specs);
	return rc;
}
