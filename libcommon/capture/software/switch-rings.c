/* switch-rings.c - the kernel's records of when the traced threads leave the
 * CPU and come back. */
#include "capture/software/switch-rings.h"

#include "capture/hardware/diagnose.h"
#include "capture/hardware/ring.h"
#include "capture/hardware/sysfs.h"
#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

/* What any user may lock, for each CPU. */
#define RING_SIZE ((size_t)512 << 10)

struct cpu_ring {
	int fd;
	struct ptk_ring ring;
};

struct ptk_switch_rings {
	PTK_VEC(struct cpu_ring) cpus;
	int epoll;
	const struct ptk_tracer_clock *clock;
	double rate; /* of that clock, against the kernel's */
	struct ptk_buf record;
};

/* What follows the body of each record. */
struct trailer {
	int32_t pid, tid;
	uint64_t time;
	int32_t cpu, reserved;
};

static int open_cpu(struct ptk_switch_rings *r, pid_t pid, int cpu,
		    struct ptk_error *err)
{
	struct perf_event_attr attr =
		ptk_user_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };
	struct cpu_ring *c = PTK_PUSH(r->cpus);
	struct ptk_finding found;

	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr.sample_id_all = attr.context_switch = attr.inherit = 1;
	attr.enable_on_exec = attr.use_clockid = attr.watermark = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.wakeup_watermark = RING_SIZE / 4;
	*c = (struct cpu_ring){ .fd = ptk_kernel_open(&attr, pid, cpu, -1) };
	if (c->fd < 0) {
		ptk_diagnose_refusal(&attr, pid, errno, &found);
		return ptk_finding_error(&found, "cannot record switches", err);
	}
	if (ptk_ring_map(&c->ring, c->fd, RING_SIZE, 0, false) < 0 ||
	    epoll_ctl(r->epoll, EPOLL_CTL_ADD, c->fd, &wake) < 0)
		return ptk_error_sys(err, "cannot get a buffer for switches, "
					  "within ulimit -l");
	return 0;
}

struct ptk_switch_rings *ptk_switch_rings_open(
	pid_t pid, const struct ptk_tracer_clock *clock, struct ptk_error *err)
{
	struct ptk_switch_rings *r = PTK_NEW(struct ptk_switch_rings);
	ptk_numbers cpus = { 0 };
	int rc = 0;

	r->clock = clock;
	r->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (r->epoll < 0)
		rc = ptk_error_sys(err, "cannot record switches");
	ptk_sysfs_online_cpus(&cpus);
	for (size_t i = 0; i < cpus.count && !rc; i++)
		rc = open_cpu(r, pid, cpus.at[i], err);
	free(cpus.at);
	if (!rc)
		return r;
	ptk_switch_rings_close(r);
	return NULL;
}

void ptk_switch_rings_close(struct ptk_switch_rings *r)
{
	if (!r)
		return;
	for (size_t i = 0; i < r->cpus.count; i++) {
		ptk_ring_unmap(&r->cpus.at[i].ring);
		if (r->cpus.at[i].fd >= 0)
			ptk_kernel_close(r->cpus.at[i].fd);
	}
	if (r->epoll >= 0)
		close(r->epoll);
	ptk_buf_free(&r->record);
	free(r->cpus.at);
	free(r);
}

int ptk_switch_rings_fd(const struct ptk_switch_rings *r)
{
	return r ? r->epoll : -1;
}

/* The tracer's clock starts as CLOCK_MONOTONIC, and drifts from it. */
static void measure_rate(struct ptk_switch_rings *r)
{
	uint64_t first = r->clock->first_time, least = UINT64_MAX;

	for (int i = 0; i < 4; i++) {
		uint64_t before = ptk_cli_now();
		uint64_t theirs = ptk_tracer_clock_read(r->clock);
		uint64_t took = ptk_cli_now() - before;
		uint64_t ours = before + took / 2;

		if (took < least && ours > first)
			r->rate = (double)(theirs - first) /
				  (double)(ours - first);
		least = PTK_MIN(least, took);
	}
}

static uint64_t tracer_time(const struct ptk_switch_rings *r, uint64_t time)
{
	uint64_t first = r->clock->first_time;

	return first +
	       (uint64_t)((double)(time - PTK_MIN(time, first)) * r->rate);
}

/* Writes it again in the layout of this back end's other records. */
static int write_record(struct ptk_switch_rings *r, struct ptk_capture *cap,
			const struct perf_event_header *header,
			struct ptk_error *err)
{
	struct ptk_record rec = { .type = header->type, .misc = header->misc };
	struct trailer at;

	if (rec.type == PERF_RECORD_SWITCH) {
		rec.context_switch.out = rec.misc & PERF_RECORD_MISC_SWITCH_OUT;
		rec.context_switch.other_tid = -1;
	} else if (rec.type == PERF_RECORD_LOST) {
		rec.lost = ptk_le((const char *)(header + 1) + 8, 8);
		cap->losses++;
	} else {
		return 0;
	}
	memcpy(&at, (const char *)header + header->size - sizeof(at),
	       sizeof(at));
	rec.time = tracer_time(r, at.time);
	rec.cpu = at.cpu;
	rec.pid = at.pid;
	rec.tid = at.tid;
	r->record.len = 0;
	ptk_record_put(&r->record, &rec);
	return ptk_writer_record(cap->writer, r->record.data, rec.time, err);
}

int ptk_switch_rings_drain(struct ptk_switch_rings *r, struct ptk_capture *cap,
			   struct ptk_error *err)
{
	const struct perf_event_header *header;
	struct epoll_event woken[64];

	if (!r)
		return 0;
	/* One that is left for later wakes the caller again. */
	epoll_wait(r->epoll, woken, PTK_COUNT(woken), 0);
	measure_rate(r);
	for (size_t i = 0; i < r->cpus.count; i++) {
		ptk_ring_begin(&r->cpus.at[i].ring);
		while ((header = ptk_ring_next(&r->cpus.at[i].ring)))
			if (write_record(r, cap, header, err) < 0)
				return -1;
	}
	return 0;
}
