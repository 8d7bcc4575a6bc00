/* line.c - split one line, and say what is wrong with it. */
#include "text/line.h"

#include "base/digits.h"
#include "base/escape.h"

/* How much of a bad value a message quotes. */
#define QUOTED 60

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
	return ((c | 32) >= 'a' && (c | 32) <= 'z') || is_digit(c) ||
	       c == '_' || c == '-' || c == '.';
}

static bool is_unknown(struct ptk_str text)
{
	return text.len == 1 && text.at[0] == '-';
}

/* Each take_ function reads one column of the head. It returns where the next
 * one starts, or NULL. */

static const char *take_tab(const char *at)
{
	return *at == '\t' ? at + 1 : NULL;
}

static const char *take_kind(const char *at)
{
	const char *start = at;

	while (*at >= 'a' && *at <= 'z')
		at++;
	while (is_word(*at))
		at++;
	return at > start ? take_tab(at) : NULL;
}

static const char *take_time(const char *at, uint64_t *time)
{
	const char *start = at;
	uint64_t unit = PTK_SECOND, part = 0;

	*time = PTK_NO_TIME;
	if (*at == '-')
		return take_tab(at + 1);
	at += ptk_leading_decimals(ptk_le(at, 8), time);
	while (is_digit(*at) && *time <= UINT64_MAX / PTK_SECOND)
		*time = *time * 10 + (uint64_t)(*at++ - '0');
	if (at == start)
		return NULL;
	if (*at == '.') {
		start = ++at;
		at += ptk_leading_decimals(ptk_le(at, 8), &part);
		for (; is_digit(*at) && at < start + 9; at++)
			part = part * 10 + (uint64_t)(*at - '0');
		for (const char *pad = at; pad < start + 9; pad++)
			part *= 10;
	}
	if (__builtin_mul_overflow(*time, unit, time) ||
	    __builtin_add_overflow(*time, part, time))
		return NULL;
	return take_tab(at);
}

static inline const char *take_id(const char *at, int32_t *id)
{
	const char *start = at;
	uint64_t value;

	*id = -1;
	if (*at == '-')
		return take_tab(at + 1);
	at += ptk_leading_decimals(ptk_le(at, 8), &value);
	while (is_digit(*at) && value <= INT32_MAX)
		value = value * 10 + (uint64_t)(*at++ - '0');
	if (at == start || value > INT32_MAX)
		return NULL;
	*id = (int32_t)value;
	return take_tab(at);
}

/* Returns the first column that is not valid, and moves *at to its start. */
static enum ptk_column take_head(const char **at, struct ptk_stamp *stamp)
{
	const char *next;

	if (!(next = take_kind(*at)))
		return PTK_COL_KIND;
	if (!(next = take_time(*at = next, &stamp->time)))
		return PTK_COL_TIME;
	if (!(next = take_id(*at = next, &stamp->cpu)))
		return PTK_COL_CPU;
	if (!(next = take_id(*at = next, &stamp->pid)))
		return PTK_COL_PID;
	if (!(next = take_id(*at = next, &stamp->tid)))
		return PTK_COL_TID;
	*at = next;
	return PTK_COL_WHAT;
}

size_t ptk_line_parse_head(const char *text, struct ptk_str *kind,
			   struct ptk_stamp *stamp)
{
	const char *at = text;

	if (take_head(&at, stamp) != PTK_COL_WHAT)
		return 0;
	*kind = (struct ptk_str){ text, 0 };
	while (text[kind->len] != '\t')
		kind->len++;
	return (size_t)(at - text);
}

/* The "0x" and 1 to 16 hex digits that a text ends with. */
struct suffix {
	size_t len; /* 0 if there is none */
	uint64_t value;
	bool upper;
};

static struct suffix any_hex_suffix(struct ptk_str text)
{
	const char *end = text.at + text.len, *at = end;
	const char *least = end - PTK_MIN(text.len, 16);
	struct suffix hex = { 0 };

	for (; at > least && ptk_hex_digit(at[-1]) >= 0; at--) {
		hex.value |= (uint64_t)ptk_hex_digit(at[-1]) << 4 * (end - at);
		hex.upper |= !(at[-1] & 32);
	}
	if (at == end || at - text.at < 2 || (at[-1] | 32) != 'x' ||
	    at[-2] != '0')
		return (struct suffix){ 0 };
	hex.len = (size_t)(end - at) + 2;
	hex.upper |= at[-1] == 'X';
	return hex;
}

/* The same, and quick for what the commands write. */
PTK_INLINE struct suffix hex_suffix(struct ptk_str text)
{
	const char *end = text.at + text.len;
	uint64_t value, high;
	size_t count;

	if (text.len < 8)
		return text.len < 3 ? (struct suffix){ 0 } :
				      any_hex_suffix(text);
	count = ptk_trailing_hex(ptk_le(end - 8, 8), &value);
	if (count == 8 && text.len > 8) {
		size_t reach = PTK_MIN(text.len, 16);

		count += ptk_trailing_hex(
			ptk_le(end - reach, 8) << 8 * (16 - reach), &high);
		value |= high << 32;
	}
	if (!count || count + 2 > text.len ||
	    memcmp(end - count - 2, "0x", 2) != 0)
		return any_hex_suffix(text);
	return (struct suffix){ count + 2, value, false };
}

/* The offset of a place, or none if the text is not one. */
PTK_INLINE struct suffix place_suffix(struct ptk_str text)
{
	struct suffix hex = hex_suffix(text);
	const char *plus = text.at + text.len - hex.len;

	if (!hex.len || text.len < hex.len + 2 || *--plus != '+' ||
	    *text.at == '!' ||
	    (plus[-1] == '!' && memchr(text.at, '!', text.len) == plus - 1))
		return (struct suffix){ 0 };
	return hex;
}

bool ptk_place_parse(struct ptk_str text, struct ptk_place_text *place)
{
	struct suffix hex = place_suffix(text);

	if (!hex.len)
		return false;
	place->offset = hex.value;
	place->function = (struct ptk_str){ text.at, text.len - hex.len - 1 };
	place->symbol = place->function;
	ptk_parse_field(&place->symbol, '!', &place->module);
	if (!place->symbol.at)
		place->symbol.at = text.at + place->function.len;
	return true;
}

/* text is part of the caller's writable line. Digits have that bit already. */
static void lower_end(struct ptk_str text, struct suffix hex)
{
	for (size_t i = text.len - hex.len; hex.upper && i < text.len; i++)
		((char *)text.at)[i] |= 32;
}

static bool check_address(struct ptk_str text)
{
	struct suffix hex = hex_suffix(text);

	if (!hex.len || hex.len != text.len)
		return is_unknown(text);
	lower_end(text, hex);
	return true;
}

PTK_INLINE bool check_place(struct ptk_str text)
{
	struct suffix hex = place_suffix(text);

	lower_end(text, hex);
	return hex.len || is_unknown(text);
}

static int quoted(struct ptk_str text)
{
	return (int)PTK_MIN(text.len, QUOTED);
}

/* What a spreadsheet or a formatter seems to have done to a field, or "". */
static const char *likely_cause(struct ptk_str field)
{
	if (field.len < 2)
		return "";
	if (*field.at == '"')
		return "; did a spreadsheet put quotes around it?";
	if (*field.at == ' ' || field.at[field.len - 1] == ' ')
		return "; a field has no spaces around it";
	if (is_digit(*field.at) && (memchr(field.at, ',', field.len) ||
				    memmem(field.at, field.len, "E+", 2)))
		return "; did a spreadsheet reformat the number?";
	return "";
}

static int refuse_column(const struct ptk_line *line, enum ptk_column col,
			 struct ptk_error *err)
{
	static const char *const columns[PTK_COLUMNS][2] = {
		{ "kind", "one word" },
		{ "time", "seconds with up to nine decimals" },
		{ "cpu", "a decimal number below 2^31" },
		{ "pid", "a decimal number below 2^31" },
		{ "tid", "a decimal number below 2^31" },
		{ "what", "a name" },
		{ "ip", "0x and up to 16 hex digits" },
		{ "place", "MODULE+0xOFFSET" },
		{ "target", "0x and up to 16 hex digits" },
		{ "target's place", "MODULE+0xOFFSET" },
	};

	return ptk_error_set(
		err, "column %u (%s) is '%.*s', not %s%s%s", (unsigned)col + 1,
		columns[col][0], quoted(line->col[col]), line->col[col].at,
		columns[col][1], col == PTK_COL_KIND ? "" : " or -",
		likely_cause(line->col[col]));
}

static int take_tag(struct ptk_line *line, struct ptk_str tag,
		    struct ptk_error *err)
{
	struct ptk_str name = tag, places, place;
	uint16_t *start;
	size_t key;

	ptk_scan_field(&(struct ptk_str){ tag.at, tag.len }, '=', &name);
	key = name.len;
	if (!tag.len)
		return ptk_error_set(err, "a tag is empty; is there a TAB "
					  "too many?");
	if (!key || key == tag.len)
		return ptk_error_set(err, "the tag '%.*s' is not KEY=VALUE",
				     quoted(tag), tag.at);
	start = &line->tag_starts[ptk_tag_hash(tag.at, key)];
	if (!*start)
		*start = tag.at - line->tags.at < UINT16_MAX ?
				 (uint16_t)(tag.at - line->tags.at + 1) :
				 1;
	if (!ptk_tag_places(tag, &places))
		return 0;
	while (ptk_scan_field(&places, ';', &place))
		if (!check_place(place))
			return ptk_error_set(
				err, "%.*s= holds '%.*s', not MODULE+0xOFFSET",
				(int)key, tag.at, quoted(place), place.at);
	return 0;
}

static int check_record(struct ptk_line *line, struct ptk_error *err)
{
	struct ptk_str rest = line->tags, tag;
	const char *at = line->text.at;
	enum ptk_column col = take_head(&at, &line->stamp);

	if (col != PTK_COL_WHAT || !line->col[col].len)
		return refuse_column(line, col, err);
	for (col = PTK_COL_IP; col < PTK_COLUMNS; col += 2) {
		if (!check_address(line->col[col]))
			return refuse_column(line, col, err);
		if (!check_place(line->col[col + 1]))
			return refuse_column(line, col + 1, err);
	}
	while (ptk_scan_field(&rest, '\t', &tag))
		if (take_tag(line, tag, err) < 0)
			return -1;
	return 0;
}

static int check_characters(struct ptk_str text, struct ptk_error *err)
{
	size_t at = ptk_printable_prefix(text);
	uint8_t byte;

	if (at == text.len)
		return 0;
	byte = (uint8_t)text.at[at];
	return ptk_error_set(
		err, "byte %zu is 0x%02x, %s; %s", at + 1, byte,
		byte < 0x80 ? "a control character" : "not printable UTF-8",
		byte == 0x1b ? "was the text coloured (grep --color=always)?" :
		byte == '\r' ? "if lines end in CR alone, use tr '\\r' '\\n'" :
			       "a field spells such a byte as \\xHH");
}

static int refuse_columns(struct ptk_str text, size_t columns,
			  struct ptk_error *err)
{
	size_t words = 0, commas = 0;

	for (size_t i = 0; i < text.len; i++) {
		commas += text.at[i] == ',' || text.at[i] == ';';
		words += (uint8_t)text.at[i] > ' ' &&
			 (!i || (uint8_t)text.at[i - 1] <= ' ');
	}
	return ptk_error_set(
		err, "%zu TAB-separated column%s where a record has %d; %s",
		columns, columns == 1 ? "" : "s", PTK_COLUMNS,
		words >= PTK_COLUMNS ? "were its TABs turned into spaces?" :
		columns == 1 && commas >= PTK_COLUMNS - 1 ?
				       "was it saved as CSV?" :
		columns > 1 ? "was the line cut, or were columns removed?" :
			      "this is not the text that ptk-decode writes");
}

int ptk_line_parse(struct ptk_line *line, char *text, size_t len,
		   const struct ptk_scanner *scanner, struct ptk_error *err)
{
	uint32_t ends[PTK_COLUMNS + 1];
	size_t tabs, at = 0;
	bool plain;

	line->text = (struct ptk_str){ text, len };
	tabs = scanner->tabs(line->text, ends, PTK_COLUMNS, &plain);
	if (!plain && check_characters(line->text, err) < 0)
		return -1;
	for (size_t i = 0; i < PTK_COLUMNS; i++) {
		size_t end = i < tabs ? ends[i] : len;

		line->col[i] = (struct ptk_str){ text + at, end - at };
		at = PTK_MIN(end + 1, len);
	}
	line->tags = tabs == PTK_COLUMNS ?
			     (struct ptk_str){ text + at, len - at } :
			     (struct ptk_str){ 0 };
	line->stamp = PTK_NO_STAMP;
	memset(line->tag_starts, 0, sizeof(line->tag_starts));
	line->note = text[0] == '#';
	if (line->note)
		return 0;
	if (tabs < PTK_COLUMNS - 1)
		return refuse_columns(line->text, tabs + 1, err);
	return check_record(line, err);
}
