/* writer.h - write a perf.data that perf 6.1 and later read.
 *
 * perf wants to know every event before the first record, so the records are
 * written first and the rest is put around them: in place in the file layout,
 * and by way of a temporary file in the pipe layout.
 */
#ifndef PTK_FILE_PERFDATA_WRITER_H
#define PTK_FILE_PERFDATA_WRITER_H

#include "perf/format.h"
#include "perf/records.h"

struct ptk_perf_writer;

/* fd and name are borrowed. The file layout needs a regular file. On failure,
 * fills err and returns NULL. */
struct ptk_perf_writer *ptk_perf_writer_open(int fd, const char *name,
					     bool pipe_layout,
					     struct ptk_error *err);
void ptk_perf_writer_close(struct ptk_perf_writer *w);

/* Where to append whole records. Call ptk_perf_writer_tick() now and then. */
struct ptk_buf *ptk_perf_writer_records(struct ptk_perf_writer *w);
/* Returns 0, or -1 once a write has failed. */
int ptk_perf_writer_tick(struct ptk_perf_writer *w, struct ptk_error *err);

/* Appends an AUXTRACE record; head->size is that of the bytes, unpadded. */
void ptk_perf_writer_trace(struct ptk_perf_writer *w,
			   const struct ptk_perf_auxtrace *head,
			   const void *bytes);

/* Adds a module to the table of build-ids. */
void ptk_perf_writer_build_id(struct ptk_perf_writer *w,
			      const struct ptk_module_desc *desc);

/* What goes around the records. */
struct ptk_perf_summary {
	const struct ptk_event *events; /* at least one */
	size_t event_count;
	const struct ptk_info *facts;
	struct ptk_str aux_info; /* the whole record, or nothing */
};

/* Returns 0 or -1. */
int ptk_perf_writer_finish(struct ptk_perf_writer *w,
			   const struct ptk_perf_summary *summary,
			   struct ptk_error *err);

#endif
