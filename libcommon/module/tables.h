/* tables.h - the tables that a module owns: symbols, names, landing pads and
 * call frame information.
 *
 * Each is made when it is first asked for, and lives until the module's tables
 * are dropped. One thread at a time may ask. pid matters for JIT code alone,
 * whose modules share one set of tables for each process.
 */
#ifndef PTK_MODULE_TABLES_H
#define PTK_MODULE_TABLES_H

#include "module/cfi.h"
#include "module/landing.h"
#include "module/names.h"

/* Every symbol that can be found, in separate debug files too; or NULL. */
const struct ptk_symtab *ptk_module_symtab(struct ptk_module *mod, int32_t pid);
/* Only those of the module itself, which do not depend on what this machine
 * has installed; or NULL. */
const struct ptk_symtab *ptk_module_own_symtab(struct ptk_module *mod,
					       int32_t pid);
/* How the symbols of ptk_module_symtab() are shown; NULL if there are none. */
struct ptk_names *ptk_module_names(struct ptk_module *mod, int32_t pid,
				   bool demangle);

const struct ptk_landings *ptk_module_landings(struct ptk_module *mod);
struct ptk_cfi *ptk_module_cfi(struct ptk_module *mod);
/* Whether the offset is in the section ".plt". */
bool ptk_module_in_plt(struct ptk_module *mod, uint64_t offset);
/* For module/function.c: the functions of cold parts, by the parts' starts. */
struct ptk_map *ptk_module_cold_owners(struct ptk_module *mod, int32_t pid);

/* Frees the tables, so that the next use reads the module again. */
void ptk_module_drop_tables(struct ptk_module *mod, int32_t pid);

#endif
