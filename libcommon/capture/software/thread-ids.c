/* thread-ids.c - the ids that we see for a process in another pid namespace. */
#include "capture/software/thread-ids.h"

#include "capture/hardware/sysfs.h"

#include <stdlib.h>

/* Returns inner itself if /proc does not tell. */
static int32_t look_up(int32_t pid, int32_t inner)
{
	ptk_numbers tids = { 0 };
	int32_t outer = inner;

	ptk_sysfs_list_numbers(&tids, "/proc/%d/task", pid);
	/* A new thread most often has the highest id. */
	for (size_t i = tids.count; i-- > 0;) {
		if (ptk_sysfs_status(tids.at[i], "NSpid", 10, 0) == inner) {
			outer = tids.at[i];
			break;
		}
	}
	free(tids.at);
	return outer;
}

int32_t ptk_thread_ids_outer(struct ptk_thread_ids *ids, int32_t inner)
{
	int32_t *outer;

	if (inner == ids->inner_pid)
		return ids->pid;
	if (ids->pid == ids->inner_pid)
		return inner;
	outer = ptk_map_get(&ids->outer, (uint32_t)inner);
	if (!outer) {
		outer = PTK_NEW(int32_t);
		*outer = look_up(ids->pid, inner);
		ptk_map_put(&ids->outer, (uint32_t)inner, outer);
	}
	return *outer;
}

void ptk_thread_ids_forget(struct ptk_thread_ids *ids, int32_t inner)
{
	free(ptk_map_remove(&ids->outer, (uint32_t)inner));
}

void ptk_thread_ids_clear(struct ptk_thread_ids *ids)
{
	ptk_map_clear(&ids->outer, free);
}
