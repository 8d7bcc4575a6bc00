/* plan.h - from the command line to the events that the kernel will grant.
 *
 * Making a plan tries each event on this process, and has no other effect.
 */
#ifndef PTK_CAPTURE_HARDWARE_PLAN_H
#define PTK_CAPTURE_HARDWARE_PLAN_H

#include "capture/capture.h"
#include "capture/hardware/clock.h"
#include "capture/hardware/names.h"

/* Each kind of ring exists once for each CPU, or for PT each thread. Sideband
 * has its own, so that a flood of samples costs no mapping. */
enum ptk_ring_kind {
	PTK_RING_SIDEBAND,
	PTK_RING_SAMPLES,
	PTK_RING_PT,
	PTK_RING_TRIGGER,
	PTK_RING_WATCH,
	PTK_RING_KINDS
};

/* One event, to be opened for each thread and CPU. */
struct ptk_channel {
	struct perf_event_attr attr;
	char *name;
	const char *asked;
	enum ptk_ring_kind ring;
	bool is_pt;
	bool leads; /* the next channels that follow are in its group */
	bool follows;
	bool takes_counter; /* of the core, and is neither pinned nor IBS */
	bool batched; /* the CPU may hold many of its records back */
	ptk_numbers cpus; /* empty: all */
};

/* All zero is empty. */
struct ptk_plan {
	PTK_VEC(struct ptk_channel) channels;
	ptk_words notes; /* sentences for the user and for the file */
	struct ptk_capture_clock clock;
	pid_t trial_pid; /* for trials: 0, or -1 for whole CPUs */
	bool pt, per_thread;
	bool data_mappings; /* samples have data addresses */
	bool kernel_code; /* PT traces the kernel */
	bool kernel_branches; /* any sample may hold kernel addresses */
};

/* Returns 0 or -1; free the plan either way. */
int ptk_plan_make(struct ptk_plan *plan, const struct ptk_capture_options *opt,
		  struct ptk_error *err);
void ptk_plan_free(struct ptk_plan *plan);

/* An event that records nothing yet, by the plan's clock, in the layout that
 * every channel's records start with. */
struct perf_event_attr ptk_plan_event(const struct ptk_plan *plan,
				      const struct perf_event_attr *base);

/* The rest is shared by the files that make a plan. */

/* The new channel is valid until the next is added. */
struct ptk_channel *ptk_plan_add(struct ptk_plan *plan, const char *name,
				 const struct perf_event_attr *attr,
				 enum ptk_ring_kind ring);
/* Adds a note, unless it is there. */
void ptk_plan_note(struct ptk_plan *plan, const char *fmt, ...)
	PTK_PRINTF(2, 3);
/* Opens attr on the CPU, behind leader unless that is NULL, and closes it.
 * Returns 0 or the errno. */
int ptk_plan_try(const struct ptk_plan *plan,
		 const struct perf_event_attr *attr,
		 const struct perf_event_attr *leader, int cpu);

/* Adds the channels for one --sample. pt is the event that its records go
 * through, or NULL. Returns 0 or -1. */
int ptk_plan_sampling(struct ptk_plan *plan,
		      const struct ptk_capture_options *opt, const char *asked,
		      const struct perf_event_attr *pt, struct ptk_error *err);

#endif
