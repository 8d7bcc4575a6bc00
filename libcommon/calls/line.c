/* line.c - what lines say to the call tracker. */
#include "calls/line.h"

#include <inttypes.h>

#define INSN_LENGTH_MAX 15

static bool has_tag(const struct ptk_line *line, const char *key,
		    const char *value)
{
	struct ptk_str found;

	return ptk_line_tag(line, key, &found) &&
	       (!value || ptk_str_is(found, value));
}

static uint64_t address_in(struct ptk_str column)
{
	uint64_t address;

	return ptk_parse_hex(column, &address) ? address : 0;
}

/* DISTANCE:SIZE, where the distance may be negative. */
static bool parse_range(struct ptk_str text, struct ptk_code_range *range)
{
	size_t minus = ptk_str_starts(text, "-");
	struct ptk_str start, size = { text.at + minus, text.len - minus };
	uint64_t distance;

	if (!ptk_parse_field(&size, ':', &start) ||
	    !ptk_parse_number(start, &distance) ||
	    !ptk_parse_number(size, &range->size))
		return false;
	range->start = (int64_t)(minus ? -distance : distance);
	return true;
}

static bool read_catches(struct ptk_str rest, struct ptk_table *table,
			 struct ptk_transfer *t)
{
	struct ptk_code_range *ranges;
	struct ptk_str text;
	size_t count = 1;

	for (size_t i = 0; i < rest.len; i++)
		count += rest.at[i] == ',';
	t->catches = ranges = ptk_table_put(table, rest.at, rest.len,
					    count * sizeof(*ranges), NULL);
	while (ptk_parse_field(&rest, ',', &text))
		if (!parse_range(text, &ranges[t->catch_count++]))
			return false;
	return true;
}

int ptk_transfer_read(const struct ptk_text_reader *in,
		      const struct ptk_line *line, struct ptk_table *ranges,
		      struct ptk_transfer *t, struct ptk_error *err)
{
	enum ptk_branch_kind kind = PTK_BRANCH_KINDS - 1;
	struct ptk_str catches;
	uint64_t len;

	while (kind &&
	       !ptk_str_is(line->col[PTK_COL_WHAT], ptk_branch_name(kind)))
		kind--;
	*t = (struct ptk_transfer){
		.from.ip = address_in(line->col[PTK_COL_IP]),
		.to.ip = address_in(line->col[PTK_COL_TARGET]),
		.kind = (uint8_t)kind,
		.len = kind == PTK_BRANCH_SYSCALL ? PTK_SYSCALL_LENGTH : 0,
	};
	if (!line->tags.at)
		return 0;
	if (ptk_line_number(in, line, "len", t->len, &len, err) < 0)
		return -1;
	t->len = (uint8_t)PTK_MIN(len, INSN_LENGTH_MAX);
	t->off = kind != PTK_BRANCH_ENTER && has_tag(line, "trace", "off");
	t->switches = has_tag(line, "switch", NULL);
	t->after_setjmp = has_tag(line, "switch", "longjmp");
	t->into = has_tag(line, "into", "part")	  ? PTK_INTO_PART :
		  has_tag(line, "into", "binder") ? PTK_INTO_BINDER :
						    PTK_INTO_UNKNOWN;
	if (ptk_line_tag(line, "catches", &catches) &&
	    !read_catches(catches, ranges, t))
		return ptk_text_error(
			in, err,
			"catches= is not a list of DISTANCE:SIZE; "
			"keep the tag as ptk-decode wrote it");
	return 0;
}

void ptk_tracker_take_line(struct ptk_tracker *tr, const struct ptk_line *line)
{
	struct ptk_str what = line->col[PTK_COL_WHAT], parent;
	uint64_t tid;

	if (ptk_str_is(line->col[PTK_COL_KIND], "gap"))
		ptk_tracker_gap(tr, &line->stamp);
	else if (!ptk_str_is(line->col[PTK_COL_KIND], "task"))
		return;
	else if (ptk_str_is(what, "exec"))
		ptk_tracker_exec(tr, &line->stamp);
	else if (ptk_str_is(what, "exit"))
		ptk_tracker_exit(tr, line->stamp.tid);
	else if (ptk_str_is(what, "fork"))
		ptk_tracker_fork(
			tr, &line->stamp,
			ptk_line_tag(line, "parent", &parent) &&
					ptk_parse_number(parent, &tid) ?
				(int32_t)tid :
				-1);
}

void ptk_tracker_warn_of_lines(const struct ptk_tracker *tr, const char *input,
			       ptk_warn_fn *warn)
{
	static const char remedy[] =
		"so the result is wrong. Keep all branch lines in their order, "
		"or use 'ptk-decode --spans', whose lines each stand alone";

	if (tr->lines_out_of_order)
		warn("%s: a thread's time goes backward at %" PRIu64
		     " of its branches: lines were sorted or reversed, %s",
		     input, tr->lines_out_of_order, remedy);
	else if (tr->breaks)
		warn("%s: calls or returns are missing before %" PRIu64
		     " of its branches: lines were removed or put out of "
		     "order, %s",
		     input, tr->breaks, remedy);
}
