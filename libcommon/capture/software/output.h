/* output.h - what the tracers report, as chunks of the container. */
#ifndef PTK_CAPTURE_SOFTWARE_OUTPUT_H
#define PTK_CAPTURE_SOFTWARE_OUTPUT_H

#include "capture/capture.h"
#include "capture/software/protocol.h"
#include "perf/thread-event.h"

/* An image is one process between two of fork, exec and exit. Unlike a pid, its
 * number is never used again. */

/* Some packets of one thread. */
struct ptk_pt_piece {
	uint32_t image;
	int32_t pid;
	struct ptk_message message;
	const uint8_t *data;
};

/* One record: MMAP2, COMM, FORK, EXIT or a thread event. */
struct ptk_sideband {
	uint32_t image;
	struct ptk_record record; /* a mapping's path lasts for the capture */
	char name[16]; /* of a COMM */
	const uint8_t *code; /* NULL, or the bytes of a mapping with no file */
	struct ptk_str event; /* the body of a thread event; else empty */
};

struct ptk_output;

struct ptk_output *ptk_output_new(struct ptk_capture *cap);
void ptk_output_free(struct ptk_output *o);

/* The functions below report nothing. After the first failure they do nothing,
 * and this one returns -1 with the cause. */
int ptk_output_check(const struct ptk_output *o, struct ptk_error *err);

/* A thread's stream starts with its first piece that is SYNCED. */
void ptk_output_piece(struct ptk_output *o, const struct ptk_pt_piece *piece);
void ptk_output_sideband(struct ptk_output *o, const struct ptk_sideband *s);

/* Ends one thread's stream, or all. */
void ptk_output_end(struct ptk_output *o, uint32_t image, int32_t tid);
void ptk_output_end_all(struct ptk_output *o);

void ptk_output_mark(struct ptk_output *o, uint64_t time, bool snapshot,
		     const char *text);
/* It is dated no earlier than the last watermark. */
void ptk_output_loss(struct ptk_output *o, uint64_t time, int32_t pid,
		     int32_t tid, const char *text);
/* Says how the tracer has changed the program: to the user, and as a note in
 * the file. A text that has been said before is not said again. */
void ptk_output_warning(struct ptk_output *o, const char *text);

/* Writes all that is pending, and a watermark. */
void ptk_output_flush(struct ptk_output *o, uint64_t watermark);
/* Whether so much has come since the last flush that readers need another. */
bool ptk_output_is_due(const struct ptk_output *o);

#endif
