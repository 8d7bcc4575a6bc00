/* source-lines.c - source lines and inlined functions, from a module's DWARF.
 */
#include "report/symbolize/source-lines.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <unistd.h>

/* How deep the tree of DIEs is followed. */
#define DEPTH_MAX 256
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

struct unit {
	Dwarf_Die die;
	bool counted, indexed;
	PTK_VEC(struct call) calls; /* each before those inside it */
	ranges_t ranges;
};

struct ptk_dwarf {
	struct ptk_module *mod;
	Dwarf *main;
	Dwarf *shared; /* the file that dwz moved common parts to */
	int shared_fd;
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

/* Returns whether the DIE has any code. ranges may be NULL. */
static bool add_ranges(ranges_t *ranges, Dwarf_Die *die, size_t owner)
{
	Dwarf_Addr base, start, end;
	bool any = false;

	for (ptrdiff_t at = 0;
	     (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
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

/* Takes over path. */
static void try_shared(struct ptk_dwarf *dwarf, struct ptk_str id, char *path)
{
	int fd = dwarf->shared ? -1 : ptk_file_open_regular(path);
	Dwarf *found = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);
	const char *further;
	const void *bytes;

	free(path);
	if (found &&
	    dwelf_elf_gnu_build_id(dwarf_getelf(found), &bytes) ==
		    (ssize_t)id.len &&
	    memcmp(bytes, id.at, id.len) == 0 &&
	    dwelf_dwarf_gnu_debugaltlink(found, &further, &bytes) == 0) {
		dwarf->shared = found;
		dwarf->shared_fd = fd;
		return;
	}
	dwarf_end(found);
	if (fd >= 0)
		close(fd);
}

static void search_shared(struct ptk_dwarf *dwarf, struct ptk_str id,
			  const char *name, const struct ptk_search *search)
{
	const char *root = search->sysroot ? search->sysroot : "";
	const char *path = ptk_module_path(dwarf->mod);
	struct ptk_buf by_id = { 0 };

	ptk_buf_printf(&by_id, ".build-id/%02x/", (uint8_t)id.at[0]);
	ptk_buf_hex_bytes(&by_id, id.at + 1, id.len - 1);
	ptk_buf_text(&by_id, ".debug");
	ptk_buf_cstr(&by_id);
	if (search->debug_dir) {
		try_shared(dwarf, id,
			   ptk_format("%s/%s", search->debug_dir, by_id.data));
		try_shared(dwarf, id,
			   ptk_format("%s/%s", search->debug_dir,
				      ptk_file_base_name(name)));
	}
	try_shared(dwarf, id,
		   ptk_format("%s/usr/lib/debug/%s", root, by_id.data));
	try_shared(dwarf, id, ptk_format("%s/%s", root, name));
	try_shared(dwarf, id,
		   ptk_format("%s%.*s%s", root,
			      (int)(ptk_file_base_name(path) - path), path,
			      name));
	ptk_buf_free(&by_id);
}

/* libdw would open the shared file by itself, but it would neither check the
 * build-id nor refuse a FIFO. */
static bool attach_shared(struct ptk_dwarf *dwarf,
			  const struct ptk_search *search)
{
	const char *name;
	const void *id;
	ssize_t len = dwelf_dwarf_gnu_debugaltlink(dwarf->main, &name, &id);

	if (len <= 0)
		return len == 0;
	search_shared(dwarf, (struct ptk_str){ id, (size_t)len }, name, search);
	if (dwarf->shared)
		dwarf_setalt(dwarf->main, dwarf->shared);
	else if (search->warn)
		search->warn("%s: no lines, since part of its DWARF is in %s, "
			     "which is missing or of another build; put it in "
			     "--debug-dir",
			     ptk_module_path(dwarf->mod), name);
	return dwarf->shared;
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
	dwarf->main = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!dwarf->main || !attach_shared(dwarf, search)) {
		ptk_dwarf_close(dwarf);
		return NULL;
	}
	while (dwarf_get_units(dwarf->main, unit, &unit, NULL, NULL, &die,
			       NULL) == 0)
		if (die.addr &&
		    add_ranges(&dwarf->ranges, &die, dwarf->units.count))
			*PTK_PUSH(dwarf->units) = (struct unit){ .die = die };
	index_ranges(&dwarf->ranges);
	return dwarf;
}

void ptk_dwarf_close(struct ptk_dwarf *dwarf)
{
	if (!dwarf)
		return;
	for (size_t i = 0; i < dwarf->units.count; i++) {
		free(dwarf->units.at[i].calls.at);
		free(dwarf->units.at[i].ranges.at);
	}
	free(dwarf->ranges.at);
	free(dwarf->units.at);
	dwarf_end(dwarf->main);
	if (dwarf->shared) {
		dwarf_end(dwarf->shared);
		close(dwarf->shared_fd);
	}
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

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

bool ptk_dwarf_put_line(struct ptk_dwarf *dwarf, uint64_t offset,
			struct ptk_buf *buf)
{
	const char *file, *directory;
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
	directory = text_of(&unit->die, DW_AT_comp_dir);
	/* libdw has joined them already for files in that very directory. */
	if (directory && *directory && *file != '/' &&
	    (strncmp(file, directory, strlen(directory)) != 0 ||
	     file[strlen(directory)] != '/')) {
		ptk_escape(buf, ptk_str_of(directory), "");
		ptk_buf_char(buf, '/');
	}
	ptk_escape(buf, ptk_str_of(file), "");
	ptk_buf_char(buf, ':');
	ptk_buf_dec(buf, (uint64_t)number);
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
			inner.linked = add_ranges(NULL, &die, 0);
		} else if (tag == DW_TAG_inlined_subroutine && scope.linked) {
			inner.call = (uint32_t)unit->calls.count;
			add_ranges(&unit->ranges, &die, inner.call);
			*PTK_PUSH(unit->calls) =
				(struct call){ die, scope.call };
		} else if (!may_hold_code(tag)) {
			continue;
		}
		add_calls(unit, &die, inner);
	} while (dwarf_siblingof(&die, &die) == 0);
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
		add_calls(unit, &unit->die, (struct scope){ .call = NONE });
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
