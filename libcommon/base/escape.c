/* escape.c - make any bytes safe for a field of a line, or a terminal. */
#include "base/escape.h"

#include "base/digits.h"

/* The length of the printable character at s, or 0. C1 controls, overlong
 * forms and surrogates are not printable. */
static size_t printable_length(const char *s, size_t left)
{
	static const uint32_t least[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	uint8_t lead = (uint8_t)s[0];
	size_t len = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	uint32_t code = lead & (0x7fU >> len);

	if (lead < 0x80)
		return lead >= 0x20 && lead != 0x7f;
	if (lead < 0xc0 || lead > 0xf4 || len > left)
		return 0;
	for (size_t i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < least[len] || code > 0x10ffff || code >> 11 == 0x1b)
		return 0;
	return len;
}

/* Copies one character, or one byte as \xHH. Returns the bytes taken. */
static size_t copy_character(struct ptk_buf *out, const char *s, size_t left,
			     bool force)
{
	size_t len = force ? 0 : printable_length(s, left);

	if (len) {
		ptk_buf_add(out, s, len);
		return len;
	}
	ptk_buf_text(out, "\\x");
	ptk_buf_hex_bytes(out, s, 1);
	return 1;
}

/* How many bytes from s on are ASCII that needs no escape. */
static size_t plain_length(const char *s, size_t left, const char *also)
{
	size_t len = 0;

	while (len < left && s[len] >= ' ' && s[len] <= '~' && s[len] != '\\' &&
	       !(*also && strchr(also, s[len])))
		len++;
	return len;
}

void ptk_escape(struct ptk_buf *out, struct ptk_str text, const char *also)
{
	for (size_t i = 0, taken; i < text.len; i += taken) {
		char c = text.at[i];

		taken = plain_length(text.at + i, text.len - i, also);
		if (taken) {
			ptk_buf_add(out, text.at + i, taken);
			continue;
		}
		taken = 1;
		if (c == '\\')
			ptk_buf_text(out, "\\\\");
		else if (c == '\t')
			ptk_buf_text(out, "\\t");
		else if (c == '\n')
			ptk_buf_text(out, "\\n");
		else
			taken = copy_character(out, text.at + i, text.len - i,
					       *also && strchr(also, c));
	}
}

void ptk_escape_controls(struct ptk_buf *out, struct ptk_str text)
{
	for (size_t i = 0; i < text.len;) {
		if (text.at[i] == '\t' || text.at[i] == '\n')
			ptk_buf_char(out, text.at[i++]);
		else
			i += copy_character(out, text.at + i, text.len - i,
					    false);
	}
}

void ptk_unescape(struct ptk_buf *out, struct ptk_str text)
{
	for (size_t i = 0; i < text.len; i++) {
		const char *s = text.at + i;
		int next = *s == '\\' && i + 1 < text.len ? s[1] : 0;
		int c = (unsigned char)*s;

		if (next == '\\' || next == 't' || next == 'n') {
			c = next == 't' ? '\t' : next == 'n' ? '\n' : '\\';
			i++;
		} else if (next == 'x' && i + 3 < text.len &&
			   ptk_hex_digit(s[2]) >= 0 &&
			   ptk_hex_digit(s[3]) >= 0) {
			c = ptk_hex_digit(s[2]) * 16 + ptk_hex_digit(s[3]);
			i += 3;
		}
		ptk_buf_char(out, (char)c);
	}
}
