/* code.c - function starts, exports, and the instructions at a module's edge.
 */
#include "report/callbacks/code.h"

#include "module/symtab-private.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>

/* How far back a function's start may be, for decoding from there. */
#define SWEEP_MAX ((uint64_t)1 << 20)

struct ptk_code {
	struct ptk_module *mod;
	const struct ptk_symtab *tab;
	struct ptk_dwarf *dwarf;
	bool sought_dwarf;
	Elf *elf; /* or NULL */
	bool wide;
	ZydisDecoder decoder;

	bool scanned;
	struct ptk_map starts; /* that the loader knows of */

	bool has_exports;
	struct ptk_table exports;
	struct ptk_arena arena;
};

struct ptk_code *ptk_code_new(struct ptk_module *mod,
			      const struct ptk_symtab *tab)
{
	struct ptk_code *code = PTK_NEW(struct ptk_code);

	code->mod = mod;
	code->tab = tab;
	if (ptk_module_class(mod) == PTK_CLASS_FILE)
		code->elf = ptk_module_elf(mod);
	code->wide = !code->elf || gelf_getclass(code->elf) != ELFCLASS32;
	ZydisDecoderInit(&code->decoder,
			 code->wide ? ZYDIS_MACHINE_MODE_LONG_64 :
				      ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 code->wide ? ZYDIS_STACK_WIDTH_64 :
				      ZYDIS_STACK_WIDTH_32);
	return code;
}

void ptk_code_free(struct ptk_code *code)
{
	if (!code)
		return;
	ptk_map_clear(&code->starts, NULL);
	ptk_table_clear(&code->exports);
	ptk_arena_clear(&code->arena);
	ptk_dwarf_close(code->dwarf);
	free(code);
}

/* Function starts. Start-up code has no unwind entries, so in a stripped file
 * only the loader's own tables show it. */

static void add_start(struct ptk_code *code, uint64_t address)
{
	uint64_t offset;

	if (address && ptk_module_to_offset(code->mod, address, &offset))
		ptk_map_put(&code->starts, offset, code);
}

static void scan_dynamic(struct ptk_code *code, Elf_Data *data)
{
	GElf_Dyn dyn;

	for (int i = 0; gelf_getdyn(data, i, &dyn); i++)
		if (dyn.d_tag == DT_INIT || dyn.d_tag == DT_FINI)
			add_start(code, dyn.d_un.d_ptr);
}

/* Some linkers leave an array's values to its relocations. */
static void scan_relocations(struct ptk_code *code, const GElf_Shdr *array)
{
	for (Elf_Scn *s = NULL; (s = elf_nextscn(code->elf, s));) {
		GElf_Shdr header;
		GElf_Rela rela;
		Elf_Data *data;

		if (!gelf_getshdr(s, &header) || header.sh_type != SHT_RELA ||
		    !(data = ptk_section_data(s)))
			continue;
		for (int i = 0; gelf_getrela(data, i, &rela); i++)
			if (rela.r_offset - array->sh_addr < array->sh_size &&
			    GELF_R_TYPE(rela.r_info) == R_X86_64_RELATIVE)
				add_start(code, (uint64_t)rela.r_addend);
	}
}

static void scan_array(struct ptk_code *code, const Elf_Data *data)
{
	struct ptk_cursor c = { data->d_buf, data->d_size, false };

	while (c.left)
		add_start(code, ptk_cursor_le(&c, code->wide ? 8 : 4));
}

static void scan(struct ptk_code *code)
{
	unsigned arrays = 0;
	GElf_Shdr header;
	GElf_Ehdr file;

	if (code->scanned || !code->elf || !gelf_getehdr(code->elf, &file))
		return;
	code->scanned = true;
	add_start(code, file.e_entry);
	for (Elf_Scn *s = NULL; (s = elf_nextscn(code->elf, s));) {
		Elf_Data *data;

		if (!gelf_getshdr(s, &header))
			continue;
		if (header.sh_type == SHT_DYNAMIC &&
		    (data = ptk_section_data(s))) {
			scan_dynamic(code, data);
		} else if (header.sh_type >= SHT_INIT_ARRAY &&
			   header.sh_type <= SHT_PREINIT_ARRAY &&
			   arrays++ < 3 && (data = ptk_section_data(s))) {
			scan_array(code, data);
			scan_relocations(code, &header);
		}
	}
}

bool ptk_code_starts_function(struct ptk_code *code, uint64_t offset)
{
	const struct ptk_symbol *symbol = ptk_symtab_at(code->tab, offset);

	if (symbol && symbol->start == offset &&
	    symbol->kind != PTK_SYMBOL_VARIABLE)
		return true;
	scan(code);
	return ptk_map_get(&code->starts, offset);
}

const struct ptk_code_range *ptk_code_catches(struct ptk_code *code,
					      uint64_t offset, uint32_t *count)
{
	return ptk_landing_ranges(ptk_module_landings(code->mod), offset,
				  &code->arena, count);
}

/* A function starts with only its return address on the stack. If the caller
 * has more there, as compiled code has at every call, it cannot run on into
 * one. Code with no unwind entry is taken for assembly, which can. */
bool ptk_code_may_fall_into(struct ptk_code *code, uint64_t offset)
{
	const struct ptk_symbol *caller = ptk_symtab_at(code->tab, offset - 1);

	return (caller && caller->end > offset) ||
	       ptk_cfi_frame_base(ptk_cfi_rule(ptk_module_cfi(code->mod),
					       offset - 1)) <= PTK_BASE_ENTRY;
}

static void read_exports(struct ptk_code *code)
{
	Elf_Scn *s = NULL;
	GElf_Shdr header = { 0 };
	Elf_Data *data;
	GElf_Sym sym;

	while ((s = elf_nextscn(code->elf, s)))
		if (gelf_getshdr(s, &header) && header.sh_type == SHT_DYNSYM)
			break;
	data = ptk_section_data(s);
	for (int i = 0; data && gelf_getsym(data, i, &sym); i++) {
		const char *name =
			elf_strptr(code->elf, header.sh_link, sym.st_name);

		if (name && sym.st_shndx != SHN_UNDEF &&
		    GELF_ST_BIND(sym.st_info) != STB_LOCAL)
			ptk_table_put(&code->exports, name, strnlen(name, 4096),
				      1, NULL);
	}
}

bool ptk_code_exports(struct ptk_code *code, const char *name)
{
	if (!code->has_exports && code->elf)
		read_exports(code);
	code->has_exports = true;
	return ptk_table_get(&code->exports, name, strnlen(name, 4096));
}

size_t ptk_code_inlined(struct ptk_code *code, const struct ptk_search *search,
			uint64_t offset, const char *names[PTK_INLINED_MAX])
{
	if (!code->sought_dwarf)
		code->dwarf = ptk_dwarf_open(code->mod, search);
	code->sought_dwarf = true;
	return code->dwarf ? ptk_dwarf_inlined(code->dwarf, offset, names) : 0;
}

bool ptk_code_in_plt(const struct ptk_code *code, uint64_t offset)
{
	return ptk_module_in_plt(code->mod, offset);
}

const char *ptk_code_stub(const struct ptk_code *code, uint64_t offset)
{
	const struct ptk_symbol *symbol = ptk_symtab_at(code->tab, offset);

	return symbol && symbol->kind == PTK_SYMBOL_PLT ? symbol->name : NULL;
}

/* Instructions */

/* Whether "mov %REG,(%rsp)" ends at offset. */
static bool stores_return_address(struct ptk_code *code, uint64_t offset)
{
	uint8_t b[3];

	return offset >= sizeof(b) &&
	       ptk_module_read(code->mod, offset - sizeof(b), b, sizeof(b)) ==
		       sizeof(b) &&
	       b[0] == 0x89 && (b[1] & 0xc7) == 0x04 && b[2] == 0x24;
}

static void name_target(struct ptk_code *code, uint64_t offset,
			const ZydisDecodedInstruction *insn,
			const ZydisDecodedOperand *operand,
			struct ptk_insn_facts *facts)
{
	const struct ptk_symbol *symbol;
	uint64_t address;
	ZyanU64 target;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		facts->import = ptk_code_stub(code, offset);
		if (!facts->import &&
		    ptk_module_to_address(code->mod, offset, &address) &&
		    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(insn, operand,
							  address, &target)))
			facts->import = ptk_symtab_slot(code->tab, target);
		facts->callee = facts->import;
		facts->to_resolver =
			!facts->import && ptk_module_in_plt(code->mod, offset);
	} else if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(insn, operand, offset,
							 &target)) &&
		   (symbol = ptk_symtab_at(code->tab, target)) &&
		   symbol->start == target) {
		facts->callee = symbol->name;
		facts->import = ptk_code_stub(code, target);
	}
}

struct ptk_insn_facts ptk_code_insn_at(struct ptk_code *code, uint64_t offset)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = ptk_module_read(code->mod, offset, bytes, sizeof(bytes));
	struct ptk_insn_facts facts = { 0 };
	ZydisDecodedInstruction insn;

	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&code->decoder, bytes, size,
					       &insn, operands)))
		return facts;
	switch (insn.meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		facts.call = insn.meta.category == ZYDIS_CATEGORY_CALL;
		facts.indirect = operands->type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
		name_target(code, offset, &insn, operands, &facts);
		break;
	case ZYDIS_CATEGORY_RET:
		facts.retpoline = stores_return_address(code, offset);
		break;
	case ZYDIS_CATEGORY_INTERRUPT:
		facts.trap_size = insn.length;
		facts.syscall = true;
		break;
	case ZYDIS_CATEGORY_SYSCALL:
		facts.syscall = true;
		break;
	default:
		break;
	}
	return facts;
}

/* x86 code cannot be read backwards, so this starts where the function does. */
struct ptk_insn_facts ptk_code_insn_before(struct ptk_code *code,
					   uint64_t offset)
{
	const struct ptk_symbol *symbol = ptk_symtab_at(code->tab, offset - 1);
	struct ptk_insn_facts facts = { 0 };
	ZydisDecodedInstruction insn;
	size_t size, at = 0;
	uint8_t *bytes;

	if (!symbol || offset - symbol->start > SWEEP_MAX)
		return facts;
	bytes = ptk_alloc(offset - symbol->start, 1);
	size = ptk_module_read(code->mod, symbol->start, bytes,
			       offset - symbol->start);
	while (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
		&code->decoder, NULL, bytes + at, size - at, &insn))) {
		at += insn.length;
		if (symbol->start + at == offset)
			facts = ptk_code_insn_at(code, offset - insn.length);
	}
	free(bytes);
	return facts;
}
