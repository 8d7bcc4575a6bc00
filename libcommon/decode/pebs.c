/* pebs.c - raw PEBS records to lines, from their own chunks or from PT. */
#include "decode/pebs.h"

#include "x86/pebs/lines.h"

uint64_t ptk_session_pebs_time(const struct ptk_session *s,
			       const struct ptk_pebs_record *rec)
{
	return ptk_pebs_has(rec, PTK_PEBS_TSC) ?
		       ptk_setup_time(&s->setup, rec->words[PTK_PEBS_TSC]) :
		       rec->stamp.time;
}

void ptk_session_pebs(struct ptk_session *s, const struct ptk_pebs_setup *setup,
		      const struct ptk_pebs_record *rec)
{
	struct ptk_stamp stamp = rec->stamp;

	stamp.time = ptk_session_pebs_time(s, rec);
	ptk_machine_fill_stamp(s->machine, &stamp);
	if (ptk_selection_has(&s->selection, &stamp))
		ptk_pebs_put(setup, rec, &stamp, s->machine, &s->out->buf);
	ptk_out_tick(s->out);
}

size_t ptk_session_flow_pebs(struct ptk_session *s,
			     const struct ptk_stamp *stream,
			     const struct ptk_pebs_item *items)
{
	struct ptk_pebs_record rec;
	size_t count = 0;

	ptk_pebs_clear(&rec);
	do
		ptk_pebs_add_item(&rec, items[count].block, items[count].id,
				  items[count].value);
	while (!items[count++].last);
	rec.stamp = *stream;
	rec.stamp.time = ptk_setup_time(&s->setup, items->tsc);
	rec.narrow = items->narrow;
	if (s->view)
		ptk_session_pebs(s, &s->pebs_in_pt, &rec);
	return count;
}
