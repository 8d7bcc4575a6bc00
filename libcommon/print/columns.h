/* columns.h - a record's columns and tags as text. */
#ifndef PTK_PRINT_COLUMNS_H
#define PTK_PRINT_COLUMNS_H

#include "decode/record.h"

/* Column 1, for the kinds that are not about the stream. */
const char *ptk_record_kind_name(enum ptk_record_kind kind);

/* Appends columns 6 to 10, the tags and a newline to line, and the "#" lines
 * that must come before it to notes. */
void ptk_put_tail(struct ptk_buf *line, struct ptk_buf *notes,
		  const struct ptk_trace_record *rec);

#endif
