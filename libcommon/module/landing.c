/* landing.c - read the call-site table of each function's LSDA. */
#include "module/landing.h"

#include "module/eh-frame.h"
#include "module/modules.h"
#include "module/symtab-private.h"

#include <stdlib.h>

#define ENCODING_OMIT 0xff

struct call_site {
	uint64_t start, end, pad;
};

struct ptk_landings {
	PTK_VEC(struct call_site) sites; /* by pad, then by start */
	size_t budget; /* of records, since functions may share one table */
};

static struct ptk_eh_section find_section(Elf *elf, const char *name)
{
	unsigned pointer_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;

	for (Elf_Scn *s = NULL; (s = elf_nextscn(elf, s));) {
		const Elf_Data *data;
		GElf_Shdr header;

		if (gelf_getshdr(s, &header) &&
		    !strcmp(ptk_section_name(elf, &header), name) &&
		    (data = ptk_section_data(s)))
			return (struct ptk_eh_section){ data->d_buf,
							data->d_size,
							header.sh_addr,
							pointer_size };
	}
	return (struct ptk_eh_section){ 0 };
}

static void add_site(struct ptk_landings *l, struct ptk_module *mod,
		     uint64_t start, uint64_t size, uint64_t pad)
{
	struct call_site site;

	if (!ptk_module_to_offset(mod, start, &site.start) ||
	    !ptk_module_to_offset(mod, pad, &site.pad))
		return;
	site.end = site.start + size;
	*PTK_PUSH(l->sites) = site;
}

static void read_lsda(struct ptk_landings *l, struct ptk_module *mod,
		      const struct ptk_eh_section *tables,
		      const struct ptk_fde *fde)
{
	struct ptk_cursor c = { tables->data, tables->size, false };
	uint64_t pad_base = fde->start, length;
	uint8_t encoding;

	ptk_cursor_take(&c, fde->lsda - tables->address);
	encoding = (uint8_t)ptk_cursor_le(&c, 1);
	if (encoding != ENCODING_OMIT)
		pad_base = ptk_eh_pointer(tables, &c, encoding);
	if (ptk_cursor_le(&c, 1) != ENCODING_OMIT)
		ptk_eh_uleb(&c); /* where the types are */
	encoding = (uint8_t)ptk_cursor_le(&c, 1);
	length = ptk_eh_uleb(&c);
	c.left = PTK_MIN(c.left, length);
	for (; c.left && !c.overrun && l->budget; l->budget--) {
		uint64_t start = ptk_eh_pointer(tables, &c, encoding);
		uint64_t size = ptk_eh_pointer(tables, &c, encoding);
		uint64_t pad = ptk_eh_pointer(tables, &c, encoding);

		ptk_eh_uleb(&c); /* the action */
		/* Where a function is split into sections, the length takes in
		 * the tables of the later ones too. */
		if (c.overrun || start >= fde->end - fde->start)
			break;
		if (pad)
			add_site(l, mod, fde->start + start, size,
				 pad_base + pad);
	}
}

static int by_pad(const void *a, const void *b)
{
	const struct call_site *x = a, *y = b;

	return x->pad != y->pad ? PTK_ORDER(x->pad, y->pad) :
				  PTK_ORDER(x->start, y->start);
}

struct ptk_landings *ptk_landings_new(struct ptk_module *mod)
{
	struct ptk_landings *l = PTK_NEW(struct ptk_landings);
	struct ptk_eh_section eh, tables;
	Elf *elf = ptk_module_elf(mod);
	struct ptk_fde fde;

	if (!elf)
		return l;
	l->budget = PTK_CALL_SITES_MAX;
	eh = find_section(elf, ".eh_frame");
	tables = find_section(elf, ".gcc_except_table");
	for (size_t at = 0; tables.size && ptk_eh_next(&eh, &at, &fde);)
		if (fde.lsda)
			read_lsda(l, mod, &tables, &fde);
	PTK_SORT(l->sites, by_pad);
	return l;
}

void ptk_landings_free(struct ptk_landings *l)
{
	if (!l)
		return;
	free(l->sites.at);
	free(l);
}

const struct ptk_code_range *ptk_landing_ranges(const struct ptk_landings *l,
						uint64_t pad,
						struct ptk_arena *arena,
						uint32_t *count)
{
	size_t low = 0, high = l->sites.count;
	struct ptk_code_range *ranges;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (l->sites.at[middle].pad < pad)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < l->sites.count && l->sites.at[high].pad == pad)
		high++;
	*count = (uint32_t)(high - low);
	ranges = ptk_arena_alloc(arena, *count * sizeof(*ranges));
	for (size_t i = 0; i < *count; i++) {
		const struct call_site *site = &l->sites.at[low + i];

		ranges[i].start = (int64_t)(site->start - pad);
		ranges[i].size = site->end - site->start;
	}
	return ranges;
}
