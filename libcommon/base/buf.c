/* buf.c - growable byte buffers. */
#include "base/buf.h"

#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char hex_digits[] = "0123456789abcdef";

void ptk_buf_grow(struct ptk_buf *buf, size_t more)
{
	size_t room = PTK_MAX(buf->len + more + 64, buf->room * 2);
	char *data = ptk_realloc(buf->lent ? NULL : buf->data, room, 1);

	if (buf->lent)
		memcpy(data, buf->data, buf->len);
	*buf = (struct ptk_buf){ .data = data, .len = buf->len, .room = room };
}

void ptk_buf_expect(struct ptk_buf *buf, size_t size)
{
	if (buf->data)
		return;
	buf->room = size + 1;
	buf->data = ptk_alloc_dense(buf->room);
}

void ptk_buf_free(struct ptk_buf *buf)
{
	if (!buf->lent)
		free(buf->data);
	*buf = (struct ptk_buf){ 0 };
}

void ptk_buf_zeros(struct ptk_buf *buf, size_t count)
{
	memset(ptk_buf_reserve(buf, count), 0, count);
	buf->len += count;
}

void ptk_buf_hex_bytes(struct ptk_buf *buf, const void *data, size_t size)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		ptk_buf_char(buf, hex_digits[bytes[i] >> 4]);
		ptk_buf_char(buf, hex_digits[bytes[i] & 15]);
	}
}

void ptk_buf_printf(struct ptk_buf *buf, const char *fmt, ...)
{
	size_t need = 128;

	for (;;) {
		char *text = ptk_buf_reserve(buf, need);
		va_list args;
		int len;

		va_start(args, fmt);
		len = vsnprintf(text, need + 1, fmt, args);
		va_end(args);
		if (len < 0)
			return;
		if ((size_t)len <= need) {
			buf->len += (size_t)len;
			return;
		}
		need = (size_t)len;
	}
}

void ptk_buf_drop(struct ptk_buf *buf, size_t count)
{
	buf->len -= count;
	if (count && buf->len)
		memmove(buf->data, buf->data + count, buf->len);
}

const char *ptk_cursor_text(struct ptk_cursor *c)
{
	size_t len = c->left ? strnlen((const char *)c->at, c->left) : 0;
	const uint8_t *text = ptk_cursor_take(c, len + 1);

	return text ? (const char *)text : "";
}
