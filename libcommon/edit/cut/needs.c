/* needs.c - what a trace needs of one module. */
#include "edit/cut/needs.h"

#include "module/names.h"

void ptk_needs_touch(struct ptk_needs *needs, uint64_t offset, uint64_t size)
{
	/* A return address is looked up one byte back, and the instruction
	 * after the last one read may be a place too. */
	uint64_t back = offset > 0;

	ptk_ranges_add(&needs->code, offset, size);
	ptk_ranges_add(&needs->places, offset - back, back + size + 1);
}

void ptk_needs_join(struct ptk_needs *needs, const struct ptk_needs *more)
{
	ptk_ranges_add_all(&needs->code, &more->code);
	ptk_ranges_add_all(&needs->places, &more->places);
	ptk_ranges_tidy(&needs->code);
	ptk_ranges_tidy(&needs->places);
}

/* The start of the first symbol after all[i] that starts elsewhere. *next is
 * its index, and only moves forward. */
static uint64_t next_start(const struct ptk_symbol *all, size_t count, size_t i,
			   size_t *next)
{
	while (*next < count && all[*next].start <= all[i].start)
		++*next;
	return *next < count ? all[*next].start : UINT64_MAX;
}

static void keep(struct ptk_needs *needs, const struct ptk_symbol *symbol,
		 uint64_t next)
{
	ptk_ranges_add(&needs->starts, symbol->start, 1);
	/* It may have no size of its own, and end where the next one starts. */
	if (symbol->end == next)
		ptk_ranges_add(&needs->starts, next, 1);
	if (symbol->kind != PTK_SYMBOL_PLT)
		return;
	ptk_ranges_add(&needs->stubs, symbol->start,
		       symbol->end - symbol->start);
	ptk_table_put(&needs->imports, symbol->name, strlen(symbol->name), 1,
		      NULL);
}

void ptk_needs_choose(struct ptk_needs *needs, const struct ptk_symtab *tab)
{
	size_t count;
	const struct ptk_symbol *all = ptk_symtab_all(tab, &count);
	struct ptk_map families = { 0 };

	for (size_t i = 0, j = 0; i < count; i++) {
		uint64_t next = next_start(all, count, i, &j);

		/* The symbol before a nameless place keeps it nameless. */
		if (!ptk_ranges_meet(&needs->places, all[i].start,
				     PTK_MAX(all[i].end, next)))
			continue;
		keep(needs, &all[i], next);
		if (all[i].name)
			ptk_map_put(&families, ptk_name_family(all[i].name),
				    needs);
	}
	/* A name that another symbol shares is shown with "#HEX". */
	for (size_t i = 0, j = 0; i < count; i++)
		if (all[i].name &&
		    ptk_map_get(&families, ptk_name_family(all[i].name)))
			keep(needs, &all[i], next_start(all, count, i, &j));
	ptk_map_clear(&families, NULL);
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
	ptk_table_clear(&needs->imports);
}
