/* locations.c - from the places in lines back to the code. */
#include "report/profile/locations.h"

#include "base/escape.h"
#include "module/tables.h"

#include <gelf.h>
#include <stdlib.h>

void ptk_locations_clear(struct ptk_location_set *set)
{
	for (size_t i = 0; i < set->modules.count; i++) {
		struct ptk_profile_module *m = set->modules.at[i];

		ptk_dwarf_close(m->dwarf);
		ptk_map_clear(&m->locations, NULL);
		ptk_table_clear(&m->functions);
	}
	free(set->modules.at);
	free(set->functions.at);
	free(set->all.at);
	ptk_table_clear(&set->files);
	ptk_table_clear(&set->modules_by_key);
	ptk_table_clear(&set->locations_by_text);
	ptk_insn_decoder_free(set->decoder);
	ptk_modules_free(set->mods);
	ptk_arena_clear(&set->arena);
	ptk_buf_free(&set->text);
}

static struct ptk_modules *modules_of(struct ptk_location_set *set)
{
	return set->mods ?: (set->mods = ptk_modules_new(&set->search));
}

void ptk_locations_take_note(struct ptk_location_set *set,
			     const struct ptk_line *line)
{
	ptk_modules_take_header(modules_of(set), line);
	set->latest = NULL;
}

static void open_module(struct ptk_profile_module *m)
{
	GElf_Ehdr header;
	Elf *elf;

	/* The names of generated code depend on the process and the time. */
	if (!m->mod || ptk_module_class(m->mod) == PTK_CLASS_JIT)
		return;
	m->tab = ptk_module_symtab(m->mod, -1);
	elf = ptk_module_elf(m->mod);
	if (!elf || !gelf_getehdr(elf, &header))
		return;
	m->is_x86 = header.e_machine == EM_X86_64 || header.e_machine == EM_386;
	m->mode = header.e_machine == EM_386 ? PTK_MODE_32 : PTK_MODE_64;
}

/* Streams that were joined may give one name to several files, and each stream
 * has its own copy of a file that they share. */
static struct ptk_profile_module *module_of(struct ptk_location_set *set,
					    struct ptk_str name)
{
	struct ptk_profile_module *m;
	struct ptk_module *mod;
	bool added;

	if (set->latest && ptk_str_equal(name, set->latest->module->name))
		return set->latest->module;
	mod = ptk_modules_by_name(modules_of(set), name);
	set->text.len = 0;
	ptk_buf_str(&set->text, name);
	ptk_buf_char(&set->text, '\0');
	if (mod)
		ptk_buf_add(&set->text, ptk_module_build_id(mod)->bytes,
			    ptk_module_build_id(mod)->size);
	m = ptk_table_put(&set->modules_by_key, set->text.data, set->text.len,
			  sizeof(*m), &added);
	if (added) {
		*PTK_PUSH(set->modules) = m;
		m->id = (uint32_t)set->modules.count;
		m->name = (struct ptk_str){ ptk_table_key(m, NULL), name.len };
		m->mod = mod;
		open_module(m);
	}
	return m;
}

static struct ptk_profile_function *function_of(
	struct ptk_location_set *set, struct ptk_profile_module *module,
	struct ptk_str name, const struct ptk_symbol *symbol)
{
	bool added;
	struct ptk_profile_function *f = ptk_table_put(
		&module->functions, name.at, name.len, sizeof(*f), &added);

	if (added) {
		*PTK_PUSH(set->functions) = f;
		*f = (struct ptk_profile_function){
			module,
			{ ptk_table_key(f, NULL), name.len },
			symbol,
			(uint32_t)set->functions.count,
		};
	}
	return f;
}

struct ptk_profile_function *ptk_locations_function(
	struct ptk_location_set *set, struct ptk_profile_module *module,
	uint64_t offset)
{
	const struct ptk_symbol *symbol = ptk_symtab_at(module->tab, offset);

	if (!symbol)
		return function_of(set, module, ptk_str_of(""), NULL);
	if (set->latest && set->latest->symbol == symbol)
		return set->latest;
	return function_of(
		set, module,
		ptk_names_get(ptk_module_names(module->mod, -1, true), symbol),
		symbol);
}

/* The name may be demangled or not. */
static const struct ptk_symbol *find_symbol(const struct ptk_profile_module *m,
					    struct ptk_str name)
{
	if (!m->tab)
		return NULL;
	return ptk_names_find(ptk_module_names(m->mod, -1, true), name) ?:
		       ptk_names_find(ptk_module_names(m->mod, -1, false),
				      name);
}

static struct ptk_location *new_location(struct ptk_location_set *set,
					 struct ptk_profile_function *function,
					 uint64_t offset)
{
	struct ptk_location *location =
		ptk_arena_alloc(&set->arena, sizeof(*location));

	*PTK_PUSH(set->all) = location;
	*location = (struct ptk_location){ function, offset,
					   (uint32_t)set->all.count };
	return location;
}

/* For a name that the module's own symbols do not have. */
static struct ptk_location *named_location(struct ptk_location_set *set,
					   struct ptk_profile_module *module,
					   const struct ptk_place_text *place)
{
	struct ptk_profile_function *function =
		function_of(set, module, place->symbol, NULL);
	const uint64_t key[] = { function->id, place->offset };
	struct ptk_location **location =
		ptk_table_put(&set->locations_by_text, key, sizeof(key),
			      sizeof(void *), NULL);

	return *location ?:
		       (*location = new_location(set, function, place->offset));
}

struct ptk_location *ptk_locations_find(struct ptk_location_set *set,
					struct ptk_str text,
					bool return_address)
{
	struct ptk_place_text place = { .module = { "?", 1 } };
	struct ptk_profile_module *module;
	struct ptk_location *location;

	ptk_place_parse(text, &place);
	module = module_of(set, place.module);
	place.offset -= return_address && place.offset;
	if (place.symbol.len) {
		const struct ptk_symbol *symbol =
			find_symbol(module, place.symbol);

		if (!symbol)
			return named_location(set, module, &place);
		place.offset += symbol->start;
	}
	location = ptk_location_at(module, place.offset);
	if (!location) {
		location = new_location(
			set, ptk_locations_function(set, module, place.offset),
			place.offset);
		ptk_map_put(&module->locations, place.offset, location);
	}
	set->latest = location->function;
	return location;
}

static bool has_code(const struct ptk_profile_function *function)
{
	return function->module->tab &&
	       (function->symbol || !function->name.len);
}

uint64_t ptk_location_address(const struct ptk_profile_function *function,
			      uint64_t offset)
{
	uint64_t address;

	return has_code(function) &&
			       ptk_module_to_address(function->module->mod,
						     offset, &address) ?
		       address :
		       offset;
}

void ptk_location_put_function(struct ptk_buf *out,
			       const struct ptk_profile_function *function)
{
	ptk_buf_str(out, function->module->name);
	if (function->name.len) {
		ptk_buf_char(out, '!');
		ptk_buf_str(out, function->name);
	}
}

static struct ptk_dwarf *dwarf_of(struct ptk_location_set *set,
				  struct ptk_profile_module *m)
{
	if (!m->dwarf_tried)
		m->dwarf = ptk_dwarf_open(m->mod, &set->search);
	m->dwarf_tried = true;
	return m->dwarf;
}

/* From the FILE:N in set->text. */
static struct ptk_source_line parse_line(struct ptk_location_set *set)
{
	const char *text = ptk_buf_cstr(&set->text),
		   *colon = strrchr(text, ':');
	struct ptk_source_line line = { 0 };
	uint64_t number;

	if (!colon || !ptk_parse_number(ptk_str_of(colon + 1), &number) ||
	    !number || number > INT32_MAX)
		return line;
	line.number = (uint32_t)number;
	line.file = ptk_table_put(&set->files, text, (size_t)(colon - text),
				  sizeof(*line.file), NULL);
	if (!line.file->id) {
		line.file->id = (uint32_t)set->files.values.count;
		line.file->path.at =
			ptk_table_key(line.file, &line.file->path.len);
	}
	return line;
}

struct ptk_source_line ptk_locations_line(
	struct ptk_location_set *set,
	const struct ptk_profile_function *function, uint64_t offset)
{
	struct ptk_profile_module *m = function->module;
	const char *file;
	uint64_t number;

	set->text.len = 0;
	if (has_code(function) &&
	    !ptk_dwarf_put_line(dwarf_of(set, m), offset, &set->text) &&
	    ptk_symtab_go_line(m->tab, ptk_location_address(function, offset),
			       &file, &number)) {
		ptk_escape(&set->text, ptk_str_of(file), "");
		ptk_buf_char(&set->text, ':');
		ptk_buf_dec(&set->text, number);
	}
	return parse_line(set);
}

struct ptk_source_line ptk_locations_first_line(
	struct ptk_location_set *set,
	const struct ptk_profile_function *function)
{
	struct ptk_inlined_call calls[PTK_INLINED_MAX];
	struct ptk_location entry = { (struct ptk_profile_function *)function,
				      0, 0 };
	size_t count;

	if (!function->symbol)
		return (struct ptk_source_line){ 0 };
	entry.offset = function->symbol->start;
	count = ptk_locations_inlined(set, &entry, calls);
	return count ? calls[count - 1].from :
		       ptk_locations_line(set, function, entry.offset);
}

size_t ptk_locations_inlined(struct ptk_location_set *set,
			     const struct ptk_location *location,
			     struct ptk_inlined_call calls[PTK_INLINED_MAX])
{
	const char *names[PTK_INLINED_MAX];
	struct ptk_dwarf *dwarf;
	size_t count;

	if (!has_code(location->function))
		return 0;
	dwarf = dwarf_of(set, location->function->module);
	count = ptk_dwarf_inlined(dwarf, location->offset, names);
	for (size_t i = 0; i < count; i++) {
		set->text.len = 0;
		ptk_dwarf_put_call_line(dwarf, location->offset, i, &set->text);
		calls[i] =
			(struct ptk_inlined_call){ names[i], parse_line(set) };
	}
	return count;
}

bool ptk_locations_insn(struct ptk_location_set *set,
			const struct ptk_profile_function *function,
			uint64_t offset, struct ptk_insn *insn,
			struct ptk_listing *listing)
{
	const struct ptk_profile_module *m = function->module;
	uint8_t bytes[PTK_INSN_MAX];
	uint64_t address;
	size_t size;

	if (!has_code(function) || !m->is_x86)
		return false;
	if (!set->decoder)
		set->decoder = ptk_insn_decoder_new();
	address = ptk_location_address(function, offset);
	size = ptk_module_read(m->mod, offset, bytes, sizeof(bytes));
	return ptk_insn_decode(set->decoder, m->mode, bytes, size, address,
			       insn) > 0 &&
	       (!listing || ptk_insn_list(set->decoder, m->mode, bytes, size,
					  address, listing));
}

uint64_t ptk_location_next(const struct ptk_profile_module *module,
			   uint64_t offset, unsigned len)
{
	unsigned distance = 1;

	while (distance < len && !ptk_location_at(module, offset + distance))
		distance++;
	return offset + distance;
}
