/* places.c - turn one place's offset into a name, or into a source line. */
#include "report/symbolize/places.h"

#include "base/escape.h"
#include "base/table.h"
#include "text/scan.h"

#include <stdlib.h>

/* Chains go through the same few thousand frames again and again. Each answer
 * has one slot that it can be in, and replaces whatever was there. One more
 * slot is room to read past them. */
#define ANSWERS (((size_t)1 << 14) - 1)
#define NO_SLOT ANSWERS
#define LONG_ANSWERS_LIMIT ((size_t)16 << 20)

struct answer {
	const char *text; /* the place, then what it becomes */
	uint32_t place_len, len;
	uint16_t role, inlined;
	char room[108]; /* for a text that fits */
};

struct ptk_places {
	struct ptk_symbol_cache *modules;
	const struct ptk_symbolize_options *opt;
	struct answer *answers;
	struct ptk_arena long_answers;
	/* Some bits of each answer's hash, or 0 if its slot is free. They stay
	 * in the CPU's cache, so a new place does not wait for its slot. */
	uint8_t checks[ANSWERS];
};

struct ptk_places *ptk_places_new(struct ptk_symbol_cache *modules,
				  const struct ptk_symbolize_options *opt)
{
	struct ptk_places *p = PTK_NEW(struct ptk_places);

	p->modules = modules;
	p->opt = opt;
	p->answers = ptk_alloc_dense((ANSWERS + 1) * sizeof(*p->answers));
	return p;
}

void ptk_places_forget(struct ptk_places *p)
{
	memset(p->checks, 0, sizeof(p->checks));
	ptk_arena_clear(&p->long_answers);
}

void ptk_places_free(struct ptk_places *p)
{
	if (!p)
		return;
	free(p->answers);
	ptk_arena_clear(&p->long_answers);
	free(p);
}

static size_t put_inlined(struct ptk_places *p,
			  struct ptk_cached_symbols *entry,
			  struct ptk_str module, uint64_t offset,
			  struct ptk_buf *out)
{
	const char *names[PTK_INLINED_MAX];
	size_t count = ptk_dwarf_inlined(
		ptk_symbol_cache_dwarf(p->modules, entry), offset, names);

	for (size_t i = 0; i < count; i++) {
		ptk_buf_str(out, module);
		ptk_buf_char(out, '!');
		ptk_put_raw_name(out, names[i], p->opt->demangle);
		ptk_buf_text(out, "[inlined]+0x0;");
	}
	return count;
}

static size_t put_named(struct ptk_places *p, struct ptk_cached_symbols *entry,
			const struct ptk_place_text *place,
			const struct ptk_symbol *symbol, enum ptk_role role,
			struct ptk_buf *out)
{
	bool back = role == PTK_ROLE_RETURN && place->offset > symbol->start;
	size_t inlined = 0;

	if (p->opt->lines && role != PTK_ROLE_PLAIN)
		inlined = put_inlined(p, entry, place->module,
				      place->offset - back, out);
	ptk_buf_str(out, place->module);
	ptk_buf_char(out, '!');
	ptk_buf_str(out, ptk_names_get(entry->names, symbol));
	ptk_buf_char(out, '+');
	ptk_buf_hex(out, place->offset - symbol->start);
	return inlined;
}

/* The line that Go's table or a jitdump gives. */
static bool put_runtime_line(const struct ptk_cached_symbols *entry,
			     const struct ptk_symbol *symbol, uint64_t offset,
			     struct ptk_buf *out)
{
	uint64_t address, number;
	struct ptk_str file;
	const char *path;

	if (symbol && ptk_module_to_address(entry->mod, offset, &address) &&
	    ptk_symtab_go_line(entry->tab, address, &path, &number))
		file = ptk_str_of(path);
	else if (!ptk_symtab_jit_line(entry->tab, symbol, offset, &file,
				      &number))
		return false;
	ptk_escape(out, file, "");
	ptk_buf_char(out, ':');
	ptk_buf_dec(out, number);
	return true;
}

static void put_line_tag(struct ptk_places *p, struct ptk_cached_symbols *entry,
			 const struct ptk_symbol *symbol, uint64_t offset,
			 struct ptk_buf *out)
{
	size_t before = out->len;

	ptk_buf_text(out, "\tline=");
	if (!ptk_dwarf_put_line(ptk_symbol_cache_dwarf(p->modules, entry),
				offset, out) &&
	    !put_runtime_line(entry, symbol, offset, out))
		out->len = before;
}

static const struct ptk_symbol *symbol_of(
	const struct ptk_cached_symbols *entry, uint64_t offset,
	enum ptk_role role, struct ptk_moment *moment)
{
	if (entry->per_process)
		return ptk_symtab_at_time(entry->tab,
					  offset - (role == PTK_ROLE_RETURN),
					  moment->time, &moment->time_matters);
	return role == PTK_ROLE_RETURN ? ptk_symtab_caller(entry->tab, offset) :
					 ptk_symtab_at(entry->tab, offset);
}

/* Returns false if the answer holds for this process only. */
static bool work_out(struct ptk_places *p, struct ptk_str text,
		     enum ptk_role role, struct ptk_moment *moment,
		     struct ptk_buf *out, size_t *inlined)
{
	const struct ptk_symbol *symbol = NULL;
	struct ptk_place_text place;
	struct ptk_cached_symbols *entry = NULL;
	bool lasting;

	if (ptk_place_parse(text, &place) && !place.symbol.len) {
		entry = ptk_symbol_cache_get(p->modules, place.module,
					     moment->pid);
		symbol = symbol_of(entry, place.offset, role, moment);
	}
	if (role == PTK_ROLE_LINE && entry)
		put_line_tag(p, entry, symbol, place.offset, out);
	else if (symbol)
		*inlined = put_named(p, entry, &place, symbol, role, out);
	else if (role != PTK_ROLE_LINE)
		ptk_buf_str(out, text);
	lasting = !entry || !entry->per_process;
	if (entry)
		ptk_symbol_cache_release(p->modules, entry);
	return lasting;
}

/* Whether a place is "-" or in no mapping. These are not cached: a walk by
 * frame pointers finds so many different ones that they would push out the
 * rest. */
static bool is_nowhere(struct ptk_str place)
{
	return place.len < 2 || ptk_str_starts(place, "?+0x");
}

/* Places differ in their ends: the module's first letters, and the offset. */
static uint64_t hash_of(struct ptk_str place, enum ptk_role role)
{
	uint64_t key = place.len < 8 ?
			       ptk_hash(place.at, place.len) :
			       ptk_le(place.at, 8) * 0xc2b2ae3d27d4eb4fULL +
				       ptk_le(place.at + place.len - 8, 8);

	key = (key ^ key >> 32) + place.len + ((uint64_t)role << 8);
	return key * 0x9e3779b97f4a7c15ULL >> 32;
}

void ptk_places_ask(struct ptk_places *p, struct ptk_str place,
		    enum ptk_role role, struct ptk_question *q)
{
	uint64_t hash;
	size_t slot;

	if (role == PTK_ROLE_FRAME && !p->opt->lines)
		role = PTK_ROLE_PLAIN;
	q->place.at = place.at;
	q->place.len = place.len;
	q->role = role;
	q->slot = NO_SLOT;
	if (is_nowhere(place))
		return;
	hash = hash_of(place, role);
	q->check = (uint8_t)hash | 1;
	q->slot = slot = hash * ANSWERS >> 32;
	__builtin_prefetch(&p->answers[slot]);
	__builtin_prefetch(p->answers[slot].room + sizeof(p->answers->room) -
			   1);
}

static void remember(struct ptk_places *p, struct answer *answer,
		     struct ptk_str place, struct ptk_str text)
{
	size_t size = place.len + text.len;
	char *copy = size <= sizeof(answer->room) ?
			     answer->room :
			     ptk_arena_alloc(&p->long_answers,
					     size + PTK_SCAN_SLACK);

	memcpy(copy, place.at, place.len);
	memcpy(copy + place.len, text.at, text.len);
	answer->text = copy;
	answer->place_len = (uint32_t)place.len;
	answer->len = (uint32_t)text.len;
}

static __attribute__((noinline)) size_t put_new(struct ptk_places *p,
						struct ptk_question q,
						struct ptk_moment *moment,
						struct ptk_buf *out)
{
	struct answer *answer = &p->answers[q.slot];
	size_t before = out->len, inlined = 0;
	struct ptk_str place = q.place;

	if (p->long_answers.total > LONG_ANSWERS_LIMIT)
		ptk_places_forget(p);
	if (work_out(p, place, q.role, moment, out, &inlined)) {
		remember(p, answer, place,
			 (struct ptk_str){ out->data + before,
					   out->len - before });
		p->checks[q.slot] = q.check;
		answer->role = (uint16_t)q.role;
		answer->inlined = (uint16_t)inlined;
	}
	return inlined;
}

size_t ptk_places_put(struct ptk_places *p, const struct ptk_question *q,
		      struct ptk_moment *moment, struct ptk_buf *out)
{
	const struct answer *answer = &p->answers[q->slot];
	size_t len = q->place.len;

	if (q->slot == NO_SLOT) {
		if (q->role != PTK_ROLE_LINE)
			ptk_scan_copy(out, q->place);
		return 0;
	}
	if (p->checks[q->slot] != q->check || answer->role != q->role ||
	    answer->place_len != len ||
	    !ptk_scan_equal(q->place.at, answer->text, len))
		return put_new(p, *q, moment, out);
	ptk_scan_copy(out, (struct ptk_str){ answer->text + len, answer->len });
	return answer->inlined;
}
