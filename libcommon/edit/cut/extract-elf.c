/* extract-elf.c - copy an ELF file with the unneeded entries left blank.
 *
 * Every table keeps its place and its size, so readers treat the copy as they
 * did the file, and the blanks compress to nothing.
 */
#include "edit/cut/extract-private.h"

#include "module/minidebug.h"

#include <stdlib.h>

/* NULL if there is none at that offset. */
static const char *string_at(const struct ptk_trimmed_section *strings,
			     uint64_t at)
{
	if (at >= strings->size ||
	    !memchr(strings->from + at, '\0', strings->size - at))
		return NULL;
	return (const char *)strings->from + at;
}

static bool is_import(const struct ptk_elf_trim *job, const char *name)
{
	return name && ptk_table_get(&job->needs->imports, name, strlen(name));
}

/* Sets *size to the bytes that the symbol covers, if the trace needs it. */
static bool wants_symbol(const struct ptk_elf_trim *job, const GElf_Sym *sym,
			 const char *name, uint64_t *size)
{
	unsigned type = GELF_ST_TYPE(sym->st_info);
	const uint64_t *end;
	uint64_t offset;

	if (type == STT_FILE || type == STT_SECTION)
		return false;
	if (job->all_names)
		return true;
	if (sym->st_shndx == SHN_UNDEF ||
	    !ptk_symtab_offset(job->loads, sym->st_value, &offset))
		return is_import(job, name);
	if (job->loads->header.e_machine == EM_ARM && type == STT_FUNC)
		offset &= ~(uint64_t)1; /* the Thumb bit */
	end = ptk_needs_symbol(job->needs, offset, name);
	*size = end ? *end - offset : 0;
	return end || is_import(job, name);
}

/* A symbol with no size ends where the next one starts, and that one is not
 * kept. So it gets its size. */
static void set_size(const struct ptk_elf_trim *job, uint8_t *entry,
		     uint64_t size)
{
	if (job->loads->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return;
	if (gelf_getclass(job->elf) == ELFCLASS32)
		memcpy(entry + offsetof(Elf32_Sym, st_size), &size, 4);
	else
		memcpy(entry + offsetof(Elf64_Sym, st_size), &size, 8);
}

static void trim_symbols(struct ptk_elf_trim *job,
			 const struct ptk_trimmed_section *t)
{
	size_t entry = gelf_fsize(job->elf, ELF_T_SYM, 1, EV_CURRENT);
	struct ptk_trimmed_section strings;
	GElf_Sym sym;

	if (!ptk_trim_open(job, elf_getscn(job->elf, t->header.sh_link),
			   &strings))
		return;
	for (int i = 0; gelf_getsym(t->data, i, &sym); i++) {
		const char *name = string_at(&strings, sym.st_name);
		uint64_t size = 0;

		if (!name || !wants_symbol(job, &sym, name, &size))
			continue;
		ptk_trim_keep(t, (size_t)i * entry, entry);
		ptk_trim_keep(&strings, sym.st_name, strlen(name));
		if (!sym.st_size && t->header.sh_type == SHT_SYMTAB)
			set_size(job, t->to + (size_t)i * entry, size);
	}
}

static void trim_relocations(struct ptk_elf_trim *job,
			     const struct ptk_trimmed_section *t)
{
	size_t entry = gelf_fsize(job->elf, t->data->d_type, 1, EV_CURRENT);
	size_t word = gelf_fsize(job->elf, ELF_T_ADDR, 1, EV_CURRENT);

	for (size_t at = 0; entry >= word && at + entry <= t->size; at += entry)
		if (job->all_names ||
		    is_import(job, ptk_symtab_slot(job->tab,
						   ptk_le(t->from + at, word))))
			ptk_trim_keep(t, at, entry);
}

/* The search path is the one string here that names directories. */
static void trim_dynamic(struct ptk_elf_trim *job,
			 const struct ptk_trimmed_section *t)
{
	struct ptk_trimmed_section strings;
	GElf_Dyn dyn;

	ptk_trim_keep(t, 0, t->size);
	if (!ptk_trim_open(job, elf_getscn(job->elf, t->header.sh_link),
			   &strings))
		return;
	for (int i = 0; gelf_getdyn(t->data, i, &dyn); i++) {
		const char *name = string_at(&strings, dyn.d_un.d_val);

		if ((dyn.d_tag == DT_NEEDED || dyn.d_tag == DT_SONAME) &&
		    name && !strchr(name, '/'))
			ptk_trim_keep(&strings, dyn.d_un.d_val, strlen(name));
	}
}

static void keep_within(const struct ptk_trimmed_section *t,
			const struct ptk_ranges *set)
{
	uint64_t start = t->header.sh_offset;

	for (size_t i = ptk_ranges_after(set, start); i < set->all.count; i++) {
		uint64_t from = PTK_MAX(set->all.at[i].start, start);

		ptk_trim_keep(t, from - start, set->all.at[i].end - from);
	}
}

static void trim_stubs(struct ptk_elf_trim *job,
		       const struct ptk_trimmed_section *t)
{
	memset(t->to, 0xff, t->size);
	keep_within(t, &job->needs->stubs);
	keep_within(t, &job->needs->code);
}

/* Of Go's table only names are kept: its lines name directories. */
static void trim_go_table(struct ptk_elf_trim *job,
			  const struct ptk_trimmed_section *t)
{
	struct ptk_go_function function;
	struct ptk_pclntab go;
	uint64_t start;

	if (!ptk_pclntab_open(&go, job->elf) ||
	    go.file_offset - t->header.sh_offset >= t->size ||
	    ptk_elf_has_symtab(job->elf))
		return;
	for (uint64_t i = 0; i < go.count; i++)
		if (job->all_names ||
		    (ptk_pclntab_function(&go, i, &function) &&
		     ptk_symtab_offset(job->loads, function.start, &start) &&
		     ptk_ranges_have(&job->needs->starts, start)))
			ptk_pclntab_copy_name(
				&go, i,
				t->to + (go.file_offset - t->header.sh_offset));
}

static void trim_file(struct ptk_elf_trim job, struct ptk_extract *x);

/* MiniDebugInfo is an ELF file of its own, which is trimmed like the rest. */
static void trim_minidebug(struct ptk_elf_trim *job,
			   const struct ptk_trimmed_section *t)
{
	struct ptk_buf inner = { 0 };
	struct ptk_image *image = NULL;
	struct ptk_extract x;

	if (job->elf == job->loads->elf &&
	    ptk_minidebug_unpack(job->elf, &inner))
		image = ptk_image_of_memory(inner.data, inner.len, "");
	ptk_extract_init(&x, image);
	trim_file(*job, &x);
	if (x.bytes &&
	    !ptk_minidebug_pack((struct ptk_str){ (char *)x.bytes, x.size },
				t->to, t->size) &&
	    job->all_names)
		ptk_trim_keep(t, 0, t->size);
	ptk_extract_clear(&x);
	ptk_image_free(image);
	ptk_buf_free(&inner);
}

/* Whether a table is kept as it is. Others may hold paths, or are of no use
 * without the strings that are blanked. */
static bool is_kept_whole(const struct ptk_elf_trim *job,
			  const struct ptk_section *s)
{
	switch (s->header.sh_type) {
	case SHT_SYMTAB_SHNDX:
	case SHT_GNU_versym:
	case SHT_INIT_ARRAY:
	case SHT_FINI_ARRAY:
	case SHT_PREINIT_ARRAY:
		return true;
	default:
		break;
	}
	if (job->all_names &&
	    (ptk_starts(s->name, ".eh_frame") || ptk_starts(s->name, ".got") ||
	     ptk_starts(s->name, ".gcc_except_table")))
		return true;
	/* A 32-bit relocation keeps its addend in the GOT. */
	if (ptk_starts(s->name, ".got"))
		return gelf_getclass(job->elf) == ELFCLASS32;
	return !strcmp(s->name, ".note.gnu.build-id") ||
	       !strcmp(s->name, ".gnu_debuglink") ||
	       (job->for_unwinding && !strcmp(s->name, ".debug_frame"));
}

static void trim_section(struct ptk_elf_trim *job, const struct ptk_section *s)
{
	void (*trim)(struct ptk_elf_trim *,
		     const struct ptk_trimmed_section *) = NULL;
	uint64_t offset = s->header.sh_offset, size = s->header.sh_size;
	bool code = s->header.sh_flags & SHF_EXECINSTR;
	uint32_t type = s->header.sh_type;
	struct ptk_trimmed_section t;

	if (is_kept_whole(job, s) ||
	    (code && (!job->needs || (s->use && job->all_names))))
		ptk_extract_copy(job->x, offset, size);
	else if (code && !s->use)
		ptk_extract_code(job->x, &job->needs->code, offset,
				 offset + size);
	else if (code)
		trim = trim_stubs;
	else if (type == SHT_SYMTAB || type == SHT_DYNSYM)
		trim = trim_symbols;
	else if (type == SHT_REL || type == SHT_RELA)
		trim = trim_relocations;
	else if (type == SHT_DYNAMIC)
		trim = trim_dynamic;
	else if (!strcmp(s->name, ".eh_frame"))
		trim = ptk_trim_frames;
	else if (s->use == PTK_SECTION_GO)
		trim = trim_go_table;
	else if (!strcmp(s->name, PTK_MINIDEBUG_SECTION))
		trim = trim_minidebug;
	if (trim && ptk_trim_open(job, s->scn, &t))
		trim(job, &t);
}

/* A section may be named after a function in it, or by the programmer. */
static bool wants_section_name(const struct ptk_elf_trim *job,
			       const GElf_Shdr *header, const char *name)
{
	return job->all_names ||
	       (*name == '.' && !ptk_starts(name, ".text.")) ||
	       ptk_ranges_meet(&job->needs->places, header->sh_offset,
			       header->sh_offset + header->sh_size);
}

static void copy_headers(struct ptk_elf_trim *job)
{
	size_t sections = 0, segments = 0, names = 0;
	GElf_Ehdr header;
	GElf_Shdr section;

	if (!gelf_getehdr(job->elf, &header))
		return;
	elf_getshdrnum(job->elf, &sections);
	elf_getphdrnum(job->elf, &segments);
	ptk_extract_copy(job->x, 0, sizeof(header));
	ptk_extract_copy(job->x, header.e_phoff, segments * header.e_phentsize);
	ptk_extract_copy(job->x, header.e_shoff, sections * header.e_shentsize);
	if (elf_getshdrstrndx(job->elf, &names) < 0 ||
	    !gelf_getshdr(elf_getscn(job->elf, names), &section))
		return;
	/* LLVM may put the symbols' names, files' too, in the same table. */
	for (Elf_Scn *s = NULL; (s = elf_nextscn(job->elf, s));) {
		GElf_Shdr named;
		const char *name;

		if (gelf_getshdr(s, &named) &&
		    (name = elf_strptr(job->elf, names, named.sh_name)) &&
		    wants_section_name(job, &named, name))
			ptk_extract_copy(job->x,
					 section.sh_offset + named.sh_name,
					 strlen(name));
	}
	ptk_extract_claim(job->x, section.sh_offset, section.sh_size);
}

/* With no section headers, nothing tells code and tables from the rest. */
static void copy_segments(struct ptk_elf_trim *job)
{
	for (size_t i = 0; i < job->loads->loads.count; i++) {
		const GElf_Phdr *load = &job->loads->loads.at[i];

		if (job->for_unwinding || (!job->needs && load->p_flags & PF_X))
			ptk_extract_copy(job->x, load->p_offset,
					 load->p_filesz);
	}
}

static void copy_dwarf(struct ptk_extract *x)
{
	Elf *elf = ptk_image_elf(x->image, true);
	struct ptk_section s = { 0 };

	while (elf && ptk_section_next(elf, &s))
		if (s.use & PTK_SECTION_DWARF)
			ptk_extract_copy(x, s.header.sh_offset,
					 s.header.sh_size);
}

static void trim_file(struct ptk_elf_trim job, struct ptk_extract *x)
{
	struct ptk_section s = { 0 };
	struct ptk_trimmed_section t;

	job.x = x;
	job.kept_fdes = (struct ptk_ranges){ 0 };
	job.elf = ptk_image_elf(x->image, false);
	if (!job.elf)
		return;
	copy_headers(&job);
	if (!elf_nextscn(job.elf, NULL))
		copy_segments(&job);
	while (ptk_section_next(job.elf, &s))
		trim_section(&job, &s);
	if (!job.all_names && ptk_section_find(job.elf, ".eh_frame_hdr", &s) &&
	    ptk_trim_open(&job, s.scn, &t))
		ptk_trim_search_table(&job, &t);
	if (job.needs && job.needs->source_lines)
		copy_dwarf(x);
	ptk_ranges_clear(&job.kept_fdes);
}

static bool names_agree(const struct ptk_needs *needs,
			const struct ptk_symtab *tab, struct ptk_extract *file,
			struct ptk_extract *debug)
{
	Elf *elf = ptk_elf_of_memory(file->bytes, file->size);
	Elf *debug_elf = debug && debug->bytes ?
				 ptk_elf_of_memory(debug->bytes, debug->size) :
				 NULL;
	struct ptk_symtab *trimmed = ptk_symtab_new(elf, debug_elf);
	bool same = ptk_needs_agree(needs, tab, trimmed);

	ptk_symtab_free(trimmed);
	elf_end(debug_elf);
	elf_end(elf);
	return same;
}

static void start_again(struct ptk_extract *x)
{
	ptk_extract_clear(x);
	ptk_extract_init(x, x->image);
}

/* The decoder finds functions without the debug file, and filters with it. */
static void trim_to_needs(struct ptk_elf_trim job, struct ptk_extract *file,
			  struct ptk_extract *debug, struct ptk_needs *needs)
{
	Elf *elf = job.loads->elf;
	Elf *debug_elf = ptk_image_elf(debug->image, false);
	struct ptk_symtab *plain = ptk_symtab_new(elf, NULL);
	struct ptk_symtab *full = ptk_symtab_new(elf, debug_elf);

	ptk_needs_choose(needs, plain);
	ptk_needs_choose(needs, full);
	job.tab = full;
	trim_file(job, file);
	trim_file(job, debug);
	needs->names_changed = !names_agree(needs, plain, file, NULL) ||
			       !names_agree(needs, full, file, debug);
	if (needs->names_changed && !needs->no_other_names) {
		needs->names_changed = false;
		job.all_names = true;
		start_again(file);
		start_again(debug);
		trim_file(job, file);
		trim_file(job, debug);
	}
	/* A program may run bytes that lie in no section of code. */
	for (size_t i = 0; i < needs->code.all.count; i++)
		ptk_extract_copy(file, needs->code.all.at[i].start,
				 needs->code.all.at[i].end -
					 needs->code.all.at[i].start);
	ptk_symtab_free(plain);
	ptk_symtab_free(full);
}

void ptk_extract_elf(struct ptk_extract *file, struct ptk_extract *debug,
		     struct ptk_needs *needs, bool for_unwinding)
{
	struct ptk_symtab_file loads = { .elf = ptk_image_elf(file->image,
							      false) };
	struct ptk_elf_trim job = { .needs = needs,
				    .loads = &loads,
				    .all_names = !needs,
				    .for_unwinding = for_unwinding };
	GElf_Phdr load;

	if (!file->bytes || !gelf_getehdr(loads.elf, &loads.header))
		return;
	for (int i = 0; i < 64 && gelf_getphdr(loads.elf, i, &load); i++)
		if (load.p_type == PT_LOAD)
			*PTK_PUSH(loads.loads) = load;
	if (needs) {
		trim_to_needs(job, file, debug, needs);
	} else {
		trim_file(job, file);
		trim_file(job, debug);
	}
	free(loads.loads.at);
}
