/* only.c - from the names in --only and --trigger to ranges of files. */
#include "capture/only.h"

#include "base/file.h"

#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEBUG_FILES "/usr/lib/debug/.build-id"
/* A launcher's start-up code, PLT and main fit in this. */
#define STUB_CODE_SIZE 8192

void ptk_selector_init(struct ptk_selector *s, const char *text,
		       bool is_trigger, const char *command_path)
{
	const char *colon = strchr(ptk_file_base_name(text), ':');

	*s = (struct ptk_selector){ .text = text };
	if (colon) {
		s->module = ptk_memdup(text, (size_t)(colon - text));
		s->symbol = ptk_strdup(colon + 1);
	} else if (is_trigger) {
		s->symbol = ptk_strdup(text);
	} else {
		s->module = ptk_strdup(text);
	}
	if (s->module && command_path &&
	    strcmp(s->module, ptk_file_base_name(command_path)) == 0) {
		char *real = realpath(command_path, NULL);

		if (real) {
			free(s->module);
			s->module = ptk_strdup(ptk_file_base_name(real));
		}
		free(real);
	}
}

void ptk_selector_clear(struct ptk_selector *s)
{
	free(s->module);
	free(s->symbol);
}

static Elf *open_elf(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

/* A section whose entries name strings in the one that it links to. */
struct section {
	Elf_Scn *scn;
	GElf_Shdr header;
	Elf_Data *data;
};

static bool next_section(Elf *elf, GElf_Word type, struct section *s)
{
	while ((s->scn = elf_nextscn(elf, s->scn)))
		if (gelf_getshdr(s->scn, &s->header) &&
		    s->header.sh_type == type &&
		    (s->data = elf_getdata(s->scn, NULL)))
			return true;
	return false;
}

/* The first string with that dynamic tag which contains part, or NULL. */
static const char *dynamic_string(Elf *elf, GElf_Sxword tag, const char *part)
{
	struct section s = { 0 };
	GElf_Dyn dyn;

	if (!next_section(elf, SHT_DYNAMIC, &s))
		return NULL;
	for (int i = 0; gelf_getdyn(s.data, i, &dyn); i++) {
		const char *text;

		if (dyn.d_tag != tag)
			continue;
		text = elf_strptr(elf, s.header.sh_link, dyn.d_un.d_val);
		if (text && strstr(text, part))
			return text;
	}
	return NULL;
}

/* "libc", "libc.so" and "libc.so.6" all name libc.so.6. */
static bool names_file(const char *name, const char *file)
{
	size_t len = strlen(name);

	if (!file || strncmp(name, file, len) != 0)
		return false;
	file += len;
	return !*file || strncmp(file, ".so", 3) == 0 ||
	       (*file == '.' && strstr(name, ".so"));
}

static bool names_module(const char *name, Elf *elf, int fd, const char *path)
{
	struct stat named, opened;

	if (!strchr(name, '/'))
		return names_file(name, ptk_file_base_name(path)) ||
		       names_file(name, dynamic_string(elf, DT_SONAME, ""));
	return strcmp(name, path) == 0 ||
	       (stat(name, &named) == 0 && fstat(fd, &opened) == 0 &&
		named.st_dev == opened.st_dev && named.st_ino == opened.st_ino);
}

static bool next_code_segment(Elf *elf, int *index, GElf_Phdr *ph)
{
	while (gelf_getphdr(elf, (*index)++, ph))
		if (ph->p_type == PT_LOAD && ph->p_flags & PF_X && ph->p_filesz)
			return true;
	return false;
}

static void add_code(Elf *elf, struct ptk_file_ranges *out)
{
	GElf_Phdr ph;

	for (int i = 0; next_code_segment(elf, &i, &ph);)
		*PTK_PUSH(out->list) =
			(struct ptk_file_range){ ph.p_offset,
						 ph.p_offset + ph.p_filesz };
}

static void add_function(Elf *elf, const GElf_Sym *sym, size_t first,
			 struct ptk_file_ranges *out)
{
	GElf_Phdr ph;

	for (int i = 0; next_code_segment(elf, &i, &ph);) {
		uint64_t into = sym->st_value - ph.p_vaddr;
		uint64_t start = ph.p_offset + into;

		if (into >= ph.p_filesz)
			continue;
		for (size_t k = first; k < out->list.count; k++)
			if (out->list.at[k].start == start)
				return;
		*PTK_PUSH(out->list) = (struct ptk_file_range){
			start, start + PTK_MIN(PTK_MAX(sym->st_size, 1),
					       ph.p_filesz - into)
		};
	}
}

/* A symtab spells a versioned symbol NAME@VERSION. */
static bool names_symbol(const char *name, const char *symbol)
{
	size_t len = strlen(name);

	return symbol && strncmp(name, symbol, len) == 0 &&
	       (!symbol[len] || symbol[len] == '@');
}

/* Looks in one kind of table of names, which is elf or its debug file. */
static bool add_functions(Elf *elf, Elf *names, GElf_Word type,
			  const char *name, struct ptk_file_ranges *out)
{
	size_t first = out->list.count;
	struct section s = { 0 };
	GElf_Sym sym;

	if (!next_section(names, type, &s))
		return false;
	for (int i = 0; gelf_getsym(s.data, i, &sym); i++) {
		unsigned kind = GELF_ST_TYPE(sym.st_info);

		if ((kind == STT_FUNC || kind == STT_NOTYPE) &&
		    sym.st_shndx != SHN_UNDEF &&
		    names_symbol(name, elf_strptr(names, s.header.sh_link,
						  sym.st_name)))
			add_function(elf, &sym, first, out);
	}
	return out->list.count > first;
}

static int open_by_build_id(const uint8_t *id, size_t size)
{
	struct ptk_buf path = { 0 };
	int fd;

	ptk_buf_printf(&path, DEBUG_FILES "/%02x/", id[0]);
	ptk_buf_hex_bytes(&path, id + 1, size - 1);
	ptk_buf_text(&path, ".debug");
	fd = ptk_file_open_regular(ptk_buf_cstr(&path));
	ptk_buf_free(&path);
	return fd;
}

static int open_debug_file(Elf *elf)
{
	struct section s = { 0 };
	size_t name, id;
	GElf_Nhdr note;

	while (next_section(elf, SHT_NOTE, &s))
		for (size_t at = 0;
		     (at = gelf_getnote(s.data, at, &note, &name, &id));)
			if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz)
				return open_by_build_id(
					(uint8_t *)s.data->d_buf + id,
					note.n_descsz);
	return -1;
}

static void add_symbol(Elf *elf, const char *name, struct ptk_file_ranges *out)
{
	Elf *debug;
	int fd;

	if (add_functions(elf, elf, SHT_SYMTAB, name, out) ||
	    add_functions(elf, elf, SHT_DYNSYM, name, out))
		return;
	fd = open_debug_file(elf);
	if (fd < 0)
		return;
	debug = open_elf(fd);
	add_functions(elf, debug, SHT_SYMTAB, name, out);
	elf_end(debug);
	close(fd);
}

void ptk_selector_resolve(struct ptk_selector *s, int fd, const char *path,
			  struct ptk_file_ranges *out)
{
	size_t before = out->list.count;
	Elf *elf = open_elf(fd);

	if (!s->module || names_module(s->module, elf, fd, path)) {
		s->module_seen = true;
		if (s->symbol)
			add_symbol(elf, s->symbol, out);
		else
			add_code(elf, out);
	}
	s->found |= out->list.count > before;
	elf_end(elf);
}

int ptk_selector_check(const struct ptk_selector *s, const char *flag,
		       struct ptk_error *err)
{
	if (s->found)
		return 0;
	if (s->module && (!s->module_seen || !s->symbol))
		return ptk_error_set(err,
				     "%s %s: that module was never loaded; "
				     "give its file's base name or path",
				     flag, s->text);
	return ptk_error_set(err,
			     "%s %s: %s has no function of that name; spell "
			     "it as nm does (an inlined or indirect function "
			     "has no code under its own name)",
			     flag, s->text,
			     s->module ? "the module" : "the program");
}

int ptk_only_write(struct ptk_writer *w, struct ptk_file_range range,
		   const char *path, struct ptk_error *err)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	int rc;

	ptk_info_put(&payload, "only", "0x%" PRIx64 " 0x%" PRIx64 " %s",
		     range.start, range.end, path);
	chunk = ptk_chunk_of(PTK_CHUNK_INFO, payload.data, payload.len);
	rc = ptk_writer_put(w, &chunk, err);
	ptk_buf_free(&payload);
	return rc;
}

void ptk_only_warn_stub(int fd, const char *path, ptk_warn_fn *warn)
{
	const char *name = ptk_file_base_name(path), *library;
	char *likely = ptk_format("lib%s", name);
	Elf *elf = open_elf(fd);
	uint64_t size = 0;
	GElf_Phdr ph;

	for (int i = 0; next_code_segment(elf, &i, &ph);)
		size += ph.p_filesz;
	library = dynamic_string(elf, DT_NEEDED, likely);
	if (library && size <= STUB_CODE_SIZE)
		warn("--only %s: this looks like a stub, with only %" PRIu64
		     " bytes of code; try --only %s",
		     name, size, library);
	elf_end(elf);
	free(likely);
}
