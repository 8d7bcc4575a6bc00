/* summary.h - what a recording holds, gathered in one pass. */
#ifndef PTK_EDIT_INFO_SUMMARY_H
#define PTK_EDIT_INFO_SUMMARY_H

#include "cli/cli.h"
#include "module/modules.h"

/* Past this many threads, counters, kinds of loss, marks or damaged ranges,
 * the rest are counted but not listed. */
#define PTK_SUMMARY_ROWS_MAX ((size_t)200000)

struct ptk_thread_summary {
	int32_t pid, tid;
	char name[64]; /* the last that it had */
	uint64_t named_at;
	uint64_t samples, pt_bytes;
};

struct ptk_counter_summary {
	uint64_t readings;
	const char *why; /* it cannot be counted; or NULL */
};

struct ptk_notice_summary {
	const char *what, *text;
	uint64_t time; /* of the first */
	uint64_t count;
};

struct ptk_size_summary {
	uint64_t chunks, bytes, stored;
};

/* All zero is empty. Tables list their values in order of arrival. */
struct ptk_summary {
	struct ptk_source *src;
	bool verified;
	struct ptk_info info;
	struct ptk_events *events;
	struct ptk_modules *modules;
	uint64_t time_first, time_last;

	struct ptk_table samples; /* uint64_t, by the event's address */
	struct ptk_table threads; /* by pid and tid */
	struct ptk_table counters; /* by name */
	struct ptk_table module_bytes; /* uint64_t, by stream */
	struct ptk_map executed; /* modules mapped as code, by address */
	PTK_VEC(struct ptk_mmap) mappings; /* not yet among those */
	struct ptk_arena paths; /* of those mappings */
	struct ptk_table marks, losses, damages; /* notices */
	uint64_t unlisted;
	struct ptk_size_summary sizes[PTK_CHUNK_DAMAGE + 1];

	bool damaged, truncated;
	bool was_damaged; /* the file that this one was made from */
};

/* Reads src, which must outlive the summary, to its end. With verify, it
 * checks the PT, PEBS and module bytes too. Returns 0 or -1; either way,
 * ptk_summary_clear follows. */
int ptk_summary_gather(struct ptk_summary *s, struct ptk_source *src,
		       const struct ptk_search *search, bool verify,
		       ptk_progress_fn *progress, struct ptk_error *err);
void ptk_summary_clear(struct ptk_summary *s);

/* Writes it for people, or as rows for programs. Looks on disk for the
 * modules that are not embedded. width is the terminal's, or 0. */
void ptk_summary_report(struct ptk_summary *s, bool tsv, unsigned width,
			struct ptk_out *out);

#endif
