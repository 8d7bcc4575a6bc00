/* dwarf-split.c - the units that -gsplit-dwarf leaves in .dwo and .dwp files.
 *
 * libdw is shown a file that has only this unit's part of each section, so
 * every index and offset in the unit counts from the start of a section.
 */
#include "module/dwarf-split.h"

#include <dwarf.h>

/* The header of .debug_rnglists, in 32-bit DWARF. */
#define RNGLISTS_HEADER 12

static struct ptk_str slice(struct ptk_str all, uint64_t start, uint64_t size)
{
	if (start >= all.len)
		return (struct ptk_str){ 0 };
	return (struct ptk_str){ all.at + start,
				 PTK_MIN(size, all.len - start) };
}

/* The row of a unit in a package's hash table, from 1; or 0. */
static uint64_t find_row(const uint8_t *ids, const uint8_t *rows,
			 uint64_t slots, uint64_t id)
{
	uint64_t mask = slots - 1, slot = id & mask;

	for (uint64_t tries = 0; tries < slots; tries++) {
		uint64_t row = ptk_le(rows + 4 * slot, 4);

		if (!row || ptk_le(ids + 8 * slot, 8) == id)
			return row;
		slot = (slot + ((id >> 32 & mask) | 1)) & mask;
	}
	return 0;
}

/* PTK_DEBUG_SECTIONS if we have no use for it. */
static size_t section_of_column(uint64_t column, uint64_t version)
{
	switch (column) {
	case DW_SECT_INFO:
		return PTK_DEBUG_INFO;
	case DW_SECT_ABBREV:
		return PTK_DEBUG_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return PTK_DEBUG_STR_OFFSETS;
	case DW_SECT_RNGLISTS: /* in version 2, this number is of the macros */
		return version == 5 ? PTK_DEBUG_RNGLISTS : PTK_DEBUG_SECTIONS;
	default:
		return PTK_DEBUG_SECTIONS;
	}
}

/* Narrows a package's sections to one unit, by the index that DWARF 5 gives in
 * section 7.3.5. GNU's earlier version 2 has the same layout. */
static bool narrow_to_unit(struct ptk_str *sections, struct ptk_str index,
			   uint64_t id)
{
	struct ptk_cursor c = { (const uint8_t *)index.at, index.len, false };
	uint64_t version = ptk_cursor_le(&c, 4);
	uint64_t columns = ptk_cursor_le(&c, 4), units = ptk_cursor_le(&c, 4);
	uint64_t slots = ptk_cursor_le(&c, 4), row;
	const uint8_t *ids = ptk_cursor_take(&c, 8 * slots);
	const uint8_t *rows = ptk_cursor_take(&c, 4 * slots);
	const uint8_t *starts = ptk_cursor_take(&c, 4 * columns * (units + 1));
	const uint8_t *sizes = ptk_cursor_take(&c, 4 * columns * units);

	if (c.overrun || columns > UINT8_MAX || (version != 2 && version != 5))
		return false;
	row = find_row(ids, rows, slots, id);
	if (!row || row > units)
		return false;
	for (uint64_t i = 0; i < columns; i++) {
		size_t s =
			section_of_column(ptk_le(starts + 4 * i, 4), version);

		if (s != PTK_DEBUG_SECTIONS)
			sections[s] = slice(
				sections[s],
				ptk_le(starts + 4 * (row * columns + i), 4),
				ptk_le(sizes + 4 * ((row - 1) * columns + i),
				       4));
	}
	return true;
}

/* 0 if the DIE lacks the attribute. */
static uint64_t number_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, attribute, &found), &value) ?
		       0 :
		       value;
}

static uint64_t id_of(Dwarf_Die *unit)
{
	uint64_t id = 0;

	dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id ?: number_of(unit, DW_AT_GNU_dwo_id);
}

static bool find_unit(struct ptk_split_unit *unit, uint64_t id)
{
	Dwarf_CU *cu = NULL;

	while (dwarf_get_units(unit->file.dwarf, cu, &cu, &unit->version, NULL,
			       &unit->die, NULL) == 0)
		if (unit->die.addr && id_of(&unit->die) == id)
			return true;
	return false;
}

bool ptk_split_unit_open(struct ptk_split_unit *unit, Dwarf_Die *skeleton,
			 const struct ptk_dwarf_file *program,
			 const struct ptk_dwarf_file *holder)
{
	struct ptk_str index = holder->sections[PTK_DEBUG_CU_INDEX];
	struct ptk_str *sections = unit->file.sections;
	uint64_t id = id_of(skeleton);

	*unit = (struct ptk_split_unit){ .file.elf = holder->elf };
	memcpy(sections, holder->sections, sizeof(holder->sections));
	sections[PTK_DEBUG_ADDR] =
		slice(program->sections[PTK_DEBUG_ADDR],
		      number_of(skeleton, DW_AT_addr_base) ?:
			      number_of(skeleton, DW_AT_GNU_addr_base),
		      UINT64_MAX);
	sections[PTK_DEBUG_RANGES] =
		slice(program->sections[PTK_DEBUG_RANGES],
		      number_of(skeleton, DW_AT_GNU_ranges_base), UINT64_MAX);
	if (dwarf_lowpc(skeleton, &unit->base) != 0)
		unit->base = 0;
	if ((!index.len || narrow_to_unit(sections, index, id)) &&
	    ptk_dwarf_file_begin(&unit->file) && find_unit(unit, id))
		return true;
	ptk_split_unit_close(unit);
	return false;
}

void ptk_split_unit_close(struct ptk_split_unit *unit)
{
	ptk_dwarf_file_clear(&unit->file);
}

/* Where in .debug_rnglists the list of a DW_AT_ranges starts; or 0. */
static ptrdiff_t list_start(const struct ptk_split_unit *unit,
			    Dwarf_Attribute *ranges)
{
	struct ptk_str lists = unit->file.sections[PTK_DEBUG_RNGLISTS];
	Dwarf_Word at;

	if (dwarf_formudata(ranges, &at) != 0 || at >= lists.len)
		return 0;
	if (dwarf_whatform(ranges) == DW_FORM_rnglistx) {
		if (RNGLISTS_HEADER + 4 * at + 4 > lists.len)
			return 0;
		at = RNGLISTS_HEADER +
		     ptk_le(lists.at + RNGLISTS_HEADER + 4 * at, 4);
	}
	return at >= RNGLISTS_HEADER && at < lists.len ? (ptrdiff_t)at : 0;
}

/* A list's base address is the skeleton's, of which libdw knows nothing. */
ptrdiff_t ptk_split_unit_ranges(const struct ptk_split_unit *unit,
				Dwarf_Die *die, ptrdiff_t at, Dwarf_Addr *base,
				Dwarf_Addr *start, Dwarf_Addr *end)
{
	Dwarf_Attribute ranges;

	if (at || !unit->base || !dwarf_attr(die, DW_AT_ranges, &ranges))
		return dwarf_ranges(die, at, base, start, end);
	if (unit->version >= 5) {
		at = list_start(unit, &ranges);
		*base = unit->base;
		return at ? dwarf_ranges(die, at, base, start, end) : -1;
	}
	/* Before version 5, every entry counts from the base. */
	at = dwarf_ranges(die, 0, base, start, end);
	if (at > 0 && !*base) {
		*base = unit->base;
		*start += *base;
		*end += *base;
	}
	return at;
}
