#include "capture/hardware/plan.h"

#include "capture/hardware/diagnose.h"
#include "capture/hardware/filter.h"
#include "capture/hardware/pt.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void ptk_plan_free(struct ptk_plan *plan)
{
	for (size_t i = 0; i < plan->channels.count; i++) {
		free(plan->channels.at[i].name);
		free(plan->channels.at[i].cpus.at);
	}
	free(plan->channels.at);
	ptk_words_free(&plan->notes);
	*plan = (struct ptk_plan){ 0 };
}

struct ptk_channel *ptk_plan_add(struct ptk_plan *plan, const char *name,
				 const struct perf_event_attr *attr,
				 enum ptk_ring_kind ring)
{
	struct ptk_channel *channel = PTK_PUSH(plan->channels);

	*channel = (struct ptk_channel){ .attr = *attr,
					 .name = ptk_strdup(name),
					 .asked = "",
					 .ring = ring };
	return channel;
}

void ptk_plan_note(struct ptk_plan *plan, const char *fmt, ...)
{
	struct ptk_error note;
	va_list args;

	va_start(args, fmt);
	vsnprintf(note.text, sizeof(note.text), fmt, args);
	va_end(args);
	if (!ptk_words_have(&plan->notes, note.text))
		*PTK_PUSH(plan->notes) = ptk_strdup(note.text);
}

struct perf_event_attr ptk_plan_event(const struct ptk_plan *plan,
				      const struct perf_event_attr *base)
{
	struct perf_event_attr attr = *base;

	attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
			   PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr.sample_id_all = 1;
	attr.disabled = 1;
	attr.watermark = 1;
	ptk_clock_apply(&plan->clock, &attr);
	return attr;
}

int ptk_plan_try(const struct ptk_plan *plan,
		 const struct perf_event_attr *attr,
		 const struct perf_event_attr *leader, int cpu)
{
	int group = -1, code;

	if (cpu < 0 && plan->trial_pid == -1)
		cpu = (int)ptk_sysfs_number(10, 0,
					    "/sys/devices/system/cpu/online");
	if (leader) {
		group = ptk_kernel_open(leader, plan->trial_pid, cpu, -1);
		if (group < 0)
			return errno;
	}
	code = ptk_event_try(attr, plan->trial_pid, cpu, group);
	if (leader)
		ptk_kernel_close(group);
	return code;
}

static struct perf_event_attr dummy(const struct ptk_plan *plan)
{
	struct perf_event_attr attr =
		ptk_user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.sample_period = 1;
	attr.exclude_guest = 1;
	return ptk_plan_event(plan, &attr);
}

/* Takes wish for attr, if this kernel knows all that it asks for. */
static void prefer(const struct ptk_plan *plan, struct perf_event_attr *attr,
		   const struct perf_event_attr *wish)
{
	if (!ptk_plan_try(plan, wish, NULL, -1))
		*attr = *wish;
}

static int refused(const struct ptk_plan *plan,
		   const struct perf_event_attr *attr, int code,
		   const char *what, struct ptk_error *err)
{
	struct ptk_finding found;

	ptk_diagnose_refusal(attr, plan->trial_pid, code, &found);
	return ptk_finding_error(&found, what, err);
}

static bool sees_kernel(const struct ptk_plan *plan)
{
	for (size_t i = 0; i < plan->channels.count; i++)
		if (!plan->channels.at[i].attr.exclude_kernel)
			return true;
	return plan->kernel_code;
}

static void add_sideband(struct ptk_plan *plan, bool switches)
{
	struct perf_event_attr attr = dummy(plan), wish;

	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.mmap_data = plan->data_mappings;
	attr.context_switch = switches && !plan->pt; /* PT has its own */
	wish = attr;
	wish.build_id = 1;
	prefer(plan, &attr, &wish);
	if (sees_kernel(plan)) {
		wish = attr;
		wish.ksymbol = 1;
		wish.text_poke = plan->kernel_code;
		prefer(plan, &attr, &wish);
	}
	ptk_plan_add(plan, "sideband", &attr, PTK_RING_SIDEBAND);
}

/* A LOST record waits for the next one that fits, which may never come. */
static void count_losses(struct ptk_plan *plan)
{
	struct perf_event_attr attr = dummy(plan);

	attr.read_format = PTK_FORMAT_LOST;
	if (ptk_plan_try(plan, &attr, NULL, -1))
		return;
	for (size_t i = 0; i < plan->channels.count; i++)
		plan->channels.at[i].attr.read_format = PTK_FORMAT_LOST;
}

static struct perf_event_attr pt_event(struct ptk_plan *plan,
				       const struct ptk_capture_options *opt,
				       enum ptk_timing timing)
{
	struct perf_event_attr attr = ptk_pt_event(timing);

	if (opt->timing == PTK_TIMING_FINE && !ptk_pt_capability("psb_cyc"))
		ptk_plan_note(plan, "this CPU's PT does not count cycles, so "
				    "--timing fine has no effect");
	if (!opt->flow)
		ptk_pt_set(&attr, "branch", 0);
	/* What comes before a snapshot's first PSB cannot be decoded. */
	if (opt->snapshot)
		ptk_pt_sync_often(&attr);
	attr.exclude_kernel = attr.exclude_hv = !opt->kernel;
	attr.sample_period = 1;
	return ptk_plan_event(plan, &attr);
}

/* Between related threads, the kernel swaps their events and leaves PT running.
 * From Linux 6.12, an inherited event whose samples read it prevents that, so
 * that PT starts again, and stamps the time. */
static bool restart_at_switches(const struct ptk_plan *plan,
				struct perf_event_attr *switches)
{
	struct perf_event_attr wish = *switches;

	wish.inherit = 1;
	wish.sample_type |= PERF_SAMPLE_READ;
	prefer(plan, switches, &wish);
	return switches->inherit;
}

/* Threads that share a buffer are told apart by time, so the trace needs a time
 * stamp after each context switch. Returns 0 or -1. */
static int settle_timing(struct ptk_plan *plan,
			 const struct ptk_capture_options *opt,
			 struct perf_event_attr *switches,
			 enum ptk_timing *timing, struct ptk_error *err)
{
	bool has_mtc = ptk_pt_capability("mtc");

	if (plan->per_thread || (has_mtc && *timing != PTK_TIMING_COARSE) ||
	    (!opt->all_cpus && restart_at_switches(plan, switches)))
		return 0;
	if (has_mtc) {
		*timing = PTK_TIMING_DEFAULT;
		ptk_plan_note(plan,
			      "using the default timing, not coarse: %s, no "
			      "time stamp would tell threads apart",
			      opt->all_cpus ? "with -a" : "before Linux 6.12");
	} else if (!opt->all_cpus) {
		plan->per_thread = true;
		ptk_plan_note(plan,
			      "PT is recorded per thread: this CPU has no MTC "
			      "packets, and before Linux 6.12 no other time "
			      "stamp would tell threads apart");
	} else {
		return ptk_error_set(
			err, "cannot use Intel PT with -a: this CPU has no MTC "
			     "packets, so threads cannot be told apart. "
			     "Remedy: trace a command, or use -p");
	}
	return 0;
}

/* Filters by address in user mode came with Linux 5.18, and inherit_thread
 * before that. */
static int check_filters(const struct ptk_plan *plan,
			 struct perf_event_attr attr, struct ptk_error *err)
{
	int fd, rc;

	if (!ptk_pt_filter_count() || plan->trial_pid)
		return 0;
	attr.inherit = attr.inherit_thread = 1;
	fd = ptk_kernel_open(&attr, 0, -1, -1);
	rc = fd < 0 ? -1 : ptk_kernel_filter(fd, PTK_FILTER_NOTHING);
	if (fd >= 0)
		ptk_kernel_close(fd);
	return rc ? ptk_error_set(err,
				  "--only needs Linux 5.18 or later: older "
				  "kernels filter only by file, which loses "
				  "code without a sign. Remedy: leave out "
				  "--only, or use --backend software") :
		    0;
}

static int add_pt(struct ptk_plan *plan, const struct ptk_capture_options *opt,
		  struct ptk_error *err)
{
	const char *what = opt->kernel ?
				   "cannot trace the kernel with Intel PT" :
				   "cannot use Intel PT";
	struct perf_event_attr attr, switches = dummy(plan);
	enum ptk_timing timing = opt->timing;
	struct ptk_channel *channel;
	int code;

	switches.context_switch = 1;
	if (settle_timing(plan, opt, &switches, &timing, err))
		return -1;
	attr = pt_event(plan, opt, timing);
	code = ptk_plan_try(plan, &attr, NULL, -1);
	if (code)
		return refused(plan, &attr, code, what, err);
	if (opt->only.count && check_filters(plan, attr, err))
		return -1;
	channel = ptk_plan_add(plan, PTK_PT_PMU, &attr, PTK_RING_PT);
	channel->is_pt = true;
	channel->leads = opt->raw_pebs;
	plan->kernel_code = opt->kernel;
	for (size_t i = 0; i < opt->samples.count && opt->raw_pebs; i++)
		if (ptk_plan_sampling(plan, opt, opt->samples.at[i], &attr,
				      err))
			return -1;
	/* An event of their own, since a full buffer turns PT's off. */
	ptk_plan_add(plan, "switches", &switches, PTK_RING_PT);
	return 0;
}

/* Without the kernel's conversion, PT's times are too rough to be matched
 * with context switches. */
static int choose_pt_clock(struct ptk_plan *plan,
			   const struct ptk_capture_options *opt,
			   struct ptk_error *err)
{
	static const char rough[] =
		"the kernel's clock does not follow the TSC here";

	if (plan->clock.native)
		return 0;
	if (opt->all_cpus)
		return ptk_error_set(
			err,
			"cannot use Intel PT with -a: %s, so threads "
			"cannot be told apart. Remedy: trace a "
			"command, or use -p",
			rough);
	ptk_clock_calibrate(&plan->clock);
	plan->per_thread = true;
	ptk_plan_note(
		plan,
		"%s, so PT is recorded per thread, and its times drift by "
		"some microseconds a second",
		rough);
	return 0;
}

static int check_options(const struct ptk_capture_options *opt,
			 struct ptk_error *err)
{
	if (opt->per_thread && opt->all_cpus)
		return ptk_error_set(err, "--per-thread needs a command or -p");
	if (opt->lbr && opt->chain == PTK_CHAIN_LBR)
		return ptk_error_set(err,
				     "the LBR holds either the last branches "
				     "(--lbr) or the calls (--chain lbr)");
	if (opt->raw_pebs && (opt->chain || opt->frequency))
		return ptk_error_set(
			err,
			"--raw-pebs takes no interrupt for a sample, "
			"which %s needs",
			opt->chain ? "--chain" : "-F; use -c");
	return 0;
}

/* Missing hardware goes first: no permission would help. */
static int check_machine(struct ptk_plan *plan, struct ptk_error *err)
{
	struct perf_event_attr attr = dummy(plan);
	struct ptk_finding found;
	int code;

	if (plan->pt && ptk_diagnose_absent(PTK_FEATURE_PT, &found))
		return ptk_finding_error(&found, "cannot use Intel PT", err);
	code = ptk_plan_try(plan, &attr, NULL, -1);
	return code ? refused(plan, &attr, code, "cannot record", err) : 0;
}

/* The kernel refuses a group whose events cannot all have a counter at once. */
static void note_multiplexing(struct ptk_plan *plan)
{
	int cpu =
		(int)ptk_sysfs_number(10, 0, "/sys/devices/system/cpu/online");
	ptk_numbers group = { 0 };

	for (size_t i = 0; i < plan->channels.count; i++) {
		const struct ptk_channel *c = &plan->channels.at[i];
		int fd;

		if (!c->takes_counter ||
		    (c->cpus.count && !ptk_numbers_have(&c->cpus, cpu)))
			continue;
		fd = ptk_kernel_open(&c->attr, plan->trial_pid, cpu,
				     group.count ? group.at[0] : -1);
		if (fd >= 0)
			*PTK_PUSH(group) = fd;
		else if (errno == EINVAL && group.count)
			ptk_plan_note(plan,
				      "%s needs a counter that another event "
				      "has, so they take turns and each misses "
				      "part of the run",
				      c->name);
	}
	while (group.count)
		ptk_kernel_close(group.at[--group.count]);
	free(group.at);
}

int ptk_plan_make(struct ptk_plan *plan, const struct ptk_capture_options *opt,
		  struct ptk_error *err)
{
	struct ptk_finding found;

	*plan = (struct ptk_plan){ .pt = opt->flow || opt->raw_pebs,
				   .per_thread = opt->per_thread,
				   .trial_pid = opt->all_cpus ? -1 : 0 };
	if (check_options(opt, err) || check_machine(plan, err))
		return -1;
	if (plan->pt || !ptk_diagnose_absent(PTK_FEATURE_PEBS, &found))
		ptk_clock_use_native(&plan->clock);
	if (plan->pt &&
	    (choose_pt_clock(plan, opt, err) || add_pt(plan, opt, err)))
		return -1;
	for (size_t i = 0; i < opt->samples.count && !opt->raw_pebs; i++)
		if (ptk_plan_sampling(plan, opt, opt->samples.at[i], NULL, err))
			return -1;
	if (opt->samples.count > 1)
		note_multiplexing(plan);
	if (plan->channels.count) {
		add_sideband(plan, opt->switches);
		count_losses(plan);
	}
	return 0;
}
