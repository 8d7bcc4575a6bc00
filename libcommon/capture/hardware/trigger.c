#include "capture/hardware/trigger.h"

#include "capture/only.h"

#include <linux/hw_breakpoint.h>
#include <stdlib.h>

struct ptk_trigger {
	struct ptk_selector selector;
	struct ptk_table armed; /* a process and an address: its channel */
};

struct ptk_trigger *ptk_trigger_new(const char *text, const char *command_path)
{
	struct ptk_trigger *t = PTK_NEW(struct ptk_trigger);

	ptk_selector_init(&t->selector, text, true, command_path);
	return t;
}

void ptk_trigger_free(struct ptk_trigger *t)
{
	if (!t)
		return;
	ptk_selector_clear(&t->selector);
	ptk_table_clear(&t->armed);
	free(t);
}

static struct perf_event_attr breakpoint(const struct ptk_plan *plan,
					 uint64_t address)
{
	struct perf_event_attr attr = ptk_user_event(PERF_TYPE_BREAKPOINT, 0);

	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = address;
	attr.bp_len = sizeof(long);
	attr.sample_period = 1;
	/* In the next program, something else is at this address. */
	attr.remove_on_exec = 1;
	if (ptk_event_try(&attr, 0, -1, -1))
		attr.remove_on_exec = 0;
	return ptk_plan_event(plan, &attr);
}

static int arm(struct ptk_trigger *t, struct ptk_buffers *b,
	       const ptk_numbers *cpus, pid_t pid, uint64_t address,
	       struct ptk_error *err)
{
	struct ptk_target target = { .pid = pid, .cpus = *cpus };
	uint64_t key[] = { (uint64_t)pid, address };
	struct ptk_finding found;
	bool added;
	struct ptk_channel *channel = ptk_table_put(&t->armed, key, sizeof(key),
						    sizeof(*channel), &added);
	int rc;

	if (!added)
		return 0;
	channel->attr = breakpoint(b->plan, address);
	channel->ring = PTK_RING_TRIGGER;
	ptk_sysfs_list_numbers(&target.threads, "/proc/%d/task", pid);
	rc = ptk_buffers_add_channel(b, channel, &target, &found);
	free(target.threads.at);
	return rc ? ptk_finding_error(
			    &found, "--trigger cannot set a breakpoint", err) :
		    0;
}

int ptk_trigger_show(struct ptk_trigger *t, struct ptk_buffers *b,
		     const ptk_numbers *cpus, int fd,
		     const struct ptk_mmap *map, struct ptk_error *err)
{
	struct ptk_file_ranges found = { 0 };
	int rc = 0;

	ptk_selector_resolve(&t->selector, fd, map->path, &found);
	for (size_t i = 0; i < found.list.count && !rc; i++) {
		uint64_t into = found.list.at[i].start - map->offset;

		if (into < map->size)
			rc = arm(t, b, cpus, map->pid, map->start + into, err);
	}
	free(found.list.at);
	return rc;
}

int ptk_trigger_check(const struct ptk_trigger *t, struct ptk_error *err)
{
	return ptk_selector_check(&t->selector, "--trigger", err);
}
