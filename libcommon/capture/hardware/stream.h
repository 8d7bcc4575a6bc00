/* stream.h - from one AUX buffer to PT chunks, cut at PSBs. */
#ifndef PTK_CAPTURE_HARDWARE_STREAM_H
#define PTK_CAPTURE_HARDWARE_STREAM_H

#include "base/table.h"
#include "capture/hardware/buffers.h"
#include "text/put.h"

struct ptk_aux_stream {
	struct ptk_writer *writer;
	const struct ptk_capture_clock *clock;
	struct ptk_chunk next; /* its identity, position and earliest time */
	struct ptk_buf bytes; /* taken from the ring and not yet written */
	bool open; /* the last chunk was not LAST */

	/* The kernel shows what the CPU has written only at an interrupt or
	 * when the event stops. The reader keeps these. */
	pid_t running_tid; /* 0: the event is on no CPU */
	int running_cpu;
	uint64_t shown; /* no trace from before this time is still hidden */
	unsigned restarts; /* how many more times to turn the event on again */

	/* For snapshots. */
	uint64_t old_head;
	struct ptk_buf old_bytes; /* those before old_head, at the last one */
	struct ptk_buf switches; /* the newest: each a stamp and a record */
	uint64_t switches_from; /* those before this time were dropped */
	struct ptk_map dropped; /* the stamp of each tid's last such switch */
};

struct ptk_aux_stream *ptk_stream_new(struct ptk_writer *w,
				      const struct ptk_capture_clock *clock,
				      const struct ptk_buffer *buffer,
				      uint32_t number);
void ptk_stream_free(struct ptk_aux_stream *s);

enum ptk_stream_write {
	PTK_STREAM_FULL_CHUNKS, /* and keep the rest */
	PTK_STREAM_ALL,
	PTK_STREAM_LAST, /* all, and what follows does not continue it */
};

/* Writes s->bytes. Each of these returns 0 or -1. */
int ptk_stream_write(struct ptk_aux_stream *s, enum ptk_stream_write how,
		     struct ptk_error *err);
/* The time of the PSB at an offset in s->bytes, or PTK_NO_TIME. */
uint64_t ptk_stream_psb_time(const struct ptk_aux_stream *s, size_t offset);

struct ptk_snapshot_switch {
	struct ptk_stamp stamp;
	bool traced; /* its CPU's ring reaches back to it */
};

/* What the CPUs' rings hold at a snapshot; all zero is empty. */
struct ptk_snapshot_extent {
	uint64_t whole_from; /* where the last of them begins */
	/* The context switches since the snapshot before. */
	PTK_VEC(struct ptk_snapshot_switch) switches;
};

/* Keeps a context switch for a snapshot that may need it. */
void ptk_snapshot_keep(struct ptk_aux_stream *s, const struct ptk_record *rec);
/* Writes what a stopped overwriting buffer has gained since its last
 * snapshot, from the first PSB on, and adds to extent. */
int ptk_snapshot_write(struct ptk_aux_stream *s, const struct ptk_ring *ring,
		       struct ptk_snapshot_extent *extent,
		       struct ptk_error *err);

#endif
