/* kernel.c - the real kernel and the real processor. */
#include "capture/hardware/kernel.h"

#include "cli/cli.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

int ptk_kernel_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
		    int group)
{
	/* The kernel writes to the size field when it finds it too large. */
	struct perf_event_attr copy = *attr;

	return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, group,
			    PERF_FLAG_FD_CLOEXEC);
}

void ptk_kernel_close(int fd)
{
	close(fd);
}

int ptk_kernel_control(int fd, unsigned long request, int value)
{
	return ioctl(fd, request, (long)value);
}

int ptk_kernel_id(int fd, uint64_t *id)
{
	return ioctl(fd, PERF_EVENT_IOC_ID, id);
}

int ptk_kernel_filter(int fd, const char *filter)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter);
}

ssize_t ptk_kernel_read(int fd, void *data, size_t size)
{
	return read(fd, data, size);
}

void *ptk_kernel_map(int fd, size_t size, size_t offset, bool writable)
{
	void *at = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0),
			MAP_SHARED, fd, (off_t)offset);

	return at == MAP_FAILED ? NULL : at;
}

void ptk_kernel_unmap(void *at, size_t size)
{
	munmap(at, size);
}

int ptk_kernel_poll(struct pollfd *fds, size_t count, int milliseconds)
{
	return poll(fds, count, milliseconds);
}

bool ptk_kernel_visit(int cpu, void (*there)(void *), void *arg)
{
	cpu_set_t home, away;

	if (cpu < 0 || cpu >= CPU_SETSIZE ||
	    sched_getaffinity(0, sizeof(home), &home))
		return false;
	CPU_ZERO(&away);
	CPU_SET((size_t)cpu, &away);
	if (sched_setaffinity(0, sizeof(away), &away))
		return false;
	if (there)
		there(arg);
	sched_setaffinity(0, sizeof(home), &home);
	return true;
}

struct ptk_cpuid ptk_kernel_cpuid(uint32_t leaf)
{
	struct ptk_cpuid r = { 0 };

#ifdef __x86_64__
	__cpuid_count(leaf, 0, r.eax, r.ebx, r.ecx, r.edx);
#else
	(void)leaf;
#endif
	return r;
}

uint64_t ptk_kernel_tsc(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

uint64_t ptk_kernel_monotonic(void)
{
	return ptk_cli_now();
}

char *ptk_kernel_path(char *name)
{
	return name;
}
