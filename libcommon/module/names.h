/* names.h - the SYMBOL that a place shows for a symbol. */
#ifndef PTK_MODULE_NAMES_H
#define PTK_MODULE_NAMES_H

#include "module/symtab.h"

/* A longer name stays mangled; if that is too long as well, it is cut. */
#define PTK_NAME_LIMIT ((size_t)16 << 10)

/* The code at the head of a PLT, which leads to the loader and has no symbol.
 */
#define PTK_LAZY_BINDER "[lazy-binder]"

/* Appends a raw name, escaped for a place; as C++ or Rust source spells it if
 * demangle is set. It adds no "@plt" and no "#HEX". */
void ptk_put_raw_name(struct ptk_buf *buf, const char *name, bool demangle);

/* Two raw names can only be shown alike if this is the same for both. */
uint32_t ptk_name_family(const char *name);

/* The names of one table's symbols, worked out when first asked for. */
struct ptk_names;

/* tab must outlive it. */
struct ptk_names *ptk_names_new(const struct ptk_symtab *tab, bool demangle);
/* Before any name is asked for: where the section ".plt" starts. */
void ptk_names_set_plt(struct ptk_names *names, uint64_t offset);
void ptk_names_free(struct ptk_names *names);

/* NAME, NAME@plt, PTK_LAZY_BINDER or sub_HEX, escaped, and with #HEX if another
 * symbol would be shown alike. symbol came from the table; the text lives as
 * long as names. */
struct ptk_str ptk_names_get(struct ptk_names *names,
			     const struct ptk_symbol *symbol);
/* The reverse, or NULL. The first call works out every name. */
const struct ptk_symbol *ptk_names_find(struct ptk_names *names,
					struct ptk_str text);

/* About how much memory it takes by now. */
size_t ptk_names_size(const struct ptk_names *names);

#endif
