/* setup.c - what PEBS records do not say about themselves. */
#include "x86/pebs/setup.h"

#define FIXED_PART 8
#define ANY_COUNTER 0xff

static void put_event(struct ptk_buf *payload, unsigned counter,
		      const struct ptk_pebs_event *event)
{
	if (!event->name && !event->period)
		return;
	ptk_buf_le(payload, counter, 1);
	ptk_buf_le(payload, event->period, 8);
	ptk_buf_text(payload, event->name ? event->name : "");
	ptk_buf_char(payload, '\0');
}

void ptk_pebs_setup_put(struct ptk_buf *payload,
			const struct ptk_pebs_setup *setup)
{
	size_t start = payload->len;
	uint32_t size;

	ptk_buf_le(payload, 0, sizeof(size));
	ptk_buf_le(payload, setup->format, 1);
	ptk_buf_le(payload, setup->flags, 1);
	ptk_buf_le(payload, setup->cores, 2);
	for (unsigned i = 0; i < PTK_PEBS_COUNTERS; i++)
		put_event(payload, i, &setup->counters[i]);
	put_event(payload, ANY_COUNTER, &setup->any);
	size = (uint32_t)(payload->len - start);
	memcpy(payload->data + start, &size, sizeof(size));
}

bool ptk_pebs_setup_get(struct ptk_cursor *payload,
			struct ptk_pebs_setup *setup)
{
	uint64_t size = ptk_cursor_le(payload, 4);
	struct ptk_cursor c = { 0 };

	*setup = (struct ptk_pebs_setup){ 0 };
	if (size < FIXED_PART || !(c.at = ptk_cursor_take(payload, size - 4)))
		return false;
	c.left = size - 4;
	setup->format = (uint8_t)ptk_cursor_le(&c, 1);
	setup->flags = (uint8_t)ptk_cursor_le(&c, 1);
	setup->cores = (uint16_t)ptk_cursor_le(&c, 2);
	/* A core that we have no table for may disagree with the others. */
	if (setup->cores >> PTK_CORES)
		setup->cores = 1 << PTK_CORE_GOLDMONT;
	while (c.left) {
		uint64_t counter = ptk_cursor_le(&c, 1);
		struct ptk_pebs_event event = { .period =
							ptk_cursor_le(&c, 8) };
		const char *name = ptk_cursor_text(&c);

		event.name = *name ? name : NULL;
		if (counter < PTK_PEBS_COUNTERS)
			setup->counters[counter] = event;
		else if (counter == ANY_COUNTER)
			setup->any = event;
	}
	return !c.overrun;
}

uint16_t ptk_cores_of_recording(const struct ptk_info *info)
{
	const char *text = ptk_info_text(info, "cpu");
	const struct ptk_cpu *cpu = NULL;
	uint64_t id[3];

	if (text && ptk_cpu_parse(text, id))
		cpu = ptk_cpu_by_model(id[0], id[1]);
	return cpu ? cpu->cores : 0;
}

static struct ptk_pebs_event event_of(const struct ptk_event *event)
{
	return (struct ptk_pebs_event){
		event->name, event->attr.freq ? 0 : event->attr.sample_period
	};
}

void ptk_pebs_setup_for_pt(struct ptk_pebs_setup *setup,
			   const struct ptk_info *info,
			   const struct ptk_events *events)
{
	const struct ptk_event *event;
	size_t found = 0;

	*setup = (struct ptk_pebs_setup){ .format = PTK_PEBS_FIRST_ADAPTIVE,
					  .cores = ptk_cores_of_recording(
						  info) };
	for (size_t i = 0; (event = ptk_events_at(events, i)); i++)
		if (event->attr.aux_output)
			setup->any = found++ ? (struct ptk_pebs_event){ 0 } :
					       event_of(event);
}

void ptk_pebs_setup_apply(struct ptk_pebs_setup *setup,
			  const struct ptk_record *rec)
{
	const size_t body = sizeof(struct perf_event_header);
	uint64_t counter;

	if (rec->type != PTK_RECORD_AUX_OUTPUT_HW_ID || !rec->event ||
	    rec->size < body + sizeof(counter))
		return;
	counter = ptk_le(rec->raw + body, sizeof(counter));
	if (counter < PTK_PEBS_COUNTERS)
		setup->counters[counter] = event_of(rec->event);
}
