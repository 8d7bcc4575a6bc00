/* kcore.h - the kernel's code and names that "perf record --kcore" copied. */
#ifndef PTK_FILE_PERFDATA_KCORE_H
#define PTK_FILE_PERFDATA_KCORE_H

#include "file/perfdata/queue.h"

struct ptk_perf_kcore;

/* directory holds "data" and "kcore_dir". Returns NULL if there is no such
 * copy, or, after queueing a DAMAGE chunk, if it cannot be used. */
struct ptk_perf_kcore *ptk_perf_kcore_open(const char *directory,
					   struct ptk_perf_queue *queue);
void ptk_perf_kcore_close(struct ptk_perf_kcore *k);

/* Queues the next few MODULE and MODULE_DATA chunks; false after the last. */
bool ptk_perf_kcore_take(struct ptk_perf_kcore *k,
			 struct ptk_perf_queue *queue);

#endif
