/* page.h - paragraphs and tables that fit a terminal.
 *
 * Text goes in as the line format spells it. It comes out as
 * ptk_escape_for_people() gives it.
 */
#ifndef PTK_REPORT_STAT_PAGE_H
#define PTK_REPORT_STAT_PAGE_H

#include "base/alloc.h"
#include "base/out.h"

struct ptk_page {
	struct ptk_out *out;
	unsigned width; /* 0 for no limit */
	size_t top; /* the most rows in a table */
	bool tsv;
	bool used; /* a section has begun */
};

/* Begins a section with a wrapped paragraph. Does nothing in TSV. */
void ptk_page_title(struct ptk_page *page, const char *fmt, ...)
	PTK_PRINTF(2, 3);
/* An indented, wrapped paragraph. Does nothing in TSV. */
void ptk_page_remark(struct ptk_page *page, const char *fmt, ...)
	PTK_PRINTF(2, 3);
/* Says how many of a table's rows were left out, if any were. */
void ptk_page_more(struct ptk_page *page, size_t rows);
/* One line: lead, which is ASCII, and a name shortened to the room left. */
void ptk_page_line(struct ptk_page *page, const char *lead,
		   struct ptk_str name);

/* A number as text, for use as an argument. */
struct ptk_figure {
	char text[32];
};

/* "1,234,567". */
struct ptk_figure ptk_figure_count(uint64_t value);
/* "12.34%"; "-" if whole is 0. */
struct ptk_figure ptk_figure_share(double part, double whole);

enum ptk_grid_style {
	PTK_GRID_NUMBER, /* to the right, and never cut */
	PTK_GRID_NAME, /* to the left, and shortened to fit */
	PTK_GRID_EXTRA, /* a number that is left out before names get short */
};

/* A table for people; all zero is empty. Add columns, then cells by rows. */
struct ptk_grid {
	PTK_VEC(struct ptk_grid_column) columns;
	PTK_VEC(size_t) ends; /* of each cell in text; the titles come first */
	struct ptk_buf text;
};

void ptk_grid_column(struct ptk_grid *grid, const char *title,
		     enum ptk_grid_style style);
void ptk_grid_cell(struct ptk_grid *grid, struct ptk_str text);
/* The same two, for each of the fields that TABs join. */
void ptk_grid_name_columns(struct ptk_grid *grid, const char *titles);
void ptk_grid_cells(struct ptk_grid *grid, struct ptk_str fields);
void ptk_grid_text(struct ptk_grid *grid, const char *text);
void ptk_grid_count(struct ptk_grid *grid, uint64_t value);
void ptk_grid_share(struct ptk_grid *grid, double part, double whole);
/* Prints the grid and leaves it empty. */
void ptk_grid_print(struct ptk_grid *grid, struct ptk_page *page);

#endif
