/* thread-event-body.h - the bytes of a thread event: a system call, a signal,
 * an ending or a saved stack. formats/container.md specifies them.
 *
 * The tracer has no C library: this header may use only the compiler's own.
 */
#ifndef PTK_PERF_THREAD_EVENT_BODY_H
#define PTK_PERF_THREAD_EVENT_BODY_H

#include <stdint.h>

enum ptk_thread_event_kind {
	PTK_THREAD_SYSCALL = 1, /* it is about to make the call of number */
	PTK_THREAD_SIGNAL = 2, /* the signal of number strikes at ip */
	PTK_THREAD_ENDING =
		3, /* number is the status, or with FATAL a signal */
	PTK_THREAD_STACK =
		4, /* it is at ip; in the call of number, unless -1 */
	/* It has made the call of number, which returns to ip. No such event is
	 * missing since the time in value. */
	PTK_THREAD_ENTERED = 5,
};

enum ptk_thread_event_flag {
	PTK_THREAD_FATAL = 1 << 0, /* the signal ends the process */
	PTK_THREAD_FAULT = 1 << 1, /* SIGNAL: value is the fault's address */
	PTK_THREAD_ALONE = 1 << 2, /* ENDING: it ends only this thread */
	PTK_THREAD_PARTIAL = 1 << 3, /* STACK: outer frames are not known */
	PTK_THREAD_RUNNING = 1 << 4, /* STACK: tracing is on */
	PTK_THREAD_WAITED = 1 << 5, /* ENDING: only the wait status tells */
};

/* On a frame: a signal struck at this address, so it follows no call. */
#define PTK_FRAME_INTERRUPTED ((uint64_t)1 << 63)

/* A stack's return addresses follow it, the outermost first. Of a deep one,
 * value frames are left out after the first code. An ip of 0 says that the
 * stack is not known. */
struct ptk_thread_event_body {
	uint32_t kind, flags;
	int32_t number, code; /* SIGNAL: code is si_code */
	uint64_t ip, value;
};

#endif
