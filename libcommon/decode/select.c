/* select.c - which records a decode writes. */
#include "decode/select.h"

bool ptk_ids_parse(struct ptk_ids *list, const char *text)
{
	struct ptk_str rest = ptk_str_of(text), field;
	uint64_t id;

	while (ptk_parse_field(&rest, ',', &field)) {
		if (!ptk_parse_number(field, &id) || id > INT32_MAX)
			return false;
		*PTK_PUSH(list->ids) = (int32_t)id;
	}
	return true;
}

static bool lists(const struct ptk_ids *list, int32_t id)
{
	for (size_t i = 0; i < list->ids.count; i++)
		if (list->ids.at[i] == id)
			return true;
	return false;
}

void ptk_selection_cut(struct ptk_selection *sel, const struct ptk_info *info)
{
	const char *time = ptk_info_text(info, "cut-time");
	const char *tids = ptk_info_text(info, "cut-tids");
	struct ptk_span span;

	if (time && ptk_parse_span(ptk_str_of(time), &span)) {
		sel->span.begin = PTK_MAX(sel->span.begin, span.begin);
		sel->span.end = PTK_MIN(sel->span.end, span.end);
	}
	sel->cut = tids;
	sel->cut_tids.ids.count = 0;
	if (tids)
		ptk_ids_parse(&sel->cut_tids, tids);
}

static bool in_shard(const struct ptk_decode_options *opt, int32_t tid)
{
	return !ptk_shards_by_thread(opt) ||
	       (uint64_t)PTK_MAX(tid, 0) % opt->shards == opt->shard - 1;
}

bool ptk_selection_has_thread(const struct ptk_selection *sel, int32_t pid,
			      int32_t tid)
{
	const struct ptk_decode_options *opt = sel->opt;

	return (!opt->pids.ids.count || lists(&opt->pids, pid)) &&
	       (!opt->tids.ids.count || lists(&opt->tids, tid)) &&
	       (!sel->cut || lists(&sel->cut_tids, tid)) && in_shard(opt, tid);
}

bool ptk_selection_has_notice(const struct ptk_selection *sel,
			      const struct ptk_stamp *stamp)
{
	if (stamp->pid >= 0 || stamp->tid >= 0)
		return ptk_selection_has(sel, stamp);
	return ptk_span_holds(&sel->span, stamp->time) &&
	       in_shard(sel->opt, -1);
}
