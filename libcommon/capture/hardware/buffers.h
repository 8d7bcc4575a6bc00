/* buffers.h - open a plan's events on the threads and CPUs, and give them rings
 * that fit the limit on locked memory. */
#ifndef PTK_CAPTURE_HARDWARE_BUFFERS_H
#define PTK_CAPTURE_HARDWARE_BUFFERS_H

#include "capture/hardware/diagnose.h"
#include "capture/hardware/plan.h"
#include "capture/hardware/ring.h"

/* What is recorded. */
struct ptk_target {
	pid_t pid; /* -1: whole CPUs */
	bool at_exec; /* it is about to exec, which starts the events */
	ptk_numbers threads; /* for whole CPUs, only -1 */
	ptk_numbers cpus;
};

/* A channel, open on one thread and CPU. */
struct ptk_tap {
	const struct ptk_channel *channel;
	pid_t pid;
	int fd;
	uint64_t id;
	char *filter; /* of a PT event, or NULL */
};

/* A ring and the events that write to it. */
struct ptk_buffer {
	enum ptk_ring_kind kind;
	int cpu; /* -1: it follows one thread */
	pid_t pid, tid; /* -1 unless it does */
	struct ptk_ring ring;
	PTK_VEC(struct ptk_tap) taps;
	size_t ended; /* taps at the front whose threads have all gone */

	/* For the reader. */
	size_t adopted; /* taps at the front that the file knows of */
	struct ptk_aux_stream *stream;
	uint64_t latest; /* the time of the last record */
	uint64_t lost_seen, lost_told;
	uint64_t lost_by_closed; /* taps */
	uint64_t throttles, first_throttle; /* those not yet told, and when */
	bool crowded; /* it was over half full when it last held records */
};

/* Set the first four fields, and leave the rest zero. */
struct ptk_buffers {
	struct ptk_plan *plan;
	bool snapshot;
	bool smallest; /* for a trial: start from the least sizes */
	bool filtered; /* PT events trace nothing until they get a filter */
	PTK_VEC(struct ptk_buffer *) all;
	size_t size[PTK_RING_KINDS], aux_size;
};

/* Opens every channel, disabled. aux_size is a wish, or 0; a note in the plan
 * says if less was granted. Returns 0 or -1. */
int ptk_buffers_open(struct ptk_buffers *b, const struct ptk_target *target,
		     uint64_t aux_size, struct ptk_error *err);
void ptk_buffers_close(struct ptk_buffers *b);
/* Closes all.at[index] and takes it off the list. */
void ptk_buffers_remove(struct ptk_buffers *b, size_t index);

/* Each opens more events, disabled, and returns 0, or -1 with the finding. A
 * thread that has gone is no failure. */

/* The PT of a new thread, where that is recorded per thread. */
int ptk_buffers_add_thread(struct ptk_buffers *b, pid_t pid, pid_t tid,
			   struct ptk_finding *found);
/* A channel that is not in the plan, and that outlives the buffers. */
int ptk_buffers_add_channel(struct ptk_buffers *b,
			    const struct ptk_channel *channel,
			    const struct ptk_target *target,
			    struct ptk_finding *found);

/* For filtered PT, which a process's children do not inherit. */

/* Opens it, disabled, where the threads have none. Returns how many events that
 * took, or -1 with the finding. */
int ptk_buffers_add_pt(struct ptk_buffers *b, const struct ptk_target *target,
		       const char *filter, struct ptk_finding *found);
/* Returns 0, or -1 and errno. */
int ptk_buffers_set_filter(struct ptk_buffers *b, pid_t pid,
			   const char *filter);
/* Closes the events of a process that has ended, in the CPUs' buffers. */
void ptk_buffers_close_process(struct ptk_buffers *b, pid_t pid);

/* Makes the kernel show the trace that the CPU has written so far, and loses
 * none. Returns false if it cannot be done this way. */
bool ptk_buffer_flush_pt(const struct ptk_buffer *buffer);
void ptk_tap_close(const struct ptk_tap *tap);
/* Turns a buffer's events on or off; with pt_only, just its PT events. */
void ptk_buffer_switch(const struct ptk_buffer *buffer, bool on, bool pt_only);
/* Makes the CPUs hand over the PEBS records that they have collected. */
void ptk_buffer_flush_pebs(const struct ptk_buffer *buffer);
/* The records lost so far, if the kernel counts them; else 0. */
uint64_t ptk_buffer_lost(const struct ptk_buffer *buffer);

#endif
