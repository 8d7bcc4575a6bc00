/* remapped.h - recognise a file's code that a process has copied into anonymous
 * memory at the same address, as is done to get it onto huge pages. */
#ifndef PTK_CAPTURE_HARDWARE_REMAPPED_H
#define PTK_CAPTURE_HARDWARE_REMAPPED_H

#include "perf/records.h"

/* Addresses of one process that no file's code belongs at. A runtime changes
 * its mappings all the time, and this saves reading /proc for each. All zero
 * is empty. */
struct ptk_fileless_range {
	int32_t pid;
	uint64_t start, end;
};

/* If an anonymous mapping holds, byte for byte, the code that one of the
 * process's files has for its addresses, sets *file to the same mapping of that
 * file, with a path to be freed, and returns the file's descriptor. Otherwise
 * returns -1, and may update *fileless. */
int ptk_remapped_open(const struct ptk_mmap *map,
		      struct ptk_fileless_range *fileless,
		      struct ptk_mmap *file);

#endif
