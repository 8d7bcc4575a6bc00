/* pt-split.h - cut one thread's or one CPU's PT bytes into jobs. */
#ifndef PTK_DECODE_PT_SPLIT_H
#define PTK_DECODE_PT_SPLIT_H

#include "decode/job-pool.h"

/* Set s, number and stamp; the rest starts as zero. */
struct ptk_stream {
	struct ptk_session *s;
	uint32_t number;
	struct ptk_stamp stamp;

	struct ptk_job *first, *last;
	uint64_t jobs_made;
	uint64_t time; /* of the last PSB */

	/* What no job has yet. If synced, it starts with a PSB. */
	struct ptk_buf bytes;
	uint64_t position;
	bool synced;
	size_t searched; /* no other PSB starts before this */
	size_t resume; /* see struct ptk_period */
	bool led; /* a period leads into this one */
	bool idle; /* nothing in it holds up other streams */
	bool grown; /* since idle was found */
	bool ended; /* the last chunk was flagged LAST */
	bool broken; /* there has been a hole or an end */
	bool skipped; /* there is more than timing before the first PSB */
};

/* Takes a loaded PT chunk. */
void ptk_stream_add(struct ptk_stream *st, const struct ptk_chunk *chunk);
/* No bytes continue those so far. */
void ptk_stream_end(struct ptk_stream *st);
/* If tracing stopped before the watermark, makes a job of the flow so far. */
void ptk_stream_settle(struct ptk_stream *st, uint64_t watermark);

#endif
