/* taps.c - control and read the events that are open on the buffers. */
#include "capture/hardware/buffers.h"

#include <stdlib.h>

void ptk_buffer_switch(const struct ptk_buffer *buffer, bool on, bool pt_only)
{
	/* PT comes first in its ring, and so goes on last and off first: its
	 * context switches are recorded for as long as it runs. */
	for (size_t i = 0; i < buffer->taps.count; i++) {
		const struct ptk_tap *tap =
			&buffer->taps.at[on ? buffer->taps.count - 1 - i : i];

		if (!tap->channel->follows && (tap->channel->is_pt || !pt_only))
			ptk_kernel_control(tap->fd,
					   on ? PERF_EVENT_IOC_ENABLE :
						PERF_EVENT_IOC_DISABLE,
					   0);
	}
}

/* The count, then perhaps the records lost. */
struct reading {
	uint64_t value, lost;
};

void ptk_buffer_flush_pebs(const struct ptk_buffer *buffer)
{
	struct reading reading;

	/* The kernel has to drain the PEBS buffer to work out the count. */
	for (size_t i = buffer->ended; i < buffer->taps.count; i++)
		if (buffer->taps.at[i].channel->batched)
			ptk_kernel_read(buffer->taps.at[i].fd, &reading,
					sizeof(reading));
}

static uint64_t lost_by(const struct ptk_tap *tap)
{
	struct reading reading;

	return tap->channel->attr.read_format & PTK_FORMAT_LOST &&
			       ptk_kernel_read(tap->fd, &reading,
					       sizeof(reading)) ==
				       sizeof(reading) ?
		       reading.lost :
		       0;
}

uint64_t ptk_buffer_lost(const struct ptk_buffer *buffer)
{
	uint64_t lost = buffer->lost_by_closed;

	for (size_t i = 0; i < buffer->taps.count; i++)
		lost += lost_by(&buffer->taps.at[i]);
	return lost;
}

/* To apply a filter, even an empty one, the kernel stops and starts the event
 * and its inherited copies in one interrupt on their CPU. */
bool ptk_buffer_flush_pt(const struct ptk_buffer *buffer)
{
	for (size_t i = buffer->ended; i < buffer->taps.count; i++) {
		const struct ptk_tap *tap = &buffer->taps.at[i];

		if (tap->channel->is_pt &&
		    ptk_kernel_filter(tap->fd, tap->filter ? tap->filter : "") <
			    0)
			return false;
	}
	return true;
}

static int set_filter(struct ptk_tap *tap, const char *filter)
{
	if (!tap->filter || strcmp(tap->filter, filter) == 0)
		return 0;
	free(tap->filter);
	tap->filter = ptk_strdup(filter);
	return ptk_kernel_filter(tap->fd, filter);
}

int ptk_buffers_set_filter(struct ptk_buffers *b, pid_t pid, const char *filter)
{
	for (size_t i = 0; i < b->all.count; i++) {
		struct ptk_buffer *buffer = b->all.at[i];

		for (size_t j = 0; j < buffer->taps.count; j++)
			if (buffer->taps.at[j].pid == pid &&
			    set_filter(&buffer->taps.at[j], filter) < 0)
				return -1;
	}
	return 0;
}

void ptk_tap_close(const struct ptk_tap *tap)
{
	ptk_kernel_close(tap->fd);
	free(tap->filter);
}

static void remove_tap(struct ptk_buffer *buffer, size_t index)
{
	struct ptk_tap *tap = &buffer->taps.at[index];

	buffer->lost_by_closed += lost_by(tap);
	ptk_tap_close(tap);
	memmove(tap, tap + 1, (--buffer->taps.count - index) * sizeof(*tap));
	buffer->ended -= index < buffer->ended;
	buffer->adopted -= index < buffer->adopted;
}

void ptk_buffers_close_process(struct ptk_buffers *b, pid_t pid)
{
	for (size_t i = 0; i < b->all.count; i++) {
		struct ptk_buffer *buffer = b->all.at[i];

		if (buffer->kind != PTK_RING_PT || buffer->cpu < 0)
			continue;
		for (size_t j = buffer->taps.count; j--;)
			if (buffer->taps.at[j].pid == pid)
				remove_tap(buffer, j);
	}
}
