/* put.c - write the line format. */
#include "text/put.h"

#include "base/digits.h"
#include "base/escape.h"

#include <stdarg.h>

#define SHORT_TEXT 32

/* Keys and names are mostly too short to be worth a call of strlen() and one of
 * memcpy(). Returns the rest, from the first byte that may need an escape. */
static const char *put_short_plain(struct ptk_buf *buf, const char *text)
{
	char *at = ptk_buf_reserve(buf, SHORT_TEXT);
	size_t len = 0;

	for (; len < SHORT_TEXT && (uint8_t)(text[len] - '!') <= '~' - '!' &&
	       text[len] != '\\';
	     len++)
		at[len] = text[len];
	buf->len += len;
	return text + len;
}

static void put_word(struct ptk_buf *buf, const char *word)
{
	if (*(word = put_short_plain(buf, word)))
		ptk_buf_text(buf, word);
}

static void put_text(struct ptk_buf *buf, const char *text)
{
	if (!text || !*text)
		ptk_buf_char(buf, '-');
	else if (*(text = put_short_plain(buf, text)))
		ptk_escape(buf, ptk_str_of(text), "");
}

static inline char *write_id(char *at, int32_t id)
{
	*at++ = '\t';
	*at = '-';
	return id < 0 ? at + 1 : ptk_write_dec(at, (uint64_t)id);
}

static char *write_time(char *at, uint64_t time)
{
	const uint64_t tenth = PTK_SECOND / 10, part = time % PTK_SECOND;

	*at = '-';
	if (time == PTK_NO_TIME)
		return at + 1;
	at = ptk_write_dec(at, time / PTK_SECOND);
	*at++ = '.';
	*at++ = (char)('0' + part / tenth);
	ptk_store_word(at, ptk_eight_decimals(part % tenth));
	return at + 8;
}

void ptk_put_key(struct ptk_buf *buf, const char *key)
{
	ptk_buf_char(buf, '\t');
	put_word(buf, key);
	ptk_buf_char(buf, '=');
}

void ptk_put_time(struct ptk_buf *buf, uint64_t time)
{
	ptk_buf_end(buf, write_time(ptk_buf_reserve(buf, 2 * PTK_DIGITS_ROOM),
				    time));
}

void ptk_put_head(struct ptk_buf *buf, const char *kind,
		  const struct ptk_stamp *stamp)
{
	char *at;

	put_word(buf, kind);
	at = ptk_buf_reserve(buf, 4 * PTK_DIGITS_ROOM);
	*at++ = '\t';
	at = write_time(at, stamp->time);
	at = write_id(at, stamp->cpu);
	at = write_id(at, stamp->pid);
	ptk_buf_end(buf, write_id(at, stamp->tid));
}

void ptk_put_field(struct ptk_buf *buf, const char *text)
{
	ptk_buf_char(buf, '\t');
	put_text(buf, text);
}

void ptk_put_unknown(struct ptk_buf *buf, unsigned count)
{
	while (count--)
		ptk_buf_text(buf, "\t-");
}

void ptk_put_tag(struct ptk_buf *buf, const char *key, const char *text)
{
	ptk_put_key(buf, key);
	put_text(buf, text);
}

void ptk_put_tag_dec(struct ptk_buf *buf, const char *key, uint64_t value)
{
	ptk_put_key(buf, key);
	ptk_buf_dec(buf, value);
}

void ptk_put_tag_hex(struct ptk_buf *buf, const char *key, uint64_t value)
{
	ptk_put_key(buf, key);
	ptk_buf_hex(buf, value);
}

void ptk_put_module_name(struct ptk_buf *buf, const char *name)
{
	ptk_escape(buf, ptk_str_of(name), ";!");
}

void ptk_put_symbol_name(struct ptk_buf *buf, const char *name)
{
	ptk_escape(buf, ptk_str_of(name), ";");
}

void ptk_put_note(struct ptk_buf *buf, const char *key, ...)
{
	const char *field;
	va_list fields;

	ptk_buf_char(buf, '#');
	ptk_buf_text(buf, key);
	va_start(fields, key);
	while ((field = va_arg(fields, const char *)))
		ptk_put_field(buf, field);
	va_end(fields);
	ptk_buf_char(buf, '\n');
}

void ptk_put_begin(struct ptk_buf *buf)
{
	ptk_buf_printf(buf, "#ptk\t%d\n", PTK_LINES_VERSION);
}

void ptk_put_end(struct ptk_buf *buf, int status)
{
	ptk_buf_printf(buf, "#end\t%d\n", status);
}
