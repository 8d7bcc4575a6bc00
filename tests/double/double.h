/* double.h - a kernel and a processor for the hardware back end to run on.
 *
 * Linked ahead of the library, it takes the place of capture/hardware/kernel.c.
 * It has one thread and a clock of its own: the traced program runs only while
 * the recorder polls, so every run is the same. It is for the machines,
 * refusals and mishaps that tests/guest, with the real kernel, cannot stage.
 *
 * The machine is the tree in $DOUBLE_ROOT, which machine.bash makes. Its files
 * "log" and "played" say what was asked for, and which samples were taken.
 * Other variables, all with the prefix DOUBLE_, set the rest:
 *
 *   PLAY=FILE    the program: a recording by the software back end
 *   SAMPLES=N    before it exits, each sampling event fires N times
 *   AT=OFFSET    ...at this offset in the first file that it mapped
 *   IDLE=N       then it idles for N steps
 *   STEP=NS      the time that a step takes
 *   PIN=1        threads stay on their CPU
 *   STALL=A, WAKE=B  the recorder sleeps from A to B percent of the steps
 *   STORM=N      N threads are renamed as it falls asleep
 *   SIGNAL=A     SIGUSR2 comes at A percent; /proc has a flock until the end
 *   HIT=A        a breakpoint fires
 *   MULTIPLEX=P  counters run for P percent of the time
 *   INSTRUCTIONS=N  what that counter reads
 *   MEMLOCK=KIB  ulimit -l
 *   BUSY, NOSYS, LSM, LOCKDOWN, FOREIGN, OLD_KERNEL, NO_TSC, ADAPTIVE,
 *   PEBS_VIA_PT  when 1, as refuse.c shows
 */
#ifndef PTK_TESTS_DOUBLE_H
#define PTK_TESTS_DOUBLE_H

#include "capture/hardware/kernel.h"
#include "capture/hardware/sysfs.h"
#include "perf/records.h"

#include <intel-pt.h>
#include <stdio.h>

#define CPUS 2
/* time = TSC_ZERO + tsc / 2, and the TSC needs more than a packet's 56 bits. */
#define TSC_START ((uint64_t)3 << 56)
#define START_TIME (1000 * PTK_SECOND)
#define TSC_ZERO (START_TIME - TSC_START / 2)

struct ring {
	struct perf_event_mmap_page *page;
	size_t size;
	uint64_t lost, woken_at;
	uint32_t watermark;
	bool woken;

	uint8_t *aux;
	size_t aux_size;
	bool overwrite;
	uint64_t written, shown; /* AUX positions */
	uint64_t psb_at; /* 0: none yet; else one past its position */
};

struct event {
	struct perf_event_attr attr;
	int fd, cpu;
	pid_t pid;
	uint64_t id, lost, enabled_at;
	struct event *leader, *output;
	struct ring own, *ring;
	bool enabled, started, gone;
	char *filter;
	struct ptk_buf held; /* large PEBS: samples still in the CPU's buffer */
};

/* Where something happens. */
struct place {
	pid_t pid, tid;
	int cpu;
};

struct machine {
	PTK_VEC(struct event *) events;
	uint64_t now;
	size_t locked;
};

extern struct machine machine;

/* kernel.c */
uint64_t setting(const char *name, uint64_t absent);
/* Opens a file under the root for appending. */
FILE *root_file(const char *name);
bool is_pt(const struct perf_event_attr *attr);
bool is_on(const struct event *e);
/* Whether the event is on, and concerns that place. */
bool sees(const struct event *e, struct place at);

/* rings.c */
void ring_put(struct event *e, const void *record);
void ring_put_sideband(struct event *e, struct place at, struct ptk_record rec);
/* Returns false if the bytes did not all fit. */
bool aux_write(struct event *e, struct place at, const char *bytes,
	       size_t size);
void aux_show(struct event *e, struct place at, uint64_t flags);
void pebs_drain(struct event *e);

/* refuse.c: each returns 0 or an errno. */
int refuse_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
		const struct event *leader);
int refuse_map(const struct event *e, size_t size, size_t offset);
int refuse_output(const struct event *e, const struct event *to);
int refuse_filter(const struct event *e, const char *text);
bool is_large_pebs(const struct perf_event_attr *attr);

/* program.c: a sideband record, a stretch of one thread's flow, a sample, or
 * nothing. */
struct step {
	enum {
		SIDEBAND,
		FLOW,
		SAMPLE,
		IDLE
	} kind;
	uint64_t time, order;
	struct ptk_record rec; /* for FLOW and SAMPLE, only pid and tid */
	/* From a TIP.PGE to a TIP.PGD, with whole IPs and no timing. A PSB
	 * stands for a whole PSB+, and holds its IP. */
	PTK_VEC(struct pt_packet) packets;
};

struct program {
	PTK_VEC(struct step) steps;
	struct ptk_arena bytes;
	struct ptk_events *events;
};

/* The first process gets that pid. */
void program_load(struct program *p, pid_t pid);

/* samples.c: the nth sample, at an address. */
void sample_take(struct event *e, struct place at, uint64_t ip, uint64_t n);
/* The same as PT packets. */
void sample_encode(struct event *e, struct place at, uint64_t ip, uint64_t n,
		   struct ptk_buf *out);

/* play.c */
/* Runs the program until a ring wakes the recorder or the time is up. Returns
 * false once it has ended. */
bool play(uint64_t until);
/* The CPU's thread loses it for a moment. */
void preempt(int cpu);

/* log.c: the open events, as "perf record -vv" lists them. */
void log_events(void);

#endif
