/* collector.h - gathers what the tracers of a command and its descendants
 * report, and dates and stores it. */
#ifndef PTK_CAPTURE_SOFTWARE_COLLECTOR_H
#define PTK_CAPTURE_SOFTWARE_COLLECTOR_H

#include "capture/capture.h"

struct ptk_collector;

/* Takes over socket, whose other end the command's tracer has. Returns NULL on
 * failure. */
struct ptk_collector *ptk_collector_new(struct ptk_capture *cap, int socket,
					struct ptk_error *err);
/* Processes that are left run on untraced. */
void ptk_collector_free(struct ptk_collector *c);

/* The functions below report nothing. This one returns -1, with the cause, if
 * any has failed. */
int ptk_collector_check(const struct ptk_collector *c, struct ptk_error *err);

/* Readable (POLLIN) when ptk_collector_serve has work. */
int ptk_collector_fd(const struct ptk_collector *c);
/* Answers the processes that wait. Never blocks on one. */
void ptk_collector_serve(struct ptk_collector *c);

/* Writes what has come so far, unless that is held for snapshots. */
void ptk_collector_flush(struct ptk_collector *c);
void ptk_collector_mark(struct ptk_collector *c, const char *text);
/* As ptk_output_warning. */
void ptk_collector_warning(struct ptk_collector *c, const char *text);
/* Only with --snapshot. text labels it. */
void ptk_collector_snapshot(struct ptk_collector *c, const char *text);

/* The clock of all the times that it writes. */
const struct ptk_tracer_clock *ptk_collector_clock(
	const struct ptk_collector *c);
/* Whether a tracer has ever been heard from. */
bool ptk_collector_started(const struct ptk_collector *c);
/* The command has ended: writes the rest, and warns of what is missing. It
 * counts as a failure if a tracer has given up. */
void ptk_collector_finish(struct ptk_collector *c);

#endif
