/* filter.c - split each chain into frames, apply the rules, and write it. */
#include "report/callchain/filter.h"

#include "base/escape.h"
#include "base/table.h"
#include "report/callchain/nmi.h"

#include <inttypes.h>
#include <regex.h>
#include <stdlib.h>

struct pattern {
	enum ptk_chain_rule rule;
	const char *text;
	regex_t regex;
	uint64_t bit; /* PTK_RULE_THROUGH */
	bool matched;
};

/* Samples and frames are weighed by count=. */
struct totals {
	uint64_t samples, chains;
	uint64_t unselected, emptied; /* samples dropped */
	uint64_t shortened; /* samples passed on with fewer frames */
	uint64_t frames, nmi_frames; /* dropped from those */
	uint64_t nameless; /* chains without one name */
	uint64_t nameless_kernel; /* others, whose kernel frames have none */
};

struct ptk_chain_filter {
	struct ptk_chain_options opt;
	PTK_VEC(struct pattern *) patterns;
	unsigned through_count;
	uint64_t through_all;
	bool has_root;
	struct ptk_table functions; /* of struct ptk_chain_function */
	PTK_VEC(struct ptk_chain_frame) chain;
	struct ptk_buf plain;
	struct totals total;
};

struct ptk_chain_filter *ptk_chain_filter_new(void)
{
	return PTK_NEW(struct ptk_chain_filter);
}

void ptk_chain_filter_free(struct ptk_chain_filter *f)
{
	if (!f)
		return;
	for (size_t i = 0; i < f->patterns.count; i++) {
		regfree(&f->patterns.at[i]->regex);
		free(f->patterns.at[i]);
	}
	free(f->patterns.at);
	free(f->chain.at);
	ptk_table_clear(&f->functions);
	ptk_buf_free(&f->plain);
	free(f);
}

int ptk_chain_filter_add(struct ptk_chain_filter *f, enum ptk_chain_rule rule,
			 const char *pattern, struct ptk_error *err)
{
	struct pattern *p;

	if (rule == PTK_RULE_THROUGH && f->through_count == PTK_THROUGH_MAX)
		return ptk_error_set(err, "at most %d --through patterns",
				     PTK_THROUGH_MAX);
	p = PTK_NEW(struct pattern);
	if (ptk_parse_regex(&p->regex, pattern, err) < 0) {
		free(p);
		return -1;
	}
	p->rule = rule;
	p->text = pattern;
	if (rule == PTK_RULE_THROUGH)
		p->bit = (uint64_t)1 << f->through_count++;
	f->through_all |= p->bit;
	f->has_root |= rule == PTK_RULE_ROOT;
	*PTK_PUSH(f->patterns) = p;
	return 0;
}

static bool ends_with(struct ptk_str text, const char *end)
{
	size_t len = strlen(end);

	return text.len >= len &&
	       memcmp(text.at + text.len - len, end, len) == 0;
}

static void match_patterns(struct ptk_chain_filter *f, struct ptk_str name,
			   struct ptk_chain_function *function)
{
	f->plain.len = 0;
	ptk_unescape(&f->plain, name);
	for (size_t i = 0; i < f->patterns.count; i++) {
		struct pattern *p = f->patterns.at[i];

		if (regexec(&p->regex, ptk_buf_cstr(&f->plain), 0, NULL, 0))
			continue;
		p->matched = true;
		function->dropped |= p->rule == PTK_RULE_DROP;
		function->root |= p->rule == PTK_RULE_ROOT;
		function->through |= p->bit;
	}
}

static const struct ptk_chain_function *function_of(struct ptk_chain_filter *f,
						    struct ptk_str text)
{
	static const struct ptk_chain_function unknown,
		upper_half = { .kernel = true };
	struct ptk_chain_function *function;
	struct ptk_place_text place;
	bool added;

	if (!ptk_place_parse(text, &place))
		return &unknown;
	if (ptk_str_is(place.module, "?") && place.offset >> 63)
		return &upper_half;
	function = ptk_table_put(&f->functions, place.function.at,
				 place.function.len, sizeof(*function), &added);
	if (!added)
		return function;
	function->named = place.symbol.len;
	function->kernel = ptk_str_starts(place.module, "[kernel");
	function->inlined = ends_with(place.symbol, "[inlined]");
	if (ptk_str_starts(place.module, "[kernel]"))
		function->role = ptk_nmi_role(place.symbol);
	match_patterns(f, place.function, function);
	return function;
}

static void split_chain(struct ptk_chain_filter *f, struct ptk_str chain)
{
	struct ptk_chain_frame frame = { 0 };

	f->chain.count = 0;
	while (ptk_parse_field(&chain, ';', &frame.text)) {
		frame.function = function_of(f, frame.text);
		*PTK_PUSH(f->chain) = frame;
	}
}

/* The tag counts frames, so it has to follow them as others go. */
static void take_resume(struct ptk_chain_filter *f, const struct ptk_line *line)
{
	struct ptk_str list, item;
	uint64_t i;

	if (!ptk_line_tag(line, "resume", &list))
		return;
	while (ptk_parse_field(&list, ',', &item))
		if (ptk_parse_number(item, &i) && i < f->chain.count)
			f->chain.at[i].resumed = true;
}

static void put_resume(const struct ptk_chain_filter *f, struct ptk_buf *buf)
{
	const char *before = "\tresume=";

	for (size_t i = 1; i < f->chain.count; i++) {
		if (!f->chain.at[i].resumed)
			continue;
		ptk_buf_text(buf, before);
		ptk_buf_dec(buf, i);
		before = ",";
	}
}

static void count_nameless(struct ptk_chain_filter *f, uint64_t weight)
{
	bool named = false, kernel = false, named_kernel = false;

	for (size_t i = 0; i < f->chain.count; i++) {
		const struct ptk_chain_function *fn = f->chain.at[i].function;

		named |= fn->named;
		kernel |= fn->kernel;
		named_kernel |= fn->kernel && fn->named;
	}
	f->total.chains += weight;
	if (!named)
		f->total.nameless += weight;
	if (kernel && !named_kernel)
		f->total.nameless_kernel += weight;
}

static bool is_selected(const struct ptk_chain_filter *f)
{
	uint64_t seen = 0;

	for (size_t i = 0; i < f->chain.count; i++)
		seen |= f->chain.at[i].function->through;
	return seen == f->through_all;
}

static void cut_at_root(struct ptk_chain_filter *f)
{
	for (size_t end = f->chain.count; end; end--) {
		if (f->chain.at[end - 1].function->root) {
			f->chain.count = end;
			return;
		}
	}
}

/* Without names, only equal places are known to be one function. */
static bool same_function(const struct ptk_chain_frame *a,
			  const struct ptk_chain_frame *b)
{
	return a->function == b->function &&
	       (a->function->named || ptk_str_equal(a->text, b->text));
}

static void drop_frames(struct ptk_chain_filter *f)
{
	struct ptk_chain_frame *frames = f->chain.at;
	size_t kept = 0;

	for (size_t i = 0; i < f->chain.count; i++) {
		const struct ptk_chain_function *fn = frames[i].function;

		if (fn->dropped ||
		    (fn->kernel ? f->opt.user_only : f->opt.kernel_only))
			continue;
		if (f->opt.fold_recursion && kept &&
		    same_function(&frames[kept - 1], &frames[i]))
			continue;
		frames[kept++] = frames[i];
	}
	f->chain.count = kept;
}

/* Functions inlined at a place come before it, and have no place of their
 * own. "-" if there is no frame. */
static struct ptk_str own_place(const struct ptk_chain_filter *f)
{
	for (size_t i = 0; i < f->chain.count; i++)
		if (!f->chain.at[i].function->inlined)
			return f->chain.at[i].text;
	return f->chain.count ? f->chain.at[0].text : ptk_str_of("-");
}

static void put_chain(const struct ptk_chain_filter *f, struct ptk_buf *buf)
{
	for (size_t i = 0; i < f->chain.count; i++) {
		ptk_buf_text(buf, i ? ";" : "\tchain=");
		ptk_buf_str(buf, f->chain.at[i].text);
	}
}

static bool is_about_ip(struct ptk_str tag)
{
	return ptk_str_starts(tag, "exact=") || ptk_str_starts(tag, "line=") ||
	       ptk_str_starts(tag, "skid=");
}

/* moved_to is the sample's new place, or NULL if it stays where it is. */
static void put_sample(const struct ptk_chain_filter *f,
		       const struct ptk_line *line,
		       const struct ptk_str *moved_to, struct ptk_buf *buf)
{
	struct ptk_str tags = line->tags, tag;

	for (int col = 0; col < PTK_COLUMNS; col++) {
		if (col)
			ptk_buf_char(buf, '\t');
		if (moved_to && col == PTK_COL_IP)
			ptk_buf_char(buf, '-');
		else if (moved_to && col == PTK_COL_PLACE)
			ptk_buf_str(buf, *moved_to);
		else
			ptk_buf_str(buf, line->col[col]);
	}
	while (ptk_parse_field(&tags, '\t', &tag)) {
		if (ptk_str_starts(tag, "chain=")) {
			put_chain(f, buf);
		} else if (ptk_str_starts(tag, "resume=")) {
			put_resume(f, buf);
		} else if (!moved_to || !is_about_ip(tag)) {
			ptk_buf_char(buf, '\t');
			ptk_buf_str(buf, tag);
		}
	}
	ptk_buf_char(buf, '\n');
}

/* Applies the options to the chain. Returns false if the sample goes. */
static bool apply_rules(struct ptk_chain_filter *f, uint64_t weight)
{
	size_t before = f->chain.count;

	if (!is_selected(f)) {
		f->total.unselected += weight;
		return false;
	}
	if (f->has_root)
		cut_at_root(f);
	drop_frames(f);
	if (before && !f->chain.count && !f->opt.keep_empty) {
		f->total.emptied += weight;
		return false;
	}
	return true;
}

static int filter_sample(struct ptk_chain_filter *f,
			 const struct ptk_text_reader *in,
			 const struct ptk_line *line, struct ptk_buf *buf,
			 struct ptk_error *err)
{
	struct ptk_str chain, old_place, place;
	bool has_chain = ptk_line_tag(line, "chain", &chain) && chain.len;
	size_t before, in_nmi;
	uint64_t weight;

	if (ptk_line_number(in, line, "count", 1, &weight, err) < 0)
		return -1;
	/* A sample without a chain has one frame. */
	split_chain(f, has_chain ? chain : line->col[PTK_COL_PLACE]);
	take_resume(f, line);
	f->total.samples += weight;
	before = f->chain.count;
	old_place = own_place(f);
	if (has_chain)
		count_nameless(f, weight);
	if (has_chain && !f->opt.keep_nmi)
		f->chain.count = ptk_nmi_strip(f->chain.at, f->chain.count);
	in_nmi = before - f->chain.count;
	if (!apply_rules(f, weight))
		return 0;
	place = own_place(f);
	if (f->opt.depth && f->chain.count > f->opt.depth)
		f->chain.count = f->opt.depth;
	if (f->chain.count == before) {
		ptk_put_line(buf, line);
		return 0;
	}
	f->total.shortened += weight;
	f->total.frames += (before - f->chain.count) * weight;
	f->total.nmi_frames += in_nmi * weight;
	put_sample(f, line, place.at == old_place.at ? NULL : &place, buf);
	return 0;
}

int ptk_chain_filter_run(struct ptk_chain_filter *f,
			 const struct ptk_chain_options *opt,
			 struct ptk_text_reader *in, struct ptk_out *out,
			 struct ptk_error *err)
{
	struct ptk_line line;
	int rc;

	f->opt = *opt;
	while ((rc = ptk_text_filter_next(in, &line, err)) > 0) {
		if (line.note)
			continue;
		if (!ptk_str_is(line.col[PTK_COL_KIND], "sample"))
			ptk_put_line(&out->buf, &line);
		else if (filter_sample(f, in, &line, &out->buf, err) < 0)
			return -1;
	}
	return rc;
}

static void report_dropped(const struct totals *t, ptk_warn_fn *warn)
{
	if (!t->frames && !t->unselected && !t->emptied)
		return;
	warn("frames dropped: %" PRIu64 " (%" PRIu64 " in NMIs), from %" PRIu64
	     " of %" PRIu64 " samples",
	     t->frames, t->nmi_frames, t->shortened, t->samples);
	warn("samples dropped: %" PRIu64 " (%" PRIu64 " by --through, %" PRIu64
	     " with no frame left)",
	     t->unselected + t->emptied, t->unselected, t->emptied);
}

void ptk_chain_filter_report(const struct ptk_chain_filter *f,
			     ptk_warn_fn *warn)
{
	const struct totals *t = &f->total;

	report_dropped(t, warn);
	if (!t->chains)
		warn("the input has no call chains; record with ptk-capture "
		     "--sample EVENT --chain fp, or use ptk-decode --profile "
		     "N");
	else if (t->nameless == t->chains)
		warn("the chains have no names, so no frame can be recognised; "
		     "put ptk-symbolize before this filter, and see that it "
		     "finds the binaries");
	else if (t->nameless_kernel && !f->opt.keep_nmi)
		warn("the kernel frames of %" PRIu64 " of %" PRIu64
		     " chains have no names, so any NMI frames there remain; "
		     "ptk-symbolize needs the kernel's symbols",
		     t->nameless_kernel, t->chains);
	for (size_t i = 0; t->samples && i < f->patterns.count; i++)
		if (!f->patterns.at[i]->matched)
			warn("'%s' matched no frame; patterns are matched "
			     "against MODULE!SYMBOL",
			     f->patterns.at[i]->text);
}
