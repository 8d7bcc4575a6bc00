/* flamegraph.c - a tree of stacks as one SVG file.
 *
 * The picture is complete without its script, as a README shows it. The
 * script reads the same measures from the attributes of the group "frames".
 */
#include "report/render/flame-change.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define SPAN (WIDTH - 2 * MARGIN)
#define HEADER 56
#define FOOTER 30
#define ROW 16
#define INSET 3
#define CHARACTER 6.7
#define NARROWEST 0.1

#define LONGEST_NAME 1000

struct flame {
	struct ptk_out *out;
	const struct ptk_series *series;
	double whole;
	unsigned bottom; /* the root's y */
	struct ptk_table hues; /* by module */
	const uint64_t *before; /* by node; NULL unless a change is drawn */
	double largest_change;
};

static bool is_visible(const struct flame *f, const struct ptk_node *node)
{
	return (double)node->total * SPAN >= f->whole * NARROWEST;
}

static uint32_t visible_depth(const struct flame *f,
			      const struct ptk_tree *tree)
{
	uint32_t depth = 0;

	for (size_t i = 0; i < tree->nodes.count; i++)
		if (is_visible(f, tree->nodes.at[i]))
			depth = PTK_MAX(depth, tree->nodes.at[i]->depth);
	return depth;
}

/* The module that covers the most of the picture gets the first hue. */
static void choose_hues(struct flame *f, const struct ptk_tree *tree)
{
	static const unsigned hues[] = { 22, 205, 105, 340, 170, 48, 235 };
	struct ptk_tally area = { 0 };

	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct ptk_node *node = tree->nodes.at[i];
		struct ptk_str module =
			ptk_render_module(ptk_row_key(node->function));
		uint64_t width =
			(uint64_t)((double)node->total * SPAN / f->whole);

		if (is_visible(f, node))
			ptk_tally_add(&area, &module, 1,
				      (struct ptk_amount){ 1, width });
	}
	ptk_tally_rank(&area);
	for (size_t i = 0; i < area.rows.values.count; i++) {
		struct ptk_str module = ptk_row_key(area.rows.values.at[i]);
		unsigned *hue = ptk_table_put(&f->hues, module.at, module.len,
					      sizeof(*hue), NULL);

		*hue = hues[i % PTK_COUNT(hues)];
	}
	ptk_tally_clear(&area);
}

static double change_of(const struct flame *f, const struct ptk_node *node)
{
	return (double)node->total - (double)f->before[node->id];
}

/* Red has grown, and blue has shrunk. */
static void put_change_colour(struct flame *f, const struct ptk_node *node)
{
	double change = change_of(f, node);

	if (change == 0)
		ptk_buf_text(&f->out->buf, "#ddd");
	else
		ptk_buf_printf(&f->out->buf, "hsl(%u,85%%,%.0f%%)",
			       change > 0 ? 0 : 215,
			       92 - 32 * fabs(change) / f->largest_change);
}

static void put_change(struct flame *f, const struct ptk_node *node)
{
	uint64_t before = f->before[node->id];

	ptk_buf_printf(&f->out->buf, "; %c%s", node->total < before ? '-' : '+',
		       ptk_figure_count(PTK_MAX(node->total, before) -
					PTK_MIN(node->total, before))
			       .text);
}

/* A function has a shade of its module's hue; code with no name is grey. */
static void put_colour(struct flame *f, const struct ptk_node *node)
{
	struct ptk_str name, module;
	uint64_t shade;
	const unsigned *hue;

	if (!node->function) {
		ptk_buf_text(&f->out->buf, "#ddd");
		return;
	}
	name = ptk_row_key(node->function);
	module = ptk_render_module(name);
	hue = ptk_table_get(&f->hues, module.at, module.len);
	shade = ptk_hash(name.at, name.len);
	ptk_buf_printf(&f->out->buf, "hsl(%u,%u%%,%u%%)",
		       *hue + (unsigned)(shade % 12),
		       module.len < name.len ? 78 : 15,
		       62 + (unsigned)(shade >> 8) % 14);
}

static void put_label(struct ptk_buf *out, struct ptk_str name, double width)
{
	double room = (width - 2 * INSET) / CHARACTER;

	if ((double)name.len <= room)
		ptk_render_quote(out, name, (size_t)room, PTK_QUOTE_XML);
	else if (room >= 3)
		ptk_render_quote(out, name, (size_t)room - 2, PTK_QUOTE_XML);
}

static void put_frame(struct flame *f, const struct ptk_node *node,
		      uint64_t left)
{
	struct ptk_buf *out = &f->out->buf;
	struct ptk_str name = node->function ? ptk_row_key(node->function) :
					       ptk_str_of("all");
	double x = MARGIN + (double)left * SPAN / f->whole;
	double width = (double)node->total * SPAN / f->whole;
	unsigned y = f->bottom - node->depth * ROW;

	ptk_buf_printf(out, "<g data-at=\"%" PRIu64 " %" PRIu64 " %u\"><title>",
		       left, node->total, node->depth);
	ptk_render_quote(out, name, LONGEST_NAME, PTK_QUOTE_XML);
	ptk_buf_printf(out, "\n%s, %s %s",
		       ptk_figure_share((double)node->total, f->whole).text,
		       ptk_figure_count(node->total).text,
		       f->series->kind == PTK_KIND_SPAN ? "instructions" :
		       f->series->has_period		? "by period" :
					       ptk_series_noun(f->series,
							       node->total));
	if (f->before)
		put_change(f, node);
	ptk_buf_printf(out,
		       "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" "
		       "height=\"%d\" "
		       "fill=\"",
		       x, y, width, ROW - 1);
	(f->before ? put_change_colour : put_colour)(f, node);
	ptk_buf_printf(out, "\"/><text x=\"%.1f\" y=\"%u\">", x + INSET,
		       y + ROW - 5);
	put_label(out, ptk_render_symbol(name), width);
	ptk_buf_text(out, "</text></g>\n");
}

static void put_frames(struct flame *f, const struct ptk_tree *tree,
		       uint32_t depth)
{
	/* Where the next frame starts, at each depth. */
	uint64_t *left = ptk_alloc(depth + 2, sizeof(*left));
	bool visible = true;

	ptk_buf_printf(&f->out->buf,
		       "<g id=\"frames\" data-measures=\"%d %d %d %.1f\">\n",
		       MARGIN, SPAN, INSET, CHARACTER);
	for (const struct ptk_node *n = &tree->root; n && ptk_out_tick(f->out);
	     n = ptk_tree_next(n, !visible)) {
		visible = is_visible(f, n);
		if (visible) {
			put_frame(f, n, left[n->depth]);
			left[n->depth + 1] = left[n->depth];
		}
		left[n->depth] += n->total;
	}
	ptk_buf_text(&f->out->buf, "</g>\n");
	free(left);
}

/* What the widths mean, and what they leave out. */
static void put_subtitle(struct ptk_buf *out, const struct ptk_render_job *job,
			 const struct ptk_series *series, bool change)
{
	char *measure = ptk_render_describe(series);
	uint64_t gaps = job->scan.gaps.total.count;

	ptk_buf_printf(out, "<text id=\"subtitle\" x=\"%d\" y=\"40\">", MARGIN);
	ptk_render_quote(out, ptk_str_of(measure), 100, PTK_QUOTE_XML);
	if (series->kind == PTK_KIND_BRANCH)
		ptk_buf_text(out, ", not time");
	if (series->kind == PTK_KIND_SPAN)
		ptk_buf_text(out, ", weighted by instructions");
	ptk_buf_text(
		out,
		change ? "; red has grown and blue has shrunk, with callees" :
			 "; colour is by module");
	if (gaps)
		ptk_buf_printf(out, "; %s %s", ptk_figure_count(gaps).text,
			       gaps == 1 ? "gap" : "gaps");
	if (job->scan.status != PTK_OK)
		ptk_buf_text(out, "; the input was partial");
	ptk_buf_text(out, "</text>\n");
	free(measure);
}

static void put_header(struct ptk_buf *out, const char *title, unsigned height)
{
	ptk_buf_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" "
		"height=\"%u\" viewBox=\"0 0 %d %u\">\n"
		"<style>\n"
		"text { font: 11px monospace; fill: #111 }\n"
		"#title { font: bold 16px sans-serif }\n"
		"#subtitle, #matched, #details { font: 12px sans-serif }\n"
		"#frames g { cursor: pointer }\n"
		"#frames g:hover rect { stroke: #111; stroke-width: 0.6 }\n"
		"#frames .hidden { display: none }\n"
		"#frames .outer { opacity: 0.5 }\n"
		"#frames .match rect { fill: #e6f }\n"
		"</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fcfcfa\"/>\n"
		"<text id=\"title\" x=\"%d\" y=\"22\">",
		WIDTH, height, WIDTH, height, MARGIN);
	ptk_render_quote(out, ptk_str_of(title), 100, PTK_QUOTE_XML);
	ptk_buf_text(out, "</text>\n");
}

void ptk_render_flame_change(struct ptk_render_job *job,
			     const struct ptk_series *series,
			     const struct ptk_tree *tree,
			     const uint64_t *before)
{
	const char *title = job->options->title;
	struct flame f = { .out = job->scan.out,
			   .series = series,
			   .before = before,
			   .whole = (double)tree->root.total };
	struct ptk_buf *out = &f.out->buf;
	uint32_t depth = visible_depth(&f, tree);

	choose_hues(&f, tree);
	for (const struct ptk_node *n = &tree->root; before && n;
	     n = ptk_tree_next(n, false))
		f.largest_change =
			fmax(f.largest_change, fabs(change_of(&f, n)));
	f.bottom = HEADER + depth * ROW;
	put_header(out, title ? title : "Flame graph", f.bottom + ROW + FOOTER);
	put_subtitle(out, job, series, before);
	put_frames(&f, tree, depth);
	ptk_buf_printf(out,
		       "<text id=\"matched\" x=\"%d\" y=\"46\" "
		       "text-anchor=\"end\"/>\n"
		       "<text id=\"details\" x=\"%d\" y=\"%u\"/>\n"
		       "<script><![CDATA[\n%s]]></script>\n</svg>\n",
		       WIDTH - MARGIN, MARGIN, f.bottom + ROW + 18,
		       ptk_flamegraph_script);
	ptk_table_clear(&f.hues);
}

void ptk_render_flamegraph(struct ptk_render_job *job,
			   const struct ptk_series *series,
			   const struct ptk_tree *tree)
{
	ptk_render_flame_change(job, series, tree, NULL);
}
