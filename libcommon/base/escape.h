/* escape.h - make any bytes safe for a field of a line, or a terminal. */
#ifndef PTK_BASE_ESCAPE_H
#define PTK_BASE_ESCAPE_H

#include "base/buf.h"

/* Appends text with backslash, TAB and newline as \\, \t and \n, and as \xHH
 * other control characters, invalid UTF-8 and the characters in also. */
void ptk_escape(struct ptk_buf *out, struct ptk_str text, const char *also);

/* The reverse. A backslash that starts no escape stands for itself. */
void ptk_unescape(struct ptk_buf *out, struct ptk_str text);

/* For display, of text that may be escaped already: only control characters
 * other than TAB and newline, and invalid UTF-8, become \xHH. */
void ptk_escape_controls(struct ptk_buf *out, struct ptk_str text);

#endif
