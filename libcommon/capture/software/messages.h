/* messages.h - the collector's state, and how the tracers' messages become
 * trace and sideband. Only collector.c and messages.c include this. */
#ifndef PTK_CAPTURE_SOFTWARE_MESSAGES_H
#define PTK_CAPTURE_SOFTWARE_MESSAGES_H

#include "base/table.h"
#include "capture/hardware/jit-maps.h"
#include "capture/jit-dumps.h"
#include "capture/software/channel.h"
#include "capture/software/files.h"
#include "capture/software/thread-ids.h"
#include "capture/software/snapshot-ring.h"

struct ptk_traced_thread {
	int32_t tid;
	bool on; /* tracing was, at the end of its last piece */
};

struct ptk_traced_process {
	struct ptk_tracer_channel channel;
	uint32_t image;
	int32_t pid; /* 0 until it has reported */
	struct ptk_thread_ids ids;
	struct ptk_map threads; /* by tid */
	bool crashed;
	bool exiting; /* it has said so, and will send no more */
	int32_t parent_pid, parent_tid;
	uint64_t fork_time; /* until the child has reported */
};

struct ptk_collector {
	struct ptk_capture *cap;
	struct ptk_tracer_config config;
	struct ptk_output *out;
	struct ptk_snapshot_ring *ring; /* NULL without --snapshot */
	struct ptk_files *files;
	struct ptk_jit_maps jit_maps;
	struct ptk_jit_dumps jit_dumps;

	int epoll;
	PTK_VEC(struct ptk_traced_process *) processes;
	uint32_t images;
	struct ptk_table untraced; /* the warnings of that kind so far */
	int32_t given_up; /* the first process whose tracer has, or 0 */
	bool started, any_trace, triggered;
	int failed;
	struct ptk_error error;

	struct ptk_request request;
	struct ptk_reply reply;
	uint8_t payload[PTK_MESSAGE_MAX + 1];
};

static inline uint64_t ptk_collector_now(const struct ptk_collector *c)
{
	return ptk_tracer_clock_read(&c->config.clock);
}

/* Each of these three writes one sideband record. */
void ptk_messages_task(struct ptk_collector *c,
		       const struct ptk_traced_process *p, uint32_t type,
		       int32_t tid, int32_t parent_tid, uint64_t time);
void ptk_messages_name(struct ptk_collector *c,
		       const struct ptk_traced_process *p, int32_t tid,
		       const char *name, bool exec, uint64_t time);
/* map has all but the process. code is NULL for a file. */
void ptk_messages_mapping(struct ptk_collector *c,
			  const struct ptk_traced_process *p,
			  const struct ptk_mmap *map, const uint8_t *code,
			  uint64_t time);

/* Adds the thread if it is new. */
struct ptk_traced_thread *ptk_messages_thread(struct ptk_traced_process *p,
					      int32_t tid);
/* Asks every thread for a PSB. */
void ptk_messages_resync(struct ptk_collector *c);

/* Takes the messages that one process, or each, has sent so far. */
void ptk_messages_drain(struct ptk_collector *c, struct ptk_traced_process *p);
/* Returns a time before which nothing more will come. */
uint64_t ptk_messages_drain_all(struct ptk_collector *c);

/* Ends what the tracer had no chance to. The thread numbered survivor goes on
 * in another program. */
void ptk_messages_end_image(struct ptk_collector *c,
			    struct ptk_traced_process *p, int32_t survivor);

#endif
