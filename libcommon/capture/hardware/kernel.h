/* kernel.h - every way in which this back end meets the kernel's performance
 * events and the processor.
 *
 * kernel.c holds these calls and nothing else, so that a program which links
 * its own definitions runs the back end against another machine. The tests do.
 * Failures are reported as the system calls report them, through errno.
 */
#ifndef PTK_CAPTURE_HARDWARE_KERNEL_H
#define PTK_CAPTURE_HARDWARE_KERNEL_H

#include "base/buf.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/types.h>

#define PTK_PAGE ((size_t)4096)
/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define PTK_FORMAT_LOST (1U << 4)

/* The descriptor is closed on exec. */
int ptk_kernel_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
		    int group);
void ptk_kernel_close(int fd);
/* An ioctl that takes a number, and the two that take a pointer. */
int ptk_kernel_control(int fd, unsigned long request, int value);
int ptk_kernel_id(int fd, uint64_t *id);
int ptk_kernel_filter(int fd, const char *filter);
ssize_t ptk_kernel_read(int fd, void *data, size_t size);

/* NULL on failure. */
void *ptk_kernel_map(int fd, size_t size, size_t offset, bool writable);
void ptk_kernel_unmap(void *at, size_t size);

int ptk_kernel_poll(struct pollfd *fds, size_t count, int milliseconds);

/* Moves the calling thread to a CPU, which switches out what ran there, and
 * calls there() unless it is NULL. Returns false if the thread may not go. */
bool ptk_kernel_visit(int cpu, void (*there)(void *), void *arg);

struct ptk_cpuid {
	uint32_t eax, ebx, ecx, edx;
};

/* Subleaf 0. All zero where the processor has no such instruction. */
struct ptk_cpuid ptk_kernel_cpuid(uint32_t leaf);
uint64_t ptk_kernel_tsc(void);
/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t ptk_kernel_monotonic(void);

/* Turns the name of a file of the system (/sys, /proc, /dev) into the path
 * to open. Takes over name; the caller frees the result. */
char *ptk_kernel_path(char *name);

/* A disabled event that counts in user mode only. */
static inline struct perf_event_attr ptk_user_event(uint32_t type,
						    uint64_t config)
{
	return (struct perf_event_attr){ .type = type,
					 .size = sizeof(struct perf_event_attr),
					 .config = config,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
}

#endif
