/* extract-private.h - the trimming of one ELF file. Private to extract-*.c. */
#ifndef PTK_EDIT_CUT_EXTRACT_PRIVATE_H
#define PTK_EDIT_CUT_EXTRACT_PRIVATE_H

#include "edit/cut/extract.h"
#include "module/symtab-private.h"

struct ptk_elf_trim {
	struct ptk_extract *x;
	Elf *elf;
	const struct ptk_needs *needs; /* NULL for all the code and names */
	const struct ptk_symtab *tab;
	const struct ptk_symtab_file *loads; /* of the file that is mapped */
	bool all_names, for_unwinding;
	struct ptk_ranges kept_fdes; /* their addresses */
};

/* A section, as it is and in the copy. */
struct ptk_trimmed_section {
	GElf_Shdr header;
	Elf_Data *data;
	const uint8_t *from;
	uint8_t *to;
	size_t size;
};

static inline bool ptk_trim_open(struct ptk_elf_trim *job, Elf_Scn *scn,
				 struct ptk_trimmed_section *t)
{
	t->data = ptk_section_data(scn);
	if (!t->data || !gelf_getshdr(scn, &t->header) ||
	    t->data->d_size != t->header.sh_size)
		return false;
	t->from = t->data->d_buf;
	t->size = t->data->d_size;
	t->to = ptk_extract_claim(job->x, t->header.sh_offset, t->size);
	return t->to;
}

static inline void ptk_trim_keep(const struct ptk_trimmed_section *t,
				 uint64_t at, uint64_t size)
{
	if (at < t->size)
		memcpy(t->to + at, t->from + at, PTK_MIN(size, t->size - at));
}

/* Keeps the entries of .eh_frame, and their landing pads, that are needed. */
void ptk_trim_frames(struct ptk_elf_trim *job,
		     const struct ptk_trimmed_section *t);
/* Then rewrites .eh_frame_hdr to list only those. */
void ptk_trim_search_table(struct ptk_elf_trim *job,
			   const struct ptk_trimmed_section *t);

#endif
