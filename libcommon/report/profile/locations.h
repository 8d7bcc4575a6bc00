/* locations.h - from the places in lines back to the code: its modules,
 * functions, source lines and instructions. A location is one instruction's
 * place.
 *
 * Places may have been through ptk-symbolize or not. Names and paths are
 * escaped, as in lines. Everything lives as long as its set.
 */
#ifndef PTK_REPORT_PROFILE_LOCATIONS_H
#define PTK_REPORT_PROFILE_LOCATIONS_H

#include "base/table.h"
#include "module/symtab.h"
#include "report/symbolize/source-lines.h"
#include "text/line.h"
#include "x86/pt/insn.h"

struct ptk_profile_module {
	struct ptk_str name;
	struct ptk_module *mod; /* NULL if the lines do not say which it is */
	const struct ptk_symtab *tab; /* NULL but for a file with symbols */
	uint32_t id; /* from 1, as are all ids here */

	/* Private. */
	struct ptk_dwarf *dwarf;
	bool dwarf_tried, is_x86;
	enum ptk_mode mode;
	struct ptk_map locations; /* by offset */
	struct ptk_table functions; /* by name */
};

struct ptk_profile_function {
	struct ptk_profile_module *module;
	struct ptk_str name; /* empty for the code that no symbol covers */
	const struct ptk_symbol *symbol; /* NULL if its code is not at hand */
	uint32_t id;
};

struct ptk_source_file {
	struct ptk_str path;
	uint32_t id;
};

struct ptk_source_line {
	struct ptk_source_file *file; /* NULL if unknown */
	uint32_t number;
};

struct ptk_location {
	struct ptk_profile_function *function;
	/* In the module; but from the function's start if that has a name and
	 * no symbol. */
	uint64_t offset;
	uint32_t id;
};

/* Set search, and zero the rest. */
struct ptk_location_set {
	struct ptk_search search;
	PTK_VEC(struct ptk_profile_module *) modules;
	PTK_VEC(struct ptk_profile_function *) functions;
	PTK_VEC(struct ptk_location *) all;
	struct ptk_table files;

	/* Private. */
	struct ptk_modules *mods;
	struct ptk_table modules_by_key, locations_by_text;
	struct ptk_profile_function *latest;
	struct ptk_insn_decoder *decoder;
	struct ptk_arena arena;
	struct ptk_buf text;
};

void ptk_locations_clear(struct ptk_location_set *set);
/* Takes any "#" line. */
void ptk_locations_take_note(struct ptk_location_set *set,
			     const struct ptk_line *line);

/* The location of a place, which may be "-". For a return address it is the
 * byte before, which is in the call. */
struct ptk_location *ptk_locations_find(struct ptk_location_set *set,
					struct ptk_str place,
					bool return_address);
/* The function that holds an offset in a module with a tab. */
struct ptk_profile_function *ptk_locations_function(
	struct ptk_location_set *set, struct ptk_profile_module *module,
	uint64_t offset);
/* NULL if no line has named that offset. */
static inline struct ptk_location *ptk_location_at(
	const struct ptk_profile_module *module, uint64_t offset)
{
	return ptk_map_get(&module->locations, offset);
}

/* Whether it is a file, and by its name no shared library. */
static inline bool ptk_profile_module_is_program(
	const struct ptk_profile_module *m)
{
	return m->mod && ptk_module_class(m->mod) == PTK_CLASS_FILE &&
	       !strstr(m->name.at, ".so");
}

/* Whether a location's offset counts from the module's start. */
static inline bool ptk_location_is_placed(const struct ptk_location *location)
{
	return location->function->symbol || !location->function->name.len;
}

/* An offset's ELF virtual address, as objdump shows it; else the offset. */
uint64_t ptk_location_address(const struct ptk_profile_function *function,
			      uint64_t offset);
/* Appends MODULE!SYMBOL, or MODULE alone. */
void ptk_location_put_function(struct ptk_buf *out,
			       const struct ptk_profile_function *function);

struct ptk_source_line ptk_locations_line(
	struct ptk_location_set *set,
	const struct ptk_profile_function *function, uint64_t offset);
/* The line of the function's first instruction. */
struct ptk_source_line ptk_locations_first_line(
	struct ptk_location_set *set,
	const struct ptk_profile_function *function);

struct ptk_inlined_call {
	const char *name; /* raw */
	struct ptk_source_line from; /* in the next call, or the function */
};

/* The calls that are inlined at a location, innermost first; returns how many.
 */
size_t ptk_locations_inlined(struct ptk_location_set *set,
			     const struct ptk_location *location,
			     struct ptk_inlined_call calls[PTK_INLINED_MAX]);

/* The instruction at an offset, with ELF virtual addresses. listing may be
 * NULL. Returns false if the code is not at hand, or is not x86. */
bool ptk_locations_insn(struct ptk_location_set *set,
			const struct ptk_profile_function *function,
			uint64_t offset, struct ptk_insn *insn,
			struct ptk_listing *listing);
/* Where the instruction after one of that length starts. It may be inside it,
 * if a jump was seen to skip a prefix. */
uint64_t ptk_location_next(const struct ptk_profile_module *module,
			   uint64_t offset, unsigned len);

#endif
