/* needs.c - what a trace needs of one module. */
#include "edit/cut/needs.h"

#include "module/function.h"
#include "module/names.h"

#include <stdlib.h>

void ptk_needs_touch(struct ptk_needs *needs, uint64_t offset, uint64_t size)
{
	ptk_ranges_add(&needs->code, offset, size);
	ptk_ranges_add(&needs->places, offset, size ? size : 1);
}

void ptk_needs_join(struct ptk_needs *needs, const struct ptk_needs *more)
{
	ptk_ranges_add_all(&needs->code, &more->code);
	ptk_ranges_add_all(&needs->places, &more->places);
	ptk_ranges_tidy(&needs->code);
	ptk_ranges_tidy(&needs->places);
}

/* A symbol's key in needs->ends: its start, and its name with no version. */
static void put_key(struct ptk_buf *key, uint64_t start, const char *name)
{
	ptk_buf_le(key, start, 8);
	ptk_buf_add(key, name, *name ? 1 + strcspn(name + 1, "@") : 0);
}

const uint64_t *ptk_needs_symbol(const struct ptk_needs *needs, uint64_t start,
				 const char *name)
{
	struct ptk_buf key = { 0 };
	const uint64_t *end;

	if (!ptk_ranges_have(&needs->starts, start))
		return NULL;
	put_key(&key, start, name);
	end = ptk_table_get(&needs->ends, key.data, key.len);
	ptk_buf_free(&key);
	return end;
}

/* The choice of symbols from one table. */
struct choice {
	struct ptk_needs *needs;
	const struct ptk_symtab *tab;
	struct ptk_map families; /* of the names that are shown */
	struct ptk_table texts; /* those names, demangled */
	struct ptk_buf key;
};

static void keep(struct choice *c, const struct ptk_symbol *s)
{
	struct ptk_needs *needs = c->needs;
	uint64_t *end;

	ptk_ranges_add(&needs->starts, s->start, 1);
	if (!s->name)
		return;
	c->key.len = 0;
	put_key(&c->key, s->start, s->name);
	end = ptk_table_put(&needs->ends, c->key.data, c->key.len, sizeof(*end),
			    NULL);
	*end = s->end;
	if (s->kind != PTK_SYMBOL_PLT)
		return;
	ptk_ranges_add(&needs->stubs, s->start, s->end - s->start);
	ptk_table_put(&needs->imports, s->name, strlen(s->name), 1, NULL);
}

/* Puts in c->key what tells whether two symbols are shown alike. */
static void spell(struct choice *c, const char *name, bool is_stub)
{
	c->key.len = 0;
	ptk_put_raw_name(&c->key, name, true);
	ptk_buf_le(&c->key, is_stub, 1);
}

static void note_name(struct choice *c, const char *name, bool is_stub)
{
	ptk_map_put(&c->families, ptk_name_family(name), c);
	spell(c, name, is_stub);
	ptk_table_put(&c->texts, c->key.data, c->key.len, 1, NULL);
}

static void keep_shown(struct choice *c, const struct ptk_symbol *s)
{
	char *owner;

	keep(c, s);
	if (!s->name)
		return;
	note_name(c, s->name, s->kind == PTK_SYMBOL_PLT);
	/* A .cold part counts as the function that it was split from. */
	owner = ptk_memdup(s->name, ptk_name_without_cold(ptk_str_of(s->name)));
	if (strcmp(owner, s->name) != 0)
		note_name(c, owner, false);
	free(owner);
}

static void keep_range(struct choice *c, struct ptk_range range)
{
	const struct ptk_symbol *last = NULL, *s;

	for (uint64_t at = range.start; at < range.end; at++, last = s) {
		s = ptk_symtab_at(c->tab, at);
		if (s && s != last)
			keep_shown(c, s);
	}
	/* Of a return address, the byte before is the place. But a signal
	 * handler returns to the start of its trampoline. */
	s = ptk_symtab_at(c->tab, range.end);
	if (s && s->signal_return && s->start == range.end)
		keep_shown(c, s);
}

void ptk_needs_choose(struct ptk_needs *needs, const struct ptk_symtab *tab)
{
	struct choice c = { .needs = needs, .tab = tab };
	size_t count;
	const struct ptk_symbol *all = ptk_symtab_all(tab, &count);

	for (size_t i = 0; i < needs->places.all.count; i++)
		keep_range(&c, needs->places.all.at[i]);
	/* Of code that replaced other code, the time decides the name. */
	for (size_t i = 0; i < count; i++)
		if (ptk_symtab_is_timed(tab, &all[i]) &&
		    ptk_ranges_meet(&needs->places, all[i].start, all[i].end))
			keep_shown(&c, &all[i]);
	/* A name is shown with "#HEX" if another symbol has it too, so those
	 * stay. They give away no further name. */
	for (const struct ptk_symbol *s = all; count--; s++) {
		if (!s->name ||
		    !ptk_map_get(&c.families, ptk_name_family(s->name)) ||
		    ptk_symtab_at(tab, s->start) != s)
			continue;
		spell(&c, s->name, s->kind == PTK_SYMBOL_PLT);
		if (ptk_table_get(&c.texts, c.key.data, c.key.len))
			keep(&c, s);
	}
	ptk_map_clear(&c.families, NULL);
	ptk_table_clear(&c.texts);
	ptk_buf_free(&c.key);
	ptk_ranges_tidy(&needs->starts);
	ptk_ranges_tidy(&needs->stubs);
}

static bool same_names(const struct ptk_needs *needs,
		       const struct ptk_symtab *const tabs[2], bool demangle)
{
	struct ptk_names *names[] = { ptk_names_new(tabs[0], demangle),
				      ptk_names_new(tabs[1], demangle) };
	bool same = true;

	for (size_t i = 0; same && i < needs->places.all.count; i++) {
		struct ptk_range range = needs->places.all.at[i];

		for (uint64_t at = range.start; same && at < range.end; at++) {
			const struct ptk_symbol *a = ptk_symtab_at(tabs[0], at);
			const struct ptk_symbol *b = ptk_symtab_at(tabs[1], at);

			same = !a == !b;
			if (a && b)
				same = a->start == b->start &&
				       a->signal_return == b->signal_return &&
				       ptk_str_equal(
					       ptk_names_get(names[0], a),
					       ptk_names_get(names[1], b));
		}
	}
	ptk_names_free(names[0]);
	ptk_names_free(names[1]);
	return same;
}

bool ptk_needs_agree(const struct ptk_needs *needs, const struct ptk_symtab *a,
		     const struct ptk_symtab *b)
{
	const struct ptk_symtab *const tabs[] = { a, b };

	return same_names(needs, tabs, true) && same_names(needs, tabs, false);
}

void ptk_needs_clear(struct ptk_needs *needs)
{
	ptk_ranges_clear(&needs->code);
	ptk_ranges_clear(&needs->places);
	ptk_ranges_clear(&needs->starts);
	ptk_ranges_clear(&needs->stubs);
	ptk_table_clear(&needs->ends);
	ptk_table_clear(&needs->imports);
}
