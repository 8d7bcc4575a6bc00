/* reader.h - read the line format, as shells and editors leave it. */
#ifndef PTK_TEXT_READER_H
#define PTK_TEXT_READER_H

#include "base/out.h"
#include "text/line.h"

struct ptk_text_reader;

/* "-" is standard input. out, unless NULL, is flushed before a read that
 * would block, so that a live pipeline shows its lines. Or NULL. */
struct ptk_text_reader *ptk_text_open(const char *path, struct ptk_out *out,
				      struct ptk_error *err);
void ptk_text_close(struct ptk_text_reader *r);

/* How messages name the input. */
const char *ptk_text_name(const struct ptk_text_reader *r);
/* Has progress called after each read, unless from standard input: in a
 * pipeline, only the first command shows the progress. */
void ptk_text_watch(struct ptk_text_reader *r,
		    void (*progress)(uint64_t done_bytes,
				     uint64_t total_bytes));
/* Whether a line, more input or the end is there within that time. */
bool ptk_text_wait(struct ptk_text_reader *r, unsigned ms);

/* Returns 1 (a line, never a blank one), 0 (the end) or -1 (err filled).
 * Input without a single line is an error. */
int ptk_text_next(struct ptk_text_reader *r, struct ptk_line *line,
		  struct ptk_error *err);

/* After the end: PTK_OK, or PTK_DAMAGED with a warning that the results are
 * partial if a "#ptk" had no "#end", or an "#end" had a status other than 0.
 * Before the end, as when the output was closed: PTK_OK. */
int ptk_text_status(const struct ptk_text_reader *r, ptk_warn_fn *warn);

/* A filter, which writes lines to the out that it gave to ptk_text_open(),
 * uses these two in place of the two above.
 *
 * The first writes "#ptk" before the first line. It yields every "#" line,
 * and has copied it to out already unless it is "#ptk" or "#end". It returns 0
 * as soon as out has failed. */
int ptk_text_filter_next(struct ptk_text_reader *r, struct ptk_line *line,
			 struct ptk_error *err);
/* Takes the filter's result: PTK_OK, PTK_DAMAGED, or -1 with err filled, which
 * is then reported. Writes "#end", unless nothing was written, and returns the
 * exit status. */
int ptk_text_filter_end(struct ptk_text_reader *r, int result,
			const struct ptk_error *err, ptk_warn_fn *warn);

/* Fills err with the input's name, the line's number and the text; -1. */
int ptk_text_error(const struct ptk_text_reader *r, struct ptk_error *err,
		   const char *fmt, ...) PTK_PRINTF(3, 4);

/* For the next function. */
int ptk_text_bad_number(const struct ptk_text_reader *r, const char *key,
			struct ptk_str text, struct ptk_error *err);

/* A tag's number, or absent if there is no such tag or it is "-". Returns 0,
 * or -1 (err filled) if it is no number. */
PTK_INLINE int ptk_line_number(const struct ptk_text_reader *r,
			       const struct ptk_line *line, const char *key,
			       uint64_t absent, uint64_t *value,
			       struct ptk_error *err)
{
	struct ptk_str text;

	*value = absent;
	if (!ptk_line_tag(line, key, &text) || ptk_str_is(text, "-") ||
	    ptk_parse_number(text, value))
		return 0;
	return ptk_text_bad_number(r, key, text, err);
}

#endif
