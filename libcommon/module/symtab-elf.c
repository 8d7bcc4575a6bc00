/* symtab-elf.c - gather a table's symbols from ELF files. */
#include "module/symtab-private.h"

#include "module/eh-frame.h"
#include "module/minidebug.h"

#include <stdlib.h>

/* Real files have fewer than ten loadable segments. */
#define LOADS_MAX 64
/* A little under the mean size of an entry in .eh_frame. */
#define UNWIND_ENTRY_BYTES 40
#define EXPECTED_MAX ((uint64_t)1 << 20)
#define NAMES_AHEAD 16

/* What makes an alias the public name, from the least weight up. */
enum rank {
	RANK_STRONG = 1, /* strchr, not index */
	RANK_UNDERSCORE = 2, /* twice for none: puts, not _IO_puts */
	RANK_CURRENT = 8, /* free, not cfree@GLIBC_2.2.5 */
	RANK_EXPORTED = 16, /* _exit, not a local exit_alias */
	RANK_INDIRECT = 32, /* strlen, not the strlen_ifunc that picks it */
	RANK_TYPED = 64, /* a function, not a label */
	RANK_SIZED = 128,
};

const char *ptk_section_name(Elf *elf, const GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) == 0)
		name = elf_strptr(elf, names, header->sh_name);
	return name ? name : "";
}

Elf_Data *ptk_section_data(Elf_Scn *section)
{
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf && data->d_size ? data : NULL;
}

bool ptk_symtab_offset(const struct ptk_symtab_file *file, uint64_t address,
		       uint64_t *offset)
{
	for (size_t i = 0; i < file->loads.count; i++) {
		const GElf_Phdr *load = &file->loads.at[i];

		if (address - load->p_vaddr < load->p_memsz) {
			*offset = address - load->p_vaddr + load->p_offset;
			return true;
		}
	}
	return false;
}

/* .bss goes on from where its segment's bytes end, and so can reach offsets
 * that belong to another segment. */
static bool overlaps_other_segment(const struct ptk_symtab_file *file,
				   uint64_t address, uint64_t start,
				   uint64_t end)
{
	for (size_t i = 0; i < file->loads.count; i++) {
		const GElf_Phdr *load = &file->loads.at[i];

		if (address - load->p_vaddr >= load->p_memsz &&
		    start < load->p_offset + load->p_filesz &&
		    end > load->p_offset)
			return true;
	}
	return false;
}

void ptk_symtab_add(struct ptk_symtab_file *file, struct ptk_symbol symbol)
{
	uint64_t address = symbol.start, size = symbol.end - symbol.start;

	if (!ptk_symtab_offset(file, address, &symbol.start))
		return;
	symbol.end = symbol.start + size;
	if (symbol.end <= symbol.start ||
	    (symbol.kind == PTK_SYMBOL_VARIABLE &&
	     overlaps_other_segment(file, address, symbol.start, symbol.end)))
		return;
	*PTK_PUSH(file->tab->symbols) = symbol;
}

/* One .symtab or .dynsym. */
struct source {
	Elf *elf;
	GElf_Shdr header;
	Elf_Data *symbols, *versions, *big_indexes;
	size_t section_index; /* of the section below, to save looking again */
	GElf_Shdr section;
};

static Elf_Data *find_section(Elf *elf, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *s = NULL; elf && (s = elf_nextscn(elf, s));)
		if (gelf_getshdr(s, header) && header->sh_type == type)
			return ptk_section_data(s);
	return NULL;
}

/* Finds the loaded section that a symbol lies in. */
static bool place_symbol(struct source *src, const GElf_Sym *sym, size_t index)
{
	if (sym->st_shndx != SHN_XINDEX)
		index = sym->st_shndx < SHN_LORESERVE ? sym->st_shndx : 0;
	if (!index)
		return false;
	if (index != src->section_index &&
	    !gelf_getshdr(elf_getscn(src->elf, index), &src->section))
		return false;
	src->section_index = index;
	return src->section.sh_flags & SHF_ALLOC &&
	       sym->st_value - src->section.sh_addr < src->section.sh_size;
}

static bool classify(const struct source *src, const GElf_Sym *sym,
		     enum ptk_symbol_kind *kind)
{
	bool code = src->section.sh_flags & SHF_EXECINSTR;

	switch (GELF_ST_TYPE(sym->st_info)) {
	case STT_GNU_IFUNC:
		*kind = PTK_SYMBOL_INDIRECT;
		return code;
	case STT_FUNC:
	case STT_NOTYPE:
		*kind = code ? PTK_SYMBOL_FUNCTION : PTK_SYMBOL_VARIABLE;
		return code || sym->st_size;
	case STT_OBJECT:
		*kind = PTK_SYMBOL_VARIABLE;
		return sym->st_size;
	default:
		return false;
	}
}

static uint8_t rank_of(const GElf_Sym *sym, const char *name, bool current)
{
	unsigned type = GELF_ST_TYPE(sym->st_info);
	unsigned binding = GELF_ST_BIND(sym->st_info);
	unsigned underscores = name[0] != '_' ? 0 : name[1] != '_' ? 1 : 2;

	return (uint8_t)((sym->st_size ? RANK_SIZED : 0) |
			 (type != STT_NOTYPE ? RANK_TYPED : 0) |
			 (type == STT_GNU_IFUNC ? RANK_INDIRECT : 0) |
			 (binding != STB_LOCAL ? RANK_EXPORTED : 0) |
			 (current ? RANK_CURRENT : 0) |
			 (2 - underscores) * RANK_UNDERSCORE |
			 (binding == STB_GLOBAL ? RANK_STRONG : 0));
}

/* Cuts "@VERSION" or "VERSION" off a name. Returns false if the symbol is
 * kept only for programs that were linked long ago. */
static bool cut_version(struct ptk_symtab *tab, const struct source *src,
			int index, const char **name)
{
	const char *version = strchr(*name + 1, '@');
	GElf_Versym number;

	if (version) {
		*name = ptk_arena_dup(&tab->names, *name,
				      (size_t)(version - *name));
		return version[1] == '@';
	}
	return !src->versions ||
	       !gelf_getversym(src->versions, index, &number) ||
	       !(number & 0x8000);
}

/* Assemblers' marks: Arm's $a, $d, $t and $x, and local labels. */
static bool is_mark(const GElf_Sym *sym, const char *name)
{
	return GELF_ST_TYPE(sym->st_info) == STT_NOTYPE &&
	       (name[0] == '$' || (name[0] == '.' && name[1] == 'L'));
}

static void add_symbol(struct ptk_symtab_file *file, struct source *src,
		       int index, const GElf_Sym *sym)
{
	struct ptk_symbol symbol = { .start = sym->st_value };
	uint64_t section_end = src->section.sh_addr + src->section.sh_size;
	bool current;

	symbol.name = elf_strptr(src->elf, src->header.sh_link, sym->st_name);
	if (!symbol.name || !*symbol.name || is_mark(sym, symbol.name) ||
	    !classify(src, sym, &symbol.kind))
		return;
	if (file->header.e_machine == EM_ARM &&
	    symbol.kind != PTK_SYMBOL_VARIABLE)
		symbol.start &= ~(uint64_t)1; /* the Thumb bit */
	/* A symbol with no size runs to its section's end for now;
	 * bound_unsized() shortens it to the next symbol. In .dynsym it gets
	 * one byte, since unlisted local functions may lie before the next. */
	if (sym->st_size)
		symbol.end = symbol.start +
			     PTK_MIN(sym->st_size, section_end - symbol.start);
	else if (src->header.sh_type == SHT_SYMTAB)
		symbol.end = section_end;
	else
		symbol.end = symbol.start + 1;
	current = cut_version(file->tab, src, index, &symbol.name);
	symbol.rank = rank_of(sym, symbol.name, current);
	ptk_symtab_add(file, symbol);
}

static void add_symbols(struct ptk_symtab_file *file, Elf *elf, uint32_t type)
{
	struct source src = { .elf = elf };
	GElf_Word big_index = 0;
	const Elf_Data *strings;
	GElf_Shdr unused;
	GElf_Sym sym;

	src.symbols = find_section(elf, type, &src.header);
	if (!src.symbols)
		return;
	strings = ptk_section_data(elf_getscn(elf, src.header.sh_link));
	if (type == SHT_DYNSYM)
		src.versions = find_section(elf, SHT_GNU_versym, &unused);
	else
		src.big_indexes = find_section(elf, SHT_SYMTAB_SHNDX, &unused);
	for (int i = 0; gelf_getsymshndx(src.symbols, src.big_indexes, i, &sym,
					 &big_index);
	     i++) {
		GElf_Sym later;

		/* Symbols are not in the order of their names. */
		if (strings &&
		    gelf_getsym(src.symbols, i + NAMES_AHEAD, &later) &&
		    later.st_name < strings->d_size)
			__builtin_prefetch((char *)strings->d_buf +
					   later.st_name);
		if (place_symbol(&src, &sym, big_index))
			add_symbol(file, &src, i, &sym);
	}
}

/* What a stripped file still has in place of .symtab. */
static void add_stripped_symbols(struct ptk_symtab_file *file)
{
	struct ptk_symtab *tab = file->tab;
	struct ptk_go_function function;

	if (ptk_minidebug_unpack(file->elf, &tab->list)) {
		tab->owned[2] =
			ptk_elf_of_memory(tab->list.data, tab->list.len);
		add_symbols(file, tab->owned[2], SHT_SYMTAB);
	}
	for (uint64_t i = 0; i < tab->go.count; i++)
		if (ptk_pclntab_function(&tab->go, i, &function))
			ptk_symtab_add(file,
				       (struct ptk_symbol){
					       .start = function.start,
					       .end = function.end,
					       .name = function.name,
					       .kind = PTK_SYMBOL_FUNCTION,
					       .rank = RANK_SIZED | RANK_TYPED,
				       });
}

static void add_unwind_entries(struct ptk_symtab_file *file)
{
	struct ptk_eh_section eh = { 0 };
	struct ptk_fde fde;

	for (Elf_Scn *s = NULL; !eh.data && (s = elf_nextscn(file->elf, s));) {
		GElf_Shdr header;
		Elf_Data *data;

		if (gelf_getshdr(s, &header) &&
		    !strcmp(ptk_section_name(file->elf, &header),
			    ".eh_frame") &&
		    (data = ptk_section_data(s)))
			eh = (struct ptk_eh_section){
				data->d_buf, data->d_size, header.sh_addr,
				gelf_getclass(file->elf) == ELFCLASS32 ? 4 : 8
			};
	}
	for (size_t at = 0; ptk_eh_next(&eh, &at, &fde);)
		ptk_symtab_add(file, (struct ptk_symbol){
					     .start = fde.start,
					     .end = fde.end,
					     .kind = PTK_SYMBOL_UNNAMED,
					     .signal_return = fde.signal_frame,
				     });
}

static bool is_unsized(const struct ptk_symbol *symbol)
{
	return symbol->kind <= PTK_SYMBOL_INDIRECT &&
	       !(symbol->rank & RANK_SIZED);
}

/* Gives an end to the symbols of one group that have no size: that of an alias
 * or an unwind entry, or else the start of whatever comes next. */
static void bound_unsized(struct ptk_symbol *group, size_t count, uint64_t next)
{
	uint64_t sized_end = 0;

	for (size_t i = 0; i < count; i++)
		if (!is_unsized(&group[i]))
			sized_end = group[i].end;
	for (size_t i = 0; i < count; i++)
		if (is_unsized(&group[i]))
			group[i].end = sized_end ?: PTK_MIN(group[i].end, next);
}

/* Three kinds of symbol are dropped: an unwind entry for code that has a name,
 * a label inside a function, and a copy of a symbol from another table. */
static bool is_redundant(const struct ptk_symbol *symbol,
			 const struct ptk_symbol *next, uint64_t named_until)
{
	bool aliased = next && next->start == symbol->start;

	if (!symbol->name)
		return aliased || symbol->start < named_until;
	if (is_unsized(symbol) && !(symbol->rank & RANK_TYPED) &&
	    symbol->start < named_until)
		return true;
	return aliased && next->end == symbol->end && next->name &&
	       strcmp(next->name, symbol->name) == 0;
}

/* The unwind entry of a signal trampoline starts a byte early, for unwinders
 * that look one byte back. */
static void mark_signal_returns(struct ptk_symbol *symbols, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct ptk_symbol *entry = &symbols[i];

		if (entry->name || !entry->signal_return)
			continue;
		for (size_t j = i + 1; j < count && symbols[j].name &&
				       symbols[j].start <= entry->start + 1;
		     j++) {
			symbols[j].signal_return = true;
			if (is_unsized(&symbols[j]) &&
			    symbols[j].start < entry->end) {
				symbols[j].end = entry->end;
				symbols[j].rank |= RANK_SIZED;
			}
		}
	}
}

static void tidy(struct ptk_symtab *tab)
{
	struct ptk_symbol *all = tab->symbols.at;
	size_t count = tab->symbols.count, kept = 0;
	uint64_t named_until = 0;

	mark_signal_returns(all, count);
	for (size_t i = 0, end = 0; i < count;) {
		uint64_t until = named_until;

		while (end < count && all[end].start == all[i].start)
			end++;
		bound_unsized(all + i, end - i,
			      end < count ? all[end].start : UINT64_MAX);
		for (; i < end; i++) {
			if (is_redundant(&all[i],
					 i + 1 < count ? &all[i + 1] : NULL,
					 named_until))
				continue;
			if (all[i].name)
				until = PTK_MAX(until, all[i].end);
			all[kept++] = all[i];
		}
		named_until = until;
	}
	tab->symbols.count = kept;
}

static void read_loads(struct ptk_symtab_file *file)
{
	GElf_Phdr load;

	for (int i = 0;
	     file->loads.count < LOADS_MAX && gelf_getphdr(file->elf, i, &load);
	     i++)
		if (load.p_type == PT_LOAD)
			*PTK_PUSH(file->loads) = load;
}

/* About how many symbols a file gives. It may be NULL. */
static size_t count_expected(Elf *elf)
{
	uint64_t count = 0;
	GElf_Shdr header;

	for (Elf_Scn *s = NULL; elf && (s = elf_nextscn(elf, s));) {
		if (!gelf_getshdr(s, &header) || header.sh_type == SHT_NOBITS)
			continue;
		if (header.sh_type == SHT_SYMTAB ||
		    header.sh_type == SHT_DYNSYM)
			count += header.sh_size / sizeof(Elf64_Sym);
		else if (!strcmp(ptk_section_name(elf, &header), ".eh_frame"))
			count += header.sh_size / UNWIND_ENTRY_BYTES;
	}
	return (size_t)PTK_MIN(count, EXPECTED_MAX);
}

struct ptk_symtab *ptk_symtab_new(struct Elf *elf, struct Elf *debug)
{
	struct ptk_symtab *tab = PTK_NEW(struct ptk_symtab);
	struct ptk_symtab_file file = { .tab = tab, .elf = elf };
	size_t expected = count_expected(elf) +
			  count_expected(debug == elf ? NULL : debug);

	if (!gelf_getehdr(elf, &file.header))
		return tab;
	read_loads(&file);
	PTK_EXPECT(tab->symbols, expected);
	add_symbols(&file, elf, SHT_DYNSYM);
	add_symbols(&file, elf, SHT_SYMTAB);
	if (debug != elf)
		add_symbols(&file, debug, SHT_SYMTAB);
	ptk_pclntab_open(&tab->go, elf);
	if (!ptk_elf_has_symtab(elf) && !ptk_elf_has_symtab(debug))
		add_stripped_symbols(&file);
	ptk_symtab_add_plt(&file);
	if (file.header.e_ident[EI_DATA] == ELFDATA2LSB)
		add_unwind_entries(&file);
	ptk_symtab_sort(tab);
	tidy(tab);
	ptk_symtab_index(tab, NULL);
	free(file.loads.at);
	return tab;
}

static Elf *open_elf(int fd)
{
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);

	if (elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

struct ptk_symtab *ptk_symtab_read(int fd, int debug_fd)
{
	struct ptk_symtab *tab;
	Elf *elf, *debug;

	elf_version(EV_CURRENT);
	elf = open_elf(fd);
	if (!elf)
		return NULL;
	debug = open_elf(debug_fd);
	tab = ptk_symtab_new(elf, debug);
	tab->owned[0] = elf;
	tab->owned[1] = debug;
	return tab;
}
