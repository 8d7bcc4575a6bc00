/* symtab.h - one module's functions and variables, by offset and by name.
 *
 * Offsets are those of places: for an ELF file, offsets into the file. A table
 * never changes once made, so any thread may ask it. This needs only libelf.
 */
#ifndef PTK_MODULE_SYMTAB_H
#define PTK_MODULE_SYMTAB_H

#include "base/buf.h"

struct Elf;
struct ptk_symtab;

enum ptk_symbol_kind {
	PTK_SYMBOL_FUNCTION,
	PTK_SYMBOL_INDIRECT, /* an IFUNC: the code that picks the function */
	PTK_SYMBOL_PLT, /* a stub, named after the function that it reaches */
	PTK_SYMBOL_UNNAMED, /* a function that only .eh_frame lists */
	PTK_SYMBOL_VARIABLE,
};

struct ptk_symbol {
	uint64_t start, end;
	/* Mangled, with no version and no "@plt". NULL if UNNAMED. */
	const char *name;
	enum ptk_symbol_kind kind;
	bool signal_return; /* handlers return to its start, with no call */
	uint8_t rank; /* among aliases; the higher, the more public */
};

/* From .symtab, .dynsym, the PLT and .eh_frame of elf, and the .symtab of its
 * separate debug file; with no .symtab, from MiniDebugInfo and Go's own table.
 * Both must outlive the table; debug may be NULL. What is malformed is left
 * out, so this is never NULL. */
struct ptk_symtab *ptk_symtab_new(struct Elf *elf, struct Elf *debug);
/* The same from descriptors, which may be closed afterwards; debug_fd may be
 * -1. NULL if fd is not an ELF file. */
struct ptk_symtab *ptk_symtab_read(int fd, int debug_fd);
/* From lines of "START SIZE NAME", where a later line overrides an earlier.
 * Such a line may be followed by "START @TIME", and that by lines of "START
 * +OFFSET LINE [FILE]"; see formats/container.md. It takes over the buffer. */
struct ptk_symtab *ptk_symtab_from_list(struct ptk_buf *list);
void ptk_symtab_free(struct ptk_symtab *tab);

/* Each of the rest takes NULL for an empty table. */

/* The innermost symbol that covers an offset, by its most public name; or
 * NULL. It is cheap. */
const struct ptk_symbol *ptk_symtab_at(const struct ptk_symtab *tab,
				       uint64_t offset);
/* The function that a return address returns into: the one that holds the
 * byte before, since a call may be a function's last instruction. */
const struct ptk_symbol *ptk_symtab_caller(const struct ptk_symtab *tab,
					   uint64_t offset);

/* ptk_symtab_at() for generated code, which may be replaced: the symbol that
 * was there at a time. That may be 0 for unknown, and the result is then NULL
 * if it matters. Sets *varies if another time may give another result. */
const struct ptk_symbol *ptk_symtab_at_time(const struct ptk_symtab *tab,
					    uint64_t offset, uint64_t time,
					    bool *varies);
/* Whether a list says when the symbol's code was generated. */
bool ptk_symtab_is_timed(const struct ptk_symtab *tab,
			 const struct ptk_symbol *symbol);
/* The source line that a list gives to an offset in such a symbol. */
bool ptk_symtab_jit_line(const struct ptk_symtab *tab,
			 const struct ptk_symbol *symbol, uint64_t offset,
			 struct ptk_str *file, uint64_t *line);

/* The next function, after the one given or else the first, that has this
 * name among its aliases; or NULL. PLT stubs do not count. */
const struct ptk_symbol *ptk_symtab_find(const struct ptk_symtab *tab,
					 const char *name,
					 const struct ptk_symbol *after);

/* Every symbol, in order of start. Aliases are together, the most public
 * last. */
const struct ptk_symbol *ptk_symtab_all(const struct ptk_symtab *tab,
					size_t *count);

/* The name of what the loader puts in the GOT slot at an ELF virtual address,
 * or NULL. */
const char *ptk_symtab_slot(const struct ptk_symtab *tab, uint64_t address);

/* The source line of an ELF virtual address, by a Go program's own table. */
bool ptk_symtab_go_line(const struct ptk_symtab *tab, uint64_t address,
			const char **file, uint64_t *line);

/* About how much memory the table takes, without its ELF files. */
size_t ptk_symtab_size(const struct ptk_symtab *tab);

#endif
