/* grabber.c - put PEBS records together again from pebs-grabber's tracepoints.
 */
#include "x86/pebs/grabber.h"

#include <stdlib.h>

#define COMMON_FIELDS 8 /* bytes that every tracepoint starts with */
#define CPU_MAX 65535
#define MOST_FIELDS 17

struct field {
	const char *name;
	uint8_t word;
};

static const struct tracepoint {
	const char *name;
	struct field fields[MOST_FIELDS + 1];
} tracepoints[] = {
	{ "pebs_v1",
	  { { "ip", PTK_PEBS_RIP },
	    { "status", PTK_PEBS_STATUS },
	    { "dla", PTK_PEBS_ADDRESS },
	    { "dse", PTK_PEBS_SOURCE },
	    { "lat", PTK_PEBS_LATENCY } } },
	{ "pebs_v2",
	  { { "eventingip", PTK_PEBS_EVENTING_IP },
	    { "tsx_tuning", PTK_PEBS_TSX },
	    { "ax", PTK_PEBS_RAX } } },
	{ "pebs_v3", { { "tsc", PTK_PEBS_TSC } } },
	{ "pebs_regs",
	  { { "flags", PTK_PEBS_RFLAGS },
	    { "ax", 2 },
	    { "bx", 3 },
	    { "cx", 4 },
	    { "dx", 5 },
	    { "si", 6 },
	    { "di", 7 },
	    { "bp", 8 },
	    { "sp", 9 },
	    { "r8", 10 },
	    { "r9", 11 },
	    { "r10", 12 },
	    { "r11", 13 },
	    { "r12", 14 },
	    { "r13", 15 },
	    { "r14", 16 },
	    { "r15", 17 } } },
};

/* The record that one CPU is in the middle of. */
struct ptk_grabbed {
	const struct tracepoint *last;
	struct ptk_stamp stamp;
	uint32_t present;
	uint64_t words[PTK_PEBS_WORDS];
};

void ptk_grabber_clear(struct ptk_grabber *g)
{
	ptk_map_clear(&g->cpus, free);
	ptk_buf_free(&g->records);
	g->current = NULL;
}

static void finish(struct ptk_grabber *g, struct ptk_grabbed *part)
{
	struct ptk_pebs_record rec;

	if (part->present) {
		ptk_pebs_clear(&rec);
		memcpy(rec.words, part->words, sizeof(rec.words));
		rec.present = part->present;
		rec.stamp = part->stamp;
		if (g->drop_tsc)
			rec.present &= ~(1U << PTK_PEBS_TSC);
		ptk_pebs_put_stamped(&g->records, &rec);
	}
	*part = (struct ptk_grabbed){ 0 };
}

static void begin(struct ptk_grabber *g, const struct tracepoint *point,
		  const struct ptk_stamp *stamp)
{
	uint64_t cpu = (uint32_t)stamp->cpu & CPU_MAX;
	struct ptk_grabbed *part = ptk_map_get(&g->cpus, cpu);

	if (!part) {
		part = PTK_NEW(struct ptk_grabbed);
		ptk_map_put(&g->cpus, cpu, part);
	}
	if (part->last &&
	    (point <= part->last || part->stamp.tid != stamp->tid))
		finish(g, part);
	if (!part->last)
		part->stamp = *stamp;
	part->last = point;
	g->current = part;
}

static void set(struct ptk_grabber *g, const struct field *field,
		uint64_t value)
{
	struct ptk_grabbed *part = g->current;

	part->words[field->word] = value;
	part->present |= 1U << field->word;
	if (field == &part->last->fields[MOST_FIELDS - 1])
		finish(g, part);
}

/* Sets *at to where the name starts. */
static const struct tracepoint *find(struct ptk_str text, const char **at)
{
	for (size_t i = 0; i < PTK_COUNT(tracepoints); i++) {
		size_t len = strlen(tracepoints[i].name);
		const char *end;

		*at = memmem(text.at, text.len, tracepoints[i].name, len);
		end = *at ? *at + len : NULL;
		if (end && (end == text.at + text.len || *end == ':'))
			return &tracepoints[i];
	}
	return NULL;
}

bool ptk_grabber_knows(struct ptk_str text)
{
	const char *at;

	return find(text, &at) != NULL;
}

static bool next_word(struct ptk_str *rest, struct ptk_str *word)
{
	while (rest->len && (unsigned char)*rest->at <= ' ')
		rest->at++, rest->len--;
	*word = (struct ptk_str){ rest->at, 0 };
	while (rest->len && (unsigned char)*rest->at > ' ')
		rest->at++, rest->len--, word->len++;
	return word->len != 0;
}

/* The decimal number that a word ends with, or -1. */
static int32_t trailing_number(struct ptk_str word)
{
	size_t digits = 0;
	uint64_t value;

	while (digits < word.len && word.at[word.len - digits - 1] >= '0' &&
	       word.at[word.len - digits - 1] <= '9')
		digits++;
	word = (struct ptk_str){ word.at + word.len - digits, digits };
	return ptk_parse_number(word, &value) && value <= INT32_MAX ?
		       (int32_t)value :
		       -1;
}

/* perf script writes "COMM TID [CPU] TIME:", and ftrace "COMM-TID [CPU] FLAGS
 * TIME:". */
static struct ptk_stamp parse_head(struct ptk_str head)
{
	struct ptk_stamp stamp = PTK_NO_STAMP;
	struct ptk_str word, before = { "", 0 };

	for (; next_word(&head, &word); before = word) {
		struct ptk_str body = { word.at, word.len - 1 };
		char last = word.at[body.len];
		uint64_t time;

		if (*word.at == '[' && last == ']') {
			stamp.cpu = trailing_number(body);
			stamp.tid = trailing_number(before);
		} else if (last == ':' && ptk_parse_seconds(body, &time)) {
			stamp.time = time;
		}
	}
	return stamp;
}

static const struct field *field_named(const struct tracepoint *point,
				       struct ptk_str name)
{
	for (const struct field *f = point->fields; f->name; f++)
		if (ptk_str_is(name, f->name))
			return f;
	return NULL;
}

/* pebs_regs goes on for two more lines, which have no head. */
bool ptk_grabber_line(struct ptk_grabber *g, struct ptk_str line)
{
	const char *at;
	const struct tracepoint *point = find(line, &at);
	struct ptk_str word, name = { 0 };
	uint64_t value;

	if (point) {
		struct ptk_str head = { line.at, (size_t)(at - line.at) };
		struct ptk_stamp stamp = parse_head(head);

		begin(g, point, &stamp);
		line = (struct ptk_str){ at, line.len - head.len };
		next_word(&line, &word);
	}
	while (g->current && g->current->last && next_word(&line, &word)) {
		const struct field *field;

		ptk_parse_field(&word, '=', &name);
		field = field_named(g->current->last, name);
		if (!field || !word.at)
			break;
		if (!ptk_parse_hex(word, &value))
			return false;
		set(g, field, value);
	}
	return true;
}

bool ptk_grabber_sample(struct ptk_grabber *g, const char *event,
			struct ptk_str raw, const struct ptk_stamp *stamp)
{
	struct ptk_cursor c = { (const uint8_t *)raw.at, raw.len, false };
	const char *at;
	const struct tracepoint *point = find(ptk_str_of(event), &at);

	if (!point || !ptk_cursor_take(&c, COMMON_FIELDS))
		return false;
	begin(g, point, stamp);
	for (const struct field *f = point->fields; f->name; f++) {
		uint64_t value = ptk_cursor_le(&c, 8);

		if (c.overrun)
			return false;
		set(g, f, value);
	}
	return true;
}

void ptk_grabber_flush(struct ptk_grabber *g, uint64_t time)
{
	for (size_t i = 0; i < g->cpus.room; i++) {
		struct ptk_grabbed *part = g->cpus.slots[i].value;

		if (part && part->stamp.time < time)
			finish(g, part);
	}
}
