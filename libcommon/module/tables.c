/* tables.c - the tables that a module owns, made when first used. */
#include "module/tables.h"

#include "module/modules-private.h"

#include <stdlib.h>

struct tables {
	struct lazy_symtab {
		struct ptk_symtab *tab;
		bool tried;
	} own, with_debug;
	struct ptk_names *names[2]; /* mangled and demangled */
	struct ptk_landings *landings;
	struct ptk_cfi *cfi;
	struct ptk_map cold_owners;
	bool sought_plt;
	uint64_t plt_start, plt_size;
};

static void free_tables(void *value)
{
	struct tables *t = value;

	if (!t)
		return;
	ptk_names_free(t->names[0]);
	ptk_names_free(t->names[1]);
	ptk_symtab_free(t->own.tab);
	ptk_symtab_free(t->with_debug.tab);
	ptk_landings_free(t->landings);
	ptk_cfi_free(t->cfi);
	ptk_map_clear(&t->cold_owners, NULL);
	free(t);
}

static struct tables *tables_of(struct ptk_module *mod, int32_t pid)
{
	struct ptk_map *jit = &mod->owner->jit_tables;
	struct tables *t = mod->class == PTK_CLASS_JIT ?
				   ptk_map_get(jit, (uint32_t)pid) :
				   mod->tables;

	if (t)
		return t;
	t = PTK_NEW(struct tables);
	mod->owner->free_tables = free_tables;
	if (mod->class == PTK_CLASS_JIT)
		ptk_map_put(jit, (uint32_t)pid, t);
	else
		mod->tables = t;
	return t;
}

void ptk_module_drop_tables(struct ptk_module *mod, int32_t pid)
{
	free_tables(
		mod->class == PTK_CLASS_JIT ?
			ptk_map_remove(&mod->owner->jit_tables, (uint32_t)pid) :
			mod->tables);
	mod->tables = NULL;
}

static struct ptk_symtab *read_symtab(struct ptk_module *mod, int32_t pid,
				      struct Elf *debug)
{
	struct ptk_symtab *tab = NULL;
	struct ptk_buf list = { 0 };

	if (mod->class == PTK_CLASS_FILE) {
		struct Elf *elf = ptk_module_elf(mod);

		return elf ? ptk_symtab_new(elf, debug) : NULL;
	}
	if (mod->class != PTK_CLASS_MEMORY &&
	    ptk_module_symbol_list(mod, pid, &list) && list.len)
		tab = ptk_symtab_from_list(&list);
	ptk_buf_free(&list);
	return tab;
}

/* Whether the names of generated code can come only from this machine. */
static bool needs_disk(struct ptk_module *mod, int32_t pid)
{
	struct ptk_image_list lists = { 0 };
	bool embedded = false;

	if (mod->class != PTK_CLASS_JIT)
		return false;
	ptk_module_lists(mod, &lists);
	for (size_t i = 0; i < lists.images.count; i++)
		embedded |= lists.images.at[i]->pid == pid;
	free(lists.images.at);
	return !embedded;
}

const struct ptk_symtab *ptk_module_own_symtab(struct ptk_module *mod,
					       int32_t pid)
{
	struct lazy_symtab *own = &tables_of(mod, pid)->own;

	if (!own->tried)
		*own = (struct lazy_symtab){
			needs_disk(mod, pid) ? NULL :
					       read_symtab(mod, pid, NULL),
			true
		};
	return own->tab;
}

const struct ptk_symtab *ptk_module_symtab(struct ptk_module *mod, int32_t pid)
{
	struct lazy_symtab *all = &tables_of(mod, pid)->with_debug;

	if (!all->tried && mod->class == PTK_CLASS_FILE &&
	    ptk_module_elf(mod)) {
		struct Elf *debug = ptk_module_debug_elf(mod);

		all->tab = debug ? read_symtab(mod, pid, debug) : NULL;
	} else if (!all->tried && needs_disk(mod, pid)) {
		all->tab = read_symtab(mod, pid, NULL);
	}
	all->tried = true;
	return all->tab ? all->tab : ptk_module_own_symtab(mod, pid);
}

struct ptk_names *ptk_module_names(struct ptk_module *mod, int32_t pid,
				   bool demangle)
{
	struct ptk_names **names = &tables_of(mod, pid)->names[demangle];
	const struct ptk_symtab *tab = ptk_module_symtab(mod, pid);
	struct ptk_section plt;

	if (*names || !tab)
		return *names;
	*names = ptk_names_new(tab, demangle);
	if (mod->class == PTK_CLASS_FILE &&
	    ptk_section_find(ptk_module_elf(mod), ".plt", &plt))
		ptk_names_set_plt(*names, plt.header.sh_offset);
	return *names;
}

const struct ptk_landings *ptk_module_landings(struct ptk_module *mod)
{
	struct tables *t = tables_of(mod, -1);

	if (!t->landings)
		t->landings = ptk_landings_new(mod);
	return t->landings;
}

struct ptk_cfi *ptk_module_cfi(struct ptk_module *mod)
{
	struct tables *t = tables_of(mod, -1);

	if (!t->cfi)
		t->cfi = ptk_cfi_new(mod);
	return t->cfi;
}

bool ptk_module_in_plt(struct ptk_module *mod, uint64_t offset)
{
	struct tables *t = tables_of(mod, -1);
	struct ptk_section plt;

	if (!t->sought_plt && mod->class == PTK_CLASS_FILE &&
	    ptk_section_find(ptk_module_elf(mod), ".plt", &plt)) {
		t->plt_start = plt.header.sh_offset;
		t->plt_size = plt.header.sh_size;
	}
	t->sought_plt = true;
	return offset - t->plt_start < t->plt_size;
}

struct ptk_map *ptk_module_cold_owners(struct ptk_module *mod, int32_t pid)
{
	return &tables_of(mod, pid)->cold_owners;
}
