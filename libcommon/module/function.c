/* function.c - which function an offset is in. */
#include "module/function.h"

#include <stdlib.h>

/* A retpoline's call passes over a trap of at most this many bytes. */
#define RETPOLINE_TRAP_MAX 16

size_t ptk_name_without_cold(struct ptk_str name)
{
	static const char *const suffixes[] = { " [clone .cold", ".cold" };

	for (size_t i = 0; name.len && i < PTK_COUNT(suffixes); i++) {
		size_t len = strlen(suffixes[i]);
		const char *at = memmem(name.at, name.len, suffixes[i], len);

		if (at && at > name.at &&
		    (at + len == name.at + name.len || strchr(".]#", at[len])))
			return (size_t)(at - name.at);
	}
	return name.len;
}

/* A function starts with only its return address on the stack. So code that
 * starts with more there is a part of another. */
static bool starts_inside_frame(struct ptk_module *mod, uint64_t start)
{
	const struct ptk_cfi_rule *rule =
		ptk_cfi_rule(ptk_module_cfi(mod), start);

	return ptk_cfi_frame_base(rule) > PTK_BASE_ENTRY &&
	       !ptk_cfi_is_signal(rule);
}

/* Whether the function begins by calling a place a few bytes into itself. */
static bool is_retpoline(struct ptk_module *mod, const struct ptk_symbol *f)
{
	uint8_t call[5];

	return f->end - f->start <= 2 * RETPOLINE_TRAP_MAX &&
	       ptk_module_read(mod, f->start, call, sizeof(call)) ==
		       sizeof(call) &&
	       call[0] == 0xe8 &&
	       ptk_le(call + 1, 4) - 1 < RETPOLINE_TRAP_MAX &&
	       f->start + sizeof(call) + ptk_le(call + 1, 4) < f->end;
}

static bool is_named_cold(const struct ptk_symbol *s)
{
	return s && s->name && strstr(s->name, ".cold") &&
	       s->name[ptk_name_without_cold(ptk_str_of(s->name))];
}

/* The part itself, unless exactly one function has its name. */
static const struct ptk_symbol *find_owner(const struct ptk_symtab *tab,
					   const struct ptk_symbol *part)
{
	char *name = ptk_memdup(part->name,
				ptk_name_without_cold(ptk_str_of(part->name)));
	const struct ptk_symbol *owner = ptk_symtab_find(tab, name, NULL);

	if (!owner || ptk_symtab_find(tab, name, owner))
		owner = part;
	free(name);
	return owner;
}

const struct ptk_symbol *ptk_module_function(struct ptk_module *mod,
					     int32_t pid, uint64_t offset)
{
	const struct ptk_symtab *tab = ptk_module_own_symtab(mod, pid);
	const struct ptk_symbol *s = ptk_symtab_at(tab, offset);
	struct ptk_map *owners;

	if (!is_named_cold(s))
		return s;
	owners = ptk_module_cold_owners(mod, pid);
	if (!ptk_map_get(owners, s->start))
		ptk_map_put(owners, s->start, (void *)find_owner(tab, s));
	return ptk_map_get(owners, s->start);
}

enum ptk_code_role ptk_module_role(struct ptk_module *mod, int32_t pid,
				   uint64_t offset, bool jumped_to)
{
	const struct ptk_symbol *s =
		ptk_symtab_at(ptk_module_own_symtab(mod, pid), offset);
	bool named = s && s->name;

	if (named && s->kind == PTK_SYMBOL_PLT)
		return PTK_CODE_STUB;
	if (!named && ptk_module_in_plt(mod, offset))
		return PTK_CODE_BINDER;
	if (!s)
		return PTK_CODE_UNKNOWN;
	if (is_named_cold(s) ||
	    (!named && jumped_to && starts_inside_frame(mod, s->start)))
		return PTK_CODE_COLD;
	if (offset != s->start)
		return PTK_CODE_BODY;
	return is_retpoline(mod, s) ? PTK_CODE_RETPOLINE : PTK_CODE_ENTRY;
}
