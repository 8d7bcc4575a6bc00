/* select.c - which chunks and records a cut by time or thread keeps. */
#include "edit/cut/select.h"

#include <inttypes.h>

bool ptk_select_has_span(const struct ptk_cut_options *opt)
{
	return opt->span.begin || opt->span.end != PTK_END_OF_TIME;
}

static void put_seconds(struct ptk_buf *text, uint64_t ns)
{
	ptk_buf_printf(text, "%" PRIu64 ".%09" PRIu64, ns / PTK_SECOND,
		       ns % PTK_SECOND);
}

static void put_span(struct ptk_span span, struct ptk_buf *info)
{
	struct ptk_buf text = { 0 };

	if (span.begin >= span.end)
		span = (struct ptk_span){ 0, 1 }; /* nothing has the time 0 */
	put_seconds(&text, span.begin);
	ptk_buf_char(&text, ',');
	if (span.end != PTK_END_OF_TIME)
		put_seconds(&text, span.end);
	ptk_info_put(info, "cut-time", "%s", ptk_buf_cstr(&text));
	ptk_buf_free(&text);
}

static bool is_listed(const char *list, int32_t tid)
{
	struct ptk_str rest = ptk_str_of(list), word;
	uint64_t number;

	while (ptk_parse_field(&rest, ',', &word))
		if (ptk_parse_number(word, &number) && number == (uint64_t)tid)
			return true;
	return false;
}

static void put_tids(const struct ptk_cut_options *opt, const char *earlier,
		     struct ptk_buf *info)
{
	struct ptk_buf text = { 0 };

	for (size_t i = 0; i < opt->tids.ids.count; i++)
		if (!earlier || is_listed(earlier, opt->tids.ids.at[i]))
			ptk_buf_printf(&text, "%s%d", text.len ? "," : "",
				       opt->tids.ids.at[i]);
	ptk_info_put(info, "cut-tids", "%s",
		     text.len ? ptk_buf_cstr(&text) : "-");
	ptk_buf_free(&text);
}

void ptk_select_put_facts(const struct ptk_cut_options *opt,
			  struct ptk_buf *info)
{
	if (ptk_select_has_span(opt))
		put_span(opt->span, info);
	if (opt->tids.ids.count)
		put_tids(opt, NULL, info);
}

bool ptk_select_join_fact(const struct ptk_cut_options *opt, const char *key,
			  const char *value, struct ptk_buf *info)
{
	struct ptk_span span;

	if (!strcmp(key, "cut-tids") && opt->tids.ids.count) {
		put_tids(opt, value, info);
		return true;
	}
	if (strcmp(key, "cut-time") != 0 ||
	    !ptk_parse_span(ptk_str_of(value), &span))
		return false;
	span.begin = PTK_MAX(span.begin, opt->span.begin);
	span.end = PTK_MIN(span.end, opt->span.end);
	put_span(span, info);
	return true;
}

bool ptk_select_time(const struct ptk_cut_options *opt, uint64_t time)
{
	return time == PTK_NO_TIME ||
	       (time >= opt->span.begin && time < opt->span.end);
}

bool ptk_select_thread(const struct ptk_cut_options *opt, int32_t tid)
{
	for (size_t i = 0; i < opt->tids.ids.count; i++)
		if (opt->tids.ids.at[i] == tid)
			return true;
	return !opt->tids.ids.count || tid < 0;
}

/* Any thread's mappings may be the chosen thread's too, and a CPU's PT needs
 * every switch since its last PSB. */
bool ptk_select_sideband(const struct ptk_cut_options *opt,
			 const struct ptk_record *rec)
{
	switch (rec->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_AUX:
		/* Keep a margin, since the trace runs on for a moment after a
		 * sideband record. */
		return rec->time <= opt->span.end ||
		       rec->time - opt->span.end < PTK_SECOND / 100;
	default:
		return true;
	}
}
