/* call-list.c - the calls of one stack, in order and nested, for --to tree. */
#include "report/render/call-list.h"

#include "base/escape.h"
#include "report/stat/tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Past this level, a number stands for further indentation. */
#define INDENT_MAX 40
/* With last, the levels that are shown. */
#define LAST_LEVELS 12

/* Returns where the lines begin that are below a call. */
static size_t find_deeper(const struct ptk_call_list *list,
			  const struct ptk_listed *call, uint64_t after)
{
	size_t first = list->lines.count;

	while (first) {
		const struct ptk_listed *l = &list->lines.at[first - 1];

		if (l->depth <= call->depth ||
		    (l->time <= after && after != PTK_NO_TIME))
			break;
		first -= l->size;
	}
	return first;
}

/* Spans may have been thinned out. So deeper ones are taken for callees if
 * their instructions add up, or else if they ended after the call began. */
static size_t find_callees(const struct ptk_call_list *list,
			   const struct ptk_listed *call,
			   const struct ptk_span_extent *span)
{
	size_t first = list->lines.count;
	uint64_t insns = 0;

	while (first) {
		const struct ptk_listed *l = &list->lines.at[first - 1];

		if (l->depth == PTK_NO_DEPTH ?
			    insns == span->callee_insns &&
				    l->time <= span->start :
			    l->depth != call->depth + 1 ||
				    insns >= span->callee_insns)
			break;
		insns += l->insns;
		first -= l->size;
	}
	return insns == span->callee_insns ?
		       first :
	       span->start == PTK_NO_TIME ?
		       list->lines.count :
		       find_deeper(list, call, span->start);
}

/* Where a trace starts inside calls, each caller shows only once its callee has
 * returned to it, and has the same depth. */
static size_t find_earlier_callees(const struct ptk_call_list *list,
				   size_t first)
{
	const struct ptk_listed *at = list->lines.at;

	if (!first || at[first - 1].kind != PTK_LISTED_CALL ||
	    at[first - 1].how != PTK_END_RETURN)
		return first;
	while (first && at[first - 1].kind != PTK_LISTED_GAP &&
	       at[first - 1].how != PTK_END_OPEN)
		first -= at[first - 1].size;
	return first;
}

static uint64_t mix(uint64_t hash, uint64_t a, uint64_t b)
{
	const uint64_t words[] = { hash, a, b };

	return ptk_hash(words, sizeof(words));
}

/* Joins the newest line and those below it with an equal one before. */
static void fold(struct ptk_call_list *list)
{
	struct ptk_listed *end = list->lines.at + list->lines.count;
	struct ptk_listed *line = end - 1, *before;
	size_t size = line->size;

	if (list->lines.count == size)
		return;
	before = line - size;
	if (before->hash != line->hash || before->size != size ||
	    before->depth != line->depth)
		return;
	before->count++;
	before->time = line->time;
	for (size_t i = 0; i < size; i++) {
		(before - i)->duration += (line - i)->duration;
		(before - i)->insns += (line - i)->insns;
	}
	list->lines.count -= size;
}

/* Leaves out the oldest of the newest line's siblings, if there are too many.
 */
static void keep_last(struct ptk_call_list *list)
{
	struct ptk_listed *at = list->lines.at;
	size_t end = list->lines.count, first = end;

	while (first && at[first - 1].depth == at[end - 1].depth &&
	       at[first - 1].size == 1 && at[first - 1].kind != PTK_LISTED_GAP)
		first--;
	if (end - first <= list->last + 1)
		return;
	at[first] = (struct ptk_listed){
		.time = at[first + 1].time,
		.insns = at[first].insns + at[first + 1].insns,
		.depth = at[first].depth,
		.kind = PTK_LISTED_LEFT_OUT,
		.size = 1,
	};
	memmove(at + first + 1, at + first + 2,
		(end - first - 2) * sizeof(*at));
	list->lines.count--;
}

void ptk_call_list_add(struct ptk_call_list *list, struct ptk_listed line,
		       const struct ptk_span_extent *span)
{
	size_t first = list->lines.count;

	if (line.kind == PTK_LISTED_CALL)
		first = span && !line.unseen ?
				find_callees(list, &line, span) :
				find_deeper(list, &line, PTK_NO_TIME);
	if (line.unseen && !line.depth)
		first = find_earlier_callees(list, first);
	if (list->last && line.how != PTK_END_OPEN)
		list->lines.count = first;
	line.count = 1;
	line.size = (uint32_t)(list->lines.count - first + 1);
	line.hash = mix((uint64_t)line.unseen << 16 | (uint64_t)line.kind << 8 |
				line.how,
			(uintptr_t)line.text, (uintptr_t)line.source_line);
	for (size_t i = list->lines.count; i > first;
	     i -= list->lines.at[i - 1].size)
		line.hash = mix(line.hash, list->lines.at[i - 1].hash,
				list->lines.at[i - 1].count);
	*PTK_PUSH(list->lines) = line;
	fold(list);
	if (list->last)
		keep_last(list);
}

static void put_duration(struct ptk_buf *buf, uint64_t ns)
{
	static const char *const units[] = { "us", "ms", "s " };
	double value = (double)ns / 1000;
	size_t unit = 0;

	for (; value >= 1000 && unit + 1 < PTK_COUNT(units); unit++)
		value /= 1000;
	ptk_buf_printf(buf, "%9.3f %s ", value, units[unit]);
}

static void put_figures(struct ptk_buf *buf, const struct ptk_listed *l,
			const struct ptk_list_style *style)
{
	const char *none = l->kind == PTK_LISTED_CALL ? "-" : "";

	if (style->durations && l->duration)
		put_duration(buf, l->duration);
	else if (style->durations)
		ptk_buf_printf(buf, "%12s ", none);
	if (style->insns)
		ptk_buf_printf(buf, "%13s ",
			       l->insns ? ptk_figure_count(l->insns).text :
					  none);
}

static void put_remarks(struct ptk_buf *buf, const struct ptk_listed *l,
			const struct ptk_list_style *style)
{
	static const char *const endings[] = {
		[PTK_END_RETURN] = "",
		[PTK_END_TAIL] = "  (jumps to the next)",
		[PTK_END_UNWOUND] = "  (unwound)",
		[PTK_END_OPEN] = "  (open)",
	};

	if (l->count > 1)
		ptk_buf_printf(buf, "  x%s", ptk_figure_count(l->count).text);
	if (style->colour)
		ptk_buf_text(buf, "\033[0;2m");
	if (l->unseen)
		ptk_buf_text(buf, "  (began earlier)");
	ptk_buf_text(buf, endings[l->how]);
	if (l->source_line) {
		ptk_buf_text(buf,
			     l->kind == PTK_LISTED_CALL ? "  from " : "  at ");
		ptk_escape_for_people(buf, ptk_row_key(l->source_line));
	}
	ptk_buf_text(buf, style->colour ? "\033[0m\n" : "\n");
}

struct visit {
	const struct ptk_listed *line;
	size_t level;
	bool indirect; /* the calls between it and the line above are missing */
};

static void put_line(struct ptk_buf *buf, struct visit v,
		     const struct ptk_list_style *style)
{
	static const char *const colours[] = {
		[PTK_LISTED_CALL] = "",
		[PTK_LISTED_SYSCALL] = "\033[36m",
		[PTK_LISTED_SIGNAL] = "\033[1;31m",
		[PTK_LISTED_NOTICE] = "\033[32m",
		[PTK_LISTED_GAP] = "\033[1;33m",
		[PTK_LISTED_LEFT_OUT] = "\033[2m",
	};
	const struct ptk_listed *l = v.line;

	put_figures(buf, l, style);
	ptk_buf_printf(buf, "%*s", 2 + 2 * (int)PTK_MIN(v.level, INDENT_MAX),
		       "");
	if (v.level > INDENT_MAX)
		ptk_buf_printf(buf, "[%zu] ", v.level);
	if (style->colour)
		ptk_buf_text(buf, colours[l->kind]);
	if (v.indirect)
		ptk_buf_text(buf, "... ");
	if (l->text)
		ptk_escape_for_people(buf, ptk_row_key(l->text));
	else
		ptk_buf_text(buf, "...");
	put_remarks(buf, l, style);
}

/* How many levels the latest line has below it. */
static size_t last_height(const struct ptk_call_list *list)
{
	size_t height = 0, i = list->lines.count;

	while (i && list->lines.at[i - 1].kind != PTK_LISTED_CALL)
		i--;
	for (; i && list->lines.at[i - 1].size > 1; i--)
		height++;
	return height;
}

void ptk_call_list_print(const struct ptk_call_list *list,
			 const struct ptk_list_style *style,
			 struct ptk_out *out)
{
	const struct ptk_listed *at = list->lines.at;
	size_t height = list->last ? last_height(list) : 0;
	size_t hidden = height > LAST_LEVELS ? height - LAST_LEVELS : 0;
	PTK_VEC(struct visit) work = { 0 };

	if (hidden) {
		put_figures(&out->buf,
			    &(struct ptk_listed){ .kind = PTK_LISTED_LEFT_OUT },
			    style);
		ptk_buf_printf(&out->buf, "  (inside %s more open call%s)\n",
			       ptk_figure_count(hidden).text,
			       hidden == 1 ? "" : "s");
	}
	for (size_t i = list->lines.count; i; i -= at[i - 1].size)
		*PTK_PUSH(work) = (struct visit){ &at[i - 1], 0, false };
	while (work.count && ptk_out_tick(out)) {
		struct visit v = work.at[--work.count];
		const struct ptk_listed *l = v.line;

		if (v.level >= hidden ||
		    (!v.level && l->kind != PTK_LISTED_CALL && !work.count))
			put_line(&out->buf,
				 (struct visit){
					 l, v.level - PTK_MIN(v.level, hidden),
					 v.indirect },
				 style);
		for (size_t i = 1; i < l->size; i += (l - i)->size) {
			const struct ptk_listed *below = l - i;
			bool is_call = below->kind == PTK_LISTED_CALL;

			if (v.level + 1 < style->depth ||
			    below->kind > PTK_LISTED_SYSCALL)
				*PTK_PUSH(work) = (struct visit){
					below, v.level + 1,
					is_call && below->depth > l->depth + 1
				};
		}
	}
	free(work.at);
}
