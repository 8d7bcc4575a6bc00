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

void ptk_buf_dec(struct ptk_buf *buf, uint64_t value)
{
	char *text = ptk_buf_reserve(buf, 20);
	size_t len = 1;

	for (uint64_t power = 10; len < 20 && power <= value; power *= 10)
		len++;
	buf->len += len;
	for (; len--; value /= 10)
		text[len] = (char)('0' + value % 10);
}

void ptk_buf_hex(struct ptk_buf *buf, uint64_t value)
{
	size_t len = 2 + (size_t)(67 - __builtin_clzll(value | 1)) / 4;
	char *text = ptk_buf_reserve(buf, 18);

	text[0] = '0';
	text[1] = 'x';
	for (size_t i = len; i > 2; value >>= 4)
		text[--i] = hex_digits[value & 15];
	buf->len += len;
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
