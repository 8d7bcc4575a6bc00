#include "capture/hardware/pt.h"

#include "capture/hardware/names.h"

#include <inttypes.h>
#include <stdlib.h>

#define PT PTK_PMUS "/" PTK_PT_PMU
/* An MTC every 8 crystal ticks, and a PSB every 16 KiB. */
#define USUAL_PERIOD 3

uint64_t ptk_pt_capability(const char *name)
{
	return (uint64_t)ptk_sysfs_number(16, 0, PT "/caps/%s", name);
}

unsigned ptk_pt_filter_count(void)
{
	return (unsigned)ptk_sysfs_number(10, 0, PT "/nr_addr_filters");
}

void ptk_pt_set(struct perf_event_attr *attr, const char *term, uint64_t value)
{
	struct ptk_error unknown;

	ptk_pmu_set(PTK_PT_PMU, term, value, attr, &unknown);
}

/* Of the values whose bits are set, the highest up to wish, else the lowest. */
static unsigned nearest_allowed(uint64_t allowed, unsigned wish)
{
	uint64_t up_to = allowed & ((2U << wish) - 1);

	if (up_to)
		return 63 - (unsigned)__builtin_clzll(up_to);
	return allowed ? (unsigned)__builtin_ctzll(allowed) : 0;
}

static void set_psb_period(struct perf_event_attr *attr, unsigned wish)
{
	if (ptk_pt_capability("psb_cyc"))
		ptk_pt_set(attr, "psb_period",
			   nearest_allowed(ptk_pt_capability("psb_periods"),
					   wish));
}

void ptk_pt_sync_often(struct perf_event_attr *attr)
{
	set_psb_period(attr, 0);
}

struct perf_event_attr ptk_pt_event(enum ptk_timing timing)
{
	struct perf_event_attr attr = ptk_user_event(
		(uint32_t)ptk_sysfs_number(10, 0, PT "/type"), 0);
	uint64_t mtc_periods = ptk_pt_capability("mtc_periods");

	ptk_pt_set(&attr, "tsc", 1);
	if (timing != PTK_TIMING_COARSE && ptk_pt_capability("mtc") &&
	    mtc_periods) {
		ptk_pt_set(&attr, "mtc", 1);
		ptk_pt_set(&attr, "mtc_period",
			   nearest_allowed(mtc_periods, USUAL_PERIOD));
	}
	if (timing == PTK_TIMING_FINE && ptk_pt_capability("psb_cyc"))
		ptk_pt_set(&attr, "cyc", 1);
	set_psb_period(&attr, USUAL_PERIOD);
	if (ptk_sysfs_exists(PT "/format/pt") &&
	    ptk_sysfs_exists(PT "/format/branch")) {
		ptk_pt_set(&attr, "pt", 1);
		ptk_pt_set(&attr, "branch", 1);
	}
	/* In this mode the guests own PT while they run. */
	attr.exclude_guest =
		ptk_sysfs_number(
			10, 0, "/sys/module/kvm_intel/parameters/pt_mode") == 1;
	return attr;
}

void ptk_pt_describe(const struct perf_event_attr *attr, struct ptk_buf *info)
{
	char *ratio = ptk_sysfs_text(PT "/tsc_art_ratio");
	int64_t nominal = ptk_sysfs_number(10, 0, PT "/max_nonturbo_ratio");

	ptk_info_put(info, "pt-config", "0x%" PRIx64, (uint64_t)attr->config);
	if (ratio && *ratio != '0')
		ptk_info_put(info, "pt-ctc-ratio", "%s", ratio);
	if (nominal)
		ptk_info_put(info, "pt-nominal-ratio", "%" PRId64, nominal);
	free(ratio);
}
