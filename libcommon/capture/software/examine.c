/* examine.c - tell whether Valgrind can run a program. */
#include "capture/software/examine.h"

#include "base/alloc.h"
#include "base/file.h"

#include <gelf.h>
#include <string.h>

/* These sanitizers need the addresses at which Valgrind keeps its own memory.
 */
static const char sanitizers[][12] = { "__asan_init", "__msan_init",
				       "__tsan_init" };

/* A weak reference only asks whether the symbol is there. */
static bool needs_symbol(Elf *elf, Elf_Scn *table, size_t strings_section,
			 const char *wanted)
{
	Elf_Data *strings = elf_getdata(elf_getscn(elf, strings_section), NULL);
	Elf_Data *symbols;
	GElf_Sym symbol;

	if (!strings || !strings->d_buf ||
	    !memmem(strings->d_buf, strings->d_size, wanted, strlen(wanted)))
		return false;
	symbols = elf_getdata(table, NULL);
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		const char *name =
			elf_strptr(elf, strings_section, symbol.st_name);

		if (name && strcmp(name, wanted) == 0)
			return GELF_ST_BIND(symbol.st_info) != STB_WEAK;
	}
	return false;
}

static bool has_sanitizer(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section))) {
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB &&
		     header.sh_type != SHT_DYNSYM))
			continue;
		for (size_t i = 0; i < PTK_COUNT(sanitizers); i++)
			if (needs_symbol(elf, section, header.sh_link,
					 sanitizers[i]))
				return true;
	}
	return false;
}

enum ptk_obstacle ptk_examine_program(int fd)
{
	Elf64_Ehdr header = { 0 };
	bool sanitized;
	Elf *elf;

	ptk_file_pread(fd, &header, sizeof(header), 0);
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return PTK_OBSTACLE_NONE;
	if (header.e_machine != EM_X86_64 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64)
		return PTK_OBSTACLE_FOREIGN;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	sanitized = has_sanitizer(elf);
	elf_end(elf);
	return sanitized ? PTK_OBSTACLE_SANITIZER : PTK_OBSTACLE_NONE;
}
