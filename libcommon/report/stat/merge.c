/* merge.c - join streams into one of counted lines, in the order in which
 * "ptk-decode --edges" and "--counts" write them. */
#include "base/file.h"
#include "report/stat/modes.h"
#include "report/stat/taken.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define SPAN_BYTES ((size_t)32 << 10)

/* Its key is the line without its counts. */
struct counted {
	uint64_t count, taken;
	bool conditional; /* it is an instruction with taken= */
	int32_t pid;
	uint64_t ip, target; /* 0 when unknown */
	struct ptk_str what;
};

/* A record that means nothing without its time. */
struct timed {
	uint64_t time;
	struct ptk_str text;
};

struct merge {
	struct ptk_table notes, counted;
	struct ptk_table modules; /* a name's build-id, as a string */
	const char *clash; /* a name that stands for two files */
	PTK_VEC(struct timed) timed;
	struct ptk_arena arena;
	struct ptk_buf key;
	/* Each span is unique, and its callees are those before it. So spans
	 * wait as they are, in a file; its fd is -1 until there is one. */
	struct ptk_out spans;
};

static void note_module(struct merge *m, struct ptk_str name, struct ptk_str id)
{
	const char **known = ptk_table_put(&m->modules, name.at, name.len,
					   sizeof(*known), NULL);

	if (!*known)
		*known = ptk_arena_dup(&m->arena, id.at, id.len);
	else if (!ptk_str_is(id, *known))
		m->clash = ptk_row_key(known).at;
}

static void note(struct ptk_scan *scan, const struct ptk_line *line)
{
	struct merge *m = scan->context;

	if (ptk_str_is(line->col[0], "#ptk") ||
	    ptk_str_is(line->col[0], "#end"))
		return;
	if (ptk_str_is(line->col[0], "#module"))
		note_module(m, line->col[1], line->col[2]);
	ptk_table_put(&m->notes, line->text.at, line->text.len, 1, NULL);
}

/* Those that tell how a branch moves the stack mean nothing out of order. */
static bool is_dropped(struct ptk_str tag)
{
	return !tag.len || ptk_str_starts(tag, "count=") ||
	       ptk_str_starts(tag, "into=") || ptk_str_starts(tag, "switch=") ||
	       ptk_str_starts(tag, "catches=");
}

/* A sample keeps its thread, which --by and --mem can use. */
static void put_key(struct ptk_buf *key, const struct ptk_item *item)
{
	const struct ptk_line *line = item->line;
	struct ptk_str rest = line->tags, tag;

	for (size_t i = 0; i < PTK_COLUMNS; i++) {
		bool dropped = i == PTK_COL_TIME || i == PTK_COL_CPU ||
			       (i == PTK_COL_TID &&
				item->series->kind != PTK_KIND_SAMPLE);

		if (i)
			ptk_buf_char(key, '\t');
		ptk_buf_str(key, dropped ? ptk_str_of("-") : line->col[i]);
	}
	while (ptk_parse_field(&rest, '\t', &tag)) {
		if (is_dropped(tag) ||
		    (item->series->kind == PTK_KIND_BRANCH &&
		     ptk_str_starts(tag, "syscall=")) ||
		    (item->series->kind == PTK_KIND_INSN &&
		     ptk_str_starts(tag, "taken=")))
			continue;
		ptk_buf_char(key, '\t');
		ptk_buf_str(key, tag);
	}
}

static uint64_t address_of(struct ptk_str text)
{
	uint64_t value;

	return ptk_parse_hex(text, &value) ? value : 0;
}

static int count_record(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct merge *m = scan->context;
	const struct ptk_line *line = item->line;
	struct counted *row;
	uint64_t taken;

	m->key.len = 0;
	put_key(&m->key, item);
	row = ptk_table_put(&m->counted, m->key.data, m->key.len, sizeof(*row),
			    NULL);
	if (!row->count) {
		struct ptk_str rest = ptk_row_key(row);

		for (size_t i = 0; i <= PTK_COL_WHAT; i++)
			ptk_parse_field(&rest, '\t', &row->what);
		row->pid = line->stamp.pid;
		row->ip = address_of(line->col[PTK_COL_IP]);
		row->target = address_of(line->col[PTK_COL_TARGET]);
	}
	row->count += item->amount.count;
	if (item->series->kind != PTK_KIND_INSN ||
	    ptk_str_is(ptk_item_tag(item, "taken"), "-"))
		return 0;
	if (ptk_item_taken(scan, item, &taken) < 0)
		return -1;
	row->conditional = true;
	row->taken += taken;
	return 0;
}

static int fail_spans(struct ptk_error *err)
{
	return ptk_error_sys(err,
			     "%s: cannot keep the spans there (set TMPDIR)",
			     ptk_file_temporary_dir());
}

static int keep_span(struct ptk_scan *scan, const struct ptk_line *line)
{
	struct merge *m = scan->context;

	if (m->spans.fd < 0 && (m->spans.fd = ptk_file_open_temporary()) < 0)
		return fail_spans(scan->err);
	ptk_put_line(&m->spans.buf, line);
	if (ptk_out_tick(&m->spans))
		return 0;
	errno = m->spans.error;
	return fail_spans(scan->err);
}

/* The last of them are still in memory. */
static int put_spans(struct merge *m, struct ptk_out *out,
		     struct ptk_error *err)
{
	ssize_t got = m->spans.fd >= 0;

	for (uint64_t at = 0; got > 0 && ptk_out_tick(out); at += (size_t)got) {
		got = ptk_file_pread(m->spans.fd,
				     ptk_buf_reserve(&out->buf, SPAN_BYTES),
				     SPAN_BYTES, at);
		if (got < 0)
			return fail_spans(err);
		out->buf.len += (size_t)got;
	}
	ptk_buf_add(&out->buf, m->spans.buf.data, m->spans.buf.len);
	return 0;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct merge *m = scan->context;
	struct ptk_str text = item->line->text;

	if (item->series->kind == PTK_KIND_SPAN)
		return keep_span(scan, item->line);
	if (item->series->kind <= PTK_KIND_ENTRY)
		return count_record(scan, item);
	text.at = ptk_arena_dup(&m->arena, text.at, text.len);
	*PTK_PUSH(m->timed) = (struct timed){ item->line->stamp.time, text };
	return 0;
}

static int by_time(const void *left, const void *right)
{
	const struct timed *a = left, *b = right;

	return a->time != b->time ? PTK_ORDER(a->time, b->time) :
				    ptk_str_compare(a->text, b->text);
}

static int by_edge(const void *left, const void *right)
{
	const struct counted *a = *(void *const *)left;
	const struct counted *b = *(void *const *)right;
	int order = ptk_str_compare(a->what, b->what);

	if (a->pid != b->pid)
		return PTK_ORDER(a->pid, b->pid);
	if (a->ip != b->ip)
		return PTK_ORDER(a->ip, b->ip);
	if (a->target != b->target)
		return PTK_ORDER(a->target, b->target);
	return order ? order : ptk_str_compare(ptk_row_key(a), ptk_row_key(b));
}

static int by_text(const void *left, const void *right)
{
	return ptk_str_compare(ptk_row_key(*(void *const *)left),
			       ptk_row_key(*(void *const *)right));
}

static void put_notes(struct merge *m, struct ptk_buf *out)
{
	static const char *const sources[] = { "#trace\t", "#module\t" };

	for (size_t i = 0; i < m->notes.values.count; i++) {
		const char *text = ptk_row_key(m->notes.values.at[i]).at;

		if (!ptk_starts(text, sources[0]) &&
		    !ptk_starts(text, sources[1]))
			ptk_buf_printf(out, "%s\n", text);
	}
	PTK_SORT(m->notes.values, by_text);
	for (size_t s = 0; !m->clash && s < PTK_COUNT(sources); s++) {
		for (size_t i = 0; i < m->notes.values.count; i++) {
			const char *text =
				ptk_row_key(m->notes.values.at[i]).at;

			if (ptk_starts(text, sources[s]))
				ptk_buf_printf(out, "%s\n", text);
		}
	}
}

static int print(struct merge *m, struct ptk_out *out, int status,
		 struct ptk_error *err)
{
	ptk_put_begin(&out->buf);
	put_notes(m, &out->buf);
	PTK_SORT(m->timed, by_time);
	for (size_t i = 0; i < m->timed.count && ptk_out_tick(out); i++) {
		ptk_buf_str(&out->buf, m->timed.at[i].text);
		ptk_buf_char(&out->buf, '\n');
	}
	PTK_SORT(m->counted.values, by_edge);
	for (size_t i = 0; i < m->counted.values.count && ptk_out_tick(out);
	     i++) {
		const struct counted *row = m->counted.values.at[i];

		ptk_buf_str(&out->buf, ptk_row_key(row));
		ptk_put_tag_dec(&out->buf, "count", row->count);
		if (row->conditional)
			ptk_put_tag_dec(&out->buf, "taken", row->taken);
		ptk_buf_char(&out->buf, '\n');
	}
	if (put_spans(m, out, err) < 0)
		return -1;
	ptk_put_end(&out->buf, status);
	return 0;
}

int ptk_stat_merge(struct ptk_stat_job *job)
{
	static const struct ptk_report report = {
		.take = take,
		.note = note,
	};
	struct merge m = { .spans.fd = -1 };
	int rc = ptk_stat_read(job, &report, &m);

	if (!rc && m.clash)
		job->options->warn(
			"the inputs have different files named %s, so the "
			"#module and #trace lines are left out; to get names, "
			"run ptk-symbolize on each input before merging",
			m.clash);
	if (!rc)
		rc = print(&m, job->page->out, job->scan.status, job->scan.err);
	if (m.spans.fd >= 0)
		close(m.spans.fd);
	ptk_buf_free(&m.spans.buf);
	ptk_table_clear(&m.notes);
	ptk_table_clear(&m.counted);
	ptk_table_clear(&m.modules);
	ptk_arena_clear(&m.arena);
	ptk_buf_free(&m.key);
	free(m.timed.at);
	return rc;
}
