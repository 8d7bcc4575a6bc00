/* columns.c - a record's columns and tags as text. */
#include "print/columns.h"

#include "base/digits.h"
#include "module/landing.h"
#include "print/packed-tags.h"
#include "x86/pebs/setup.h"

#include <inttypes.h>

struct writer {
	struct ptk_buf *line, *notes;
	/* Places in a row are mostly in one module. */
	struct ptk_module *module;
	struct ptk_str name;
};

const char *ptk_record_kind_name(enum ptk_record_kind kind)
{
	static const char *const names[] = {
		"branch", "insn", "span", "sample", "counter",
		"task",	  "mark", "gap",  "packet",
	};

	return names[kind];
}

/* Copies a text that is mostly short, with no call. */
PTK_INLINE char *copy_name(char *at, struct ptk_str name)
{
	size_t len = name.len;

	if (len < 4 || len > 16)
		return mempcpy(at, name.at, len);
	if (len < 8) {
		memcpy(at, name.at, 4);
		memcpy(at + len - 4, name.at + len - 4, 4);
	} else {
		memcpy(at, name.at, 8);
		memcpy(at + len - 8, name.at + len - 8, 8);
	}
	return at + len;
}

static void take_module(struct writer *w, struct ptk_module *module)
{
	w->module = module;
	w->name = module ? ptk_module_name(module) : ptk_str_of("?");
	if (module)
		ptk_module_announce(module, w->notes);
}

/* Joined by ";". */
static void put_places(struct writer *w, const struct ptk_place *place,
		       size_t count)
{
	for (const struct ptk_place *end = place + count; place < end;) {
		struct ptk_str name;
		char *at;

		if (place->module != w->module)
			take_module(w, place->module);
		name = w->name;
		at = ptk_buf_reserve(w->line, name.len + 2 * PTK_DIGITS_ROOM);
		at = copy_name(at, name);
		memcpy(at, "+0x", 4);
		at = ptk_write_hex(at + 3, place->offset);
		*at = ';';
		ptk_buf_end(w->line, at + (++place < end));
	}
}

static void put_address(struct writer *w, const struct ptk_place *place)
{
	if (!place->known) {
		ptk_buf_text(w->line, "\t-\t-");
		return;
	}
	ptk_buf_char(w->line, '\t');
	ptk_buf_hex(w->line, place->ip);
	ptk_buf_char(w->line, '\t');
	put_places(w, place, 1);
}

static void put_item(struct writer *w, const struct ptk_tag *tag, size_t i)
{
	const struct ptk_code_range *ranges = tag->list.at;
	const uint64_t *numbers = tag->list.at;

	ptk_buf_char(w->line, i ? ',' : '=');
	if (tag->type == PTK_TAG_NUMBERS)
		ptk_buf_dec(w->line, numbers[i]);
	else
		ptk_buf_printf(w->line, "%" PRId64 ":%" PRIu64, ranges[i].start,
			       ranges[i].size);
}

static void put_counters(struct ptk_buf *line, uint64_t bits)
{
	for (char before = '='; bits; bits &= bits - 1, before = ',') {
		unsigned counter = (unsigned)__builtin_ctzll(bits);

		ptk_buf_char(line, before);
		if (counter >= PTK_PEBS_FIRST_FIXED)
			ptk_buf_text(line, "fixed");
		ptk_buf_dec(line, counter % PTK_PEBS_FIRST_FIXED);
	}
}

static void put_compound(struct writer *w, const struct ptk_tag *tag)
{
	ptk_buf_char(w->line, '\t');
	ptk_buf_text(w->line, tag->key);
	if (tag->type == PTK_TAG_TIME) {
		ptk_buf_char(w->line, '=');
		ptk_put_time(w->line, tag->number);
	} else if (tag->type == PTK_TAG_BYTES) {
		ptk_buf_char(w->line, '=');
		ptk_buf_hex_bytes(w->line, tag->list.at, tag->list.count);
	} else if (tag->type == PTK_TAG_COUNTERS) {
		put_counters(w->line, tag->number);
	} else {
		for (size_t i = 0; i < tag->list.count; i++)
			put_item(w, tag, i);
	}
}

static void put_tag(struct writer *w, const struct ptk_tag *tag)
{
	switch (tag->type) {
	case PTK_TAG_DEC:
		ptk_put_tag_dec(w->line, tag->key, tag->number);
		break;
	case PTK_TAG_HEX:
		ptk_put_tag_hex(w->line, tag->key, tag->number);
		break;
	case PTK_TAG_TEXT:
		ptk_put_tag(w->line, tag->key, tag->text);
		break;
	case PTK_TAG_PLACES:
		ptk_put_key(w->line, tag->key);
		put_places(w, tag->list.at, tag->list.count);
		break;
	case PTK_TAG_DATA_SOURCE:
		ptk_put_data_source(w->line, tag->key, tag->number);
		break;
	case PTK_TAG_TRANSACTION:
		ptk_put_transaction(w->line, tag->number);
		break;
	case PTK_TAG_REGISTERS:
		ptk_put_registers(w->line, tag->registers.values,
				  tag->registers.arch, tag->key);
		break;
	default:
		put_compound(w, tag);
		break;
	}
}

void ptk_put_tail(struct ptk_buf *line, struct ptk_buf *notes,
		  const struct ptk_trace_record *rec)
{
	struct writer w = { line, notes, NULL, ptk_str_of("?") };

	ptk_put_field(line, rec->what);
	put_address(&w, &rec->ip);
	put_address(&w, &rec->target);
	for (size_t i = 0; i < rec->tag_count; i++)
		put_tag(&w, &rec->tags[i]);
	ptk_buf_char(line, '\n');
}
