/* symtabs.h - the symbol tables of a set of modules, made when first used. */
#ifndef PTK_MODULE_SYMTABS_H
#define PTK_MODULE_SYMTABS_H

#include "module/symtab.h"

struct ptk_module;
struct ptk_symtabs;

/* Without separate debug files, the bounds of functions do not depend on what
 * this machine has installed. */
struct ptk_symtabs *ptk_symtabs_new(bool use_debug_files);
void ptk_symtabs_free(struct ptk_symtabs *tabs);

/* A module's table, or NULL if it has none. pid matters for JIT code alone.
 * Several threads may call this at once, while no other uses the modules. It
 * takes a lock, so keep the result, which lives until tabs is cleared. */
const struct ptk_symtab *ptk_symtabs_get(struct ptk_symtabs *tabs,
					 struct ptk_module *mod, int32_t pid);

/* Frees one table, so that the next use reads the module again. */
void ptk_symtabs_forget(struct ptk_symtabs *tabs, struct ptk_module *mod,
			int32_t pid);

/* The sum of the tables' sizes. */
size_t ptk_symtabs_size(const struct ptk_symtabs *tabs);
void ptk_symtabs_clear(struct ptk_symtabs *tabs);

#endif
