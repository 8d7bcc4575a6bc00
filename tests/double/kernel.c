/* kernel.c - the calls of capture/hardware/kernel.h. */
#include "double.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MILLISECOND (PTK_SECOND / 1000)

struct machine machine = { .now = START_TIME };

uint64_t setting(const char *name, uint64_t absent)
{
	char key[64];
	const char *value;

	snprintf(key, sizeof(key), "DOUBLE_%s", name);
	value = getenv(key);
	return value ? strtoull(value, NULL, 0) : absent;
}

static const char *root(void)
{
	const char *path = getenv("DOUBLE_ROOT");

	if (!path)
		abort();
	return path;
}

FILE *root_file(const char *name)
{
	char *path = ptk_format("%s/%s", root(), name);
	FILE *file = fopen(path, "ae");

	if (!file)
		abort();
	free(path);
	return file;
}

char *ptk_kernel_path(char *name)
{
	static const char *const ours[] = {
		"/sys",	       "/proc",	       "/dev/cpu",
		"/.dockerenv", "/run/.contai", "/var/run/secrets"
	};

	for (size_t i = 0; i < PTK_COUNT(ours); i++) {
		if (strncmp(name, ours[i], strlen(ours[i])) == 0) {
			char *path = ptk_format("%s%s", root(), name);

			free(name);
			return path;
		}
	}
	return name;
}

bool is_pt(const struct perf_event_attr *attr)
{
	static int64_t type;

	if (!type)
		type = ptk_sysfs_number(10, -1, PTK_PMUS "/intel_pt/type");
	return attr->type == type;
}

bool is_on(const struct event *e)
{
	return e->enabled && (!e->leader || e->leader->enabled);
}

bool sees(const struct event *e, struct place at)
{
	return is_on(e) && e->ring && (e->cpu < 0 || e->cpu == at.cpu) &&
	       (e->pid < 0 || e->attr.inherit || e->pid == at.tid);
}

static struct event *find(int fd)
{
	for (size_t i = 0; i < machine.events.count; i++)
		if (machine.events.at[i]->fd == fd)
			return machine.events.at[i];
	return NULL;
}

static struct event *event_of(int fd)
{
	struct event *e = find(fd);

	if (!e)
		abort();
	return e;
}

static int result(int code)
{
	errno = code;
	return code ? -1 : 0;
}

int ptk_kernel_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
		    int group)
{
	struct event *leader = group < 0 ? NULL : event_of(group), *e;
	static uint64_t ids = 100;

	if (result(refuse_open(attr, pid, cpu, leader)))
		return -1;
	e = PTK_NEW(struct event);
	*e = (struct event){ .attr = *attr,
			     .fd = open("/", O_PATH | O_CLOEXEC),
			     .cpu = cpu,
			     .pid = pid,
			     .id = ids++,
			     .leader = leader,
			     .enabled = !attr->disabled };
	*PTK_PUSH(machine.events) = e;
	return e->fd;
}

void ptk_kernel_close(int fd)
{
	struct event *e = event_of(fd);
	size_t kept = 0;

	for (size_t i = 0; i < machine.events.count; i++) {
		struct event *other = machine.events.at[i];

		if (other->leader == e)
			other->leader = NULL;
		if (other != e)
			machine.events.at[kept++] = other;
	}
	machine.events.count = kept;
	ptk_buf_free(&e->held);
	free(e->filter);
	free(e);
	close(fd);
}

int ptk_kernel_control(int fd, unsigned long request, int value)
{
	struct event *e = event_of(fd);

	if (request == PERF_EVENT_IOC_SET_OUTPUT) {
		if (result(refuse_output(e, event_of(value))))
			return -1;
		e->output = event_of(value);
		e->ring = e->output->ring;
	} else if (request == PERF_EVENT_IOC_ENABLE) {
		e->enabled = true;
		e->enabled_at = e->enabled_at ? e->enabled_at : machine.now;
	} else if (request == PERF_EVENT_IOC_DISABLE) {
		for (size_t i = 0; i < machine.events.count; i++)
			if (machine.events.at[i] == e ||
			    machine.events.at[i]->leader == e)
				pebs_drain(machine.events.at[i]);
		if (is_pt(&e->attr))
			aux_show(e, (struct place){ -1, -1, e->cpu }, 0);
		e->enabled = false;
	} else {
		return result(ENOTTY);
	}
	return 0;
}

int ptk_kernel_id(int fd, uint64_t *id)
{
	*id = event_of(fd)->id;
	return 0;
}

int ptk_kernel_filter(int fd, const char *filter)
{
	struct event *e = event_of(fd);
	FILE *log;

	if (result(refuse_filter(e, filter)))
		return -1;
	/* The kernel stops the event and starts it again. */
	if (is_on(e))
		aux_show(e, (struct place){ -1, -1, e->cpu }, 0);
	if (!*filter || (e->filter && strcmp(e->filter, filter) == 0))
		return 0;
	if (e->filter) {
		log = root_file("log");
		fprintf(log, "new filter %s\n", filter);
		fclose(log);
	}
	free(e->filter);
	e->filter = ptk_strdup(filter);
	return 0;
}

/* A second's worth of each generic event. */
static uint64_t rate(const struct perf_event_attr *attr)
{
	static const uint64_t hardware[] = { 18215142000, 15155790000,
					     149647788,	  14286326,
					     3086984568,  27051306 };
	uint32_t config = (uint32_t)attr->config;

	if (attr->type == PERF_TYPE_HARDWARE && config < PTK_COUNT(hardware))
		return hardware[config];
	return attr->config == PERF_COUNT_SW_TASK_CLOCK ? PTK_SECOND : 1000;
}

ssize_t ptk_kernel_read(int fd, void *data, size_t size)
{
	struct event *e = event_of(fd);
	bool software = e->attr.type == PERF_TYPE_SOFTWARE;
	uint64_t enabled = e->enabled_at ? machine.now - e->enabled_at : 0;
	uint64_t running =
		enabled * (software ? 100 : setting("MULTIPLEX", 100)) / 100;
	uint64_t words[4] = { (uint64_t)((unsigned __int128)rate(&e->attr) *
					 running / PTK_SECOND) };
	size_t count = 1;

	pebs_drain(e);
	words[0] = setting("INSTRUCTIONS", words[0]);
	if (e->attr.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		words[count++] = enabled;
	if (e->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		words[count++] = running;
	if (e->attr.read_format & PTK_FORMAT_LOST)
		words[count++] = e->lost;
	if (size < count * 8)
		return result(ENOSPC);
	memcpy(data, words, count * 8);
	return (ssize_t)count * 8;
}

void *ptk_kernel_map(int fd, size_t size, size_t offset, bool writable)
{
	struct event *e = event_of(fd);
	struct ring *r = &e->own;

	if (result(refuse_map(e, size, offset)))
		return NULL;
	machine.locked += size;
	if (offset) {
		r->aux_size = size;
		r->overwrite = !writable;
		return r->aux = ptk_alloc(size, 1);
	}
	e->ring = r;
	r->size = size - PTK_PAGE;
	r->watermark = e->attr.wakeup_watermark ? e->attr.wakeup_watermark :
						  (uint32_t)r->size / 2;
	r->page = ptk_alloc(size, 1);
	if (!setting("NO_TSC", 0) && !e->attr.use_clockid) {
		r->page->cap_user_time_zero = 1;
		r->page->time_zero = TSC_ZERO;
		r->page->time_mult = 1 << 30;
		r->page->time_shift = 31;
	}
	return r->page;
}

void ptk_kernel_unmap(void *at, size_t size)
{
	for (size_t i = 0; i < machine.events.count; i++) {
		struct event *e = machine.events.at[i];

		if (e->ring && e->ring->page == at)
			e->ring = NULL;
	}
	machine.locked -= size;
	free(at);
}

int ptk_kernel_poll(struct pollfd *fds, size_t count, int milliseconds)
{
	uint64_t until = machine.now + (uint64_t)milliseconds * MILLISECOND;
	struct pollfd *real;
	int ready = 0;

	if (!count) {
		machine.now = until;
		return 0;
	}
	real = ptk_memdup(fds, count * sizeof(*fds));
	for (size_t i = 0; i < count; i++)
		if (find(fds[i].fd))
			real[i].fd = -1;
	/* The real command has long ended, which only shows when this one has.
	 */
	if (!play(until))
		ready = poll(real, count, milliseconds);
	for (size_t i = 0; i < count; i++) {
		struct event *e = find(fds[i].fd);

		fds[i].revents = real[i].revents;
		if (e && e->ring)
			fds[i].revents = e->gone	? POLLHUP :
					 e->ring->woken ? POLLIN :
							  0;
		if (e && e->ring)
			e->ring->woken = false;
	}
	free(real);
	return ready;
}

bool ptk_kernel_visit(int cpu, void (*there)(void *), void *arg)
{
	preempt(cpu);
	if (there)
		there(arg);
	return true;
}

struct ptk_cpuid ptk_kernel_cpuid(uint32_t leaf)
{
	char *text = ptk_sysfs_text("/dev/cpuid/%" PRIx32, leaf), *at = text;
	uint32_t r[4] = { 0 };

	for (size_t i = 0; text && i < PTK_COUNT(r); i++)
		r[i] = (uint32_t)strtoul(at, &at, 16);
	free(text);
	return (struct ptk_cpuid){ r[0], r[1], r[2], r[3] };
}

uint64_t ptk_kernel_tsc(void)
{
	return (machine.now - TSC_ZERO) * 2;
}

uint64_t ptk_kernel_monotonic(void)
{
	return machine.now;
}
