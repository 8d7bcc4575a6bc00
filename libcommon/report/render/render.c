/* render.c - lines to pictures: the work of ptk-render. */
#include "report/render/render.h"

#include "base/escape.h"
#include "report/render/formats.h"
#include "report/stat/losses.h"

#include <stdlib.h>

struct ptk_str ptk_render_module(struct ptk_str function)
{
	struct ptk_str module = function;

	ptk_parse_field(&function, '!', &module);
	return module;
}

struct ptk_str ptk_render_symbol(struct ptk_str function)
{
	struct ptk_str rest = function, module;

	ptk_parse_field(&rest, '!', &module);
	return rest.len ? rest : function;
}

void ptk_render_thread(struct ptk_buf *out, int32_t pid, int32_t tid,
		       struct ptk_str comm)
{
	if (tid < 0)
		ptk_buf_text(out, "an unknown thread");
	else
		ptk_buf_printf(out, "thread %d", tid);
	if (!ptk_str_is(comm, "-")) {
		ptk_buf_text(out, " (");
		ptk_escape_for_people(out, comm);
		ptk_buf_char(out, ')');
	}
	if (pid >= 0 && pid != tid)
		ptk_buf_printf(out, " of process %d", pid);
}

static const char *quoted(char c, enum ptk_quoting quoting)
{
	bool xml = quoting == PTK_QUOTE_XML;

	switch (c) {
	case '"':
		return xml ? "&quot;" : "\\\"";
	case '\\':
		return xml ? NULL : "\\\\";
	case '\t':
		return xml ? "\\t" : "\\\\t";
	case '\n':
		return xml ? "\\n" : "\\\\n";
	case '&': /* Graphviz reads entities too */
		return quoting == PTK_QUOTE_JSON ? NULL : "&amp;";
	case '<':
		return xml ? "&lt;" : NULL;
	case '>':
		return xml ? "&gt;" : NULL;
	default:
		return NULL;
	}
}

/* U+FFFE and U+FFFF are valid UTF-8, but end an XML parser. */
static bool is_noncharacter(const char *s)
{
	return s[0] == '\xef' && s[1] == '\xbf' && (s[2] & 0xfe) == 0xbe;
}

void ptk_render_quote(struct ptk_buf *out, struct ptk_str field, size_t most,
		      enum ptk_quoting quoting)
{
	struct ptk_buf raw = { 0 }, text = { 0 };
	size_t characters = 0;

	ptk_unescape(&raw, field);
	ptk_escape_controls(&text, (struct ptk_str){ raw.data, raw.len });
	for (const char *s = ptk_buf_cstr(&text); *s; s++) {
		const char *instead = quoted(*s, quoting);

		if ((*s & 0xc0) != 0x80 && characters++ == most) {
			ptk_buf_text(out, "..");
			break;
		}
		if (is_noncharacter(s)) {
			instead = "\xef\xbf\xbd";
			s += 2;
		}
		if (instead)
			ptk_buf_text(out, instead);
		else
			ptk_buf_char(out, *s);
	}
	ptk_buf_free(&raw);
	ptk_buf_free(&text);
}

char *ptk_render_describe(const struct ptk_series *series)
{
	bool sample = series->kind == PTK_KIND_SAMPLE;

	return ptk_format("%s %s%s%s%s",
			  ptk_figure_count(series->total.count).text,
			  ptk_series_noun(series, series->total.count),
			  sample ? " of " : "", sample ? series->name : "",
			  series->has_period ? ", weighted by period" : "");
}

bool ptk_render_wants(const struct ptk_render_job *job,
		      const struct ptk_series *series)
{
	const char *event = job->options->event;

	return !event || strcmp(event, series->name) == 0;
}

struct ptk_series *ptk_render_choose(struct ptk_render_job *job,
				     const enum ptk_kind *kinds, size_t count,
				     const char *wanted)
{
	const char *event = job->options->event;
	struct ptk_series *best = NULL;
	struct ptk_buf choices = { 0 };
	size_t found = 0;

	for (size_t k = 0; k < count; k++) {
		for (size_t i = 0; i < job->scan.series.count; i++) {
			struct ptk_series *s = job->scan.series.at[i];

			if (s->kind != kinds[k] || !s->total.count)
				continue;
			ptk_buf_printf(&choices, "%s%s", found++ ? ", " : "",
				       s->name);
			if (ptk_render_wants(job, s) &&
			    (!best || (s->kind == best->kind &&
				       s->total.count > best->total.count)))
				best = s;
		}
	}
	if (!found)
		ptk_scan_lacks(&job->scan, wanted,
			       "ptk-info says what a recording holds");
	else if (!best)
		ptk_error_set(job->scan.err, "%s has no event %s; it has %s",
			      job->scan.name, event, ptk_buf_cstr(&choices));
	else if (found > 1 && !event)
		job->options->warn("drawing only %s; --event chooses among %s",
				   best->name, ptk_buf_cstr(&choices));
	ptk_buf_free(&choices);
	return best;
}

int ptk_render(const struct ptk_render_options *options, struct ptk_out *out,
	       struct ptk_error *err)
{
	static int (*const formats[])(struct ptk_render_job *) = {
		[PTK_RENDER_FOLDED] = ptk_render_stacks,
		[PTK_RENDER_FLAMEGRAPH] = ptk_render_stacks,
		[PTK_RENDER_TIMELINE] = ptk_render_timeline,
		[PTK_RENDER_DOT] = ptk_render_dot,
		[PTK_RENDER_TREE] = ptk_render_tree,
		[PTK_RENDER_BACKTRACE] = ptk_render_backtrace,
		[PTK_RENDER_ANNOTATE] = ptk_render_annotate,
		[PTK_RENDER_LCOV] = ptk_render_lcov,
		[PTK_RENDER_CALLGRIND] = ptk_render_callgrind,
		[PTK_RENDER_PPROF] = ptk_render_pprof,
		[PTK_RENDER_BOLT] = ptk_render_bolt,
	};
	struct ptk_render_job job = {
		.options = options,
		.scan = { .out = out,
			  .warn = options->warn,
			  .progress = options->progress,
			  .err = err },
	};
	int rc = formats[options->format](&job);

	/* A tree and a backtrace show what is missing in its place. */
	if (ptk_out_flush(out) && options->format < PTK_RENDER_TREE &&
	    (!rc || job.scan.lacking))
		ptk_losses_warn(&job.scan);
	rc = ptk_scan_outcome(&job.scan, rc);
	ptk_scan_clear(&job.scan);
	return rc;
}
