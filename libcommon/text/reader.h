/* reader.h - read the line format, as shells and editors leave it. */
#ifndef PTK_TEXT_READER_H
#define PTK_TEXT_READER_H

#include "base/out.h"
#include "text/put.h"

enum ptk_column {
	PTK_COL_KIND,
	PTK_COL_TIME,
	PTK_COL_CPU,
	PTK_COL_PID,
	PTK_COL_TID,
	PTK_COL_WHAT,
	PTK_COL_IP,
	PTK_COL_PLACE,
	PTK_COL_TARGET,
	PTK_COL_TARGET_PLACE,
	PTK_COLUMNS,
};

/* All text is borrowed until the next call, and is still escaped. */
struct ptk_line {
	struct ptk_str text; /* without the line's end */
	uint64_t number;
	/* A "#" line. col[0] is its key, with the "#"; its fields follow, and
	 * those that it lacks are empty. */
	bool note;
	struct ptk_str col[PTK_COLUMNS];
	struct ptk_str tags; /* after column 10's TAB; at is NULL if none */
	struct ptk_stamp stamp;
};

struct ptk_text_reader;

/* "-" is standard input. out, unless NULL, is flushed before a read that
 * would block, so that a live pipeline shows its lines. Or NULL. */
struct ptk_text_reader *ptk_text_open(const char *path, struct ptk_out *out,
				      struct ptk_error *err);
void ptk_text_close(struct ptk_text_reader *r);

/* Returns 1 (a line, never a blank one), 0 (the end) or -1 (err filled). */
int ptk_text_next(struct ptk_text_reader *r, struct ptk_line *line,
		  struct ptk_error *err);

/* After the end: PTK_OK, or PTK_DAMAGED with a warning that the results are
 * partial if a "#ptk" had no "#end", or an "#end" had a status other than 0. */
int ptk_text_status(const struct ptk_text_reader *r, ptk_warn_fn *warn);

/* Fills err with the input's name, the line's number and the text; -1. */
int ptk_text_error(const struct ptk_text_reader *r, struct ptk_error *err,
		   const char *fmt, ...) PTK_PRINTF(3, 4);

/* Finds a tag. */
bool ptk_line_tag(const struct ptk_line *line, const char *key,
		  struct ptk_str *value);
/* A tag's number, or absent if there is no such tag or it is "-". Returns 0,
 * or -1 (err filled) if it is no number. */
int ptk_line_number(const struct ptk_text_reader *r,
		    const struct ptk_line *line, const char *key,
		    uint64_t absent, uint64_t *value, struct ptk_error *err);

/* MODULE+0xOFFSET or MODULE!SYMBOL+0xOFFSET, in parts. */
struct ptk_place_text {
	struct ptk_str module;
	struct ptk_str symbol; /* empty if none */
	struct ptk_str function; /* all before "+0x" */
	uint64_t offset;
};

/* False for "-" and for anything else that is not a place. */
bool ptk_place_parse(struct ptk_str text, struct ptk_place_text *place);

#endif
