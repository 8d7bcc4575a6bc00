/* process.h - what /proc says of a running process. */
#ifndef PTK_CAPTURE_HARDWARE_PROCESS_H
#define PTK_CAPTURE_HARDWARE_PROCESS_H

#include "capture/hardware/sysfs.h"
#include "perf/records.h"

/* Returns 0 to go on, or -1 with its own error. */
typedef int ptk_record_fn(void *arg, const struct ptk_record *rec);

/* Calls fn with the COMM and MMAP2 records that the kernel would have written
 * had it been asked in time; raw is NULL in them. Mappings of data are left
 * out unless asked for. Returns 0, or -1 if fn did. */
int ptk_process_describe(int pid, uint64_t time, bool with_data,
			 ptk_record_fn *fn, void *arg);

/* Whether the process has ended, reaped or not. */
bool ptk_process_ended(int pid);

/* Whether the mapping is of code in a file. */
bool ptk_mapping_is_file_code(const struct ptk_mmap *map);
/* Whether it maps the file that its process is running now. */
bool ptk_mapping_is_program(const struct ptk_mmap *map);

/* Opens the very file that is mapped, in the process's own root if it has one.
 * Returns the descriptor, or -1 if it is gone or has been replaced. */
int ptk_mapping_open(const struct ptk_mmap *map);

/* In seconds on the wall clock, rounded down; 0 if unknown. */
int64_t ptk_process_start_time(int pid);

#endif
