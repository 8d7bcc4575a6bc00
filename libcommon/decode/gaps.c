/* gaps.c - records and warnings that say what is missing. */
#include "decode/session.h"

#include <inttypes.h>
#include <stdio.h>

#define DAMAGE_WARNINGS 5
#define GAP_KINDS 16

static void tally(struct ptk_session *s, const char *what)
{
	struct ptk_gap_tally kind = { .count = 1 };

	snprintf(kind.what, sizeof(kind.what), "%s", what);
	for (size_t i = 0; i < s->gaps.count; i++) {
		if (strcmp(s->gaps.at[i].what, kind.what) == 0) {
			s->gaps.at[i].count++;
			return;
		}
	}
	if (s->gaps.count < GAP_KINDS)
		*PTK_PUSH(s->gaps) = kind;
}

static void emit_gap(struct ptk_session *s, const struct ptk_flow_gap *gap)
{
	struct ptk_trace_record rec;

	ptk_record_start(&rec, PTK_RECORD_GAP, &gap->stamp, gap->what);
	rec.ip = (struct ptk_place){ gap->ip, gap->offset, gap->module,
				     gap->has_ip };
	ptk_tag_text(&rec, "detail", gap->detail);
	ptk_session_emit(s, &rec);
}

void ptk_session_gap(struct ptk_session *s, const struct ptk_flow_gap *gap)
{
	ptk_tracker_gap(&s->tracker, &gap->stamp);
	if (!ptk_selection_has_notice(&s->selection, &gap->stamp))
		return;
	tally(s, gap->what);
	emit_gap(s, gap);
}

void ptk_session_damage(struct ptk_session *s, const char *what,
			const char *detail)
{
	ptk_tracker_gap(&s->tracker, &PTK_NO_STAMP);
	emit_gap(s, &(struct ptk_flow_gap){ .stamp = PTK_NO_STAMP,
					    .what = what,
					    .detail = (char *)detail });
	if (s->damaged++ < DAMAGE_WARNINGS)
		s->opt->warn("%s: %s", ptk_source_name(s->src), detail);
}

void ptk_session_summarize(const struct ptk_session *s)
{
	const char *name = ptk_source_name(s->src), *remedy = "";
	struct ptk_buf list = { 0 };

	if (s->damaged)
		s->opt->warn("%s: %" PRIu64
			     " %s not be read; all the rest was decoded",
			     name, s->damaged,
			     s->damaged == 1 ? "stretch could" :
					       "stretches could");
	for (size_t i = 0; i < s->gaps.count; i++) {
		const struct ptk_gap_tally *kind = &s->gaps.at[i];

		ptk_buf_printf(&list, "%s%" PRIu64 " %s", i ? ", " : "",
			       kind->count, kind->what);
		if (strcmp(kind->what, "no-code") == 0)
			remedy = "; --sysroot DIR can supply missing binaries";
	}
	if (list.len)
		s->opt->warn("%s: the recording has gaps (%s), shown as 'gap' "
			     "lines%s",
			     name, ptk_buf_cstr(&list), remedy);
	ptk_buf_free(&list);
}
