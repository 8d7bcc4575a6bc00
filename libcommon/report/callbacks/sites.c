/* sites.c - from a place's text to its module, its offset and its name. */
#include "report/callbacks/sites.h"

#include "module/function.h"

#include <stdlib.h>

/* Past this many places, what is known of them is worked out afresh. */
#define SITES_MAX ((size_t)1 << 19)

struct ptk_site_module {
	struct ptk_module *mod;
	const struct ptk_symtab *tab; /* NULL without the file */
	struct ptk_code *code; /* likewise */
};

struct ptk_sites {
	struct ptk_modules *mods;
	struct ptk_scope *scope;
	bool demangle;
	ptk_warn_fn *warn;
	struct ptk_map modules; /* by struct ptk_module */
	struct ptk_table sites; /* by place */
	struct ptk_table texts; /* of struct ptk_callee; the keys are shared */
	struct ptk_table warned;
	struct ptk_buf scratch;
};

struct ptk_sites *ptk_sites_new(struct ptk_modules *mods,
				struct ptk_scope *scope, bool demangle,
				ptk_warn_fn *warn)
{
	struct ptk_sites *s = PTK_NEW(struct ptk_sites);

	s->mods = mods;
	s->scope = scope;
	s->demangle = demangle;
	s->warn = warn;
	return s;
}

static void free_module(void *value)
{
	struct ptk_site_module *module = value;

	ptk_code_free(module->code);
	free(module);
}

void ptk_sites_free(struct ptk_sites *s)
{
	if (!s)
		return;
	ptk_map_clear(&s->modules, free_module);
	ptk_table_clear(&s->sites);
	ptk_table_clear(&s->texts);
	ptk_table_clear(&s->warned);
	ptk_buf_free(&s->scratch);
	free(s);
}

void ptk_sites_forget(struct ptk_sites *s)
{
	ptk_table_clear(&s->sites);
}

void ptk_sites_trim(struct ptk_sites *s)
{
	if (s->sites.values.count > SITES_MAX)
		ptk_sites_forget(s);
}

/* NULL if there is no such module, or its file is not at hand. */
static struct ptk_site_module *module_of(struct ptk_sites *s,
					 struct ptk_module *mod)
{
	struct ptk_site_module *module;

	if (!mod)
		return NULL;
	module = ptk_map_get(&s->modules, (uintptr_t)mod);
	if (!module) {
		module = PTK_NEW(struct ptk_site_module);
		module->mod = mod;
		module->tab = ptk_module_symtab(mod, -1);
		if (module->tab)
			module->code = ptk_code_new(mod, module->tab);
		ptk_map_put(&s->modules, (uintptr_t)mod, module);
	}
	return module->tab ? module : NULL;
}

static struct ptk_names *names_of(struct ptk_site_module *module, bool demangle)
{
	return ptk_module_names(module->mod, -1, demangle);
}

static struct ptk_place_text parts_of(const struct ptk_site *site)
{
	struct ptk_place_text parts = { 0 };
	struct ptk_str text;

	text.at = ptk_table_key(site, &text.len);
	ptk_place_parse(text, &parts);
	return parts;
}

/* Sets module, code and offset, if the file shows where the site is. */
static bool locate(struct ptk_sites *s, struct ptk_site *site)
{
	const struct ptk_symbol *symbol = NULL;
	struct ptk_site_module *module;
	struct ptk_place_text parts;

	if (site->located)
		return site->module;
	site->located = true;
	parts = parts_of(site);
	module = module_of(s, ptk_modules_by_name(s->mods, parts.module));
	if (!module)
		return false;
	if (parts.symbol.len) {
		symbol = ptk_names_find(names_of(module, true), parts.symbol);
		if (!symbol)
			symbol = ptk_names_find(names_of(module, false),
						parts.symbol);
		if (!symbol)
			return false;
	}
	site->module = module;
	site->code = module->code;
	site->offset = parts.offset + (symbol ? symbol->start : 0);
	return true;
}

static void warn_of_missing_file(struct ptk_sites *s,
				 const struct ptk_place_text *parts)
{
	struct ptk_str name = parts->module;
	bool first;

	ptk_table_put(&s->warned, name.at, name.len, 1, &first);
	if (first)
		s->warn("%.*s: its %s not at hand, so some entries may be "
			"unknown; keep the lines that start with #, or give "
			"--trace FILE, --sysroot or --debug-dir",
			(int)name.len, name.at,
			module_of(s, ptk_modules_by_name(s->mods, name)) ?
				"symbols are" :
				"file is");
}

struct ptk_site *ptk_sites_get(struct ptk_sites *s, struct ptk_str place)
{
	struct ptk_place_text parts;
	struct ptk_site *site;
	bool added;

	if (ptk_str_is(place, "-"))
		return NULL;
	site = ptk_table_put(&s->sites, place.at, place.len, sizeof(*site),
			     &added);
	if (!added)
		return site;
	parts = parts_of(site);
	if (!ptk_scope_has_module(s->scope, parts.module))
		return site;
	if (!locate(s, site)) {
		warn_of_missing_file(s, &parts);
		site->offset = parts.offset;
	}
	/* A name that cannot be placed is taken to be in the range. */
	site->inside =
		(!site->code && parts.symbol.len) ||
		ptk_scope_has_offset(s->scope, parts.module, site->offset);
	return site;
}

/* The one copy of the text in the scratch buffer, which is emptied. */
static struct ptk_callee *share_scratch(struct ptk_sites *s)
{
	struct ptk_callee *shared =
		ptk_table_put(&s->texts, ptk_buf_cstr(&s->scratch),
			      s->scratch.len, sizeof(*shared), NULL);

	shared->place = ptk_table_key(shared, NULL);
	s->scratch.len = 0;
	return shared;
}

const char *ptk_sites_share(struct ptk_sites *s, struct ptk_str text)
{
	ptk_buf_str(&s->scratch, text);
	return share_scratch(s)->place;
}

static const struct ptk_symbol *symbol_of(struct ptk_sites *s,
					  struct ptk_site *site)
{
	return locate(s, site) ?
		       ptk_symtab_at(site->module->tab, site->offset) :
		       NULL;
}

static void put_place(struct ptk_sites *s, struct ptk_site_module *module,
		      const struct ptk_symbol *symbol, uint64_t offset)
{
	ptk_buf_str(&s->scratch, ptk_module_name(module->mod));
	ptk_buf_char(&s->scratch, '!');
	ptk_buf_str(&s->scratch,
		    ptk_names_get(names_of(module, s->demangle), symbol));
	ptk_buf_char(&s->scratch, '+');
	ptk_buf_hex(&s->scratch, offset - symbol->start);
}

const char *ptk_site_name(struct ptk_sites *s, struct ptk_site *site)
{
	const struct ptk_symbol *symbol;

	if (site->name)
		return site->name;
	symbol = parts_of(site).symbol.len ? NULL : symbol_of(s, site);
	if (symbol)
		put_place(s, site->module, symbol, site->offset);
	else
		ptk_buf_text(&s->scratch, ptk_table_key(site, NULL));
	site->name = share_scratch(s)->place;
	return site->name;
}

const char *ptk_site_raw_name(struct ptk_sites *s, struct ptk_site *site)
{
	const struct ptk_symbol *symbol = symbol_of(s, site);
	struct ptk_str text = parts_of(site).symbol;

	if (site->code || !text.len)
		return symbol ? symbol->name : NULL;
	ptk_buf_str(&s->scratch, text);
	return share_scratch(s)->place;
}

uint64_t ptk_site_function(struct ptk_sites *s, struct ptk_site *site,
			   uint64_t address)
{
	if (!site->has_function && locate(s, site)) {
		const struct ptk_symbol *function =
			ptk_module_function(site->module->mod, -1, site->offset) ?:
				symbol_of(s, site);

		site->in_function = function;
		site->function_offset =
			function ? site->offset - function->start : 0;
	} else if (!site->has_function) {
		site->in_function = parts_of(site).symbol.len;
		site->function_offset = site->offset;
	}
	site->has_function = true;
	return site->in_function ? address - site->function_offset : 0;
}

const struct ptk_arrival_facts *ptk_site_arrival(struct ptk_site *site)
{
	struct ptk_arrival_facts *facts = &site->arrival;
	struct ptk_code *code = site->code;

	if (site->has_arrival)
		return facts;
	site->has_arrival = true;
	if (!code) {
		facts->function_start =
			parts_of(site).symbol.len && !site->offset;
		facts->after_dead_end = facts->function_start;
		return facts;
	}
	facts->function_start = ptk_code_starts_function(code, site->offset);
	facts->catches =
		ptk_code_catches(code, site->offset, &facts->catch_count);
	facts->after_dead_end = facts->function_start &&
				!ptk_code_may_fall_into(code, site->offset);
	return facts;
}

const struct ptk_insn_facts *ptk_site_insn(struct ptk_site *site)
{
	if (!site->has_insn && site->code)
		site->insn = ptk_code_insn_at(site->code, site->offset);
	site->has_insn = true;
	return &site->insn;
}

const char *ptk_site_stub(struct ptk_sites *s, struct ptk_site *site)
{
	struct ptk_str text;

	if (site->has_stub)
		return site->stub;
	site->has_stub = true;
	text = parts_of(site).symbol;
	if (locate(s, site)) {
		site->stub = ptk_code_stub(site->code, site->offset);
	} else if (text.len > 4 && !memcmp(text.at + text.len - 4, "@plt", 4)) {
		ptk_buf_add(&s->scratch, text.at, text.len - 4);
		site->stub = share_scratch(s)->place;
	}
	return site->stub;
}

bool ptk_site_is_cold(struct ptk_sites *s, struct ptk_site *site)
{
	const char *name = ptk_site_raw_name(s, site);

	return name && name[ptk_name_without_cold(ptk_str_of(name))];
}

/* Callees */

static const struct ptk_callee *finish_callee(struct ptk_sites *s,
					      const char *function)
{
	struct ptk_callee *callee = share_scratch(s);

	callee->role = ptk_callee_role(function);
	return callee;
}

static const struct ptk_callee *callee_at(struct ptk_sites *s,
					  struct ptk_site *to)
{
	if (!to->callee) {
		const char *function = ptk_site_raw_name(s, to);

		ptk_buf_text(&s->scratch, ptk_site_name(s, to));
		to->callee = finish_callee(s, function);
	}
	return to->callee;
}

/* The one module that exports a name; NULL if none does, or several. */
static struct ptk_site_module *only_exporter(struct ptk_sites *s,
					     const char *name)
{
	struct ptk_site_module *found = NULL, *module;
	struct ptk_module *mod;

	for (size_t i = 0; (mod = ptk_modules_at(s->mods, i)); i++) {
		if (ptk_module_class(mod) != PTK_CLASS_FILE ||
		    ptk_module_name(mod).at[0] == '[' ||
		    !(module = module_of(s, mod)) ||
		    !ptk_code_exports(module->code, name))
			continue;
		/* Joined streams each bring their own copy. */
		if (found && !ptk_str_equal(ptk_module_name(found->mod),
					    ptk_module_name(mod)))
			return NULL;
		found = module;
	}
	return found;
}

/* bound is where the import is known to lead, or NULL. An IFUNC leads to one
 * of several bodies, and a first call to the dynamic linker, so the name is
 * the relocation's. */
static const struct ptk_callee *callee_named(struct ptk_sites *s,
					     struct ptk_site *from,
					     struct ptk_site *bound,
					     const char *import)
{
	const struct ptk_symbol *own = NULL;
	struct ptk_site_module *module;

	if (bound && locate(s, bound) && ptk_code_exports(bound->code, import))
		module = bound->module;
	else
		module = only_exporter(s, import);
	if (!module && bound) {
		ptk_buf_text(&s->scratch, ptk_site_name(s, bound));
		return finish_callee(s, import);
	}
	if (module && module == from->module)
		own = ptk_symtab_find(module->tab, import, NULL);
	if (own) {
		put_place(s, module,
			  ptk_symtab_at(module->tab, own->start) ?: own,
			  own->start);
		return finish_callee(s, import);
	}
	ptk_buf_str(&s->scratch, module ? ptk_module_name(module->mod) :
					  parts_of(from).module);
	ptk_buf_char(&s->scratch, '!');
	ptk_put_raw_name(&s->scratch, import, s->demangle);
	ptk_buf_text(&s->scratch, module ? "+0x0" : "@plt+0x0");
	return finish_callee(s, import);
}

static bool is_dynamic_linker(const struct ptk_site *site)
{
	struct ptk_str module = parts_of(site).module;

	return module.len > 3 && !memcmp(module.at, "ld-", 3);
}

const struct ptk_callee *ptk_sites_callee(struct ptk_sites *s,
					  struct ptk_site *from,
					  struct ptk_site *to, const char *stub)
{
	const struct ptk_insn_facts *insn = ptk_site_insn(from);
	const char *import;

	if (from->import)
		return from->import;
	if (stub &&
	    (from->code ? insn->to_resolver : to && is_dynamic_linker(to)))
		return callee_named(s, from, NULL, stub);
	import = from->code ? insn->import : ptk_site_stub(s, from);
	if (import) {
		/* With a range smaller than a module, the PLT is outside. */
		if (to && ptk_site_stub(s, to))
			to = NULL;
		from->import = callee_named(s, from, to, import);
		return from->import;
	}
	return to ? callee_at(s, to) : NULL;
}
