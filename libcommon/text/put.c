/* put.c - write the line format. */
#include "text/put.h"

#include "base/escape.h"

#include <stdarg.h>

static void put_text(struct ptk_buf *buf, const char *text)
{
	if (text && *text)
		ptk_escape(buf, ptk_str_of(text), "");
	else
		ptk_buf_char(buf, '-');
}

static void put_id(struct ptk_buf *buf, int32_t id)
{
	ptk_buf_char(buf, '\t');
	if (id < 0)
		ptk_buf_char(buf, '-');
	else
		ptk_buf_dec(buf, (uint64_t)id);
}

static void put_key(struct ptk_buf *buf, const char *key)
{
	ptk_buf_char(buf, '\t');
	ptk_buf_text(buf, key);
	ptk_buf_char(buf, '=');
}

void ptk_put_time(struct ptk_buf *buf, uint64_t time)
{
	uint32_t part = (uint32_t)(time % PTK_SECOND);
	char text[10] = ".";

	if (time == PTK_NO_TIME) {
		ptk_buf_char(buf, '-');
		return;
	}
	ptk_buf_dec(buf, time / PTK_SECOND);
	for (size_t i = 9; i > 0; i--, part /= 10)
		text[i] = (char)('0' + part % 10);
	ptk_buf_add(buf, text, sizeof(text));
}

void ptk_put_head(struct ptk_buf *buf, const char *kind,
		  const struct ptk_stamp *stamp)
{
	ptk_buf_text(buf, kind);
	ptk_buf_char(buf, '\t');
	ptk_put_time(buf, stamp->time);
	put_id(buf, stamp->cpu);
	put_id(buf, stamp->pid);
	put_id(buf, stamp->tid);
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
	put_key(buf, key);
	put_text(buf, text);
}

void ptk_put_tag_dec(struct ptk_buf *buf, const char *key, uint64_t value)
{
	put_key(buf, key);
	ptk_buf_dec(buf, value);
}

void ptk_put_tag_hex(struct ptk_buf *buf, const char *key, uint64_t value)
{
	put_key(buf, key);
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
