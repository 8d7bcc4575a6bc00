/* scan.h - one pass over lines, for the commands that sum them up.
 *
 * The scan weighs each record, sorts it into a series, and keeps account of
 * what was lost or has no name. A report sees only the records.
 */
#ifndef PTK_REPORT_STAT_SCAN_H
#define PTK_REPORT_STAT_SCAN_H

#include "cli/cli.h"
#include "report/stat/tally.h"
#include "text/reader.h"

/* In the order of their tables. */
enum ptk_kind {
	PTK_KIND_BRANCH,
	PTK_KIND_INSN,
	PTK_KIND_SAMPLE,
	PTK_KIND_SPAN,
	PTK_KIND_ENTRY,
	PTK_KIND_PACKET,
	PTK_KIND_OTHER, /* of a later version of the format */
	PTK_KIND_COUNTER,
	PTK_KIND_TASK,
	PTK_KIND_MARK,
	PTK_KIND_GAP,
	PTK_KINDS,
};

/* Records that may be added together: one event's samples, or all the
 * records of any other kind. */
struct ptk_series {
	enum ptk_kind kind;
	const char *name; /* the event's or the kind's */
	struct ptk_amount total;
	bool has_period;
	struct ptk_amount named; /* in a function that has a symbol */
	struct ptk_amount stripped; /* in a sub_HEX */
	struct ptk_amount cut; /* whose chain stops short of the root */
	struct ptk_tally unnamed; /* in no function, by module */
	void *state; /* the report's: state_size bytes, zero at first */
};

/* A trace has the same few branch and insn lines over and over, and the scan
 * parses each only once. A repeat's line has the first one's time, cpu and
 * tid. */
struct ptk_item {
	const struct ptk_line *line;
	struct ptk_series *series;
	struct ptk_amount amount; /* the count is never 0 */
	struct ptk_stamp stamp;
	void *line_state; /* see line_state_size */
};

/* A line that the report has taken once, and how often it has come since. */
struct ptk_repeat {
	uint64_t times;
	struct ptk_series *series;
	const struct ptk_line *line;
	uint64_t line_state[];
};

struct ptk_scan;

/* Functions that return int return 0, or -1 with the scan's err filled. */
struct ptk_report {
	size_t state_size;
	/* If 0, repeats come late, summed up in one item. If not, they come in
	 * order, each with its own stamp, and with a line_state of this size
	 * that is zero when a line is new and that keeps what the report puts
	 * there. */
	size_t line_state_size;
	int (*take)(struct ptk_scan *scan, const struct ptk_item *item);
	/* The rest may be NULL. */
	/* With a line_state: is offered each struct ptk_repeat that follows the
	 * item just taken and has its kind and stamp. Returns how many it has
	 * taken, from the first on. */
	size_t (*take_more)(struct ptk_scan *scan, void *const *repeats,
			    size_t count);
	void (*note)(struct ptk_scan *scan, const struct ptk_line *line);
	/* The input has gone quiet after a counter line. */
	void (*pause)(struct ptk_scan *scan);
	void (*clear)(void *state);
};

struct ptk_scan {
	/* The caller sets these, and zeroes the rest. */
	const struct ptk_report *report;
	void *context;
	struct ptk_out *out;
	ptk_warn_fn *warn;
	ptk_progress_fn *progress; /* may be NULL */
	struct ptk_error *err;

	PTK_VEC(struct ptk_series *) series; /* by kind and name, once read */
	uint64_t records[PTK_KINDS];
	struct ptk_tally gaps; /* by what */
	struct ptk_table details; /* the first detail= of each, as a char * */
	int status; /* PTK_OK or PTK_DAMAGED */
	bool lacking; /* ptk_scan_lacks() was called */

	/* Private. */
	const char *name;
	struct ptk_text_reader *reader;
	struct ptk_table series_by_name;
	struct ptk_line_cache *cache;
	PTK_VEC(struct ptk_repeat *) repeats;
	struct ptk_arena lines;
	void *spare_state;
	struct ptk_series *latest;
	uint64_t sum;
};

/* Gives the lines of a file, or of "-", to the report. May be called again.
 * Stops early, with 0, once the output has failed. Returns 0 or -1. */
int ptk_scan_read(struct ptk_scan *scan, const char *path);
void ptk_scan_clear(struct ptk_scan *scan);

/* A tag's number, as ptk_line_number() gives it. */
PTK_INLINE int ptk_scan_number(struct ptk_scan *scan,
			       const struct ptk_line *line, const char *key,
			       uint64_t absent, uint64_t *value)
{
	return ptk_line_number(scan->reader, line, key, absent, value,
			       scan->err);
}

/* For a report with nothing to show. Fills err with the input's name, what
 * it lacks, what it has instead and the remedy, and returns -1. */
int ptk_scan_lacks(struct ptk_scan *scan, const char *wanted,
		   const char *remedy);

/* What a command returns after rc, 0 or -1: the status, or -1. What a damaged
 * input lacks is only warned of, since all that could be saved was written. */
int ptk_scan_outcome(const struct ptk_scan *scan, int rc);

/* What one or more of the series' records are called: "taken branches". */
const char *ptk_series_noun(const struct ptk_series *series, uint64_t count);

/* MODULE!SYMBOL, or the module alone where there is no symbol, or "-". */
struct ptk_str ptk_function_of(struct ptk_str place);
struct ptk_str ptk_module_of(struct ptk_str place);
/* Whether it stands for a function that has no symbol. */
bool ptk_is_sub_hex(struct ptk_str symbol);
/* The place that a record is about: a span's or an entry's target, or else its
 * ip's. */
struct ptk_str ptk_item_place(const struct ptk_item *item);
/* A tag's value, or "-". */
PTK_INLINE struct ptk_str ptk_item_tag(const struct ptk_item *item,
				       const char *key)
{
	struct ptk_str value;

	return ptk_line_tag(item->line, key, &value) && value.len ?
		       value :
		       ptk_str_of("-");
}

#endif
