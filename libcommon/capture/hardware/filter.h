/* filter.h - from --only and a process's mappings to PT's address filters.
 *
 * The filters hold addresses. The kernel can also filter by file, but then it
 * gives a new thread the addresses of the first process, swaps those of related
 * processes at a context switch, may pick a mapping that is not the code's, and
 * before 6.12 matches no file on overlayfs.
 */
#ifndef PTK_CAPTURE_HARDWARE_FILTER_H
#define PTK_CAPTURE_HARDWARE_FILTER_H

#include "capture/capture.h"

/* With no filter at all, everything would be traced. */
#define PTK_FILTER_NOTHING "filter 0x0/0x1"

struct ptk_address_filter;

struct ptk_address_range {
	uint64_t start, end;
};

/* What is selected in one process. Free it with free(placement.ranges.at). */
struct ptk_placement {
	PTK_VEC(struct ptk_address_range) ranges;
	bool awaits_library; /* one that is selected may yet be loaded */
	bool too_many; /* the CPU has no filter for some ranges */
};

/* command_path may be NULL. Returns NULL if opt cannot be served. */
struct ptk_address_filter *ptk_filter_new(const struct ptk_capture_options *opt,
					  const char *command_path,
					  struct ptk_error *err);
void ptk_filter_free(struct ptk_address_filter *f);

/* Each of these two writes the facts of a file that is new to it, and returns
 * -1 if that failed. */

/* Adds the ranges that are selected in a mapping. Returns whether any of its
 * file is selected. */
int ptk_filter_select(struct ptk_address_filter *f, struct ptk_capture *cap,
		      const struct ptk_mmap *map, struct ptk_placement *out,
		      struct ptk_error *err);
/* Fills *out, which is all zero, from what the process has mapped now. */
int ptk_filter_place(struct ptk_address_filter *f, struct ptk_capture *cap,
		     int pid, struct ptk_placement *out, struct ptk_error *err);

/* Whether every module that is selected has turned out to be a program. */
bool ptk_filter_only_programs(const struct ptk_address_filter *f);

/* For PERF_EVENT_IOC_SET_FILTER; the caller frees it. */
char *ptk_filter_text(const struct ptk_placement *placement);

/* Warns of each module that was never loaded. Returns 0 or -1. */
int ptk_filter_finish(const struct ptk_address_filter *f,
		      struct ptk_capture *cap, struct ptk_error *err);

#endif
