/* events.c - the events of a recording, and which of them wrote a record. */
#include "perf/records.h"

#include "base/table.h"

#include <stdlib.h>

#define SYNTHETIC_ID 0x70746b0000000001 /* the kernel counts its ids from 1 */
#define MOST_EVENTS 65536

struct entry {
	struct ptk_event event; /* first, so that by_id's values are both */
	PTK_VEC(uint64_t) ids;
};

struct ptk_events {
	struct ptk_table entries; /* by attr and name */
	struct ptk_map by_id;
	const struct ptk_event *first; /* of those that a kernel wrote for */
	size_t real_count;
	/* The id_word() values in use, as bits: for other records, samples. */
	unsigned id_words[2];
};

const struct ptk_event *ptk_event_synthetic(void)
{
	static const uint64_t id = SYNTHETIC_ID;
	static const struct ptk_event event = {
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .size = sizeof(struct perf_event_attr),
			  .config = PERF_COUNT_SW_DUMMY,
			  .sample_period = 1,
			  .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					 PERF_SAMPLE_CPU |
					 PERF_SAMPLE_IDENTIFIER,
			  .sample_id_all = 1 },
		.name = "dummy",
		.asked = "",
		.ids = &id,
		.id_count = 1,
	};

	return &event;
}

void ptk_event_put(struct ptk_buf *payload, const struct ptk_event *event)
{
	struct perf_event_attr attr = event->attr;
	const char *asked = event->asked ? event->asked : "";

	if (attr.size < PERF_ATTR_SIZE_VER0 || attr.size > sizeof(attr))
		attr.size = sizeof(attr);
	ptk_buf_le(payload, attr.size, 4);
	ptk_buf_le(payload, event->id_count, 4);
	ptk_buf_add(payload, &attr, attr.size);
	ptk_buf_add(payload, event->ids, event->id_count * 8);
	ptk_buf_add(payload, event->name, strlen(event->name) + 1);
	ptk_buf_add(payload, asked, strlen(asked) + 1);
}

struct ptk_events *ptk_events_new(void)
{
	return PTK_NEW(struct ptk_events);
}

void ptk_events_free(struct ptk_events *events)
{
	if (!events)
		return;
	for (size_t i = 0; i < events->entries.values.count; i++) {
		struct entry *entry = events->entries.values.at[i];

		free(entry->ids.at);
	}
	ptk_table_clear(&events->entries);
	ptk_map_clear(&events->by_id, NULL);
	free(events);
}

/* Which 64-bit word holds the id, from 1: after the header in a sample, from
 * the end in other records. 0 if none does. */
static unsigned id_word(const struct perf_event_attr *attr, bool sample)
{
	const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	if (!sample && !attr->sample_id_all)
		return 0;
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return 1;
	if (!(attr->sample_type & PERF_SAMPLE_ID))
		return 0;
	return 1 + (unsigned)__builtin_popcountll(attr->sample_type &
						  (sample ? before : after));
}

static struct entry *entry_for(struct ptk_events *events,
			       const struct ptk_event *event, bool synthetic)
{
	struct ptk_arena *arena = &events->entries.arena;
	struct ptk_buf key = { 0 };
	struct entry *entry;
	bool added;

	ptk_buf_add(&key, &event->attr, sizeof(event->attr));
	ptk_buf_text(&key, event->name);
	entry = ptk_table_put(&events->entries, key.data, key.len,
			      sizeof(*entry), &added);
	ptk_buf_free(&key);
	if (!added)
		return entry;
	entry->event.attr = event->attr;
	entry->event.name =
		ptk_arena_dup(arena, event->name, strlen(event->name));
	entry->event.asked =
		ptk_arena_dup(arena, event->asked, strlen(event->asked));
	events->id_words[0] |= 1U << id_word(&event->attr, false);
	events->id_words[1] |= 1U << id_word(&event->attr, true);
	if (!synthetic && !events->real_count++)
		events->first = &entry->event;
	return entry;
}

int ptk_events_add(struct ptk_events *events, const struct ptk_chunk *chunk,
		   struct ptk_error *err)
{
	struct ptk_cursor in = { chunk->data, chunk->size, false };
	uint64_t attr_size = ptk_cursor_le(&in, 4);
	uint64_t id_count = ptk_cursor_le(&in, 4);
	const uint8_t *attr = ptk_cursor_take(&in, attr_size);
	const uint8_t *ids = ptk_cursor_take(&in, id_count * 8);
	struct ptk_event event = { 0 };
	struct entry *entry;

	event.name = ptk_cursor_text(&in);
	event.asked = ptk_cursor_text(&in);
	if (in.overrun || !attr || !ids || attr_size < PERF_ATTR_SIZE_VER0)
		return ptk_error_set(err, "malformed description of an event");
	if (events->entries.values.count >= MOST_EVENTS)
		return ptk_error_set(err, "more than %d events", MOST_EVENTS);
	attr_size = PTK_MIN(attr_size, sizeof(event.attr));
	memcpy(&event.attr, attr, attr_size);
	event.attr.size = (uint32_t)attr_size;

	entry = entry_for(events, &event,
			  id_count == 1 && ptk_le(ids, 8) == SYNTHETIC_ID);
	for (uint64_t i = 0; i < id_count; i++) {
		uint64_t id = ptk_le(ids + i * 8, 8);

		if (ptk_map_get(&events->by_id, id) == entry)
			continue;
		ptk_map_put(&events->by_id, id, entry);
		*PTK_PUSH(entry->ids) = id;
	}
	entry->event.ids = entry->ids.at;
	entry->event.id_count = entry->ids.count;
	return 0;
}

const struct ptk_event *ptk_events_at(const struct ptk_events *events,
				      size_t index)
{
	if (index >= events->entries.values.count)
		return NULL;
	return events->entries.values.at[index];
}

const struct ptk_event *ptk_events_by_id(const struct ptk_events *events,
					 uint64_t id)
{
	const struct ptk_event *event = ptk_map_get(&events->by_id, id);

	return !event && id == SYNTHETIC_ID ? ptk_event_synthetic() : event;
}

const struct ptk_event *ptk_events_owner(const struct ptk_events *events,
					 const uint8_t *record, size_t size,
					 const struct perf_event_attr **layout)
{
	bool sample = ptk_le(record, 4) == PERF_RECORD_SAMPLE;
	unsigned words = events->id_words[sample] | 1U << 1;

	if (sample && events->real_count == 1) {
		*layout = &events->first->attr;
		return events->first;
	}
	for (unsigned word = 1; words >> word && word < size / 8; word++) {
		size_t at = sample ? word * 8 : size - word * 8;
		const struct ptk_event *event;

		if (!(words >> word & 1))
			continue;
		event = ptk_events_by_id(events, ptk_le(record + at, 8));
		if (event && id_word(&event->attr, sample) == word) {
			*layout = &event->attr;
			return event;
		}
	}
	/* A lone event needs no ids, and perf makes up records with an id of
	 * 0, laid out for its first event. */
	*layout = events->first ? &events->first->attr : NULL;
	return events->real_count == 1 ? events->first : NULL;
}
