/* filter.h - --only, as PT's address filters.
 *
 * A filter names a file, and the kernel applies it whenever that file is
 * mapped. So each module is looked for before the program starts, and the
 * filters are mended if it turns up somewhere else.
 */
#ifndef PTK_CAPTURE_HARDWARE_FILTER_H
#define PTK_CAPTURE_HARDWARE_FILTER_H

#include "capture/capture.h"

struct ptk_address_filter;

/* command_path may be NULL. Returns NULL if the CPU has too few filters for
 * what is found already, or opt cannot be served. */
struct ptk_address_filter *ptk_filter_new(const struct ptk_capture_options *opt,
					  const char *command_path,
					  struct ptk_error *err);
void ptk_filter_free(struct ptk_address_filter *f);

/* For PERF_EVENT_IOC_SET_FILTER; valid until the next mapping is shown. */
const char *ptk_filter_text(const struct ptk_address_filter *f);

/* Takes a mapping of code, whose file is open at fd, and writes the facts of
 * the filter ranges in that file. Returns 1 if the filter's text has changed,
 * 0, or -1. */
int ptk_filter_show(struct ptk_address_filter *f, struct ptk_capture *cap,
		    int fd, const char *path, struct ptk_error *err);

/* Warns of each module that was never loaded. Returns 0 or -1. */
int ptk_filter_finish(const struct ptk_address_filter *f,
		      struct ptk_capture *cap, struct ptk_error *err);

#endif
