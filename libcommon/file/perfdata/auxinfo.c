/* auxinfo.c - PT's settings, clock and address filter in a perf.data. */
#include "file/perfdata/auxinfo.h"

#include <inttypes.h>

static const struct {
	const char *key;
	enum ptk_perf_pt_word word;
} clock_facts[] = {
	{ "tsc-shift", PTK_PERF_PT_TIME_SHIFT },
	{ "tsc-mult", PTK_PERF_PT_TIME_MULT },
	{ "tsc-zero", PTK_PERF_PT_TIME_ZERO },
};

static bool has_clock(const struct ptk_perf_pt_info *pt)
{
	return pt->words[PTK_PERF_PT_HAS_TIME_ZERO] &&
	       pt->words[PTK_PERF_PT_TIME_MULT] &&
	       pt->words[PTK_PERF_PT_TIME_SHIFT] < 64;
}

uint64_t ptk_perf_pt_time(const struct ptk_perf_pt_info *pt, uint64_t tsc)
{
	uint64_t shift = pt->words[PTK_PERF_PT_TIME_SHIFT];
	uint64_t mult = pt->words[PTK_PERF_PT_TIME_MULT];

	if (!has_clock(pt))
		return PTK_NO_TIME;
	return pt->words[PTK_PERF_PT_TIME_ZERO] + (tsc >> shift) * mult +
	       ((tsc & (((uint64_t)1 << shift) - 1)) * mult >> shift);
}

uint64_t ptk_perf_pt_tsc(const struct ptk_perf_pt_info *pt, uint64_t time)
{
	uint64_t shift = pt->words[PTK_PERF_PT_TIME_SHIFT];
	uint64_t mult = pt->words[PTK_PERF_PT_TIME_MULT];

	if (!has_clock(pt) || time == PTK_NO_TIME)
		return 0;
	time -= pt->words[PTK_PERF_PT_TIME_ZERO];
	return (time / mult << shift) + (time % mult << shift) / mult;
}

/* The kernel separates a filter's words by any of these. */
static struct ptk_str take_word(struct ptk_str *text)
{
	struct ptk_str word = { text->at, 0 };

	for (; text->len; text->at++, text->len--) {
		if (!strchr(" ,\n", *text->at))
			word.len++;
		else if (word.len)
			break;
		else
			word.at++;
	}
	return word;
}

/* Pairs of "filter" or "stop" and "START/SIZE[@PATH]". */
static void get_filters(struct ptk_str text, struct ptk_buf *facts)
{
	while (text.len) {
		struct ptk_str action = take_word(&text);
		struct ptk_str path = take_word(&text), range, first;
		bool only = ptk_str_is(action, "filter");
		uint64_t start, size;

		if ((only || ptk_str_is(action, "stop")) &&
		    ptk_parse_field(&path, '@', &range) &&
		    ptk_parse_field(&range, '/', &first) && range.at &&
		    ptk_parse_number(first, &start) &&
		    ptk_parse_number(range, &size))
			ptk_info_put(facts, only ? "only" : "stop",
				     "0x%" PRIx64 " 0x%" PRIx64 "%s%.*s", start,
				     start + size, path.at ? " " : "",
				     (int)path.len, path.at ? path.at : "");
	}
}

void ptk_perf_pt_info_get(struct ptk_cursor body,
			  const struct ptk_events *events,
			  struct ptk_perf_pt_info *pt, struct ptk_buf *facts)
{
	const uint64_t *words = pt->words;
	const struct ptk_event *event;

	for (size_t i = 0; i < PTK_PERF_PT_WORDS; i++)
		pt->words[i] = ptk_cursor_le(&body, 8);
	for (size_t i = 0; has_clock(pt) && i < PTK_COUNT(clock_facts); i++)
		ptk_info_put(facts, clock_facts[i].key, "%" PRIu64,
			     words[clock_facts[i].word]);
	for (size_t i = 0; (event = ptk_events_at(events, i)); i++)
		if (event->attr.type == words[PTK_PERF_PT_PMU_TYPE])
			ptk_info_put(facts, "pt-config", "0x%" PRIx64,
				     (uint64_t)event->attr.config);
	if (words[PTK_PERF_PT_CTC_NUMERATOR] &&
	    words[PTK_PERF_PT_CTC_DENOMINATOR])
		ptk_info_put(facts, "pt-ctc-ratio", "%" PRIu64 ":%" PRIu64,
			     words[PTK_PERF_PT_CTC_NUMERATOR],
			     words[PTK_PERF_PT_CTC_DENOMINATOR]);
	if (words[PTK_PERF_PT_NOMINAL_RATIO])
		ptk_info_put(facts, "pt-nominal-ratio", "%" PRIu64,
			     words[PTK_PERF_PT_NOMINAL_RATIO]);
	if (words[PTK_PERF_PT_SNAPSHOT])
		ptk_info_put(facts, "pt-snapshot", "1");
	get_filters((struct ptk_str){ (const char *)body.at,
				      PTK_MIN(words[PTK_PERF_PT_FILTER_LENGTH],
					      body.left) },
		    facts);
}

/* From "0xSTART 0xEND[ PATH]". */
static void put_filter(struct ptk_buf *text, const char *action,
		       const char *fact)
{
	struct ptk_str path = ptk_str_of(fact), field;
	uint64_t start, end;

	if (!ptk_parse_field(&path, ' ', &field) ||
	    !ptk_parse_number(field, &start) ||
	    !ptk_parse_field(&path, ' ', &field) ||
	    !ptk_parse_number(field, &end) ||
	    text->len + path.len > UINT16_MAX / 2 ||
	    (path.at && strpbrk(path.at, " ,\n"))) /* cannot be spelt */
		return;
	ptk_buf_printf(text, "%s%s 0x%" PRIx64 "/0x%" PRIx64 "%s%s",
		       text->len ? "," : "", action, start, end - start,
		       path.at ? "@" : "", path.at ? path.at : "");
}

void ptk_perf_pt_info_set(struct ptk_perf_pt_info *pt,
			  const struct ptk_info *facts)
{
	uint64_t *words = pt->words;
	const char *ratio = ptk_info_text(facts, "pt-ctc-ratio");
	struct ptk_str rest = ptk_str_of(ratio ? ratio : ""), first;

	for (size_t i = 0; i < PTK_COUNT(clock_facts); i++)
		ptk_info_number(facts, clock_facts[i].key,
				&words[clock_facts[i].word]);
	if (!words[PTK_PERF_PT_TIME_MULT]) /* times are TSC ticks */
		words[PTK_PERF_PT_TIME_MULT] = 1;
	words[PTK_PERF_PT_HAS_TIME_ZERO] = 1;
	words[PTK_PERF_PT_CYC_MASK] = 1U << 1;
	words[PTK_PERF_PT_MTC_MASK] = 1U << 9;
	words[PTK_PERF_PT_TSC_MASK] = 1U << 10;
	words[PTK_PERF_PT_NORETCOMP_MASK] = 1U << 11;
	words[PTK_PERF_PT_MTC_PERIOD_MASK] = 0xfU << 14;
	if (ptk_parse_field(&rest, ':', &first) && rest.at &&
	    ptk_parse_number(rest, &words[PTK_PERF_PT_CTC_DENOMINATOR]))
		ptk_parse_number(first, &words[PTK_PERF_PT_CTC_NUMERATOR]);
	ptk_info_number(facts, "pt-nominal-ratio",
			&words[PTK_PERF_PT_NOMINAL_RATIO]);
}

void ptk_perf_pt_info_put(struct ptk_buf *out, struct ptk_perf_pt_info *pt,
			  const struct ptk_info *facts)
{
	struct perf_event_header header = { .type = PTK_PERF_AUXTRACE_INFO };
	struct ptk_buf text = { 0 };

	for (size_t i = 0; i < facts->facts.count; i++) {
		const struct ptk_fact *fact = &facts->facts.at[i];

		if (!strcmp(fact->key, "only"))
			put_filter(&text, "filter", fact->value);
		else if (!strcmp(fact->key, "stop"))
			put_filter(&text, "stop", fact->value);
	}
	pt->words[PTK_PERF_PT_FILTER_LENGTH] = text.len;
	if (text.len)
		ptk_buf_zeros(&text, 8 - text.len % 8);
	header.size =
		(uint16_t)(sizeof(header) + 8 + sizeof(pt->words) + text.len);
	ptk_buf_add(out, &header, sizeof(header));
	ptk_buf_le(out, PTK_PERF_AUX_KIND_PT, 8);
	ptk_buf_add(out, pt->words, sizeof(pt->words));
	ptk_buf_add(out, text.data, text.len);
	ptk_buf_free(&text);
}
