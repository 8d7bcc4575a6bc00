/* protocol.h - between the tracer in each traced process and the collector.
 *
 * A process has a packet socket and a ring of shared memory. Messages go
 * through the ring, where the collector finds them even if the process sleeps
 * or is killed. Requests go through the socket, and the collector empties the
 * ring before it answers one. The socket closes when the process ends.
 *
 * The tracer has no C library: this header may use only the compiler's own.
 */
#ifndef PTK_CAPTURE_SOFTWARE_PROTOCOL_H
#define PTK_CAPTURE_SOFTWARE_PROTOCOL_H

#include <stdint.h>

/* Both sides must come from one build. */
#define PTK_TRACER_PROTOCOL 4

/* The CBR of a clock that counts nanoseconds: 10 times 100 MHz. */
#define PTK_TRACER_BUS_RATIO 10

/* TSC packets hold nanoseconds. They are scaled from the CPU's counter, which
 * is much cheaper to read than a system call; or, where mult is 0, they are
 * CLOCK_MONOTONIC. */
struct ptk_tracer_clock {
	uint64_t first_tick, first_time;
	uint64_t mult; /* nanoseconds a tick, times 2^32 */
};

static inline uint64_t ptk_tracer_ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

static inline uint64_t ptk_tracer_scale(const struct ptk_tracer_clock *clock)
{
	uint64_t ticks = ptk_tracer_ticks() - clock->first_tick;
	uint64_t low = ticks & UINT32_MAX;

	return clock->first_time + (ticks >> 32) * clock->mult +
	       low * (clock->mult >> 32) +
	       (low * (clock->mult & UINT32_MAX) >> 32);
}

/* Why Valgrind cannot run a program. */
enum ptk_obstacle {
	PTK_OBSTACLE_NONE,
	PTK_OBSTACLE_FOREIGN,
	PTK_OBSTACLE_SANITIZER,
};

/* A null pointer for none. */
static inline const char *ptk_obstacle_text(uint32_t obstacle)
{
	return obstacle == PTK_OBSTACLE_FOREIGN ?
		       "it is not for x86-64" :
	       obstacle == PTK_OBSTACLE_SANITIZER ?
		       "it was built with a sanitizer" :
		       (const char *)0;
}

/* The first thread's stack, for a limit. Valgrind reserves all of it. */
static inline uint64_t ptk_tracer_stack_size(uint64_t limit)
{
	const uint64_t least = (uint64_t)1 << 20, most = (uint64_t)4 << 30;

	return limit < least ? least : limit > most ? most : limit;
}

struct ptk_tracer_config {
	struct ptk_tracer_clock clock;
	/* Unless 0, a call, a return or a jump that can be a tail call comes at
	 * most this many nanoseconds after the last stamp before it. */
	uint32_t stamp_lag;
	uint8_t filtered; /* trace only the ranges that replies select */
	uint8_t nested; /* the process has other ids than the collector sees */
	uint8_t keeps_stacks; /* for snapshots */
};

#define PTK_RING_HEADER 4096

/* The data follow at PTK_RING_HEADER. head and tail only grow. */
struct ptk_tracer_ring {
	struct ptk_tracer_config config;
	uint64_t size; /* of the data; a power of two */
	uint64_t tail;
	/* The collector counts this up to ask each thread for a PSB. */
	uint64_t resync;

	_Alignas(64) uint64_t head;
	/* While it is not 0, a message dated no earlier than this is on its
	 * way. Without it a watermark could overtake that message. */
	uint64_t hold;
};

enum ptk_message_type {
	PTK_MESSAGE_PT, /* packets of the thread's stream */
	PTK_MESSAGE_CODE, /* generated code; value is its address */
	PTK_MESSAGE_THREAD, /* the thread starts; value is its parent */
	PTK_MESSAGE_NAME, /* the thread's new name, with a NUL */
	PTK_MESSAGE_EXIT, /* the thread ends */
	PTK_MESSAGE_EVENT, /* see perf/thread-event-body.h */
	PTK_MESSAGE_CRASH, /* a signal ends the process */
	PTK_MESSAGE_UNTRACED, /* a sentence: an exec leaves the tracer behind */
	PTK_MESSAGE_WARNING, /* a sentence: the tracer changes the program */
};

enum ptk_message_flag {
	PTK_MESSAGE_SYNCED = 1 << 0, /* PT: starts with a PSB */
	PTK_MESSAGE_ON = 1 << 1, /* PT: tracing is on at the end */
};

#define PTK_MESSAGE_MAX (12 << 10)

/* size bytes follow. */
struct ptk_message {
	uint16_t type, flags;
	uint32_t size;
	int32_t tid;
	uint64_t time; /* PT: of the last TSC or CYC packet so far */
	uint64_t value; /* PT: the time at its first packet */
};

enum ptk_request_type {
	/* The ring is filling. This one has no reply. */
	PTK_REQUEST_WAKE,
	/* The ring is full. */
	PTK_REQUEST_DRAIN,
	/* A program starts, with its name in text; or a forked child does.
	 * Either reply carries the descriptor of a new ring. */
	PTK_REQUEST_EXEC,
	PTK_REQUEST_CHILD,
	/* Carries the collector's end of the socket of a child to be. */
	PTK_REQUEST_FORK,
	/* Carries a file that has been mapped as code; text is its path. Once
	 * the reply has come, nothing that happens to the file matters. */
	PTK_REQUEST_MAP,
	/* Which function is at the offset of the file? If that is known, the
	 * reply has one range, of offsets. Only with a stamp_lag. */
	PTK_REQUEST_FUNCTION,
	/* The thread has reached the --trigger symbol. */
	PTK_REQUEST_TRIGGER,
	/* Carries a file that is about to be run. */
	PTK_REQUEST_EXAMINE,
	/* The program has ended; or Valgrind has given up, and ends it. */
	PTK_REQUEST_END,
	PTK_REQUEST_FAILED,
};

/* The packet ends with the NUL of text. */
struct ptk_request {
	uint32_t protocol, type;
	int32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t file; /* from the reply to PTK_REQUEST_MAP */
	char text[4096];
};

#define PTK_REPLY_RANGES 1024

/* The packet ends with the last range. */
struct ptk_reply {
	uint32_t obstacle; /* for PTK_REQUEST_EXAMINE */
	/* The rest is for PTK_REQUEST_MAP. If this is 0, it is no ELF file, and
	 * its code counts as generated. */
	uint32_t is_module;
	uint32_t file; /* the collector's number for it */
	uint32_t count;
	struct ptk_reply_range {
		uint64_t start, size;
		uint64_t is_trigger; /* else it is selected for tracing */
	} ranges[PTK_REPLY_RANGES];
};

#endif
