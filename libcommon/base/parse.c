/* parse.c - numbers and times, as options and lines spell them. */
#include "base/parse.h"

#include "base/digits.h"

static inline bool parse_digits(struct ptk_str text, int base, uint64_t *value)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < text.len; i++) {
		int digit = ptk_hex_digit(text.at[i]);

		if (digit < 0 || digit >= base ||
		    __builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	}
	*value = sum;
	return text.len > 0;
}

static bool cut_hex_prefix(struct ptk_str *text)
{
	if (text->len < 2 || text->at[0] != '0' || (text->at[1] | 32) != 'x')
		return false;
	text->at += 2;
	text->len -= 2;
	return true;
}

static bool cut_suffix(struct ptk_str *text, const char *suffix)
{
	size_t len = strlen(suffix);

	if (text->len < len ||
	    strncasecmp(text->at + text->len - len, suffix, len) != 0)
		return false;
	text->len -= len;
	return true;
}

bool ptk_parse_number(struct ptk_str text, uint64_t *value)
{
	return cut_hex_prefix(&text) ? parse_digits(text, 16, value) :
				       parse_digits(text, 10, value);
}

bool ptk_parse_hex(struct ptk_str text, uint64_t *value)
{
	uint64_t high, low;

	cut_hex_prefix(&text);
	/* Lists of symbols have a great many of these. */
	if (text.len == 16 &&
	    ptk_trailing_hex(ptk_le(text.at, 8), &high) == 8 &&
	    ptk_trailing_hex(ptk_le(text.at + 8, 8), &low) == 8) {
		*value = high << 32 | low;
		return true;
	}
	return parse_digits(text, 16, value);
}

/* The length of the text before a space, or all of it. Most are found with no
 * call and no loop. */
static size_t length_to_space(struct ptk_str text)
{
	const char *space;

	for (size_t at = 0; at <= 16 && at + 8 <= text.len; at += 8) {
		uint64_t word = ptk_le(text.at + at, 8) ^ PTK_EACH_BYTE(' ');
		uint64_t zeros =
			(word - PTK_EACH_BYTE(1)) & ~word & PTK_EACH_BYTE(0x80);

		if (zeros)
			return at + (size_t)__builtin_ctzll(zeros) / 8;
	}
	space = text.len ? memchr(text.at, ' ', text.len) : NULL;
	return space ? (size_t)(space - text.at) : text.len;
}

bool ptk_parse_hex_field(struct ptk_str *rest, uint64_t *value)
{
	struct ptk_str field = { rest->at, length_to_space(*rest) };
	bool is_short = field.len && field.len < 8 && rest->len >= 8;

	if (field.len == rest->len)
		return false;
	rest->at += field.len + 1;
	rest->len -= field.len + 1;
	return (is_short &&
		ptk_trailing_hex(ptk_le(field.at, 8) << 8 * (8 - field.len),
				 value) == field.len) ||
	       ptk_parse_hex(field, value);
}

bool ptk_parse_size(struct ptk_str text, uint64_t *value)
{
	int unit = cut_suffix(&text, "k") ? 1 << 10 :
		   cut_suffix(&text, "m") ? 1 << 20 :
		   cut_suffix(&text, "g") ? 1 << 30 :
					    1;

	return ptk_parse_number(text, value) &&
	       !__builtin_mul_overflow(*value, unit, value);
}

/* A decimal fraction of a unit that is a power of ten. */
static bool parse_scaled(struct ptk_str text, uint64_t unit, uint64_t *value)
{
	struct ptk_str whole;
	uint64_t part = 0;

	*value = 0;
	if (!ptk_parse_field(&text, '.', &whole) || (!whole.len && !text.len))
		return false;
	if ((whole.len && !parse_digits(whole, 10, value)) ||
	    (text.len && !parse_digits(text, 10, &part)) ||
	    __builtin_mul_overflow(*value, unit, value))
		return false;
	for (size_t i = 0; i < text.len; i++)
		unit /= 10;
	return unit && !__builtin_add_overflow(*value, part * unit, value);
}

bool ptk_parse_seconds(struct ptk_str text, uint64_t *ns)
{
	return parse_scaled(text, PTK_SECOND, ns);
}

bool ptk_parse_duration(struct ptk_str text, uint64_t *ns)
{
	if (cut_suffix(&text, "ns"))
		return parse_scaled(text, 1, ns);
	if (cut_suffix(&text, "us"))
		return parse_scaled(text, 1000, ns);
	if (cut_suffix(&text, "ms"))
		return parse_scaled(text, 1000000, ns);
	cut_suffix(&text, "s");
	return ptk_parse_seconds(text, ns);
}

static bool parse_bound(struct ptk_str text, uint64_t *time, char *sign)
{
	if (ptk_str_starts(text, "+") || ptk_str_starts(text, "-")) {
		*sign = *text.at;
		return ptk_parse_duration(
			(struct ptk_str){ text.at + 1, text.len - 1 }, time);
	}
	return !text.len || ptk_parse_seconds(text, time);
}

bool ptk_parse_relative_span(struct ptk_str text, struct ptk_relative_span *r)
{
	struct ptk_span *span = &r->span;
	struct ptk_str first;

	*r = (struct ptk_relative_span){ .span = { 0, PTK_END_OF_TIME } };
	if (!ptk_parse_field(&text, ',', &first) || !text.at ||
	    !parse_bound(first, &span->begin, &r->begin_sign) ||
	    !parse_bound(text, &span->end, &r->end_sign))
		return false;
	return r->begin_sign != r->end_sign ||
	       (r->end_sign == '-' ? span->begin > span->end :
				     span->begin < span->end);
}

bool ptk_parse_span(struct ptk_str text, struct ptk_span *span)
{
	struct ptk_relative_span r;
	bool valid = ptk_parse_relative_span(text, &r);

	*span = r.span;
	return valid && !r.begin_sign && !r.end_sign;
}

int ptk_parse_regex(regex_t *re, const char *text, struct ptk_error *err)
{
	int rc = regcomp(re, text, REG_EXTENDED | REG_NOSUB);
	char cause[256];

	if (!rc)
		return 0;
	regerror(rc, re, cause, sizeof(cause));
	return ptk_error_set(err, "'%s' is not a POSIX extended expression: %s",
			     text, cause);
}
