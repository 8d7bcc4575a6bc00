/* symtab-plt.c - name GOT slots, and the PLT stubs that jump through them.
 *
 * A stub's name comes from the slot that its own code reads. Pairing stubs
 * with relocations by their order goes wrong with .plt.got and IRELATIVE.
 */
#include "module/symtab-private.h"

#include <inttypes.h>
#include <stdio.h>

/* The start of a stub, and what follows it in its section. */
struct stub {
	const uint8_t *code;
	size_t left;
	uint64_t address;
	uint64_t got; /* what %ebx holds in 32-bit PIC */
};

/* Each returns the stub's size and sets *slot, or returns 0. */
typedef size_t decode_fn(const struct stub *stub, uint64_t *slot);

static bool skip(const struct stub *stub, size_t *at, const char *bytes,
		 size_t operand)
{
	size_t len = strlen(bytes);

	if (*at + len + operand > stub->left ||
	    memcmp(stub->code + *at, bytes, len) != 0)
		return false;
	*at += len + operand;
	return true;
}

/* The stubs of lld's -z retpolineplt load the slot into a register, and go on
 * to a thunk in the PLT's header: with a call if they bind lazily, else with a
 * jump. */
static size_t decode_retpoline(const struct stub *stub, bool wide,
			       uint64_t *slot)
{
	uint64_t base = 0;
	size_t at = 0;

	if (wide && skip(stub, &at, "\x4c\x8b\x1d", 4)) /* mov SLOT, %r11 */
		base = stub->address + at;
	else if (!wide && skip(stub, &at, "\x50\x8b\x83", 4)) /* N(%ebx) */
		base = stub->got;
	else if (wide || !skip(stub, &at, "\x50\xa1", 4)) /* mov SLOT, %eax */
		return 0;
	*slot = base + (uint64_t)(int32_t)ptk_le(stub->code + at - 4, 4);
	if (!wide)
		*slot = (uint32_t)*slot;
	if (skip(stub, &at, "\xe8", 4))
		return 32;
	return skip(stub, &at, "\xe9", 4) ? 16 : 0;
}

static size_t decode_x86(const struct stub *stub, bool wide, uint64_t *slot)
{
	uint64_t base = 0;
	size_t at = 0;

	skip(stub, &at, "\xf3\x0f\x1e", 1); /* endbr */
	skip(stub, &at, wide ? "\x41\xbb" : "\xb9", 4); /* mold: mov $INDEX */
	skip(stub, &at, "\xf2", 0); /* bnd */
	if (skip(stub, &at, "\xff\x25", 4)) /* jmp *SLOT */
		base = wide ? stub->address + at : 0;
	else if (!wide && skip(stub, &at, "\xff\xa3", 4)) /* jmp *N(%ebx) */
		base = stub->got;
	else
		return 0;
	*slot = base + (uint64_t)(int32_t)ptk_le(stub->code + at - 4, 4);
	if (!wide)
		*slot = (uint32_t)*slot;
	/* The short form has only padding after the jump. */
	if (!skip(stub, &at, "\x66\x90", 0) && !skip(stub, &at, "\x90", 0))
		skip(stub, &at, "\xcc\xcc", 0);
	return at == 8 ? 8 : 16;
}

static size_t decode_x86_64(const struct stub *stub, uint64_t *slot)
{
	return decode_x86(stub, true, slot) ?:
					      decode_retpoline(stub, true, slot);
}

static size_t decode_i386(const struct stub *stub, uint64_t *slot)
{
	return decode_x86(stub, false, slot) ?:
		       decode_retpoline(stub, false, slot);
}

static uint32_t word_at(const struct stub *stub, size_t index)
{
	return 4 * index + 4 <= stub->left ?
		       (uint32_t)ptk_le(stub->code + 4 * index, 4) :
		       0;
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, N]; add; [autia1716;] br x17 */
static size_t decode_aarch64(const struct stub *stub, uint64_t *slot)
{
	size_t first = word_at(stub, 0) == 0xd503245f;
	uint32_t adrp = word_at(stub, first), ldr = word_at(stub, first + 1);
	uint64_t pages = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3);

	if ((adrp & 0x9f00001f) != 0x90000010 ||
	    (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (pages ^ 0x100000) - 0x100000;
	*slot = (((stub->address + 4 * first) >> 12) + pages) << 12;
	*slot += (ldr >> 10 & 0xfff) * 8;
	return 4 * (first + 4 + (word_at(stub, first + 3) != 0xd61f0220));
}

/* add ip, pc, #A << 20; add ip, ip, #B << 12; ldr pc, [ip, #C]! */
static size_t decode_arm(const struct stub *stub, uint64_t *slot)
{
	uint32_t a = word_at(stub, 0) ^ 0xe28fc600;
	uint32_t b = word_at(stub, 1) ^ 0xe28cca00;
	uint32_t c = word_at(stub, 2) ^ 0xe5bcf000;

	*slot = stub->address + 8 + (a << 20) + (b << 12) + c;
	return a <= 0xff && b <= 0xff && c <= 0xfff ? 12 : 0;
}

static const struct architecture {
	uint16_t machine;
	uint32_t jump_slot, global_data, indirect; /* relocation types */
	decode_fn *decode;
	size_t alignment;
} architectures[] = {
	{ EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE,
	  decode_x86_64, 8 },
	{ EM_386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE, decode_i386,
	  8 },
	{ EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
	  R_AARCH64_IRELATIVE, decode_aarch64, 4 },
	{ EM_ARM, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE, decode_arm,
	  4 },
};

struct plt {
	struct ptk_symtab_file *file;
	const struct architecture *arch;
	struct ptk_symtab *resolvers; /* the IFUNC symbols */
	struct got {
		uint64_t address;
		Elf_Data *data;
	} got[2]; /* .got.plt and .got */
};

static struct ptk_symtab *gather_resolvers(const struct ptk_symtab *tab)
{
	struct ptk_symtab *resolvers = PTK_NEW(struct ptk_symtab);

	for (size_t i = 0; i < tab->symbols.count; i++) {
		struct ptk_symbol symbol = tab->symbols.at[i];

		symbol.end = symbol.start + 1;
		if (symbol.kind == PTK_SYMBOL_INDIRECT)
			*PTK_PUSH(resolvers->symbols) = symbol;
	}
	ptk_symtab_sort(resolvers);
	ptk_symtab_index(resolvers, NULL);
	return resolvers;
}

/* An IRELATIVE relocation has no symbol, only the address of the function
 * that picks the implementation. */
static const char *indirect_name(const struct plt *plt, uint64_t address)
{
	const struct ptk_symbol *symbol;
	uint64_t offset;
	char name[32];

	if (plt->arch->machine == EM_ARM)
		address &= ~(uint64_t)1;
	if (!address || !ptk_symtab_offset(plt->file, address, &offset))
		return NULL;
	symbol = ptk_symtab_at(plt->resolvers, offset);
	if (symbol)
		return symbol->name;
	snprintf(name, sizeof(name), "sub_%" PRIx64, offset);
	return ptk_arena_dup(&plt->file->tab->names, name, strlen(name));
}

/* Without an addend of its own, a relocation keeps it in the slot. */
static bool get_relocation(const struct plt *plt, Elf_Data *data, int index,
			   GElf_Rela *rela)
{
	GElf_Rel rel;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, rela);
	if (!gelf_getrel(data, index, &rel))
		return false;
	*rela = (GElf_Rela){ rel.r_offset, rel.r_info, 0 };
	for (size_t i = 0; i < PTK_COUNT(plt->got); i++) {
		const Elf_Data *got = plt->got[i].data;
		uint64_t at = rel.r_offset - plt->got[i].address;

		if (got && at < got->d_size && got->d_size - at >= 4)
			rela->r_addend =
				(int64_t)ptk_le((char *)got->d_buf + at, 4);
	}
	return true;
}

static void name_slots(struct plt *plt, Elf_Scn *section,
		       const GElf_Shdr *header)
{
	Elf *elf = plt->file->elf;
	Elf_Scn *link = elf_getscn(elf, header->sh_link);
	Elf_Data *data = ptk_section_data(section);
	Elf_Data *symbols = ptk_section_data(link);
	GElf_Shdr link_header;
	GElf_Rela rela;
	GElf_Sym sym;

	if (!gelf_getshdr(link, &link_header))
		symbols = NULL;
	for (int i = 0; data && get_relocation(plt, data, i, &rela); i++) {
		uint64_t type = GELF_R_TYPE(rela.r_info);
		const char *name = NULL;

		if (type == plt->arch->indirect)
			name = indirect_name(plt, (uint64_t)rela.r_addend);
		else if ((type == plt->arch->jump_slot ||
			  type == plt->arch->global_data) &&
			 symbols &&
			 gelf_getsym(symbols, (int)GELF_R_SYM(rela.r_info),
				     &sym))
			name = elf_strptr(elf, link_header.sh_link,
					  sym.st_name);
		if (name && *name)
			ptk_map_put(&plt->file->tab->slots, rela.r_offset,
				    (void *)name);
	}
}

static void add_stubs(struct plt *plt, Elf_Scn *section,
		      const GElf_Shdr *header)
{
	const Elf_Data *data = ptk_section_data(section);

	for (size_t at = 0, size; data && at < data->d_size; at += size) {
		struct stub stub = { (const uint8_t *)data->d_buf + at,
				     data->d_size - at, header->sh_addr + at,
				     plt->got[0].address ?:
							   plt->got[1].address };
		struct ptk_symbol symbol = { .kind = PTK_SYMBOL_PLT };
		uint64_t slot = 0;

		size = plt->arch->decode(&stub, &slot);
		if (size)
			symbol.name = ptk_symtab_slot(plt->file->tab, slot);
		if (!symbol.name) {
			size = plt->arch->alignment;
			continue;
		}
		symbol.start = stub.address;
		symbol.end = stub.address + PTK_MIN(size, stub.left);
		/* Some linkers give stubs symbols of their own. */
		symbol.rank = UINT8_MAX;
		ptk_symtab_add(plt->file, symbol);
	}
}

enum pass {
	FIND_GOT,
	NAME_SLOTS,
	ADD_STUBS
};

static void visit(struct plt *plt, enum pass pass, Elf_Scn *section,
		  const GElf_Shdr *header)
{
	const char *name = ptk_section_name(plt->file->elf, header);

	if (pass == FIND_GOT &&
	    (!strcmp(name, ".got") || !strcmp(name, ".got.plt")))
		plt->got[!strcmp(name, ".got")] =
			(struct got){ header->sh_addr,
				      ptk_section_data(section) };
	else if (pass == NAME_SLOTS &&
		 (header->sh_type == SHT_RELA || header->sh_type == SHT_REL))
		name_slots(plt, section, header);
	else if (pass == ADD_STUBS &&
		 (!strncmp(name, ".plt", 4) || !strcmp(name, ".iplt")))
		add_stubs(plt, section, header);
}

void ptk_symtab_add_plt(struct ptk_symtab_file *file)
{
	struct plt plt = { .file = file };
	GElf_Shdr header;

	for (size_t i = 0; i < PTK_COUNT(architectures); i++)
		if (architectures[i].machine == file->header.e_machine)
			plt.arch = &architectures[i];
	if (!plt.arch)
		return;
	plt.resolvers = gather_resolvers(file->tab);
	for (enum pass pass = FIND_GOT; pass <= ADD_STUBS; pass++)
		for (Elf_Scn *s = NULL; (s = elf_nextscn(file->elf, s));)
			if (gelf_getshdr(s, &header) &&
			    header.sh_flags & SHF_ALLOC)
				visit(&plt, pass, s, &header);
	ptk_symtab_free(plt.resolvers);
}
