/* symtabs.c - the symbol tables of a set of modules, made when first used. */
#include "module/symtabs.h"

#include "base/table.h"
#include "module/modules.h"

#include <pthread.h>
#include <stdlib.h>

struct entry {
	struct ptk_symtab *tab;
	bool loaded;
};

struct ptk_symtabs {
	pthread_mutex_t lock;
	bool use_debug_files;
	struct ptk_table tables; /* module and pid to struct entry */
	size_t size;
};

struct ptk_symtabs *ptk_symtabs_new(bool use_debug_files)
{
	struct ptk_symtabs *tabs = PTK_NEW(struct ptk_symtabs);

	pthread_mutex_init(&tabs->lock, NULL);
	tabs->use_debug_files = use_debug_files;
	return tabs;
}

void ptk_symtabs_clear(struct ptk_symtabs *tabs)
{
	for (size_t i = 0; i < tabs->tables.values.count; i++)
		ptk_symtab_free(
			((struct entry *)tabs->tables.values.at[i])->tab);
	ptk_table_clear(&tabs->tables);
	tabs->size = 0;
}

void ptk_symtabs_free(struct ptk_symtabs *tabs)
{
	if (!tabs)
		return;
	ptk_symtabs_clear(tabs);
	pthread_mutex_destroy(&tabs->lock);
	free(tabs);
}

static struct ptk_symtab *load(const struct ptk_symtabs *tabs,
			       struct ptk_module *mod, int32_t pid)
{
	struct ptk_symtab *tab = NULL;
	struct ptk_buf list = { 0 };

	if (ptk_module_class(mod) == PTK_CLASS_FILE) {
		struct Elf *elf = ptk_module_elf(mod);

		if (!elf)
			return NULL;
		return ptk_symtab_new(elf, tabs->use_debug_files ?
						   ptk_module_debug_elf(mod) :
						   NULL);
	}
	if (ptk_module_class(mod) != PTK_CLASS_MEMORY &&
	    ptk_module_symbol_list(mod, pid, &list) && list.len)
		tab = ptk_symtab_from_list(&list);
	ptk_buf_free(&list);
	return tab;
}

static struct entry *entry_of(struct ptk_symtabs *tabs, struct ptk_module *mod,
			      int32_t pid)
{
	uint64_t key[2] = { (uintptr_t)mod, 0 };

	if (ptk_module_class(mod) == PTK_CLASS_JIT)
		key[1] = (uint32_t)pid;
	return ptk_table_put(&tabs->tables, key, sizeof(key),
			     sizeof(struct entry), NULL);
}

const struct ptk_symtab *ptk_symtabs_get(struct ptk_symtabs *tabs,
					 struct ptk_module *mod, int32_t pid)
{
	struct entry *entry;

	pthread_mutex_lock(&tabs->lock);
	entry = entry_of(tabs, mod, pid);
	if (!entry->loaded) {
		*entry = (struct entry){ load(tabs, mod, pid), true };
		tabs->size += ptk_symtab_size(entry->tab);
	}
	pthread_mutex_unlock(&tabs->lock);
	return entry->tab;
}

void ptk_symtabs_forget(struct ptk_symtabs *tabs, struct ptk_module *mod,
			int32_t pid)
{
	struct entry *entry = entry_of(tabs, mod, pid);

	tabs->size -= ptk_symtab_size(entry->tab);
	ptk_symtab_free(entry->tab);
	*entry = (struct entry){ 0 };
}

size_t ptk_symtabs_size(const struct ptk_symtabs *tabs)
{
	return tabs->size;
}
