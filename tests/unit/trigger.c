/* trigger.c - arm --trigger on this process, with the real kernel's
 * breakpoints, and print how many of seven calls it saw. */
#include "capture/hardware/trigger.h"

#include "capture/hardware/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct arming {
	struct ptk_trigger *trigger;
	struct ptk_buffers buffers;
	ptk_numbers cpus;
	struct ptk_error err;
};

static __attribute__((noinline)) void watched(void)
{
	__asm__ volatile("");
}

static int show(void *arg, const struct ptk_record *rec)
{
	struct arming *a = arg;
	int fd, rc;

	if (rec->type != PERF_RECORD_MMAP2 ||
	    !ptk_mapping_is_file_code(&rec->mmap))
		return 0;
	fd = ptk_mapping_open(&rec->mmap);
	rc = ptk_trigger_show(a->trigger, &a->buffers, &a->cpus, fd, &rec->mmap,
			      &a->err);
	close(fd);
	return rc;
}

static unsigned count_hits(const struct ptk_buffers *b)
{
	const struct perf_event_header *header;
	unsigned hits = 0;

	for (size_t i = 0; i < b->all.count; i++)
		ptk_buffer_switch(b->all.at[i], true, false);
	for (int i = 0; i < 7; i++)
		watched();
	for (size_t i = 0; i < b->all.count; i++) {
		ptk_ring_begin(&b->all.at[i]->ring);
		while ((header = ptk_ring_next(&b->all.at[i]->ring)))
			hits += header->type == PERF_RECORD_SAMPLE;
	}
	return hits;
}

int main(void)
{
	struct ptk_plan plan = { 0 };
	struct arming a = { .trigger = ptk_trigger_new("watched", NULL),
			    .buffers = { .plan = &plan,
					 .size[PTK_RING_TRIGGER] = PTK_PAGE } };
	int rc;

	ptk_sysfs_online_cpus(&a.cpus);
	rc = ptk_process_describe(getpid(), PTK_NO_TIME, false, show, &a);
	if (rc)
		puts(a.err.text);
	else
		printf("%u\n", count_hits(&a.buffers));
	ptk_buffers_close(&a.buffers);
	ptk_trigger_free(a.trigger);
	free(a.cpus.at);
	return rc != 0;
}
