/* report.c - mark, outside function and callback, with counts and times. */
#include "report/callbacks/report.h"

#include "base/escape.h"
#include "report/stat/page.h"
#include "text/line.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How many other marks, and how many outside functions, a callback names. */
#define MARKS_SHOWN 2
#define CALLS_SHOWN 4
/* The width of the rank, count and time columns. */
#define FIGURES 27

struct report {
	const struct ptk_callback_ranking *ranking;
	struct ptk_buf *buf; /* where text goes */
	struct ptk_page page;
	struct ptk_buf lead; /* the figures of a line of the tree */
	size_t actions; /* that are shown */
	struct ptk_table callers; /* how many callbacks call each function */
};

static struct ptk_place_text parts_of(const char *place)
{
	struct ptk_place_text parts = { 0 };

	ptk_place_parse(ptk_str_of(place), &parts);
	return parts;
}

/* Without the "+0x0" of a function's start. */
static void put_function(struct ptk_buf *buf, const char *place)
{
	struct ptk_place_text parts = parts_of(place);

	ptk_buf_str(buf, parts.symbol.len && !parts.offset ? parts.function :
							     ptk_str_of(place));
}

static bool is_nameless(const char *place)
{
	struct ptk_str symbol = parts_of(place).symbol;

	return !symbol.len || (symbol.len > 4 && !memcmp(symbol.at, "sub_", 4));
}

static size_t *callers_of(struct report *r, const char *callee)
{
	return ptk_table_put(&r->callers, &callee, sizeof(callee),
			     sizeof(size_t), NULL);
}

static struct report start_report(const struct ptk_callback_ranking *ranking,
				  struct ptk_buf *buf)
{
	struct report r = { .ranking = ranking, .buf = buf };

	for (size_t i = 0; i < ranking->callbacks.values.count; i++) {
		const struct ptk_callback *c = ranking->callbacks.values.at[i];

		for (size_t j = 0; j < c->calls.list.count; j++)
			++*callers_of(&r, c->calls.list.at[j]);
	}
	for (size_t i = 0; i < ranking->actions.values.count; i++) {
		const struct ptk_action *action = ranking->actions.values.at[i];

		r.actions += action->rounds != 0;
	}
	return r;
}

/* The functions that the fewest other callbacks call say the most. */
static size_t dullness(struct report *r, const char *callee)
{
	/* GObject's casts call these. */
	if (is_nameless(callee) || strstr(callee, "_get_type+"))
		return SIZE_MAX;
	return *callers_of(r, callee);
}

static bool is_telling(struct report *r, const struct ptk_share *share,
		       size_t i)
{
	size_t own = dullness(r, share->calls.list.at[i]), better = 0;

	for (size_t j = 0; j < share->calls.list.count; j++) {
		size_t other = dullness(r, share->calls.list.at[j]);

		better += other < own || (other == own && j < i);
	}
	return better < CALLS_SHOWN;
}

static void put_calls(struct report *r, const struct ptk_share *share)
{
	const char *before = "";

	for (size_t i = 0; i < share->calls.list.count; i++) {
		const char *place = share->calls.list.at[i];

		if (!is_telling(r, share, i))
			continue;
		ptk_buf_text(r->buf, before);
		if (is_nameless(place))
			put_function(r->buf, place);
		else
			ptk_buf_str(r->buf, parts_of(place).symbol);
		before = ", ";
	}
	if (share->calls.list.count > CALLS_SHOWN)
		ptk_buf_text(r->buf, ", ...");
}

static void put_sharing(const struct report *r, const struct ptk_action *action,
			const struct ptk_callback *c)
{
	const char *before = "shared with ";

	if (c->actions.count == 1) {
		ptk_buf_text(r->buf, "only here");
	} else if (c->actions.count > MARKS_SHOWN + 1) {
		ptk_buf_printf(r->buf, "shared by %zu of %zu", c->actions.count,
			       r->actions);
	} else {
		for (size_t i = 0; i < c->actions.count; i++) {
			if (c->actions.at[i] == action)
				continue;
			ptk_buf_printf(r->buf, "%s%s", before,
				       c->actions.at[i]->name);
			before = ", ";
		}
	}
}

static void put_duration(struct ptk_buf *buf,
			 const struct ptk_callback_count *tally)
{
	static const char *const units[] = { "us", "ms", "s" };
	double value = (double)tally->time / 1000;
	size_t unit = 0;

	for (; value >= 999.95 && unit + 1 < PTK_COUNT(units); unit++)
		value /= 1000;
	if (tally->timed)
		ptk_buf_printf(buf, "%8.1f %-2s", value, units[unit]);
	else
		ptk_buf_printf(buf, "%8s   ", "-");
}

/* Writes the lead, filled out to a level of the tree, and then the text. */
static void end_line(struct report *r, size_t level)
{
	while (r->lead.len < FIGURES + 2 * level)
		ptk_buf_char(&r->lead, ' ');
	ptk_page_line(&r->page, ptk_buf_cstr(&r->lead),
		      (struct ptk_str){ r->buf->data, r->buf->len });
	r->lead.len = r->buf->len = 0;
}

static void put_remark(const struct report *r, const struct ptk_action *action,
		       const struct ptk_callback_count *tally)
{
	ptk_buf_char(r->buf, '[');
	put_sharing(r, action, tally->share->callback);
	ptk_buf_char(r->buf, ']');
}

static void put_callback(struct report *r, const struct ptk_action *action,
			 const struct ptk_callback_count *tally)
{
	const struct ptk_callback *c = tally->share->callback;
	size_t name_len;

	ptk_buf_printf(&r->lead, "%4zu %9" PRIu64, tally->share->rank,
		       tally->count);
	put_duration(&r->lead, tally);
	put_function(r->buf, c->place);
	name_len = r->buf->len;
	ptk_buf_text(r->buf, "  ");
	put_remark(r, action, tally);
	if (r->page.width && FIGURES + 4 + r->buf->len > r->page.width) {
		r->buf->len = name_len;
		end_line(r, 2);
		put_remark(r, action, tally);
		end_line(r, 3);
	} else {
		end_line(r, 2);
	}
	if (is_nameless(c->place) && tally->share->calls.list.count) {
		ptk_buf_text(r->buf, "calls ");
		put_calls(r, tally->share);
		end_line(r, 3);
	}
}

/* The callbacks under one outside function, best first. */
struct branch {
	PTK_VEC(const struct ptk_callback_count *) tallies;
	uint64_t count, uncertain;
};

static void put_branch(struct report *r, const struct ptk_action *action,
		       const struct branch *branch)
{
	const char *via = branch->tallies.at[0]->via;

	ptk_buf_printf(&r->lead, "%14" PRIu64, branch->count);
	put_function(r->buf, via ? via : "(no outside function known)");
	if (via && branch->uncertain)
		ptk_buf_printf(r->buf, "  (%" PRIu64 " uncertain)",
			       branch->uncertain);
	end_line(r, 1);
	for (size_t i = 0; i < branch->tallies.count; i++)
		put_callback(r, action, branch->tallies.at[i]);
}

static void put_action(struct report *r, const struct ptk_action *action)
{
	struct ptk_table branches = { 0 };
	uint64_t count = 0;

	for (size_t i = 0; i < action->tallies.count; i++) {
		const struct ptk_callback_count *tally = action->tallies.at[i];
		struct branch *branch =
			ptk_table_put(&branches, &tally->via, sizeof(char *),
				      sizeof(*branch), NULL);

		*PTK_PUSH(branch->tallies) = tally;
		branch->count += tally->count;
		branch->uncertain += tally->uncertain;
		count += tally->count;
	}
	ptk_buf_char(&r->page.out->buf, '\n');
	ptk_buf_printf(&r->lead, "%14" PRIu64, count);
	ptk_buf_text(r->buf, action->name);
	if (action->rounds > 1)
		ptk_buf_printf(r->buf, "  (%" PRIu64 " times)", action->rounds);
	ptk_buf_text(r->buf, count ? "" : "  (no callbacks)");
	end_line(r, 0);
	for (size_t i = 0; i < branches.values.count; i++) {
		struct branch *branch = branches.values.at[i];

		put_branch(r, action, branch);
		free(branch->tallies.at);
	}
	ptk_table_clear(&branches);
}

void ptk_report_tree(const struct ptk_callback_ranking *ranking, unsigned width,
		     struct ptk_out *out)
{
	struct ptk_buf text = { 0 };
	struct report r = start_report(ranking, &text);

	r.page = (struct ptk_page){ .out = out, .width = width };
	ptk_buf_printf(&r.lead, "%4s %9s %10s", "rank", "count", "time");
	ptk_buf_text(&text, "mark > outside function > callback");
	end_line(&r, 0);
	for (size_t i = 0;
	     i < ranking->actions.values.count && ptk_out_tick(out); i++) {
		const struct ptk_action *action = ranking->actions.values.at[i];

		if (action->rounds && !action->baseline)
			put_action(&r, action);
	}
	ptk_buf_free(&text);
	ptk_buf_free(&r.lead);
	ptk_table_clear(&r.callers);
}

static void put_row(struct report *r, const struct ptk_action *action,
		    const struct ptk_callback_count *tally)
{
	const struct ptk_callback *c = tally->share->callback;

	ptk_buf_printf(r->buf, "%s\t%zu\t", action->name, tally->share->rank);
	put_function(r->buf, c->place);
	ptk_buf_char(r->buf, '\t');
	put_function(r->buf, tally->via ? tally->via : "-");
	ptk_buf_printf(r->buf, "\t%" PRIu64 "\t", tally->count);
	if (tally->timed)
		ptk_buf_printf(r->buf, "%" PRIu64 ".%09" PRIu64,
			       tally->time / PTK_SECOND,
			       tally->time % PTK_SECOND);
	else
		ptk_buf_char(r->buf, '-');
	ptk_buf_printf(r->buf, "\t%zu\t%" PRIu64 "\t", c->actions.count,
		       tally->uncertain);
	put_calls(r, tally->share);
	ptk_buf_text(r->buf, tally->share->calls.list.count ? "" : "-");
}

void ptk_report_tsv(const struct ptk_callback_ranking *ranking,
		    struct ptk_out *out)
{
	struct ptk_buf row = { 0 };
	struct report r = start_report(ranking, &row);

	ptk_buf_text(&out->buf,
		     "mark\trank\tcallback\tvia\tcount\tseconds\tmarks\t"
		     "uncertain\tcalls\n");
	for (size_t i = 0;
	     i < ranking->actions.values.count && ptk_out_tick(out); i++) {
		const struct ptk_action *action = ranking->actions.values.at[i];

		for (size_t j = 0; j < action->tallies.count; j++) {
			row.len = 0;
			put_row(&r, action, action->tallies.at[j]);
			ptk_escape_tsv(&out->buf,
				       (struct ptk_str){ row.data, row.len });
			ptk_buf_char(&out->buf, '\n');
		}
	}
	ptk_buf_free(&row);
	ptk_table_clear(&r.callers);
}
