/* report.c - a recording's summary, as tables or as rows for programs. */
#include "edit/info/summary.h"

#include "base/escape.h"
#include "file/perfdata/tracing.h"
#include "report/stat/page.h"
#include "text/put.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* For people, a longer list is cut to this many rows. */
#define ROWS_SHOWN 20

/* One table at a time. Its cells end in a TAB, and its rows in a newline. */
struct report {
	struct ptk_summary *s;
	struct ptk_out *out;
	bool tsv;
	struct ptk_page page;
	struct ptk_buf cells;
	size_t rows, hidden;
};

static void cell_escaped(struct report *r, struct ptk_str text)
{
	ptk_buf_str(&r->cells, text.len ? text : ptk_str_of("-"));
	ptk_buf_char(&r->cells, '\t');
}

static void cell(struct report *r, const char *text)
{
	ptk_escape(&r->cells, ptk_str_of(text && *text ? text : "-"), "");
	ptk_buf_char(&r->cells, '\t');
}

static void cell_number(struct report *r, uint64_t value)
{
	ptk_buf_printf(&r->cells, "%" PRIu64 "\t", value);
}

static void cell_id(struct report *r, int32_t id)
{
	if (id < 0)
		cell(r, NULL);
	else
		cell_number(r, (uint64_t)id);
}

static void cell_size(struct report *r, uint64_t bytes)
{
	if (r->tsv)
		ptk_buf_dec(&r->cells, bytes);
	else
		ptk_cli_put_size(&r->cells, bytes);
	ptk_buf_char(&r->cells, '\t');
}

static void cell_time(struct report *r, uint64_t time)
{
	ptk_put_time(&r->cells, time);
	ptk_buf_char(&r->cells, '\t');
}

static void end_row(struct report *r)
{
	r->cells.data[r->cells.len - 1] = '\n';
	r->rows++;
}

/* Whether to leave the next row of a long list out. */
static bool hide_row(struct report *r)
{
	bool hide = !r->tsv && r->rows >= ROWS_SHOWN;

	r->hidden += hide;
	return hide;
}

/* styles has an 'r' for each column of numbers. */
static void put_grid(struct report *r, struct ptk_str lines, const char *heads,
		     const char *styles)
{
	struct ptk_str titles = ptk_str_of(heads), field;
	struct ptk_grid grid = { 0 };
	char title[32];

	for (size_t i = 0; ptk_parse_field(&titles, '\t', &field); i++) {
		snprintf(title, sizeof(title), "%.*s", (int)field.len,
			 field.at);
		ptk_grid_column(&grid, title,
				styles[i] == 'r' ? PTK_GRID_NUMBER :
						   PTK_GRID_NAME);
	}
	while (ptk_parse_field(&lines, '\n', &field) && field.len)
		ptk_grid_cells(&grid, field);
	ptk_buf_char(&r->out->buf, '\n');
	ptk_grid_print(&grid, &r->page);
}

static void put_pairs(struct ptk_out *out, struct ptk_str lines)
{
	struct ptk_str line, key;

	while (ptk_parse_field(&lines, '\n', &line) &&
	       ptk_parse_field(&line, '\t', &key) && line.at) {
		ptk_buf_printf(&out->buf, "%-16.*s %.*s\n", (int)key.len,
			       key.at, (int)line.len, line.at);
		ptk_out_tick(out);
	}
}

static void put_rows(struct ptk_out *out, const char *kind,
		     struct ptk_str lines)
{
	struct ptk_str line;

	while (ptk_parse_field(&lines, '\n', &line) && line.len) {
		ptk_buf_printf(&out->buf, "%s\t", kind);
		ptk_escape_tsv(&out->buf, line);
		ptk_buf_char(&out->buf, '\n');
		ptk_out_tick(out);
	}
}

/* Writes the rows made since the last table, if there are any. */
static void end_table(struct report *r, const char *kind, const char *heads,
		      const char *styles)
{
	struct ptk_str lines = { r->cells.data, r->cells.len };

	if (r->tsv)
		put_rows(r->out, kind, lines);
	else if (!*heads)
		put_pairs(r->out, lines);
	else if (r->rows)
		put_grid(r, lines, heads, styles);
	if (r->hidden)
		ptk_buf_printf(&r->out->buf, "and %zu more; --tsv lists all\n",
			       r->hidden);
	r->cells.len = r->rows = r->hidden = 0;
}

static void pair(struct report *r, const char *key, const char *value)
{
	cell(r, key);
	cell(r, value);
	end_row(r);
}

static const char *state_of(const struct ptk_summary *s)
{
	if (s->damaged)
		return "damaged";
	if (s->truncated)
		return "truncated";
	return s->was_damaged ? "salvaged" : "whole";
}

static void put_file(struct report *r)
{
	const struct ptk_summary *s = r->s;
	bool container = ptk_source_is_container(s->src);
	uint64_t done, total;

	ptk_source_extent(s->src, &done, &total);
	pair(r, "file", ptk_source_name(s->src));
	pair(r, "format", container ? "container 1" : "perf.data");
	cell(r, "size");
	cell_size(r, PTK_MAX(done, total));
	end_row(r);
	pair(r, "state", state_of(s));
	pair(r, "checked",
	     !container	 ? "structure only; perf.data has no checksums" :
	     s->verified ? "every byte" :
			   "all but PT, PEBS and module bytes; use --verify");
	cell(r, "first-time");
	cell_time(r, s->time_first);
	end_row(r);
	cell(r, "last-time");
	cell_time(r, s->time_last);
	end_row(r);
	if (s->time_first != PTK_NO_TIME) {
		uint64_t ns = s->time_last - s->time_first;

		ptk_buf_printf(&r->cells,
			       "duration\t%" PRIu64 ".%09" PRIu64 "\t",
			       ns / PTK_SECOND, ns % PTK_SECOND);
		end_row(r);
	}
	if (r->tsv)
		end_table(r, "file", "", "");
	for (size_t i = 0; i < s->info.facts.count; i++)
		if (r->tsv ||
		    !ptk_starts(s->info.facts.at[i].key, PTK_TRACEPOINT_FACT))
			pair(r, s->info.facts.at[i].key,
			     s->info.facts.at[i].value);
	end_table(r, "fact", "", "");
}

static uint64_t sum_at(const struct ptk_table *table, uint64_t key)
{
	const uint64_t *sum = ptk_table_get(table, &key, sizeof(key));

	return sum ? *sum : 0;
}

static void put_events(struct report *r)
{
	const struct ptk_event *e;

	for (size_t i = 0; (e = ptk_events_at(r->s->events, i)); i++) {
		/* A dummy event only carries sideband. */
		if (e->attr.type == PERF_TYPE_SOFTWARE &&
		    e->attr.config == PERF_COUNT_SW_DUMMY)
			continue;
		cell(r, e->name);
		cell(r, e->asked);
		if (e->attr.sample_period)
			ptk_buf_printf(&r->cells,
				       e->attr.freq ? "%llu Hz\t" :
						      "every %llu\t",
				       e->attr.sample_period);
		else
			cell(r, NULL);
		cell_number(r, e->attr.precise_ip);
		cell_number(r, sum_at(&r->s->samples, (uintptr_t)e));
		end_row(r);
	}
	end_table(r, "event", "EVENT\tASKED\tRATE\tPRECISION\tSAMPLES",
		  "lllrr");
}

static void put_counters(struct report *r)
{
	for (size_t i = 0; i < r->s->counters.values.count; i++) {
		const struct ptk_counter_summary *c =
			r->s->counters.values.at[i];

		cell(r, ptk_table_key(c, NULL));
		cell_number(r, c->readings);
		cell(r, c->why);
		end_row(r);
	}
	end_table(r, "counter", "COUNTER\tREADINGS\tNOT COUNTED BECAUSE",
		  "lrl");
}

static int busiest_first(const void *left, const void *right)
{
	const struct ptk_thread_summary *a = *(void *const *)left;
	const struct ptk_thread_summary *b = *(void *const *)right;

	if (a->pt_bytes != b->pt_bytes)
		return PTK_ORDER(b->pt_bytes, a->pt_bytes);
	if (a->samples != b->samples)
		return PTK_ORDER(b->samples, a->samples);
	return a->tid != b->tid ? PTK_ORDER(a->tid, b->tid) :
				  PTK_ORDER(a->pid, b->pid);
}

static void put_threads(struct report *r)
{
	PTK_VEC(void *) threads = { 0 };

	for (size_t i = 0; i < r->s->threads.values.count; i++)
		*PTK_PUSH(threads) = r->s->threads.values.at[i];
	PTK_SORT(threads, busiest_first);
	for (size_t i = 0; i < threads.count; i++) {
		const struct ptk_thread_summary *t = threads.at[i];

		if (hide_row(r))
			continue;
		cell(r, t->name);
		cell_id(r, t->pid);
		cell_id(r, t->tid);
		cell_number(r, t->samples);
		cell_size(r, t->pt_bytes);
		end_row(r);
	}
	end_table(r, "thread", "THREAD\tPID\tTID\tSAMPLES\tPT", "lrrrr");
	free(threads.at);
}

static void put_module(struct report *r, struct ptk_module *mod,
		       enum ptk_availability availability, const char *found)
{
	static const char *const words[] = {
		[PTK_COPY_MISSING] = "missing",
		[PTK_COPY_EMBEDDED] = "embedded",
		[PTK_COPY_FOUND] = "found",
		[PTK_COPY_UNVERIFIED] = "unverified",
	};
	const struct ptk_build_id *id = ptk_module_build_id(mod);
	int64_t stream = ptk_module_stream(mod);

	cell_escaped(r, ptk_module_name(mod));
	cell(r, words[availability]);
	if (stream < 0)
		cell(r, NULL);
	else
		cell_size(r, sum_at(&r->s->module_bytes, (uint64_t)stream));
	ptk_buf_hex_bytes(&r->cells, id->bytes, id->size);
	ptk_buf_text(&r->cells, id->size ? "\t" : "-\t");
	cell(r, ptk_module_path(mod));
	if (r->tsv)
		cell(r, found);
	end_row(r);
}

static void put_modules(struct report *r)
{
	struct ptk_module *mod;
	size_t missing = 0;

	for (size_t i = 0; (mod = ptk_modules_at(r->s->modules, i)); i++) {
		enum ptk_module_class class = ptk_module_class(mod);
		enum ptk_availability availability;
		const char *found = NULL;

		if (class == PTK_CLASS_MEMORY ||
		    (ptk_module_stream(mod) < 0 &&
		     !ptk_map_get(&r->s->executed, (uintptr_t)mod)))
			continue;
		availability = ptk_module_availability(mod, &found);
		if (class == PTK_CLASS_FILE && availability == PTK_COPY_MISSING)
			missing++;
		else if (hide_row(r))
			continue;
		put_module(r, mod, availability, found);
	}
	end_table(r, "module", "MODULE\tSUPPLY\tHELD\tBUILD-ID\tPATH", "llrll");
	if (missing && !r->tsv)
		ptk_buf_printf(&r->out->buf,
			       "%zu missing; give a tree that holds %s with "
			       "--sysroot DIR\n",
			       missing, missing == 1 ? "it" : "them");
}

static void put_sizes(struct report *r)
{
	for (enum ptk_chunk_type type = PTK_CHUNK_INFO;
	     type < PTK_CHUNK_WATERMARK; type++) {
		const struct ptk_size_summary *size = &r->s->sizes[type];

		if (!size->chunks)
			continue;
		cell(r, ptk_chunk_type_name(type));
		cell_number(r, size->chunks);
		cell_size(r, size->bytes);
		if (size->stored)
			cell_size(r, size->stored);
		else
			cell(r, NULL);
		end_row(r);
	}
	end_table(r, "content", "CONTENT\tCHUNKS\tSIZE\tSTORED", "lrrr");
}

static void put_notices(struct report *r, const struct ptk_table *table,
			const char *kind, const char *heads)
{
	for (size_t i = 0; i < table->values.count; i++) {
		const struct ptk_notice_summary *n = table->values.at[i];

		if (table != &r->s->damages && hide_row(r))
			continue;
		cell(r, n->what);
		cell_time(r, n->time);
		cell_number(r, n->count);
		cell(r, n->text);
		end_row(r);
	}
	end_table(r, kind, heads, "lrrl");
}

void ptk_summary_report(struct ptk_summary *s, bool tsv, unsigned width,
			struct ptk_out *out)
{
	struct report r = { .s = s, .out = out, .tsv = tsv };

	r.page = (struct ptk_page){ .out = out, .width = width };
	put_file(&r);
	put_events(&r);
	put_counters(&r);
	put_threads(&r);
	put_modules(&r);
	put_sizes(&r);
	put_notices(&r, &s->marks, "mark", "MARK\tFIRST\tCOUNT\tTEXT");
	r.page.width = 0; /* these sentences are not to be shortened */
	put_notices(&r, &s->losses, "loss", "LOSS\tFIRST\tCOUNT\tDETAIL");
	put_notices(&r, &s->damages, "damage", "DAMAGE\tFIRST\tCOUNT\tDETAIL");
	if (!tsv && !s->losses.values.count && !s->damages.values.count)
		ptk_buf_text(&out->buf, "\nThe file reports no loss.\n");
	ptk_buf_free(&r.cells);
}
