/* page.c - paragraphs and tables that fit a terminal. */
#include "report/stat/page.h"

#include "base/escape.h"
#include "base/parse.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#define GUTTER 2
#define ELLIPSIS ".."
#define ELLIPSIS_WIDTH (sizeof(ELLIPSIS) - 1)
#define SHORTEST_NAME 4
/* Extra columns go before a name is cut to less than this. */
#define READABLE_NAME 24
/* With no page width, a name longer than this does not widen its column. */
#define WIDEST_PADDING 60
#define PARAGRAPH_WIDTH 79

struct ptk_grid_column {
	enum ptk_grid_style style;
	size_t width;
	bool hidden;
};

/* The bytes in the first character of s, and its width on a terminal. */
static size_t character(struct ptk_str s, size_t *width)
{
	mbstate_t state = { 0 };
	size_t len = 1;
	wchar_t wide;

	*width = 1;
	if ((unsigned char)*s.at < 0x80)
		return 1;
	while (len < s.len && (s.at[len] & 0xc0) == 0x80)
		len++;
	if (mbrtowc(&wide, s.at, len, &state) == len && wcwidth(wide) >= 0)
		*width = (size_t)wcwidth(wide);
	return len;
}

/* Takes characters off *s while they fit in room. Returns their width. */
static size_t take(struct ptk_str *s, size_t room)
{
	size_t used = 0;

	while (s->len) {
		size_t width, len = character(*s, &width);

		if (width > room - used)
			break;
		used += width;
		s->at += len;
		s->len -= len;
	}
	return used;
}

static size_t width_of(struct ptk_str s)
{
	return take(&s, SIZE_MAX);
}

/* Keeps both ends: a symbol's scope, and its own name or the offset. */
static size_t put_ends(struct ptk_buf *out, struct ptk_str s, size_t room)
{
	size_t left = width_of(s), head;
	struct ptk_str rest = s;

	room = PTK_MAX(room, SHORTEST_NAME) - ELLIPSIS_WIDTH;
	head = take(&rest, room / 2);
	ptk_buf_add(out, s.at, s.len - rest.len);
	ptk_buf_text(out, ELLIPSIS);
	for (left -= head; left > room - head;) {
		size_t width, len = character(rest, &width);

		rest = (struct ptk_str){ rest.at + len, rest.len - len };
		left -= width;
	}
	ptk_buf_str(out, rest);
	return head + ELLIPSIS_WIDTH + left;
}

/* A module's name gives way before the symbol's does. Returns the width. */
static size_t put_shortened(struct ptk_buf *out, struct ptk_str s, size_t room)
{
	size_t width = width_of(s), used = 0;
	struct ptk_str module, rest;
	const char *bang;

	if (width <= room) {
		ptk_buf_str(out, s);
		return width;
	}
	bang = memchr(s.at, '!', s.len);
	if (!bang || room < SHORTEST_NAME + ELLIPSIS_WIDTH)
		return put_ends(out, s, room);
	module = rest = (struct ptk_str){ s.at, (size_t)(bang - s.at) };
	s = (struct ptk_str){ bang, s.len - module.len };
	width = width_of(s);
	room -= ELLIPSIS_WIDTH;
	if (width < room)
		used = take(&rest, room - width);
	ptk_buf_add(out, module.at, module.len - rest.len);
	ptk_buf_text(out, ELLIPSIS);
	if (width > room)
		return ELLIPSIS_WIDTH + put_ends(out, s, room);
	ptk_buf_str(out, s);
	return used + ELLIPSIS_WIDTH + width;
}

static void pad(struct ptk_buf *out, size_t count)
{
	memset(ptk_buf_reserve(out, count), ' ', count);
	out->len += count;
}

/* Ends the line that began at start, cut to the page if all else failed. */
static void end_line(struct ptk_page *page, size_t start)
{
	struct ptk_buf *out = &page->out->buf;

	if (page->width && out->len > start) {
		struct ptk_str rest = { out->data + start, out->len - start };

		take(&rest, page->width);
		out->len -= rest.len;
	}
	while (out->len > start && out->data[out->len - 1] == ' ')
		out->len--;
	ptk_buf_char(out, '\n');
	ptk_out_tick(page->out);
}

static void put_words(struct ptk_page *page, size_t indent, size_t hanging,
		      struct ptk_str text)
{
	size_t room = page->width ? page->width : PARAGRAPH_WIDTH;
	struct ptk_buf *out = &page->out->buf;
	size_t start = out->len, column = indent;
	struct ptk_str word;

	pad(out, indent);
	while (ptk_parse_field(&text, ' ', &word)) {
		size_t width = width_of(word);

		if (column > hanging && column + width > room) {
			end_line(page, start);
			start = out->len;
			column = hanging;
			pad(out, hanging);
		}
		ptk_buf_str(out, word);
		ptk_buf_char(out, ' ');
		column += width + 1;
	}
	end_line(page, start);
}

static void PTK_PRINTF(3, 0) paragraph(struct ptk_page *page, size_t indent,
				       const char *fmt, va_list args)
{
	struct ptk_buf safe = { 0 };
	char text[2048];

	vsnprintf(text, sizeof(text), fmt, args);
	ptk_escape_for_people(&safe, ptk_str_of(text));
	put_words(page, indent, 2 * indent, ptk_str_of(ptk_buf_cstr(&safe)));
	ptk_buf_free(&safe);
}

void ptk_page_title(struct ptk_page *page, const char *fmt, ...)
{
	va_list args;

	if (page->tsv)
		return;
	if (page->used)
		ptk_buf_char(&page->out->buf, '\n');
	page->used = true;
	va_start(args, fmt);
	paragraph(page, 0, fmt, args);
	va_end(args);
}

void ptk_page_remark(struct ptk_page *page, const char *fmt, ...)
{
	va_list args;

	if (page->tsv)
		return;
	va_start(args, fmt);
	paragraph(page, GUTTER, fmt, args);
	va_end(args);
}

void ptk_page_more(struct ptk_page *page, size_t rows)
{
	if (rows > page->top)
		ptk_page_remark(page, "(%s more; --top 0 shows all)",
				ptk_figure_count(rows - page->top).text);
}

void ptk_page_line(struct ptk_page *page, const char *lead, struct ptk_str name)
{
	struct ptk_buf *out = &page->out->buf, safe = { 0 };
	size_t start = out->len, room = SIZE_MAX;

	if (page->width)
		room = page->width - PTK_MIN(strlen(lead), page->width);
	ptk_buf_text(out, lead);
	ptk_escape_for_people(&safe, name);
	put_shortened(out, (struct ptk_str){ safe.data, safe.len }, room);
	end_line(page, start);
	ptk_buf_free(&safe);
}

struct ptk_figure ptk_figure_count(uint64_t value)
{
	struct ptk_figure figure = { 0 };
	char digits[24], *next = figure.text;
	int count = snprintf(digits, sizeof(digits), "%" PRIu64, value);

	for (int i = 0; i < count; i++) {
		if (i && (count - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return figure;
}

struct ptk_figure ptk_figure_share(double part, double whole)
{
	struct ptk_figure figure = { "-" };

	if (whole > 0)
		snprintf(figure.text, sizeof(figure.text), "%.2f%%",
			 100 * part / whole);
	return figure;
}

void ptk_grid_column(struct ptk_grid *grid, const char *title,
		     enum ptk_grid_style style)
{
	*PTK_PUSH(grid->columns) = (struct ptk_grid_column){ .style = style };
	ptk_grid_text(grid, title);
}

void ptk_grid_cell(struct ptk_grid *grid, struct ptk_str text)
{
	ptk_buf_reserve(&grid->text, 1);
	ptk_escape_for_people(&grid->text, text);
	*PTK_PUSH(grid->ends) = grid->text.len;
}

void ptk_grid_name_columns(struct ptk_grid *grid, const char *titles)
{
	ptk_grid_cells(grid, ptk_str_of(titles));
	while (grid->columns.count < grid->ends.count)
		*PTK_PUSH(grid->columns) =
			(struct ptk_grid_column){ .style = PTK_GRID_NAME };
}

void ptk_grid_cells(struct ptk_grid *grid, struct ptk_str fields)
{
	struct ptk_str field;

	while (ptk_parse_field(&fields, '\t', &field))
		ptk_grid_cell(grid, field);
}

void ptk_grid_text(struct ptk_grid *grid, const char *text)
{
	ptk_grid_cell(grid, ptk_str_of(text));
}

void ptk_grid_count(struct ptk_grid *grid, uint64_t value)
{
	ptk_grid_text(grid, ptk_figure_count(value).text);
}

void ptk_grid_share(struct ptk_grid *grid, double part, double whole)
{
	ptk_grid_text(grid, ptk_figure_share(part, whole).text);
}

static struct ptk_str cell_at(const struct ptk_grid *grid, size_t index)
{
	size_t start = index ? grid->ends.at[index - 1] : 0;

	return (struct ptk_str){ grid->text.data + start,
				 grid->ends.at[index] - start };
}

/* The width of a row in which no name is longer than name_limit. */
static size_t row_width(const struct ptk_grid *grid, size_t name_limit)
{
	size_t width = 0;

	for (size_t i = 0; i < grid->columns.count; i++) {
		const struct ptk_grid_column *c = &grid->columns.at[i];

		if (c->style == PTK_GRID_NAME)
			width += GUTTER + PTK_MIN(c->width, name_limit);
		else if (!c->hidden)
			width += GUTTER + c->width;
	}
	return width;
}

/* Hides the extra columns that do not fit, and returns the widest name that
 * then does. */
static size_t fit(struct ptk_grid *grid, size_t room)
{
	size_t limit = room;

	for (size_t i = grid->columns.count;
	     i-- && row_width(grid, READABLE_NAME) > room;)
		grid->columns.at[i].hidden =
			grid->columns.at[i].style == PTK_GRID_EXTRA;
	while (limit > SHORTEST_NAME && row_width(grid, limit) > room)
		limit--;
	return limit;
}

static void print_row(const struct ptk_grid *grid, size_t first,
		      size_t name_limit, struct ptk_page *page)
{
	struct ptk_buf *out = &page->out->buf;
	size_t start = out->len;

	for (size_t i = 0; i < grid->columns.count; i++) {
		const struct ptk_grid_column *c = &grid->columns.at[i];
		struct ptk_str cell = cell_at(grid, first + i);
		size_t used, width;

		if (c->hidden)
			continue;
		pad(out, GUTTER);
		if (c->style != PTK_GRID_NAME) {
			pad(out, c->width - width_of(cell));
			ptk_buf_str(out, cell);
			continue;
		}
		used = put_shortened(out, cell, name_limit);
		width = PTK_MIN(c->width,
				page->width ? name_limit : WIDEST_PADDING);
		pad(out, width - PTK_MIN(used, width));
	}
	end_line(page, start);
}

void ptk_grid_print(struct ptk_grid *grid, struct ptk_page *page)
{
	size_t columns = grid->columns.count, name_limit;

	for (size_t i = 0; i < grid->ends.count; i++) {
		struct ptk_grid_column *c = &grid->columns.at[i % columns];
		size_t width = width_of(cell_at(grid, i));

		c->width = PTK_MAX(c->width, width);
	}
	name_limit = page->width ? fit(grid, page->width) : SIZE_MAX;
	for (size_t i = 0; i < grid->ends.count; i += columns)
		print_row(grid, i, name_limit, page);
	free(grid->columns.at);
	free(grid->ends.at);
	ptk_buf_free(&grid->text);
	*grid = (struct ptk_grid){ 0 };
}
