/* first.c - tell where two runs part: the work of ptk-diff --first. */
#include "base/escape.h"
#include "report/diff/align.h"
#include "report/diff/diff.h"
#include "x86/pt/kind.h"

#include <inttypes.h>
#include <stdlib.h>

struct first {
	struct ptk_page *page;
	struct ptk_diff_input inputs[PTK_RUNS];
	struct ptk_histories histories;
	struct ptk_alignment found;
	bool more; /* partings than are shown */
	bool incomplete; /* not all could be compared */
	size_t pairs;
	struct ptk_buf text;
};

/* Finding */

static int by_turn(const void *left, const void *right)
{
	const struct ptk_parting *a = left, *b = right;
	int order = PTK_ORDER(a->turn, b->turn);

	if (!order)
		order = strcmp(ptk_row_key(a->threads[0]).at,
			       ptk_row_key(b->threads[0]).at);
	return order ? order : PTK_ORDER(a->number, b->number);
}

static void compare_thread(struct first *f,
			   const struct ptk_thread_history *old,
			   const struct ptk_thread_history *new)
{
	ptk_warn_fn *warn = f->inputs->options->warn;
	size_t top = f->page->top;
	enum ptk_diff_run gap = ptk_align(&f->histories, old, new,
					  top + (top < SIZE_MAX), &f->found);

	f->pairs++;
	if (gap != PTK_RUNS)
		warn("%s: thread %s has a gap, and is compared only up to "
		     "there",
		     f->inputs[gap].name, ptk_row_key(old).at);
	if (old->late || new->late)
		warn("%s: thread %s began before the recording, so the runs "
		     "may seem to part only because the recordings begin at "
		     "different places",
		     f->inputs[!old->late].name, ptk_row_key(old).at);
	f->incomplete |= gap != PTK_RUNS;
	PTK_SORT(f->found.partings, by_turn);
	f->more |= f->found.partings.count > top;
	f->found.partings.count = PTK_MIN(f->found.partings.count, top);
}

static void compare_threads(struct first *f)
{
	for (enum ptk_diff_run run = 0; run < PTK_RUNS; run++) {
		const struct ptk_table *threads = &f->histories.threads[run];

		for (size_t i = 0; i < threads->values.count; i++) {
			const struct ptk_thread_history *t =
				threads->values.at[i];
			struct ptk_str origin = ptk_row_key(t);
			const struct ptk_thread_history *other =
				ptk_table_get(&f->histories.threads[!run],
					      origin.at, origin.len);

			if (other && run == PTK_RUN_OLD)
				compare_thread(f, t, other);
			if (other || !t->words.blocks.count)
				continue;
			f->inputs->options->warn(
				"thread %s (tid %d) is only in %s", origin.at,
				t->tid, f->inputs[run].name);
			f->incomplete = true;
		}
	}
}

/* From the last common branch both runs went straight on, so of their two next
 * branches the nearer one is where they part: the other run did not take it. */
static const struct ptk_run_branch *deciding_branch(const struct ptk_parting *p)
{
	const struct ptk_run_branch *a = p->sides[PTK_RUN_OLD].next;
	const struct ptk_run_branch *b = p->sides[PTK_RUN_NEW].next;
	struct ptk_place_text x, y;

	if (!a || !b)
		return a ? a : b;
	if (ptk_place_parse(ptk_str_of(a->from), &x) &&
	    ptk_place_parse(ptk_str_of(b->from), &y) &&
	    ptk_str_equal(x.function, y.function))
		return x.offset < y.offset ? a : b;
	/* A signal handler began in place of the other branch, or the code ran
	 * on into the next function. */
	if (a->kind == PTK_BRANCH_ENTER || b->kind == PTK_BRANCH_ENTER)
		return a->kind == PTK_BRANCH_ENTER ? b : a;
	return a->kind == PTK_BRANCH_JCC ? a : b;
}

/* Printing */

static bool has_source(const struct ptk_run_branch *b)
{
	return b->kind != PTK_BRANCH_ENTER;
}

static const char *place_of(const struct ptk_run_branch *b)
{
	return has_source(b) ? b->from : b->to;
}

static const char *line_of(const struct ptk_run_branch *b)
{
	return b->line && has_source(b) ? b->line : NULL;
}

static void put_deed(struct ptk_buf *out, const struct ptk_parting *p,
		     enum ptk_diff_run run)
{
	const struct ptk_run_branch *own = p->sides[run].next;
	const struct ptk_run_branch *at = deciding_branch(p);

	if (!own)
		ptk_buf_text(out, "ends before this branch");
	else if (!has_source(own))
		ptk_buf_printf(out, "comes in from other code at %s", own->to);
	else if (strcmp(own->from, at->from) != 0)
		ptk_buf_text(out, "does not take the jump");
	else if (own->kind == PTK_BRANCH_SYSCALL)
		ptk_buf_text(out, "makes a system call");
	else if (own->kind == PTK_BRANCH_RET && !strcmp(own->to, "-"))
		ptk_buf_text(out, "returns");
	else
		ptk_buf_printf(out, "%s %s",
			       own->kind == PTK_BRANCH_CALL ? "calls" :
			       own->kind == PTK_BRANCH_RET  ? "returns to" :
							      "jumps to",
			       own->to);
}

static void end_line(struct first *f, const char *lead)
{
	struct ptk_buf *out = &f->page->out->buf;

	ptk_buf_text(out, lead);
	ptk_escape_for_people(out,
			      (struct ptk_str){ f->text.data, f->text.len });
	ptk_buf_char(out, '\n');
	ptk_out_tick(f->page->out);
	f->text.len = 0;
}

static void print_place(struct first *f, const char *lead,
			const struct ptk_run_branch *b)
{
	ptk_buf_text(&f->text, place_of(b));
	if (line_of(b))
		ptk_buf_printf(&f->text, "  %s", line_of(b));
	end_line(f, lead);
}

static void print_parting(struct first *f, const struct ptk_parting *p)
{
	const struct ptk_parting_side *old = &p->sides[PTK_RUN_OLD];
	const struct ptk_parting_side *new = &p->sides[PTK_RUN_NEW];

	ptk_page_title(f->page, "%s in thread %s, after %s %s",
		       p == f->found.partings.at ? "The runs first part" :
						   "They part again",
		       ptk_row_key(p->threads[PTK_RUN_OLD]).at,

		       ptk_figure_count(new->position).text,
		       new->position == 1 ? "branch" : "branches");
	print_place(f, "  at    ", deciding_branch(p));
	for (size_t i = 0; i < p->call_count; i++)
		print_place(f, "  from  ", p->calls[i]);
	if (p->more_calls)
		ptk_page_remark(f->page, "and %s outer calls",
				ptk_figure_count(p->more_calls).text);
	for (enum ptk_diff_run run = 0; run < PTK_RUNS; run++) {
		ptk_buf_printf(&f->text, "%s (tid %d) ", f->inputs[run].name,
			       p->threads[run]->tid);
		put_deed(&f->text, p, run);
		end_line(f, "  ");
	}
	ptk_buf_printf(&f->text, "%s %s and %s more branches%s",
		       p->join ? "After" : "They do not join again, in",
		       ptk_figure_count(old->apart).text,
		       ptk_figure_count(new->apart).text,
		       p->join ? " they have joined again" : "");
	end_line(f, "  ");
	if (p->join)
		print_place(f, "  at    ", p->join);
}

static void put_cell(struct first *f, const char *text)
{
	ptk_buf_printf(&f->text, "\t%s", text ? text : "-");
}

static void print_row(struct first *f, const struct ptk_parting *p)
{
	const struct ptk_run_branch *at = deciding_branch(p);

	ptk_buf_text(&f->text, ptk_row_key(p->threads[PTK_RUN_OLD]).at);
	put_cell(f, place_of(at));
	put_cell(f, line_of(at));
	for (enum ptk_diff_run run = 0; run < PTK_RUNS; run++) {
		ptk_buf_printf(&f->text, "\t%d\t%" PRIu64 "\t",
			       p->threads[run]->tid, p->sides[run].position);
		put_deed(&f->text, p, run);
		ptk_buf_printf(&f->text, "\t%" PRIu64, p->sides[run].apart);
	}
	put_cell(f, p->join ? place_of(p->join) : NULL);
	put_cell(f, p->join ? line_of(p->join) : NULL);
	put_cell(f, p->call_count ? p->calls[0]->from : NULL);
	for (size_t i = 1; i < p->call_count; i++)
		ptk_buf_printf(&f->text, ";%s", p->calls[i]->from);
	ptk_escape_tsv(&f->page->out->buf,
		       (struct ptk_str){ f->text.data, f->text.len });
	f->text.len = 0;
	end_line(f, "");
}

static void print(struct first *f)
{
	const struct ptk_diff_options *opt = f->inputs->options;

	if (f->page->tsv)
		ptk_buf_text(&f->page->out->buf,
			     "#thread\tplace\tline\t"
			     "old-tid\told-before\told\told-apart\t"
			     "new-tid\tnew-before\tnew\tnew-apart\t"
			     "join\tjoin-line\tcalls\n");
	for (size_t i = 0; i < f->found.partings.count; i++)
		(f->page->tsv ? print_row :
				print_parting)(f, &f->found.partings.at[i]);
	if (f->more)
		ptk_page_title(f->page, "They part again later; --top N shows "
					"more.");
	if (f->found.partings.count)
		return;
	ptk_page_title(f->page,
		       "The runs do not part%s: %s branches in %zu %s are the "
		       "same.%s",
		       f->incomplete ? " as far as they can be compared" : "",
		       ptk_figure_count(f->found.equal).text, f->pairs,
		       f->pairs == 1 ? "thread" : "threads",
		       opt->all ? "" : " --all compares the libraries too.");
}

static int run(struct first *f, const struct ptk_diff_options *options,
	       struct ptk_error *err)
{
	for (enum ptk_diff_run i = 0; i < PTK_RUNS; i++)
		if (ptk_diff_input_open(&f->inputs[i], options, i, f->page->out,
					err) < 0)
			return -1;
	if (ptk_histories_read(&f->histories, f->inputs, err) < 0)
		return -1;
	compare_threads(f);
	if (ptk_word_file_check(f->histories.file, err) < 0)
		return -1;
	print(f);
	return PTK_MAX(f->inputs[PTK_RUN_OLD].scan.status,
		       f->inputs[PTK_RUN_NEW].scan.status);
}

int ptk_diff_first(const struct ptk_diff_options *options,
		   struct ptk_page *page, struct ptk_error *err)
{
	struct first f = { .page = page };
	int status = run(&f, options, err);

	ptk_histories_clear(&f.histories);
	ptk_diff_input_close(&f.inputs[PTK_RUN_OLD]);
	ptk_diff_input_close(&f.inputs[PTK_RUN_NEW]);
	ptk_buf_free(&f.text);
	free(f.found.partings.at);
	return status;
}
