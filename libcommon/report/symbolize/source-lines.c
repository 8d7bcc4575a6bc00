/* source-lines.c - source lines and inlined functions, from a module's DWARF.
 */
#include "report/symbolize/source-lines.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "module/dwarf-split.h"

#include <dwarf.h>
#include <stdlib.h>

/* How deep the tree of DIEs is followed. */
#define DEPTH_MAX 256
/* How many references are followed to find a name. */
#define HOPS_MAX 16
/* How many of the ranges that overlap at an address are looked at. */
#define OVERLAPS_MAX 1024
/* What libdw keeps for a row of a line table. */
#define ROW_SIZE 56

#define NONE UINT32_MAX

/* Some of the code of a compilation unit, or of an inlined call. */
struct range {
	uint64_t start, end;
	uint32_t owner; /* the index of that unit or call */
	uint32_t under; /* the last earlier range that covers start, or NONE */
};

typedef PTK_VEC(struct range) ranges_t;

struct call {
	Dwarf_Die die;
	uint32_t caller; /* the call that it is inside, or NONE */
};

/* The part of a unit that is in a .dwo file, or in the package. */
struct split {
	struct ptk_split_unit unit;
	struct ptk_dwarf_file dwo;
};

struct unit {
	Dwarf_Die die;
	struct split *split; /* or NULL */
	bool counted, indexed;
	PTK_VEC(struct call) calls; /* each before those inside it */
	ranges_t ranges;
};

struct ptk_dwarf {
	struct ptk_module *mod;
	ptk_warn_fn *warn;
	struct ptk_dwarf_file main;
	struct ptk_dwarf_file common; /* the file that dwz moved parts to */
	struct ptk_dwarf_file package; /* the .dwp file */
	bool sought_package, warned_of_split;
	/* libdw's own index needs .debug_aranges, which clang leaves out. */
	PTK_VEC(struct unit) units;
	ranges_t ranges;
	size_t size;
};

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return PTK_ORDER(a->start, b->start) ?: PTK_ORDER(a->owner, b->owner);
}

/* Returns whether the DIE has any code. ranges may be NULL, and so is split
 * unless the DIE is in one. */
static bool add_ranges(ranges_t *ranges, Dwarf_Die *die,
		       const struct split *split, size_t owner)
{
	Dwarf_Addr base, start, end;
	bool any = false;

	for (ptrdiff_t at = 0;
	     (at = split ? ptk_split_unit_ranges(&split->unit, die, at, &base,
						 &start, &end) :
			   dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* Linkers put the code that they discarded at 0 or 1. */
		if (start <= 1 || start >= end)
			continue;
		any = true;
		if (ranges)
			*PTK_PUSH(*ranges) =
				(struct range){ start, end, (uint32_t)owner,
						NONE };
	}
	return any;
}

static void index_ranges(ranges_t *ranges)
{
	PTK_SORT(*ranges, compare_ranges);
	for (uint32_t i = 1; i < ranges->count; i++) {
		uint32_t under = i - 1;

		while (under != NONE &&
		       ranges->at[under].end <= ranges->at[i].start)
			under = ranges->at[under].under;
		ranges->at[i].under = under;
	}
}

/* The owner of the ranges that hold an address, or NONE. Of several, it is the
 * last if innermost is set, and else the first. */
static uint32_t find_owner(const ranges_t *ranges, uint64_t address,
			   bool innermost)
{
	size_t low = 0, high = ranges->count;
	uint32_t at, owner = NONE;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->at[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	at = low ? (uint32_t)low - 1 : NONE;
	for (unsigned n = 0; at != NONE && n < OVERLAPS_MAX; n++) {
		const struct range *range = &ranges->at[at];

		if (address < range->end &&
		    (owner == NONE || (range->owner > owner) == innermost))
			owner = range->owner;
		at = range->under;
	}
	return owner;
}

static bool attach_common(struct ptk_dwarf *dwarf)
{
	struct ptk_link link;

	if (!ptk_link_to_common(dwarf->main.elf, &link))
		return true;
	ptk_dwarf_file_read(&dwarf->common,
			    ptk_module_linked_elf(dwarf->mod, &link), false);
	if (ptk_dwarf_file_begin(&dwarf->common))
		dwarf_setalt(dwarf->main.dwarf, dwarf->common.dwarf);
	else if (dwarf->warn)
		dwarf->warn("%s: no lines, since part of its DWARF is in %s, "
			    "which is missing or of another build; put it in "
			    "--debug-dir",
			    ptk_module_path(dwarf->mod), link.name);
	return dwarf->common.dwarf;
}

/* A unit need not say where its code is; its line table does. Returns whether
 * it has any code. */
static bool add_line_ranges(ranges_t *ranges, Dwarf_Die *unit, size_t owner)
{
	size_t rows, before = ranges->count;
	Dwarf_Addr start = 0, address;
	Dwarf_Lines *lines;
	bool last;

	if (dwarf_tag(unit) != DW_TAG_compile_unit ||
	    dwarf_hasattr(unit, DW_AT_ranges) ||
	    dwarf_hasattr(unit, DW_AT_high_pc) ||
	    dwarf_getsrclines(unit, &lines, &rows) != 0)
		return false;
	for (size_t i = 0; i < rows; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);

		if (dwarf_lineaddr(line, &address) != 0 ||
		    dwarf_lineendsequence(line, &last) != 0)
			break;
		if (last && start > 1 && start < address)
			*PTK_PUSH(*ranges) =
				(struct range){ start, address, (uint32_t)owner,
						NONE };
		if (last)
			start = 0;
		else if (!start)
			start = PTK_MAX(address, 1);
	}
	return ranges->count > before;
}

struct ptk_dwarf *ptk_dwarf_open(struct ptk_module *mod,
				 const struct ptk_search *search)
{
	Elf *elf = ptk_module_dwarf_elf(mod);
	struct ptk_dwarf *dwarf;
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	if (!elf)
		return NULL;
	dwarf = PTK_NEW(struct ptk_dwarf);
	dwarf->mod = mod;
	dwarf->warn = search->warn;
	ptk_dwarf_file_read(&dwarf->main, elf, false);
	if (!ptk_dwarf_file_begin(&dwarf->main) || !attach_common(dwarf)) {
		ptk_dwarf_close(dwarf);
		return NULL;
	}
	while (dwarf_get_units(dwarf->main.dwarf, unit, &unit, NULL, NULL, &die,
			       NULL) == 0)
		if (die.addr &&
		    (add_ranges(&dwarf->ranges, &die, NULL,
				dwarf->units.count) ||
		     add_line_ranges(&dwarf->ranges, &die, dwarf->units.count)))
			*PTK_PUSH(dwarf->units) = (struct unit){ .die = die };
	index_ranges(&dwarf->ranges);
	return dwarf;
}

static void free_split(struct split *split)
{
	if (!split)
		return;
	ptk_split_unit_close(&split->unit);
	ptk_dwarf_file_clear(&split->dwo);
	free(split);
}

void ptk_dwarf_close(struct ptk_dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < dwarf->units.count; i++) {
		free(dwarf->units.at[i].calls.at);
		free(dwarf->units.at[i].ranges.at);
		free_split(dwarf->units.at[i].split);
	}
	free(dwarf->ranges.at);
	free(dwarf->units.at);
	ptk_dwarf_file_clear(&dwarf->package);
	ptk_dwarf_file_clear(&dwarf->main);
	ptk_dwarf_file_clear(&dwarf->common);
	free(dwarf);
}

size_t ptk_dwarf_size(const struct ptk_dwarf *dwarf)
{
	return dwarf ? dwarf->size : 0;
}

/* The compilation unit that holds an offset, or NULL. */
static struct unit *find_unit(struct ptk_dwarf *dwarf, uint64_t offset,
			      uint64_t *address)
{
	struct unit *unit;
	Dwarf_Lines *lines;
	uint32_t index;
	size_t rows;

	if (!dwarf || !ptk_module_to_address(dwarf->mod, offset, address))
		return NULL;
	index = find_owner(&dwarf->ranges, *address, false);
	if (index == NONE)
		return NULL;
	unit = &dwarf->units.at[index];
	if (!unit->counted && dwarf_getsrclines(&unit->die, &lines, &rows) == 0)
		dwarf->size += rows * ROW_SIZE;
	unit->counted = true;
	return unit;
}

/* Looks in the DIE, then in those that it is an instance or the definition of.
 * dwarf_attr_integrate() does that too, but in libdw 0.188 it follows DWARF 5's
 * references to the common file into the wrong file. */
static const char *text_of(const Dwarf_Die *start, unsigned attribute)
{
	Dwarf_Die die = *start;
	Dwarf_Attribute found;

	for (unsigned hops = 0; hops < HOPS_MAX; hops++) {
		if (dwarf_attr(&die, attribute, &found))
			return dwarf_formstring(&found);
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &found) &&
		    !dwarf_attr(&die, DW_AT_specification, &found))
			break;
		if (found.form == DW_FORM_ref_sup4 ||
		    found.form == DW_FORM_ref_sup8)
			found.form = DW_FORM_GNU_ref_alt;
		if (!dwarf_formref_die(&found, &die))
			break;
	}
	return NULL;
}

static void put_file_and_line(const struct unit *unit, const char *file,
			      uint64_t number, struct ptk_buf *buf)
{
	const char *directory = text_of(&unit->die, DW_AT_comp_dir);

	/* libdw has joined them already for files in that very directory. */
	if (directory && *directory && *file != '/' &&
	    (strncmp(file, directory, strlen(directory)) != 0 ||
	     file[strlen(directory)] != '/')) {
		ptk_escape(buf, ptk_str_of(directory), "");
		ptk_buf_char(buf, '/');
	}
	ptk_escape(buf, ptk_str_of(file), "");
	ptk_buf_char(buf, ':');
	ptk_buf_dec(buf, number);
}

bool ptk_dwarf_put_line(struct ptk_dwarf *dwarf, uint64_t offset,
			struct ptk_buf *buf)
{
	const char *file;
	uint64_t address;
	struct unit *unit = find_unit(dwarf, offset, &address);
	Dwarf_Line *line;
	int number;

	if (!unit)
		return false;
	line = dwarf_getsrc_die(&unit->die, address);
	file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
	if (!file || dwarf_lineno(line, &number) < 0 || number <= 0)
		return false;
	put_file_and_line(unit, file, (uint64_t)number, buf);
	return true;
}

static bool may_hold_code(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
	       tag == DW_TAG_catch_block;
}

/* Where a walk over the DIEs is. */
struct scope {
	unsigned depth;
	uint32_t call;
	bool linked; /* in a function that the linker kept */
};

static void add_calls(struct unit *unit, Dwarf_Die *parent, struct scope scope)
{
	Dwarf_Die die;

	if (++scope.depth > DEPTH_MAX || dwarf_child(parent, &die) != 0)
		return;
	do {
		struct scope inner = scope;
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram) {
			inner.call = NONE;
			inner.linked = add_ranges(NULL, &die, unit->split, 0);
		} else if (tag == DW_TAG_inlined_subroutine && scope.linked) {
			inner.call = (uint32_t)unit->calls.count;
			add_ranges(&unit->ranges, &die, unit->split,
				   inner.call);
			*PTK_PUSH(unit->calls) =
				(struct call){ die, scope.call };
		} else if (!may_hold_code(tag)) {
			continue;
		}
		add_calls(unit, &die, inner);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* NULL if the unit is whole, or its other part cannot be found. */
static struct split *open_split(struct ptk_dwarf *dwarf, Dwarf_Die *skeleton)
{
	const struct ptk_link package = { .kind = PTK_LINK_PACKAGE };
	struct ptk_link link;
	struct split *split;

	if (!ptk_dwarf_split_link(skeleton, &link))
		return NULL;
	if (!dwarf->sought_package)
		ptk_dwarf_file_read(&dwarf->package,
				    ptk_module_linked_elf(dwarf->mod, &package),
				    false);
	dwarf->sought_package = true;
	split = PTK_NEW(struct split);
	if (ptk_split_unit_open(&split->unit, skeleton, &dwarf->main,
				&dwarf->package))
		return split;
	ptk_dwarf_file_read(&split->dwo,
			    ptk_module_linked_elf(dwarf->mod, &link), false);
	if (ptk_split_unit_open(&split->unit, skeleton, &dwarf->main,
				&split->dwo))
		return split;
	if (dwarf->warn && !dwarf->warned_of_split)
		dwarf->warn(
			"%s: some inlined frames are left out, since %s is "
			"missing or of another build; put the .dwo files or "
			"the .dwp in --debug-dir",
			ptk_module_path(dwarf->mod), link.name);
	dwarf->warned_of_split = true;
	free_split(split);
	return NULL;
}

static const char *function_name(Dwarf_Die *die)
{
	const char *name = text_of(die, DW_AT_linkage_name) ?:
				   text_of(die, DW_AT_MIPS_linkage_name);

	/* In C, a linkage name is an assembler label such as __GI_strlen. */
	if (name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
		return name;
	return text_of(die, DW_AT_name) ?: name;
}

size_t ptk_dwarf_inlined(struct ptk_dwarf *dwarf, uint64_t offset,
			 const char *names[PTK_INLINED_MAX])
{
	uint64_t address;
	struct unit *unit = find_unit(dwarf, offset, &address);
	size_t count = 0;

	if (!unit)
		return 0;
	if (!unit->indexed) {
		unit->split = open_split(dwarf, &unit->die);
		add_calls(unit,
			  unit->split ? &unit->split->unit.die : &unit->die,
			  (struct scope){ .call = NONE });
		index_ranges(&unit->ranges);
		unit->indexed = true;
		dwarf->size += unit->calls.room * sizeof(struct call) +
			       unit->ranges.room * sizeof(struct range);
	}
	for (uint32_t at = find_owner(&unit->ranges, address, true);
	     at != NONE && count < PTK_INLINED_MAX;
	     at = unit->calls.at[at].caller) {
		names[count] = function_name(&unit->calls.at[at].die);
		count += names[count] && *names[count];
	}
	return count;
}

bool ptk_dwarf_put_call_line(struct ptk_dwarf *dwarf, uint64_t offset,
			     size_t index, struct ptk_buf *buf)
{
	uint64_t address;
	struct unit *unit = find_unit(dwarf, offset, &address);
	Dwarf_Word file, number;
	Dwarf_Attribute found;
	Dwarf_Files *files;
	const char *name;

	for (uint32_t at = unit ? find_owner(&unit->ranges, address, true) :
				  NONE;
	     at != NONE; at = unit->calls.at[at].caller) {
		Dwarf_Die *die = &unit->calls.at[at].die;

		name = function_name(die);
		if (!name || !*name || index--)
			continue;
		if (dwarf_formudata(dwarf_attr(die, DW_AT_call_file, &found),
				    &file) != 0 ||
		    dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &found),
				    &number) != 0 ||
		    dwarf_getsrcfiles(&unit->die, &files, NULL) != 0 ||
		    !(name = dwarf_filesrc(files, file, NULL, NULL)))
			return false;
		put_file_and_line(unit, name, number, buf);
		return true;
	}
	return false;
}
