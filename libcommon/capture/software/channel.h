/* channel.h - the collector's end of one process's socket and ring. */
#ifndef PTK_CAPTURE_SOFTWARE_CHANNEL_H
#define PTK_CAPTURE_SOFTWARE_CHANNEL_H

#include "base/buf.h"
#include "capture/software/protocol.h"

/* Chooses and calibrates the clock. */
struct ptk_tracer_clock ptk_tracer_clock_start(void);
uint64_t ptk_tracer_clock_read(const struct ptk_tracer_clock *clock);

struct ptk_tracer_channel {
	int socket;
	struct ptk_tracer_ring
		*ring; /* NULL until the process has asked for one */
	/* The process can write to the ring, so these are not read from it. */
	uint64_t size, tail;
	int32_t sender; /* our pid for whoever sent the last request */
};

/* Takes over the socket, on which nothing has been sent yet. */
void ptk_channel_open(struct ptk_tracer_channel *ch, int socket);
void ptk_channel_close(struct ptk_tracer_channel *ch);
/* Whether the process has ended, whatever requests it has left behind. */
bool ptk_channel_has_closed(const struct ptk_tracer_channel *ch);

/* Takes a request without waiting, and sets *fd to the descriptor that came
 * with it, or to -1. Returns 1, 0 if there is none, or -1 once the process has
 * ended. A malformed request has protocol 0. */
int ptk_channel_request(struct ptk_tracer_channel *ch,
			struct ptk_request *request, int *fd);
void ptk_channel_reply(struct ptk_tracer_channel *ch,
		       const struct ptk_reply *reply);
/* Replies with a new ring, in place of the old one. Returns 0 or -1. */
int ptk_channel_give_ring(struct ptk_tracer_channel *ch,
			  const struct ptk_tracer_config *config,
			  struct ptk_error *err);

/* Where the messages that have been sent so far end. */
uint64_t ptk_channel_head(const struct ptk_tracer_channel *ch);
/* Takes the next message before head. payload has room for PTK_MESSAGE_MAX
 * bytes and a NUL. Returns 1, 0 at head, or -1 if the ring is corrupt. */
int ptk_channel_message(struct ptk_tracer_channel *ch, uint64_t head,
			struct ptk_message *message, uint8_t *payload);

/* 0, or a time that watermarks must not pass. Read it before the head. */
uint64_t ptk_channel_hold(const struct ptk_tracer_channel *ch);
/* Asks each thread of the process for a PSB. */
void ptk_channel_resync(struct ptk_tracer_channel *ch);

#endif
