/* pads.c - which call an exception lands under. */
#include "report/render/pads.h"

#include "module/tables.h"

#include <stdlib.h>

struct tables {
	const struct ptk_landings *landings;
	struct ptk_names *names; /* NULL without symbols */
};

void ptk_pads_note(struct ptk_pads *pads, const struct ptk_line *note)
{
	/* What is missing, ptk-symbolize has reported already. */
	static const struct ptk_search silent;

	if (!pads->modules) {
		pads->modules = ptk_modules_new(&silent);
	}
	pads->filtered |= ptk_str_is(note->col[0], "#only");
	ptk_modules_take_note(pads->modules, note);
}

static const struct tables *tables_of(struct ptk_pads *pads,
				      struct ptk_str name)
{
	struct ptk_module *module =
		pads->modules ? ptk_modules_by_name(pads->modules, name) : NULL;
	struct tables *tables;

	if (!module || ptk_module_class(module) != PTK_CLASS_FILE)
		return NULL;
	tables = ptk_map_get(&pads->tables, (uintptr_t)module);
	if (tables)
		return tables;
	tables = PTK_NEW(struct tables);
	tables->landings = ptk_module_landings(module);
	tables->names = ptk_module_names(module, -1, true);
	ptk_map_put(&pads->tables, (uintptr_t)module, tables);
	return tables;
}

/* A call and its pad are as far apart in the file as they are in memory. */
static bool lands(const struct ptk_frame *frame, const struct ptk_transfer *t)
{
	const struct ptk_pad_transfer *p = (const struct ptk_pad_transfer *)t;
	uint64_t site = p->offset + (frame->resume - t->to), pad;

	return ptk_landing_pad(p->landings, site - !frame->interrupted, &pad) &&
	       pad == p->offset;
}

void ptk_pads_check(struct ptk_pads *pads, const struct ptk_place_text *target,
		    struct ptk_pad_transfer *t)
{
	const struct tables *tables = tables_of(pads, target->module);
	const struct ptk_symbol *symbol = NULL;

	if (!tables)
		return;
	if (target->symbol.len && tables->names)
		symbol = ptk_names_find(tables->names, target->symbol);
	if (target->symbol.len && !symbol)
		return;
	t->offset = target->offset + (symbol ? symbol->start : 0);
	if (!ptk_landing_is_pad(tables->landings, t->offset))
		return;
	t->landings = tables->landings;
	t->transfer.lands = lands;
	t->transfer.to_start = false; /* of a cold part with no name */
}

void ptk_pads_clear(struct ptk_pads *pads)
{
	ptk_map_clear(&pads->tables, free);
	ptk_modules_free(pads->modules);
	*pads = (struct ptk_pads){ 0 };
}
