/* kernel.c - find the names of a kernel and its modules on this machine. */
#include "module/kernel.h"

#include "base/file.h"
#include "module/paths.h"
#include "perf/kallsyms.h"

#include <inttypes.h>
#include <stdlib.h>

#define KALLSYMS_MAX ((size_t)256 << 20)
#define NOTES_MAX ((size_t)1 << 20)

struct ptk_kernel_names {
	const struct ptk_search *search;
	struct ptk_kallsyms *running;
	bool tried;
};

struct ptk_kernel_names *ptk_kernel_names_new(const struct ptk_search *search)
{
	struct ptk_kernel_names *names = PTK_NEW(struct ptk_kernel_names);

	names->search = search;
	return names;
}

void ptk_kernel_names_free(struct ptk_kernel_names *names)
{
	if (names)
		ptk_kallsyms_free(names->running);
	free(names);
}

static struct ptk_kallsyms *read_kallsyms(const char *path)
{
	struct ptk_buf text = { 0 };

	if (path && ptk_file_slurp(path, KALLSYMS_MAX, &text) == 0)
		return ptk_kallsyms_parse(&text);
	ptk_buf_free(&text);
	return NULL;
}

static struct ptk_kallsyms *running_kallsyms(struct ptk_kernel_names *names)
{
	if (!names->tried)
		names->running = read_kallsyms("/proc/kallsyms");
	names->tried = true;
	return names->running;
}

static bool notes_have_id(const char *path, const struct ptk_build_id *want)
{
	struct ptk_buf notes = { 0 };
	struct ptk_build_id id;
	bool same = ptk_file_slurp(path, NOTES_MAX, &notes) == 0 &&
		    ptk_build_id_of_notes(notes.data, notes.len, &id) &&
		    ptk_build_id_equal(&id, want);

	ptk_buf_free(&notes);
	return same;
}

static void list_kernel(const struct ptk_kallsyms *k, const char *anchor,
			struct ptk_buf *list)
{
	uint64_t address = k ? ptk_kallsyms_address(k, anchor) : 0;

	if (address)
		ptk_kallsyms_list(k, "", ptk_kernel_origin(anchor, address), 0,
				  list);
}

/* Lists the functions of a vmlinux, with offsets from the symbol named anchor.
 * With a NULL anchor, lists those in a .ko file's .text, which the loader puts
 * at the module's start. */
static void list_elf(Elf *elf, const char *anchor, struct ptk_buf *list)
{
	struct ptk_section symtab, code;
	struct ptk_buf text = { 0 };
	struct ptk_kallsyms *k;
	Elf_Data *data;
	GElf_Sym sym;

	if (!ptk_section_find(elf, ".symtab", &symtab) ||
	    !(data = elf_getdata(symtab.scn, NULL)) ||
	    (!anchor && !ptk_section_find(elf, ".text", &code)))
		return;
	for (int i = 0; gelf_getsym(data, i, &sym); i++) {
		const char *name =
			elf_strptr(elf, symtab.header.sh_link, sym.st_name);
		int type = GELF_ST_TYPE(sym.st_info);
		GElf_Shdr home = { 0 };

		if (!name || !*name || strpbrk(name, "\t\n"))
			continue;
		gelf_getshdr(elf_getscn(elf, sym.st_shndx), &home);
		if (anchor)
			ptk_buf_printf(
				&text, "%" PRIx64 " %c %s\n", sym.st_value,
				home.sh_flags & SHF_EXECINSTR ? 't' : 'd',
				name);
		else if (type == STT_FUNC &&
			 sym.st_shndx == elf_ndxscn(code.scn))
			ptk_symbol_list_put(list, sym.st_value, sym.st_size,
					    ptk_str_of(name));
	}
	k = ptk_kallsyms_parse(&text);
	if (anchor)
		list_kernel(k, anchor, list);
	ptk_kallsyms_free(k);
}

static void list_file(const struct ptk_search *search,
		      struct ptk_module_desc want, const char *anchor,
		      struct ptk_buf *list)
{
	struct ptk_found found;
	Elf *elf = NULL;

	want.size = want.hash = 0;
	if (anchor)
		want.path = "/boot/vmlinux";
	found = ptk_find_file(search, &want);
	if (found.fd < 0 && anchor) {
		ptk_found_close(&found);
		found = ptk_find_debug(search, &want, NULL);
	}
	if (found.fd >= 0 && (elf = ptk_elf_of_fd(found.fd)))
		list_elf(elf, anchor, list);
	elf_end(elf);
	ptk_found_close(&found);
}

static void find_kernel(struct ptk_kernel_names *names,
			const struct ptk_module_desc *want,
			struct ptk_buf *list)
{
	const char *anchor = ptk_path_kernel_anchor(want->path);
	char *cached = ptk_find_in_perf_cache(&want->build_id, "/kallsyms");
	struct ptk_kallsyms *k = read_kallsyms(cached);
	size_t start = list->len;

	anchor = anchor ? anchor : "_text";
	/* The cached copy first: the kernel is slow to print its own. */
	list_kernel(k, anchor, list);
	if (list->len == start &&
	    notes_have_id("/sys/kernel/notes", &want->build_id))
		list_kernel(running_kallsyms(names), anchor, list);
	if (list->len == start)
		list_file(names->search, *want, anchor, list);
	ptk_kallsyms_free(k);
	free(cached);
}

/* A line of /proc/modules is "NAME SIZE USES USERS STATE ADDRESS". */
static void list_loaded_module(struct ptk_kernel_names *names,
			       const char *module, struct ptk_buf *list)
{
	struct ptk_buf text = { 0 };
	struct ptk_str rest, line, field;
	uint64_t address;

	ptk_file_slurp("/proc/modules", KALLSYMS_MAX, &text);
	rest = (struct ptk_str){ text.data, text.len };
	while (ptk_parse_field(&rest, '\n', &line)) {
		int fields = 1;

		if (!ptk_parse_field(&line, ' ', &field) ||
		    !ptk_str_is(field, module))
			continue;
		while (fields < 6 && ptk_parse_field(&line, ' ', &field))
			fields++;
		if (fields == 6 && ptk_parse_hex(field, &address) && address &&
		    running_kallsyms(names))
			ptk_kallsyms_list(names->running, module, address, 0,
					  list);
	}
	ptk_buf_free(&text);
}

static void find_module(struct ptk_kernel_names *names,
			const struct ptk_module_desc *want, const char *name,
			struct ptk_buf *list)
{
	char *module = ptk_memdup(name, strcspn(name, "]"));
	char *notes =
		ptk_format("/sys/module/%s/notes/.note.gnu.build-id", module);
	size_t start = list->len;

	if (!strchr(module, '/') && notes_have_id(notes, &want->build_id))
		list_loaded_module(names, module, list);
	if (list->len == start)
		list_file(names->search, *want, NULL, list);
	free(notes);
	free(module);
}

void ptk_kernel_names_guess(struct ptk_kernel_names *names,
			    const struct ptk_module_desc *want,
			    struct ptk_buf *list)
{
	const char *anchor = ptk_path_kernel_anchor(want->path);
	size_t start = list->len;

	if (!anchor || names->search->sysroot || !names->search->warn)
		return;
	list_kernel(running_kallsyms(names), anchor, list);
	if (list->len > start)
		names->search->warn("/proc/kallsyms: the recording has no "
				    "build-id for the kernel, so its names "
				    "are unverified");
}

void ptk_kernel_names_find(struct ptk_kernel_names *names,
			   const struct ptk_module_desc *want, const char *name,
			   struct ptk_buf *list)
{
	const char *colon = strchr(name, ':');

	if (!want->build_id.size)
		return;
	if (colon)
		find_module(names, want, colon + 1, list);
	else
		find_kernel(names, want, list);
}
