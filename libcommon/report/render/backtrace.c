/* backtrace.c - stacks and signals as a debugger shows them: --to backtrace. */
#include "base/escape.h"
#include "report/render/formats.h"

#include <inttypes.h>
#include <stdlib.h>

/* Recursion through at most this many frames is folded. */
#define CYCLE_MAX 16
#define LEAST_FOLDED 4
/* Source lines start in one column, after names up to this long. */
#define NAME_COLUMN_MAX 48

struct frame {
	struct ptk_str place, line;
};

struct backtrace {
	bool colour;
	struct ptk_buf *buf;
	PTK_VEC(struct frame) frames;
	uint64_t next_number; /* of the frame after those just shown */
	struct ptk_table shown; /* the hash of each thread's last stack */
	bool skipping; /* the last stack was not shown */
	bool awaits_base; /* it was cut short, and its outer end may follow */
	bool any;
};

static void put_field(struct backtrace *b, struct ptk_str field)
{
	ptk_escape_for_people(b->buf, field);
}

static void end_paragraph(struct backtrace *b)
{
	if (b->awaits_base)
		ptk_buf_text(b->buf, "       (its callers are left out)\n");
	b->awaits_base = false;
}

static void begin_paragraph(struct backtrace *b)
{
	end_paragraph(b);
	if (b->any)
		ptk_buf_char(b->buf, '\n');
	b->any = true;
}

static void put_tag(struct backtrace *b, const struct ptk_item *item,
		    const char *before, const char *key, const char *after)
{
	struct ptk_str value;

	if (!ptk_line_tag(item->line, key, &value) || !value.len)
		return;
	ptk_buf_text(b->buf, before);
	put_field(b, value);
	ptk_buf_text(b->buf, after);
}

static void put_place(struct backtrace *b, struct ptk_str place)
{
	static const char inlined[] = "[inlined]+0x0";
	const size_t suffix = sizeof(inlined) - 1;

	if (ptk_str_starts(place, "?+")) {
		ptk_buf_printf(b->buf, "%.*s, where no code is known",
			       (int)place.len - 2, place.at + 2);
	} else if (place.len > suffix &&
		   !memcmp(place.at + place.len - suffix, inlined, suffix)) {
		put_field(b, (struct ptk_str){ place.at, place.len - suffix });
		ptk_buf_text(b->buf, " (inlined)");
	} else {
		put_field(b, place);
	}
}

static void take_signal(struct backtrace *b, const struct ptk_item *item)
{
	const struct ptk_str *col = item->line->col;

	begin_paragraph(b);
	put_tag(b, item, b->colour ? "\033[1;31m" : "", "signal",
		b->colour ? "\033[0m" : "");
	put_tag(b, item, " (", "code", ")");
	ptk_buf_text(b->buf, ptk_str_is(ptk_item_tag(item, "fatal"), "1") ?
				     " killed " :
				     " was handled in ");
	ptk_render_thread(b->buf, item->stamp.pid, item->stamp.tid,
			  ptk_item_tag(item, "comm"));
	if (!ptk_str_is(col[PTK_COL_TARGET], "-"))
		ptk_buf_printf(b->buf, "\n  address      %.*s",
			       PTK_STR_ARGS(col[PTK_COL_TARGET]));
	ptk_buf_text(b->buf, "\n  at           ");
	put_place(b, col[PTK_COL_PLACE]);
	put_tag(b, item, "\n  instruction  ", "asm", "");
	put_tag(b, item, "\n  line         ", "line", "");
	ptk_buf_char(b->buf, '\n');
}

/* lines= is used only if it still has one entry for each frame. */
static void read_frames(struct backtrace *b, const struct ptk_item *item)
{
	struct ptk_str rest, field;
	size_t count = 0;

	b->frames.count = 0;
	if (!ptk_line_tag(item->line, "chain", &rest))
		rest = item->line->col[PTK_COL_PLACE];
	while (!ptk_str_is(rest, "-") && ptk_parse_field(&rest, ';', &field))
		*PTK_PUSH(b->frames) = (struct frame){ .place = field };
	if (ptk_line_tag(item->line, "lines", &rest))
		for (; ptk_parse_field(&rest, ';', &field); count++)
			if (count < b->frames.count && !ptk_str_is(field, "-"))
				b->frames.at[count].line = field;
	for (size_t i = 0; count != b->frames.count && i < b->frames.count; i++)
		b->frames.at[i].line.len = 0;
	if (count != b->frames.count && b->frames.count)
		ptk_line_tag(item->line, "line", &b->frames.at->line);
}

static void put_frame(struct backtrace *b, size_t i, size_t width)
{
	const struct frame *f = &b->frames.at[i];
	size_t start;

	ptk_buf_printf(b->buf, "  #%-3" PRIu64 " ", b->next_number + i);
	start = b->buf->len;
	put_place(b, f->place);
	if (f->line.len) {
		size_t used = b->buf->len - start;

		ptk_buf_printf(b->buf, "%*s  %s",
			       (int)(width - PTK_MIN(width, used)), "",
			       b->colour ? "\033[2m" : "");
		put_field(b, f->line);
		ptk_buf_text(b->buf, b->colour ? "\033[0m" : "");
	}
	ptk_buf_char(b->buf, '\n');
}

/* How many frames from end on repeat those just before it, in whole cycles. */
static size_t count_repeats(const struct backtrace *b, size_t end,
			    size_t *cycle)
{
	const struct frame *at = b->frames.at;

	for (*cycle = 1; *cycle <= PTK_MIN(end, CYCLE_MAX); ++*cycle) {
		size_t i = end;

		while (i < b->frames.count &&
		       ptk_str_equal(at[i].place, at[i - *cycle].place))
			i++;
		if ((i - end) / *cycle >= LEAST_FOLDED)
			return (i - end) / *cycle * *cycle;
	}
	return 0;
}

static void put_frames(struct backtrace *b)
{
	size_t width = 0, cycle;

	for (size_t i = 0; i < b->frames.count; i++)
		if (b->frames.at[i].place.len <= NAME_COLUMN_MAX)
			width = PTK_MAX(width, b->frames.at[i].place.len);
	for (size_t i = 0; i < b->frames.count;) {
		size_t repeats;

		put_frame(b, i++, width);
		repeats = count_repeats(b, i, &cycle);
		if (repeats && cycle == 1)
			ptk_buf_printf(b->buf, "       (%s more like it)\n",
				       ptk_figure_count(repeats).text);
		else if (repeats)
			ptk_buf_printf(b->buf,
				       "       (the last %zu, %s more times)\n",
				       cycle,
				       ptk_figure_count(repeats / cycle).text);
		i += repeats;
	}
	b->next_number += b->frames.count;
}

static void put_cut(struct backtrace *b, const struct ptk_item *item, bool base)
{
	struct ptk_str cut = ptk_item_tag(item, "cut");

	if (ptk_str_is(cut, "trace"))
		ptk_buf_text(
			b->buf,
			b->frames.count ?
				"       (its callers are not in the trace)\n" :
				"       (its stack is not in the trace)\n");
	else if (base || !ptk_str_is(item->line->col[PTK_COL_WHAT], "stack"))
		put_tag(b, item, "       (the chain stops short: ", "cut",
			")\n");
	else if (ptk_str_is(cut, "depth"))
		b->awaits_base = true;
}

/* At the end of a recording, a stack that has just been shown is left out. */
static bool is_repeat(struct backtrace *b, const struct ptk_item *item)
{
	struct ptk_str chain = ptk_item_tag(item, "chain");
	uint64_t hash = ptk_hash(chain.at, chain.len);
	uint64_t *last =
		ptk_table_put(&b->shown, &item->stamp.tid,
			      sizeof(item->stamp.tid), sizeof(*last), NULL);
	bool same = *last == hash;

	*last = hash;
	return same && ptk_str_is(ptk_item_tag(item, "at"), "end");
}

static void take_stack(struct backtrace *b, const struct ptk_item *item)
{
	static const char *const moments[][2] = {
		{ "exit", ", as it ended" },
		{ "end", ", where the recording ends" },
	};

	b->skipping = is_repeat(b, item);
	if (b->skipping)
		return;
	begin_paragraph(b);
	ptk_buf_text(b->buf, b->colour ? "\033[1m" : "");
	ptk_render_thread(b->buf, item->stamp.pid, item->stamp.tid,
			  ptk_item_tag(item, "comm"));
	for (size_t i = 0; i < PTK_COUNT(moments); i++)
		if (ptk_str_is(ptk_item_tag(item, "at"), moments[i][0]))
			ptk_buf_text(b->buf, moments[i][1]);
	put_tag(b, item, ", which got ", "signal", "");
	put_tag(b, item, ", in the system call ", "syscall", "");
	ptk_buf_text(b->buf, b->colour ? "\033[0m\n" : "\n");
	b->next_number = 0;
	read_frames(b, item);
	put_frames(b);
	put_cut(b, item, false);
}

static int take_base(struct backtrace *b, struct ptk_scan *scan,
		     const struct ptk_item *item)
{
	uint64_t skipped;

	if (ptk_scan_number(scan, item->line, "skipped", 0, &skipped) < 0)
		return -1;
	if (b->skipping)
		return 0;
	ptk_buf_printf(b->buf, "       (%s calls are left out)\n",
		       ptk_figure_count(skipped).text);
	b->awaits_base = false;
	b->next_number += skipped;
	read_frames(b, item);
	put_frames(b);
	put_cut(b, item, true);
	return 0;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct backtrace *b = scan->context;
	struct ptk_str what = item->line->col[PTK_COL_WHAT];
	enum ptk_kind kind = item->series->kind;

	if (kind == PTK_KIND_SAMPLE && ptk_str_is(what, "stack-base"))
		return take_base(b, scan, item);
	if (kind == PTK_KIND_SAMPLE) {
		take_stack(b, item);
	} else if (kind == PTK_KIND_TASK && ptk_str_is(what, "signal")) {
		take_signal(b, item);
	} else if (kind == PTK_KIND_MARK) {
		begin_paragraph(b);
		ptk_buf_printf(b->buf, "%.*s at %.*s", PTK_STR_ARGS(what),
			       PTK_STR_ARGS(item->line->col[PTK_COL_TIME]));
		if (!ptk_str_is(ptk_item_tag(item, "text"), "-"))
			put_tag(b, item, ": ", "text", "");
		ptk_buf_char(b->buf, '\n');
	}
	ptk_out_tick(scan->out);
	return 0;
}

int ptk_render_backtrace(struct ptk_render_job *job)
{
	static const struct ptk_report report = { .take = take };
	struct backtrace b = { .colour = job->options->colour,
			       .buf = &job->scan.out->buf };
	int rc;

	job->scan.report = &report;
	job->scan.context = &b;
	rc = ptk_scan_read(&job->scan, job->options->path);
	end_paragraph(&b);
	if (rc == 0 && !b.any)
		rc = ptk_scan_lacks(&job->scan, "stacks or signals",
				    "'ptk-decode --stacks' writes them from a "
				    "trace of control flow");
	free(b.frames.at);
	ptk_table_clear(&b.shown);
	return rc;
}
