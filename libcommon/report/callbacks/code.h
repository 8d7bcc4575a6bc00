/* code.h - what one module's file says about its code.
 *
 * Offsets are those of places, and names are raw. Each table is read when it is
 * first needed.
 */
#ifndef PTK_REPORT_CALLBACKS_CODE_H
#define PTK_REPORT_CALLBACKS_CODE_H

#include "module/tables.h"
#include "report/symbolize/source-lines.h"

struct ptk_code;

/* mod and tab must outlive it. */
struct ptk_code *ptk_code_new(struct ptk_module *mod,
			      const struct ptk_symtab *tab);
void ptk_code_free(struct ptk_code *code);

/* By the symbols, .eh_frame, the ELF entry, DT_INIT, DT_FINI, and the init and
 * fini arrays. */
bool ptk_code_starts_function(struct ptk_code *code, uint64_t offset);
/* The code whose exceptions land at offset. It lives as long as code does. */
const struct ptk_code_range *ptk_code_catches(struct ptk_code *code,
					      uint64_t offset, uint32_t *count);
/* Whether a call that ends where a function starts may return into it. */
bool ptk_code_may_fall_into(struct ptk_code *code, uint64_t offset);
/* Whether the dynamic linker can bind other modules to this name here. */
bool ptk_code_exports(struct ptk_code *code, const char *name);

/* As ptk_dwarf_inlined(), and 0 without debug information. */
size_t ptk_code_inlined(struct ptk_code *code, const struct ptk_search *search,
			uint64_t offset, const char *names[PTK_INLINED_MAX]);

bool ptk_code_in_plt(const struct ptk_code *code, uint64_t offset);
/* The import that the PLT stub around offset stands for, or NULL. */
const char *ptk_code_stub(const struct ptk_code *code, uint64_t offset);

struct ptk_insn_facts {
	bool call, syscall;
	bool indirect; /* a call or a jump through a pointer */
	unsigned trap_size; /* of an int instruction */
	bool retpoline; /* a ret to an address that was just stored */
	bool to_resolver; /* the PLT's jump to the lazy binder */
	const char *import; /* where a branch goes, by the GOT or the PLT */
	const char *callee; /* that, or the function that it names itself */
};

/* Of the instruction that starts, or ends, at offset; all zero if unknown. */
struct ptk_insn_facts ptk_code_insn_at(struct ptk_code *code, uint64_t offset);
struct ptk_insn_facts ptk_code_insn_before(struct ptk_code *code,
					   uint64_t offset);

#endif
