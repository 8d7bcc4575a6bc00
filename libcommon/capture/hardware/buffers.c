#include "capture/hardware/buffers.h"

#include "capture/hardware/filter.h"

#include <errno.h>
#include <stdlib.h>

#define KIB ((size_t)1024)
#define USUAL_AUX (4096 * KIB)
#define LARGEST_AUX (1024 * KIB * KIB)

/* One round of opening. */
struct opening {
	struct ptk_buffers *b;
	bool at_exec;
	struct ptk_finding *found;
	bool out_of_room;
	/* Unless NULL, only PT is opened, where there is none, with this
	 * filter. */
	const char *filter;
	int opened;
};

static void close_buffer(struct ptk_buffer *buffer)
{
	ptk_ring_unmap(&buffer->ring);
	for (size_t i = buffer->taps.count; i--;)
		ptk_tap_close(&buffer->taps.at[i]);
	free(buffer->taps.at);
	free(buffer);
}

void ptk_buffers_remove(struct ptk_buffers *b, size_t index)
{
	close_buffer(b->all.at[index]);
	b->all.count--;
	for (size_t i = index; i < b->all.count; i++)
		b->all.at[i] = b->all.at[i + 1];
}

void ptk_buffers_close(struct ptk_buffers *b)
{
	while (b->all.count)
		close_buffer(b->all.at[--b->all.count]);
	free(b->all.at);
	b->all.at = NULL;
	b->all.room = 0;
}

static bool is_per_thread(const struct ptk_buffers *b,
			  const struct ptk_channel *channel)
{
	return b->plan->per_thread && channel->ring == PTK_RING_PT;
}

/* PT, or an event in its group. */
static bool goes_with_pt(const struct ptk_channel *channel)
{
	return channel->is_pt ||
	       (channel->follows && channel->ring == PTK_RING_PT);
}

/* The attr as it is opened. The kernel maps no ring for an event that is both
 * inherited and on every CPU, hence an event for each CPU. */
static struct perf_event_attr final_attr(const struct opening *o,
					 const struct ptk_channel *channel)
{
	struct perf_event_attr attr = channel->attr;
	const struct ptk_buffers *b = o->b;
	/* A mapping's file is embedded before its process can be gone. */
	bool urgent = channel->ring == PTK_RING_SIDEBAND ||
		      channel->ring == PTK_RING_TRIGGER;

	attr.inherit = !is_per_thread(b, channel);
	attr.inherit_thread =
		attr.inherit && b->filtered && goes_with_pt(channel);
	attr.disabled = !channel->follows;
	attr.enable_on_exec = o->at_exec && !channel->follows;
	attr.wakeup_watermark =
		urgent ? 1 : (uint32_t)(b->size[channel->ring] / 4);
	if (channel->is_pt && !b->snapshot)
		attr.aux_watermark = (uint32_t)(b->aux_size / 4);
	return attr;
}

static struct ptk_buffer *find_buffer(const struct ptk_buffers *b,
				      enum ptk_ring_kind kind, int cpu,
				      pid_t tid)
{
	for (size_t i = b->all.count; i--;) {
		struct ptk_buffer *buffer = b->all.at[i];

		/* A tid can be used again. */
		if (buffer->kind == kind && buffer->cpu == cpu &&
		    (cpu >= 0 || (buffer->tid == tid &&
				  buffer->ended < buffer->taps.count)))
			return buffer;
	}
	return NULL;
}

static struct ptk_buffer *new_buffer(struct opening *o, enum ptk_ring_kind kind,
				     int fd)
{
	struct ptk_buffer *buffer = PTK_NEW(struct ptk_buffer);
	struct ptk_buffers *b = o->b;
	size_t aux = kind == PTK_RING_PT ? b->aux_size : 0;

	if (ptk_ring_map(&buffer->ring, fd, b->size[kind], aux, b->snapshot)) {
		o->out_of_room = errno == EPERM || errno == ENOMEM;
		ptk_diagnose_mapping(errno, b->size[kind] + aux, o->found);
		free(buffer);
		return NULL;
	}
	buffer->kind = kind;
	buffer->pid = buffer->tid = -1;
	*PTK_PUSH(b->all) = buffer;
	return buffer;
}

static int setup_failed(struct opening *o, const char *step)
{
	ptk_finding_set(o->found, "unsupported", "the kernel refuses %s (%s)",
			step, strerror(errno));
	return -1;
}

/* Gives the event its ring. Returns 0 or -1. */
static int connect_tap(struct opening *o, struct ptk_tap tap, pid_t tid,
		       int cpu)
{
	struct ptk_buffer *buffer =
		find_buffer(o->b, tap.channel->ring, cpu, tid);

	if (ptk_kernel_id(tap.fd, &tap.id) < 0)
		return setup_failed(o, "to tell an event's id");
	if (tap.filter && ptk_kernel_filter(tap.fd, tap.filter) < 0)
		return setup_failed(o, "the address filter");
	if (buffer && ptk_kernel_control(tap.fd, PERF_EVENT_IOC_SET_OUTPUT,
					 buffer->taps.at[0].fd) < 0)
		return setup_failed(o, "to let events share a ring");
	if (!buffer && !(buffer = new_buffer(o, tap.channel->ring, tap.fd)))
		return -1;
	buffer->cpu = cpu;
	if (cpu < 0) {
		buffer->pid = tap.pid;
		buffer->tid = tid;
	}
	*PTK_PUSH(buffer->taps) = tap;
	return 0;
}

/* Opens those of the channels that belong on a thread and a CPU. */
static int open_place(struct opening *o, const struct ptk_channel *channels,
		      size_t count, pid_t pid, pid_t tid, int cpu)
{
	int leader = -1;

	for (size_t i = 0; i < count; i++) {
		const struct ptk_channel *c = &channels[i];
		struct perf_event_attr attr = final_attr(o, c);
		struct ptk_tap tap = { .channel = c, .pid = pid };

		if (is_per_thread(o->b, c) != (cpu < 0) ||
		    (o->filter && !goes_with_pt(c)) ||
		    (cpu >= 0 && c->cpus.count &&
		     !ptk_numbers_have(&c->cpus, cpu)))
			continue;
		tap.fd = ptk_kernel_open(&attr, tid, cpu,
					 c->follows ? leader : -1);
		/* A thread that has inherited PT cannot have it twice. */
		if (tap.fd < 0 &&
		    (errno == ESRCH || (errno == EBUSY && o->filter)))
			return 0;
		if (tap.fd < 0) {
			ptk_diagnose_refusal(&attr, tid, errno, o->found);
			return -1;
		}
		if (c->is_pt && o->b->filtered)
			tap.filter = ptk_strdup(o->filter ? o->filter :
							    PTK_FILTER_NOTHING);
		if (connect_tap(o, tap, tid, cpu)) {
			ptk_tap_close(&tap);
			return -1;
		}
		o->opened++;
		if (c->leads)
			leader = tap.fd;
	}
	return 0;
}

static int open_target(struct opening *o, const struct ptk_channel *channels,
		       size_t count, const struct ptk_target *t)
{
	for (size_t i = 0; i < t->threads.count; i++) {
		pid_t tid = t->threads.at[i];

		for (size_t j = 0; j < t->cpus.count; j++)
			if (open_place(o, channels, count, t->pid, tid,
				       t->cpus.at[j]))
				return -1;
		if (open_place(o, channels, count, t->pid, tid, -1))
			return -1;
	}
	return 0;
}

int ptk_buffers_add_thread(struct ptk_buffers *b, pid_t pid, pid_t tid,
			   struct ptk_finding *found)
{
	struct opening o = { .b = b, .found = found };

	return open_place(&o, b->plan->channels.at, b->plan->channels.count,
			  pid, tid, -1);
}

int ptk_buffers_add_channel(struct ptk_buffers *b,
			    const struct ptk_channel *channel,
			    const struct ptk_target *target,
			    struct ptk_finding *found)
{
	struct opening o = { .b = b,
			     .at_exec = target->at_exec,
			     .found = found };

	return open_target(&o, channel, 1, target);
}

int ptk_buffers_add_pt(struct ptk_buffers *b, const struct ptk_target *target,
		       const char *filter, struct ptk_finding *found)
{
	struct opening o = { .b = b, .found = found, .filter = filter };

	return open_target(&o, b->plan->channels.at, b->plan->channels.count,
			   target) ?
		       -1 :
		       o.opened;
}

static size_t power_of_two_from(size_t size)
{
	size_t power = PTK_RING_LEAST;

	while (power < size)
		power *= 2;
	return power;
}

/* The bytes of stack in a sample, at most. */
static size_t stack_bytes(const struct ptk_plan *plan)
{
	size_t most = 0;

	for (size_t i = 0; i < plan->channels.count; i++)
		most = PTK_MAX(most,
			       plan->channels.at[i].attr.sample_stack_user);
	return most;
}

static void choose_sizes(struct ptk_buffers *b, uint64_t aux_size)
{
	const size_t usual[PTK_RING_KINDS] = {
		[PTK_RING_SIDEBAND] = 256 * KIB,
		[PTK_RING_SAMPLES] = (stack_bytes(b->plan) ? 4096 : 512) * KIB,
		[PTK_RING_PT] = 256 * KIB,
	};

	for (size_t i = 0; i < b->plan->channels.count; i++) {
		enum ptk_ring_kind kind = b->plan->channels.at[i].ring;

		b->size[kind] = usual[kind];
	}
	b->size[PTK_RING_TRIGGER] = PTK_PAGE;
	if (b->plan->pt)
		b->aux_size = power_of_two_from(
			aux_size ? PTK_MIN(aux_size, LARGEST_AUX) : USUAL_AUX);
}

/* Halves the buffer that is furthest above its least size. */
static bool shrink(struct ptk_buffers *b)
{
	const struct {
		size_t *size, least, weight;
	} parts[] = {
		{ &b->size[PTK_RING_SIDEBAND], PTK_RING_LEAST, 4 },
		{ &b->size[PTK_RING_PT], PTK_RING_LEAST, 4 },
		{ &b->size[PTK_RING_SAMPLES],
		  power_of_two_from(2 * stack_bytes(b->plan) + PTK_PAGE), 1 },
		{ &b->aux_size, PTK_RING_LEAST, 1 },
	};
	size_t *largest = NULL, most = 0;

	for (size_t i = 0; i < PTK_COUNT(parts); i++) {
		size_t size = *parts[i].size;

		if (size > parts[i].least && size * parts[i].weight > most) {
			most = size * parts[i].weight;
			largest = parts[i].size;
		}
	}
	if (largest)
		*largest /= 2;
	return largest;
}

int ptk_buffers_open(struct ptk_buffers *b, const struct ptk_target *target,
		     uint64_t aux_size, struct ptk_error *err)
{
	struct ptk_plan *plan = b->plan;
	struct ptk_finding found;
	struct opening o = { .b = b,
			     .at_exec = target->at_exec,
			     .found = &found };

	choose_sizes(b, aux_size);
	while (b->smallest && shrink(b))
		;
	/* What is left of the limit depends on this user's other recordings, so
	 * only the kernel can tell. */
	while (open_target(&o, plan->channels.at, plan->channels.count,
			   target)) {
		ptk_buffers_close(b);
		if (!o.out_of_room || !shrink(b))
			return ptk_finding_error(&found, "cannot record", err);
		o.out_of_room = false;
	}
	if (plan->pt && b->aux_size < (aux_size ? aux_size : USUAL_AUX / 4))
		ptk_plan_note(
			plan,
			"each PT buffer has only %zu KiB, to fit the limit "
			"on locked memory (ulimit -l)",
			b->aux_size / KIB);
	for (size_t i = 0; i < plan->channels.count; i++)
		plan->channels.at[i].attr =
			final_attr(&o, &plan->channels.at[i]);
	return 0;
}
