/* parse.h - numbers and times, as options and lines spell them. */
#ifndef PTK_BASE_PARSE_H
#define PTK_BASE_PARSE_H

#include "base/buf.h"

#include <regex.h>

/* Times are nanoseconds on the recording's clock. */
#define PTK_NO_TIME ((uint64_t)0)
#define PTK_END_OF_TIME UINT64_MAX
#define PTK_SECOND ((uint64_t)1000000000)

/* From begin up to but not including end. */
struct ptk_span {
	uint64_t begin, end;
};

static inline bool ptk_span_holds(const struct ptk_span *span, uint64_t time)
{
	return time >= span->begin &&
	       (time < span->end || span->end == PTK_END_OF_TIME);
}

/* Each returns false unless the whole text is a value that fits. */

/* Decimal, or hex after 0x. */
bool ptk_parse_number(struct ptk_str text, uint64_t *value);
/* Hex of either case, with or without 0x. */
bool ptk_parse_hex(struct ptk_str text, uint64_t *value);
/* The same for the text before a space, which it cuts off *rest with the
 * space. */
bool ptk_parse_hex_field(struct ptk_str *rest, uint64_t *value);
/* A number with an optional K, M or G, in powers of 1024. */
bool ptk_parse_size(struct ptk_str text, uint64_t *value);
/* Seconds with up to nine decimals, to nanoseconds. */
bool ptk_parse_seconds(struct ptk_str text, uint64_t *ns);
/* The same, or with a unit: s, ms, us or ns. */
bool ptk_parse_duration(struct ptk_str text, uint64_t *ns);
/* "A,B" in seconds with A below B; either may be left out. */
bool ptk_parse_span(struct ptk_str text, struct ptk_span *span);

/* A span whose ends may count from the recording's start or from its end. */
struct ptk_relative_span {
	struct ptk_span span;
	char begin_sign, end_sign; /* '+', '-', or 0 for the clock's own time */
};

/* As ptk_parse_span(), with a sign allowed before A and before B. */
bool ptk_parse_relative_span(struct ptk_str text, struct ptk_relative_span *r);

/* A POSIX extended expression, for regfree(). Returns 0 or -1. */
int ptk_parse_regex(regex_t *re, const char *text, struct ptk_error *err);

/* Cuts the text up to the next separator off *rest. Returns false once the
 * last field has been taken; rest->at is NULL from then on. */
static inline bool ptk_parse_field(struct ptk_str *rest, char separator,
				   struct ptk_str *field)
{
	const char *end;

	if (!rest->at)
		return false;
	end = memchr(rest->at, separator, rest->len);
	*field = (struct ptk_str){ rest->at,
				   end ? (size_t)(end - rest->at) : rest->len };
	*rest = end ? (struct ptk_str){ end + 1, rest->len - field->len - 1 } :
		      (struct ptk_str){ 0 };
	return true;
}

#endif
