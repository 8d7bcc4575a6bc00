/* requests.h - what a program in the guest can ask of the emulated CPU. */
#ifndef PTK_TESTS_GUEST_REQUESTS_H
#define PTK_TESTS_GUEST_REQUESTS_H

/* NOPs that no compiler emits. PT's packets are dropped from the first to the
 * second, as when the CPU's internal buffer overflows. */
#define OVERFLOW_BEGINS 0x0f, 0x1f, 0x84, 0x00, 0x50, 0x54, 0x4b, 0x01
#define OVERFLOW_ENDS 0x0f, 0x1f, 0x84, 0x00, 0x50, 0x54, 0x4b, 0x02

/* Watching every load and store would slow the whole guest, so they are events
 * only in code that is linked to run in this range. */
#define MEMORY_EVENTS_START 0x70000000
#define MEMORY_EVENTS_SIZE 0x100000

#endif
