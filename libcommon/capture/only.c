/* only.c - from the names in --only and --trigger to ranges of files. */
#include "capture/only.h"

#include "base/file.h"
#include "capture/facts.h"
#include "module/find.h"
#include "module/symtab.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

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

/* The first string with that dynamic tag which contains part, or NULL. */
static const char *dynamic_string(Elf *elf, GElf_Sxword tag, const char *part)
{
	struct ptk_section s;
	Elf_Data *data;
	GElf_Dyn dyn;

	if (!ptk_section_find(elf, ".dynamic", &s) ||
	    !(data = elf_getdata(s.scn, NULL)))
		return NULL;
	for (int i = 0; gelf_getdyn(data, i, &dyn); i++) {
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

static void add_symbol(Elf *elf, const char *path, const char *name,
		       struct ptk_file_ranges *out)
{
	struct ptk_module_desc desc = { .kind = PTK_MODULE_FILE, .path = path };
	const struct ptk_symbol *sym = NULL;
	struct ptk_found found = { .fd = -1 };
	struct ptk_symtab *tab;
	Elf *debug;

	ptk_build_id_of_elf(elf, &desc.build_id);
	if (!ptk_elf_has_symtab(elf))
		found = ptk_find_debug(&(struct ptk_search){ 0 }, &desc, elf);
	debug = found.fd >= 0 ? ptk_elf_of_fd(found.fd) : NULL;
	tab = ptk_symtab_new(elf, debug);
	while ((sym = ptk_symtab_find(tab, name, sym)))
		if (sym->kind == PTK_SYMBOL_FUNCTION)
			*PTK_PUSH(out->list) =
				(struct ptk_file_range){ sym->start, sym->end };
	ptk_symtab_free(tab);
	elf_end(debug);
	ptk_found_close(&found);
}

void ptk_selector_resolve(struct ptk_selector *s, int fd, const char *path,
			  struct ptk_file_ranges *out)
{
	size_t before = out->list.count;
	Elf *elf = ptk_elf_of_fd(fd);

	if (elf && (!s->module || names_module(s->module, elf, fd, path))) {
		s->module_seen = true;
		if (s->symbol)
			add_symbol(elf, path, s->symbol, out);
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
	char *value = ptk_format("0x%" PRIx64 " 0x%" PRIx64 " %s", range.start,
				 range.end, path);
	int rc = ptk_fact_write(w, "only", value, err);

	free(value);
	return rc;
}

void ptk_only_warn_stub(int fd, const char *path, ptk_warn_fn *warn)
{
	const char *name = ptk_file_base_name(path), *library;
	char *likely = ptk_format("lib%s", name);
	Elf *elf = ptk_elf_of_fd(fd);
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
