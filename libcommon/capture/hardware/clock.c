#include "capture/hardware/clock.h"

#include "capture/hardware/diagnose.h"
#include "chunk/payload.h"

#include <inttypes.h>
#include <time.h>

#define CALIBRATION_MS 50
/* Leaves room in mult for a TSC as slow as 500 MHz. */
#define CALIBRATION_SHIFT 31

static bool read_conversion(const volatile struct perf_event_mmap_page *page,
			    struct ptk_capture_clock *clock)
{
	struct ptk_capture_clock read = { .native = true };
	uint32_t sequence;
	bool given;

	do {
		sequence = page->lock;
		given = page->cap_user_time_zero;
		read.zero = page->time_zero;
		read.mult = page->time_mult;
		read.shift = page->time_shift;
	} while (page->lock != sequence || sequence & 1);
	if (given)
		*clock = read;
	return given;
}

bool ptk_clock_use_native(struct ptk_capture_clock *clock)
{
	struct perf_event_attr attr =
		ptk_user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int fd = ptk_kernel_open(&attr, 0, -1, -1);
	void *page = fd < 0 ? NULL : ptk_kernel_map(fd, PTK_PAGE, 0, true);
	bool given = page && read_conversion(page, clock);

	if (page)
		ptk_kernel_unmap(page, PTK_PAGE);
	if (fd >= 0)
		ptk_kernel_close(fd);
	return given;
}

/* Reads both clocks at once: of several tries, the least disturbed. */
static void read_pair(uint64_t *tsc, uint64_t *time)
{
	uint64_t least = UINT64_MAX;

	*tsc = *time = 0;
	for (int i = 0; i < 16; i++) {
		uint64_t before = ptk_kernel_tsc(),
			 now = ptk_kernel_monotonic();
		uint64_t taken = ptk_kernel_tsc() - before;

		if (taken < least) {
			least = taken;
			*tsc = before + taken / 2;
			*time = now;
		}
	}
}

void ptk_clock_calibrate(struct ptk_capture_clock *clock)
{
	uint64_t tsc[2], time[2];

	read_pair(&tsc[0], &time[0]);
	ptk_kernel_poll(NULL, 0, CALIBRATION_MS);
	read_pair(&tsc[1], &time[1]);
	if (tsc[1] <= tsc[0])
		return;
	*clock = (struct ptk_capture_clock){ .shift = CALIBRATION_SHIFT };
	clock->mult = (uint32_t)(((unsigned __int128)(time[1] - time[0])
				  << clock->shift) /
				 (tsc[1] - tsc[0]));
	clock->zero = time[1] - ptk_clock_from_tsc(clock, tsc[1]);
}

void ptk_clock_apply(const struct ptk_capture_clock *clock,
		     struct perf_event_attr *attr)
{
	attr->use_clockid = !clock->native;
	attr->clockid = clock->native ? 0 : CLOCK_MONOTONIC;
}

uint64_t ptk_clock_from_tsc(const struct ptk_capture_clock *clock, uint64_t tsc)
{
	return clock->zero +
	       (uint64_t)((unsigned __int128)tsc * clock->mult >> clock->shift);
}

uint64_t ptk_clock_now(const struct ptk_capture_clock *clock)
{
	return clock->native ? ptk_clock_from_tsc(clock, ptk_kernel_tsc()) :
			       ptk_kernel_monotonic();
}

void ptk_clock_describe(const struct ptk_capture_clock *clock,
			struct ptk_buf *info)
{
	if (!clock->mult)
		return;
	ptk_info_put(info, "tsc-shift", "%u", clock->shift);
	ptk_info_put(info, "tsc-mult", "%" PRIu32, clock->mult);
	ptk_info_put(info, "tsc-zero", "%" PRIu64, clock->zero);
	ptk_info_put(info, "tsc-reference", "%" PRIu64, ptk_kernel_tsc());
}
