/* escape.c - make any bytes safe for a field of a line, or a terminal. */
#include "base/escape.h"

#include "base/digits.h"
#include "base/parse.h"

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

size_t ptk_printable_prefix(struct ptk_str text)
{
	size_t at = 0, len;

	while (at < text.len &&
	       (len = text.at[at] == '\t' ?
			      1 :
			      printable_length(text.at + at, text.len - at)))
		at += len;
	return at;
}

/* Whether a valid character reorders the text after it, or ends its line:
 * U+061C, U+200E, U+200F, U+2028 to U+202E and U+2066 to U+2069. */
static bool changes_layout(const char *s, size_t len)
{
	uint8_t last = (uint8_t)s[len - 1];

	if (len != 3)
		return len == 2 && memcmp(s, "\xd8\x9c", 2) == 0;
	if (memcmp(s, "\xe2\x80", 2) == 0)
		return last == 0x8e || last == 0x8f ||
		       (last >= 0xa8 && last <= 0xae);
	return memcmp(s, "\xe2\x81", 2) == 0 && last >= 0xa6 && last <= 0xa9;
}

/* Copies one character, or one byte as \xHH. Returns the bytes taken. */
static size_t copy_character(struct ptk_buf *out, const char *s, size_t left,
			     bool force)
{
	size_t len = force ? 0 : printable_length(s, left);

	if (len && !changes_layout(s, len)) {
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
	/* A reader drops the blanks at the end of a line. */
	bool ends_in_blank = text.len && text.at[text.len - 1] == ' ';

	text.len -= ends_in_blank;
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
	if (ends_in_blank)
		ptk_buf_text(out, "\\x20");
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

void ptk_escape_message(struct ptk_buf *out, struct ptk_str text)
{
	for (size_t i = 0; i < text.len;) {
		if (text.at[i] == '\t' || text.at[i] == '\n')
			ptk_buf_text(out, text.at[i++] == '\t' ? "\\t" : "\\n");
		else
			i += copy_character(out, text.at + i, text.len - i,
					    false);
	}
}

void ptk_escape_for_people(struct ptk_buf *out, struct ptk_str field)
{
	const char *end = field.at + field.len, *at;

	while (field.len && (at = memchr(field.at, '\\', field.len))) {
		struct ptk_str rest = { at, (size_t)(end - at) };
		bool semicolon = ptk_str_starts(rest, "\\x3b");
		size_t taken = semicolon		    ? 4 :
			       ptk_str_starts(rest, "\\\\") ? 2 :
							      1;

		ptk_escape_message(
			out,
			(struct ptk_str){ field.at, field.len - rest.len });
		ptk_buf_add(out, semicolon ? ";" : at, semicolon ? 1 : taken);
		field = (struct ptk_str){ at + taken, rest.len - taken };
	}
	ptk_escape_message(out, field);
}

/* Whether a spreadsheet would take the cell for a formula, or drop a quote. */
static bool is_active_cell(struct ptk_str cell)
{
	uint64_t number;

	if (cell.len > 1 && *cell.at == '-')
		return !ptk_parse_number(
			(struct ptk_str){ cell.at + 1, cell.len - 1 }, &number);
	return cell.len && *cell.at && strchr("=+@\"'", *cell.at);
}

void ptk_escape_tsv(struct ptk_buf *out, struct ptk_str fields)
{
	struct ptk_str cell;

	while (ptk_parse_field(&fields, '\t', &cell)) {
		if (is_active_cell(cell))
			cell.len -= copy_character(out, cell.at++, 1, true);
		ptk_escape_message(out, cell);
		if (fields.at)
			ptk_buf_char(out, '\t');
	}
}

void ptk_put_shell_word(struct ptk_buf *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyz0123456789"
				    "ABCDEFGHIJKLMNOPQRSTUVWXYZ%+,-./:=@_";

	if (*word && !word[strspn(word, plain)]) {
		ptk_buf_text(out, word);
		return;
	}
	ptk_buf_char(out, '\'');
	for (; *word; word++)
		if (*word == '\'')
			ptk_buf_text(out, "'\\''");
		else
			ptk_buf_char(out, *word);
	ptk_buf_char(out, '\'');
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
