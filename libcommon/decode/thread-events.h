/* thread-events.h - system calls, signals and endings, as the sideband tells of
 * them. */
#ifndef PTK_DECODE_THREAD_EVENTS_H
#define PTK_DECODE_THREAD_EVENTS_H

#include "decode/session.h"
#include "perf/thread-event.h"

/* Takes an event, at its turn in time. */
void ptk_session_thread_event(struct ptk_session *s,
			      const struct ptk_stamp *stamp,
			      const struct ptk_thread_event_body *body);

/* To be called for each run of steps, in order; it may move *end back. Returns
 * the name of the system call that ends the run, or NULL. The name lasts until
 * the thread's next event. */
const char *ptk_session_run_syscall(struct ptk_session *s,
				    const struct ptk_stamp *stamp,
				    const uint64_t *event,
				    const uint64_t **end);
/* The system call that the thread has made and not returned from, or NULL. */
const char *ptk_session_syscall(const struct ptk_session *s, int32_t tid);

/* Whether the recording says that the thread's stack is of no interest at its
 * exit: it ended alone, or a signal has been reported. */
bool ptk_session_exit_is_explained(const struct ptk_session *s, int32_t tid);
/* Adds status= or signal= to the record of an exit, if either is known. */
void ptk_session_tag_exit(const struct ptk_session *s,
			  struct ptk_trace_record *rec);
void ptk_session_forget_thread(struct ptk_session *s, int32_t tid);

/* Where an address of the stamp's process lay at its time. */
struct ptk_place ptk_session_place(const struct ptk_session *s,
				   const struct ptk_stamp *stamp,
				   uint64_t address);

#endif
