/* escape.h - make any bytes safe for a field of a line, or a terminal. */
#ifndef PTK_BASE_ESCAPE_H
#define PTK_BASE_ESCAPE_H

#include "base/buf.h"

/* Here, control characters include those that change the direction of text or
 * end a line in Unicode. */

/* Appends text as a field of a line: with backslash, TAB and newline as \\, \t
 * and \n, and as \xHH other control characters, invalid UTF-8, a blank at the
 * end and the characters in also. */
void ptk_escape(struct ptk_buf *out, struct ptk_str text, const char *also);

/* The reverse. A backslash that starts no escape stands for itself. */
void ptk_unescape(struct ptk_buf *out, struct ptk_str text);

/* How many bytes at the start of text a line may hold as they are. */
size_t ptk_printable_prefix(struct ptk_str text);

/* The rest are for text that may be escaped already: a backslash stays. */

/* Control characters but TAB and newline, and invalid UTF-8, become \xHH. */
void ptk_escape_controls(struct ptk_buf *out, struct ptk_str text);
/* The same, and TAB and newline become \t and \n, so that it stays one line. */
void ptk_escape_message(struct ptk_buf *out, struct ptk_str text);
/* The same, for a field of a line in a table for people: \x3b becomes ";". */
void ptk_escape_for_people(struct ptk_buf *out, struct ptk_str field);
/* Fields of a line, joined by TABs, as cells of a --tsv row. A first character
 * that a spreadsheet would act on becomes \xHH. */
void ptk_escape_tsv(struct ptk_buf *out, struct ptk_str fields);

/* Appends a word as a shell would need it spelt. */
void ptk_put_shell_word(struct ptk_buf *out, const char *word);

#endif
