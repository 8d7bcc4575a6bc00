/* thread-event.h - sideband records of ptkit's own, for what the kernel's do
 * not say: system calls, signals, exit statuses and saved stacks. */
#ifndef PTK_PERF_THREAD_EVENT_H
#define PTK_PERF_THREAD_EVENT_H

#include "perf/sample.h"
#include "perf/thread-event-body.h"

/* The last type that has a trailer. It is ours only with the synthetic id. */
#define PTK_RECORD_THREAD_EVENT 63

struct ptk_thread_event {
	struct ptk_thread_event_body body;
	struct ptk_words frames;
};

/* Appends a record with rec's time and ids. body includes the frames. */
void ptk_thread_event_put(struct ptk_buf *out, const struct ptk_record *rec,
			  struct ptk_str body);
/* Returns false if the record is no thread event. */
bool ptk_thread_event_get(const struct ptk_record *rec,
			  struct ptk_thread_event *event);

/* Names as on Linux for x86-64. What has no name is given as its number. */
struct ptk_short_name {
	char text[32];
};

struct ptk_short_name ptk_syscall_name(int32_t number);
struct ptk_short_name ptk_signal_name(int32_t number);
/* Of a signal's si_code. */
struct ptk_short_name ptk_signal_code_name(int32_t number, int32_t code);

#endif
