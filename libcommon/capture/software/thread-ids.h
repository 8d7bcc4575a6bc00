/* thread-ids.h - the ids that we see for a process in another pid namespace. */
#ifndef PTK_CAPTURE_SOFTWARE_THREAD_IDS_H
#define PTK_CAPTURE_SOFTWARE_THREAD_IDS_H

#include "base/table.h"

/* Set the two pids; the rest starts as zero. */
struct ptk_thread_ids {
	int32_t pid, inner_pid;
	struct ptk_map outer; /* by inner id */
};

/* Our id for the thread that the process knows by that one. The thread has to
 * be alive the first time that this is asked. */
int32_t ptk_thread_ids_outer(struct ptk_thread_ids *ids, int32_t inner);
/* The thread has ended, and another may get its inner id. */
void ptk_thread_ids_forget(struct ptk_thread_ids *ids, int32_t inner);
void ptk_thread_ids_clear(struct ptk_thread_ids *ids);

#endif
