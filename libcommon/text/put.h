/* put.h - write the line format, which formats/lines.md specifies. */
#ifndef PTK_TEXT_PUT_H
#define PTK_TEXT_PUT_H

#include "base/parse.h"

#define PTK_LINES_VERSION 1
/* Readers refuse a line of more bytes than this. */
#define PTK_LINE_LIMIT ((size_t)16 << 20)

/* Columns 2 to 5. PTK_NO_TIME and -1 are unknown. */
struct ptk_stamp {
	uint64_t time;
	int32_t cpu, pid, tid;
};

#define PTK_NO_STAMP ((struct ptk_stamp){ PTK_NO_TIME, -1, -1, -1 })

/* Columns 1 to 5. Every other column and tag starts with its own TAB, and
 * the caller ends the line with a newline. */
void ptk_put_head(struct ptk_buf *buf, const char *kind,
		  const struct ptk_stamp *stamp);
/* A TAB and text, escaped; "-" for NULL or "". */
void ptk_put_field(struct ptk_buf *buf, const char *text);
/* count columns of "-". */
void ptk_put_unknown(struct ptk_buf *buf, unsigned count);

/* A TAB, the key and "=". */
void ptk_put_key(struct ptk_buf *buf, const char *key);
void ptk_put_tag(struct ptk_buf *buf, const char *key, const char *text);
void ptk_put_tag_dec(struct ptk_buf *buf, const char *key, uint64_t value);
void ptk_put_tag_hex(struct ptk_buf *buf, const char *key, uint64_t value);

/* Seconds with nine decimals, or "-"; no TAB. */
void ptk_put_time(struct ptk_buf *buf, uint64_t time);
/* A module's or a symbol's name, escaped for use in a place; no TAB. */
void ptk_put_module_name(struct ptk_buf *buf, const char *name);
void ptk_put_symbol_name(struct ptk_buf *buf, const char *name);

/* A whole "#" line: the key without its "#", then fields up to a NULL. */
void ptk_put_note(struct ptk_buf *buf, const char *key, ...)
	__attribute__((sentinel));
/* The "#ptk" and "#end" lines. */
void ptk_put_begin(struct ptk_buf *buf);
void ptk_put_end(struct ptk_buf *buf, int status);

#endif
