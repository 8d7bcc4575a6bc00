/* fit.c - whether an ELF file can be the one behind a recorded mapping. */
#include "module/fit.h"

#define HUGE_PAGE ((uint64_t)2 << 20)

static uint64_t round_up(uint64_t value, uint64_t page)
{
	return (value + page - 1) & -page;
}

/* In a program that does not ask for a stack without execution, the kernel may
 * make every readable segment executable. */
static bool may_all_be_code(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_STACK)
			return segment.p_flags & PF_X;
	return true;
}

/* An edge of the mapping is an edge of a segment, unless the program has moved
 * the code beyond it onto huge pages. */
static bool is_edge(uint64_t offset, uint64_t address, uint64_t edge,
		    uint64_t first, uint64_t end)
{
	return offset == edge ||
	       (address % HUGE_PAGE == 0 && offset >= first && offset <= end);
}

static bool fits_pages(Elf *elf, const GElf_Ehdr *header,
		       const struct ptk_extent *m, uint64_t page)
{
	bool all = may_all_be_code(elf), starts = false, ends = false;
	uint64_t lowest = UINT64_MAX, highest = 0;
	GElf_Phdr s;

	for (int i = 0; gelf_getphdr(elf, i, &s); i++) {
		uint64_t first = s.p_offset & -page;
		uint64_t end = round_up(s.p_offset + s.p_filesz, page);

		if (s.p_type != PT_LOAD)
			continue;
		lowest = PTK_MIN(lowest, s.p_vaddr & -page);
		highest =
			PTK_MAX(highest, round_up(s.p_vaddr + s.p_memsz, page));
		if (!all && !(s.p_flags & PF_X))
			continue;
		starts |= is_edge(m->offset, m->start, first, first, end) &&
			  (header->e_type != ET_EXEC ||
			   m->start - m->offset == s.p_vaddr - s.p_offset);
		ends |= is_edge(m->offset + m->size, m->start + m->size, end,
				first, end);
	}
	/* A loader first maps the room for all segments, like the first one. */
	return starts && (ends || m->size == highest - lowest);
}

bool ptk_elf_fits(Elf *elf, const struct ptk_extent *mapped)
{
	GElf_Ehdr header;
	uint64_t largest;

	if (!mapped->size || !gelf_getehdr(elf, &header))
		return true;
	largest = header.e_machine == EM_X86_64 || header.e_machine == EM_386 ?
			  4096 :
			  65536;
	for (uint64_t page = 4096; page <= largest; page *= 4)
		if (fits_pages(elf, &header, mapped, page))
			return true;
	return false;
}
