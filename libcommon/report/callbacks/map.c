/* map.c - turn lines into steps for the classifier, and entries into lines. */
#include "report/callbacks/map.h"

#include "base/escape.h"
#include "calls/line.h"
#include "report/callbacks/classify.h"
#include "report/callbacks/report.h"
#include "report/callbacks/spool.h"
#include "text/line-cache.h"

#include <inttypes.h>
#include <stdlib.h>

#define CACHE_SIZE ((size_t)32 << 20)

struct map {
	const struct ptk_map_options *opt;
	struct ptk_text_reader *in;
	struct ptk_out *out;
	struct ptk_error err;
	struct ptk_modules *mods;
	struct ptk_scope scope;
	struct ptk_sites *sites;
	struct ptk_dispatchers *dispatchers;
	struct ptk_callback_ranking ranking;
	struct ptk_classifier *classifier;
	struct ptk_tracker *tracker; /* the classifier's */
	struct ptk_table ranges;
	struct ptk_spool *spool; /* or NULL */
	/* Branches that touch nothing inside: most of an unfiltered trace. */
	struct ptk_line_cache *outside;
	struct ptk_arena baselines; /* their names, escaped */
	bool begun; /* "#ptk" has been written */
	uint64_t branches, gaps, entries, unknown;
};

static const char *const kind_names[] = {
	[PTK_ENTRY_CALLBACK] = "callback", [PTK_ENTRY_RETURN] = "return",
	[PTK_ENTRY_RESUME] = "resume",	   [PTK_ENTRY_NONLOCAL] = "nonlocal",
	[PTK_ENTRY_UNKNOWN] = "unknown",
};

/* Writing */

/* Takes the line that starts at this length of the output's buffer. */
static void hold_back(struct map *m, size_t start, const bool *hidden)
{
	struct ptk_buf *buf = &m->out->buf;

	if (!m->spool)
		return;
	ptk_spool_add(m->spool,
		      (struct ptk_str){ buf->data + start, buf->len - start },
		      hidden);
	buf->len = start;
}

static void pass_on(struct map *m, const struct ptk_line *line)
{
	size_t start = m->out->buf.len;

	if (m->opt->form != PTK_MAP_LINES)
		return;
	ptk_put_line(&m->out->buf, line);
	hold_back(m, start, NULL);
}

/* text is escaped already. */
static void put_text(struct ptk_buf *buf, const char *before, const char *text)
{
	ptk_buf_text(buf, before);
	ptk_buf_text(buf, text ? text : "-");
}

static void put_entry(struct map *m, const struct ptk_line *line,
		      const struct ptk_callback_step *step,
		      const struct ptk_entry *e)
{
	struct ptk_buf *buf = &m->out->buf;
	size_t start = buf->len;

	ptk_put_head(buf, "entry", &step->stamp);
	put_text(buf, "\t", kind_names[e->kind]);
	ptk_buf_char(buf, '\t');
	ptk_buf_str(buf, line->col[PTK_COL_IP]);
	put_text(buf, "\t",
		 step->from ? ptk_site_name(m->sites, step->from) : NULL);
	ptk_buf_char(buf, '\t');
	ptk_buf_str(buf,
		    e->inlined ? ptk_str_of("-") : line->col[PTK_COL_TARGET]);
	put_text(buf, "\t", e->inlined ?: ptk_site_name(m->sites, step->to));
	put_text(buf, "\tvia=", e->via);
	ptk_put_tag_dec(buf, "depth", e->depth);
	put_text(buf, "\tmark=", m->ranking.current->name);
	put_text(buf, "\tbasis=", e->basis);
	if (e->uncertain)
		put_text(buf, "\tuncertain=", e->uncertain);
	ptk_buf_char(buf, '\n');
	hold_back(m, start,
		  e->tally ? &e->tally->share->callback->hidden : NULL);
}

/* Reading */

static int read_branch(struct map *m, const struct ptk_line *line,
		       struct ptk_transfer *t)
{
	uint64_t count;

	if (ptk_line_number(m->in, line, "count", 0, &count, &m->err) < 0)
		return -1;
	if (count > 1)
		return ptk_text_error(m->in, &m->err,
				      "counted branches have no order; run "
				      "ptk-decode without --edges");
	return ptk_transfer_read(m->in, line, &m->ranges, t, &m->err);
}

static int take_branch(struct map *m, const struct ptk_line *line)
{
	struct ptk_callback_step step = { .stamp = line->stamp };
	struct ptk_entry entry;

	if (ptk_scope_is_empty(&m->scope))
		return ptk_text_error(m->in, &m->err,
				      "no #only line says which module was "
				      "traced; name one with --module");
	if (read_branch(m, line, &step.transfer) < 0)
		return -1;
	m->branches++;
	ptk_sites_trim(m->sites);
	step.from = ptk_sites_get(m->sites, line->col[PTK_COL_PLACE]);
	step.to = ptk_sites_get(m->sites, line->col[PTK_COL_TARGET_PLACE]);
	if (!m->opt->keep && !(step.from && step.from->inside) &&
	    !(step.to && step.to->inside))
		ptk_line_cache_add(m->outside, line, 1);
	if (!ptk_classify(m->classifier, &step, &entry))
		return 0;
	m->entries++;
	m->unknown += entry.kind == PTK_ENTRY_UNKNOWN;
	if (m->opt->form == PTK_MAP_LINES &&
	    (m->opt->all || entry.kind == PTK_ENTRY_CALLBACK))
		put_entry(m, line, &step, &entry);
	return 0;
}

/* A capture's own labels say only why it took the snapshot. */
static bool is_label(struct ptk_str text)
{
	return !ptk_str_is(text, "exit") && !ptk_str_starts(text, "SIG") &&
	       !ptk_str_is(text, "-");
}

static void take_mark(struct map *m, const struct ptk_line *line)
{
	struct ptk_str text = { 0 };
	bool has_text = ptk_line_tag(line, "text", &text);

	if (ptk_str_is(line->col[PTK_COL_WHAT], "snapshot")) {
		/* The next snapshot does not go on from where this one ends. */
		ptk_tracker_gap(m->tracker, &PTK_NO_STAMP);
		ptk_ranking_snapshot(&m->ranking,
				     is_label(text) ? text :
						      (struct ptk_str){ 0 });
	} else if (has_text) {
		ptk_ranking_mark(&m->ranking, text);
	}
}

/* The kinds that only --keep passes on. */
static bool is_consumed(struct ptk_str kind)
{
	static const char *const kinds[] = { "branch",	"insn",	 "sample",
					     "counter", "entry", "packet" };

	for (size_t i = 0; i < PTK_COUNT(kinds); i++)
		if (ptk_str_is(kind, kinds[i]))
			return true;
	return false;
}

static int take_record(struct map *m, const struct ptk_line *line)
{
	struct ptk_str kind = line->col[PTK_COL_KIND];

	if (m->opt->keep || !is_consumed(kind))
		pass_on(m, line);
	if (ptk_str_is(kind, "branch"))
		return take_branch(m, line);
	if (ptk_str_is(kind, "mark"))
		take_mark(m, line);
	/* A child's callbacks are counted apart from those of its parent. */
	else if (!ptk_str_is(line->col[PTK_COL_WHAT], "fork"))
		ptk_tracker_take_line(m->tracker, line);
	m->gaps += ptk_str_is(kind, "gap");
	return 0;
}

static void forget_places(struct map *m)
{
	ptk_sites_forget(m->sites);
	ptk_line_cache_clear(m->outside);
}

static int take_note(struct map *m, const struct ptk_line *line)
{
	struct ptk_str key = line->col[0];

	if (ptk_modules_take_header(m->mods, line))
		forget_places(m);
	if (ptk_str_is(key, "#ptk")) {
		ptk_tracker_clear(m->tracker);
		ptk_scope_unlimit(&m->scope);
		forget_places(m);
	} else if (!ptk_str_is(key, "#end")) {
		pass_on(m, line);
	}
	if (!ptk_str_is(key, "#only"))
		return 0;
	forget_places(m);
	return ptk_scope_limit(&m->scope, m->in, line, &m->err);
}

static int next_line(struct map *m, struct ptk_line *line)
{
	struct ptk_text_run run;

	while (ptk_text_run(m->in, m->outside, &run))
		m->branches += run.count;
	return ptk_text_next(m->in, line, &m->err);
}

static int read_all(struct map *m)
{
	struct ptk_line line;
	int rc = 0;

	while (ptk_out_tick(m->out) && (rc = next_line(m, &line)) > 0) {
		if (!m->begun && m->opt->form == PTK_MAP_LINES) {
			ptk_put_begin(&m->out->buf);
			m->begun = true;
		}
		if ((line.note ? take_note(m, &line) : take_record(m, &line)) <
		    0)
			return -1;
	}
	return PTK_MIN(rc, 0);
}

/* The run */

static void add_baseline(struct map *m, const char *name)
{
	struct ptk_buf text = { 0 };

	ptk_escape(&text, ptk_str_of(name), "");
	*PTK_PUSH(m->ranking.baselines) =
		ptk_arena_dup(&m->baselines, ptk_buf_cstr(&text), text.len);
	ptk_buf_free(&text);
}

static int prepare(struct map *m)
{
	const struct ptk_map_options *opt = m->opt;

	m->mods = ptk_modules_new(&opt->search);
	m->sites = ptk_sites_new(m->mods, &m->scope, opt->demangle,
				 opt->search.warn);
	m->dispatchers =
		ptk_dispatchers_new(m->sites, ptk_modules_search(m->mods),
				    opt->dispatcher, opt->demangle);
	m->classifier =
		ptk_classifier_new(m->sites, m->dispatchers, &m->ranking);
	m->tracker = ptk_classifier_tracker(m->classifier);
	m->outside = ptk_line_cache_new(CACHE_SIZE);
	m->ranking.quiet = opt->quiet;
	for (size_t i = 0; i < opt->modules.count; i++)
		ptk_scope_want(&m->scope, opt->modules.at[i]);
	for (size_t i = 0; i < opt->baselines.count; i++)
		add_baseline(m, opt->baselines.at[i]);
	for (size_t i = 0; i < opt->traces.count; i++)
		if (ptk_modules_add_trace(m->mods, opt->traces.at[i], &m->err) <
		    0)
			return -1;
	if (opt->baselines.count && opt->form == PTK_MAP_LINES &&
	    !(m->spool = ptk_spool_open(&m->err)))
		return -1;
	return 0;
}

static int check_request(struct map *m)
{
	const char *baseline = ptk_ranking_missing_baseline(&m->ranking);

	if (!m->branches)
		m->opt->search.warn(
			"the input has no branches; it should come "
			"from ptk-decode, on a trace of ptk-capture "
			"--only MODULE");
	else if (ptk_scope_check(&m->scope, &m->err) < 0)
		return -1;
	if (baseline)
		return ptk_error_set(&m->err,
				     "--baseline: the input has no mark '%s'; "
				     "--tree alone lists those that it has",
				     baseline);
	return 0;
}

static void put_report(struct map *m)
{
	ptk_tracker_clear(m->tracker);
	ptk_ranking_finish(&m->ranking);
	if (m->opt->form == PTK_MAP_TREE)
		ptk_report_tree(&m->ranking, m->opt->width, m->out);
	else
		ptk_report_tsv(&m->ranking, m->out);
}

/* Says what the result lacks, and returns the exit status. */
static int sum_up(struct map *m)
{
	ptk_warn_fn *warn = m->opt->search.warn;
	int status = ptk_text_status(m->in, warn);
	const char *damage;

	ptk_tracker_warn_of_lines(m->tracker, ptk_text_name(m->in), warn);
	if (m->unknown)
		warn("%" PRIu64 " of %" PRIu64 " entries are unknown, and may "
		     "be callbacks; --all lists them",
		     m->unknown, m->entries);
	if (m->gaps && m->opt->form != PTK_MAP_LINES)
		warn("callbacks may be missing; gaps in the trace: %" PRIu64,
		     m->gaps);
	while ((damage = ptk_modules_next_damage(m->mods))) {
		warn("%s", damage);
		status = PTK_DAMAGED;
	}
	return status;
}

static int run(struct map *m)
{
	int rc = prepare(m);

	if (rc < 0)
		return -1;
	rc = read_all(m);
	if (m->spool && ptk_spool_replay(m->spool, m->out, &m->err) < 0)
		return -1;
	if (rc < 0 || (!m->out->error && check_request(m) < 0))
		return -1;
	if (m->opt->form != PTK_MAP_LINES)
		put_report(m);
	return ptk_out_flush(m->out) ? sum_up(m) : PTK_OK;
}

int ptk_map_callbacks(const struct ptk_map_options *opt,
		      struct ptk_text_reader *in, struct ptk_out *out)
{
	struct map m = { .opt = opt, .in = in, .out = out };
	int status = run(&m);

	if (status < 0) {
		opt->search.warn("%s", m.err.text);
		status = PTK_FAILED;
	}
	if (m.begun)
		ptk_put_end(&out->buf, status);
	ptk_spool_close(m.spool);
	ptk_line_cache_free(m.outside);
	ptk_classifier_free(m.classifier);
	ptk_table_clear(&m.ranges);
	ptk_ranking_clear(&m.ranking);
	ptk_dispatchers_free(m.dispatchers);
	ptk_sites_free(m.sites);
	ptk_scope_clear(&m.scope);
	ptk_modules_free(m.mods);
	ptk_arena_clear(&m.baselines);
	return status;
}
