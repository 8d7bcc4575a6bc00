/* buf.h - growable byte buffers, borrowed strings and little-endian fields. */
#ifndef PTK_BASE_BUF_H
#define PTK_BASE_BUF_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "fields are read and written in the host's byte order");

/* Borrowed bytes, not NUL-terminated. */
struct ptk_str {
	const char *at;
	size_t len;
};

/* The arguments for "%.*s". */
#define PTK_STR_ARGS(s) (int)(s).len, (s).at

static inline struct ptk_str ptk_str_of(const char *text)
{
	return (struct ptk_str){ text, strlen(text) };
}

static inline bool ptk_str_equal(struct ptk_str a, struct ptk_str b)
{
	return a.len == b.len && (!a.len || memcmp(a.at, b.at, a.len) == 0);
}

static inline bool ptk_str_is(struct ptk_str s, const char *text)
{
	return ptk_str_equal(s, ptk_str_of(text));
}

static inline bool ptk_str_starts(struct ptk_str s, const char *prefix)
{
	size_t len = strlen(prefix);

	return s.len >= len && (!len || memcmp(s.at, prefix, len) == 0);
}

static inline bool ptk_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* All zero is empty. */
struct ptk_buf {
	char *data;
	size_t len, room;
	bool lent; /* data is not ours to free; growing moves off it */
};

void ptk_buf_grow(struct ptk_buf *buf, size_t more);
/* Prepares a new buffer for about this many bytes; see ptk_alloc_dense(). */
void ptk_buf_expect(struct ptk_buf *buf, size_t size);
void ptk_buf_free(struct ptk_buf *buf);

/* Makes room for more bytes and returns where they go; len is unchanged. */
static inline char *ptk_buf_reserve(struct ptk_buf *buf, size_t more)
{
	if (__builtin_expect(buf->room - buf->len <= more, 0))
		ptk_buf_grow(buf, more);
	return buf->data + buf->len;
}

/* Takes in what was written into the reserved room, up to end. */
static inline void ptk_buf_end(struct ptk_buf *buf, const char *end)
{
	buf->len = (size_t)(end - buf->data);
}

static inline void ptk_buf_add(struct ptk_buf *buf, const void *data,
			       size_t size)
{
	if (size)
		memcpy(ptk_buf_reserve(buf, size), data, size);
	buf->len += size;
}

static inline void ptk_buf_char(struct ptk_buf *buf, char c)
{
	*ptk_buf_reserve(buf, 1) = c;
	buf->len++;
}

static inline void ptk_buf_text(struct ptk_buf *buf, const char *text)
{
	ptk_buf_add(buf, text, strlen(text));
}

static inline void ptk_buf_str(struct ptk_buf *buf, struct ptk_str s)
{
	ptk_buf_add(buf, s.at, s.len);
}

/* The low size bytes of value, little-endian. */
static inline void ptk_buf_le(struct ptk_buf *buf, uint64_t value, size_t size)
{
	ptk_buf_add(buf, &value, size);
}

/* The contents with a NUL after them, until the buffer next changes. */
static inline const char *ptk_buf_cstr(struct ptk_buf *buf)
{
	*ptk_buf_reserve(buf, 1) = '\0';
	return buf->data;
}

void ptk_buf_zeros(struct ptk_buf *buf, size_t count);
void ptk_buf_dec(struct ptk_buf *buf, uint64_t value);
/* "0x" and lower-case digits. */
void ptk_buf_hex(struct ptk_buf *buf, uint64_t value);
/* Two digits a byte, with no prefix. */
void ptk_buf_hex_bytes(struct ptk_buf *buf, const void *data, size_t size);
void ptk_buf_printf(struct ptk_buf *buf, const char *fmt, ...) PTK_PRINTF(2, 3);
/* Removes the first count bytes. */
void ptk_buf_drop(struct ptk_buf *buf, size_t count);

/* Reads a little-endian field of up to 8 bytes at any alignment. */
static inline uint64_t ptk_le(const void *data, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, data, size);
	return value;
}

/* Reads untrusted bytes. Past the end, reads give zero and set overrun. */
struct ptk_cursor {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

/* Returns the next size bytes, or NULL. */
static inline const uint8_t *ptk_cursor_take(struct ptk_cursor *c,
					     uint64_t size)
{
	const uint8_t *at = c->at;

	if (size > c->left) {
		c->overrun = true;
		c->left = 0;
		return NULL;
	}
	c->at = size ? at + size : at; /* at may be NULL */
	c->left -= size;
	return at;
}

static inline uint64_t ptk_cursor_le(struct ptk_cursor *c, size_t size)
{
	const uint8_t *at = ptk_cursor_take(c, size);

	return at ? ptk_le(at, size) : 0;
}

/* A NUL-terminated string; "" if it has no end. */
const char *ptk_cursor_text(struct ptk_cursor *c);

#endif
