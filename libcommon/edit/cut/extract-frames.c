/* extract-frames.c - blank the unwind entries that a trace does not need. */
#include "edit/cut/extract-private.h"

#include "module/eh-frame.h"

/* A version, then pc-relative, unsigned and table-relative 4-byte fields. */
#define USUAL_SEARCH_TABLE "\x01\x1b\x03\x3b"
#define SEARCH_TABLE_START 12

static bool wants_fde(const struct ptk_elf_trim *job, const struct ptk_fde *fde)
{
	uint64_t start;

	return ptk_symtab_offset(job->loads, fde->start, &start) &&
	       (ptk_ranges_meet(&job->needs->places, start,
				start + (fde->end - fde->start)) ||
		ptk_ranges_meet(&job->needs->starts, start,
				start + 1 + fde->signal_frame));
}

/* Makes the bytes from start up to end one entry that describes no code, with
 * the CIE of the entry at its start. */
static void blank_fdes(const struct ptk_trimmed_section *t, size_t start,
		       size_t end)
{
	uint32_t length = (uint32_t)(end - start - 4);

	if (start == end)
		return;
	memset(t->to + start + 8, 0, end - start - 8);
	memcpy(t->to + start, &length, 4);
}

/* An LSDA does not say how long it is: keep each up to the next. */
static void trim_landing_pads(struct ptk_elf_trim *job, struct ptk_ranges *kept,
			      struct ptk_ranges *all)
{
	struct ptk_section s = { 0 };
	struct ptk_trimmed_section t;

	ptk_ranges_tidy(kept);
	ptk_ranges_tidy(all);
	if (!kept->all.count ||
	    !ptk_section_find(job->elf, ".gcc_except_table", &s) ||
	    !ptk_trim_open(job, s.scn, &t))
		return;
	for (size_t i = 0; i < all->all.count; i++) {
		uint64_t start = all->all.at[i].start;
		uint64_t end = i + 1 < all->all.count ?
				       all->all.at[i + 1].start :
				       UINT64_MAX;

		if (ptk_ranges_meet(kept, start, end))
			ptk_trim_keep(&t, start - t.header.sh_addr,
				      end - start);
	}
}

void ptk_trim_frames(struct ptk_elf_trim *job,
		     const struct ptk_trimmed_section *t)
{
	struct ptk_eh_section eh = { t->from, t->size, t->header.sh_addr,
				     gelf_getclass(job->elf) == ELFCLASS32 ?
					     4 :
					     8 };
	struct ptk_ranges kept_lsdas = { 0 }, lsdas = { 0 };
	size_t run_start = 0, run_end = 0;
	struct ptk_fde fde;

	ptk_trim_keep(t, 0, t->size);
	for (size_t at = 0; ptk_eh_next(&eh, &at, &fde);) {
		ptk_ranges_add(&lsdas, fde.lsda, fde.lsda != 0);
		if (wants_fde(job, &fde) ||
		    ptk_le(t->from + fde.at, 4) == UINT32_MAX) {
			ptk_ranges_add(&job->kept_fdes, eh.address + fde.at, 1);
			ptk_ranges_add(&kept_lsdas, fde.lsda, fde.lsda != 0);
			continue;
		}
		if (fde.at != run_end) {
			blank_fdes(t, run_start, run_end);
			run_start = fde.at;
		}
		run_end = fde.at + fde.size;
	}
	blank_fdes(t, run_start, run_end);
	ptk_ranges_tidy(&job->kept_fdes);
	trim_landing_pads(job, &kept_lsdas, &lsdas);
	ptk_ranges_clear(&kept_lsdas);
	ptk_ranges_clear(&lsdas);
}

void ptk_trim_search_table(struct ptk_elf_trim *job,
			   const struct ptk_trimmed_section *t)
{
	uint32_t count = 0;

	if (t->size < SEARCH_TABLE_START ||
	    memcmp(t->from, USUAL_SEARCH_TABLE, 4) != 0) {
		ptk_trim_keep(t, 0, t->size);
		return;
	}
	ptk_trim_keep(t, 0, SEARCH_TABLE_START);
	for (size_t at = SEARCH_TABLE_START; at + 8 <= t->size; at += 8) {
		uint64_t fde = t->header.sh_addr +
			       (uint64_t)(int32_t)ptk_le(t->from + at + 4, 4);

		if (ptk_ranges_have(&job->kept_fdes, fde))
			memcpy(t->to + SEARCH_TABLE_START + 8 * (size_t)count++,
			       t->from + at, 8);
	}
	memcpy(t->to + SEARCH_TABLE_START - 4, &count, 4);
}
