/* embed.c - put modules into a container. */
#include "config.h"

#include "module/embed.h"

#include "base/file.h"
#include "base/table.h"
#include "module/find.h"
#include "module/paths.h"

#ifndef CAPTURE_ONLY
#include "module/dwarf-file.h"
#endif

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A reader decompresses a whole piece to get at any byte of it. */
#define PIECE_SIZE ((size_t)128 << 10)
/* A gap this small costs less to store than a chunk's header. */
#define GAP_MAX 64
#define DWARF_MAX ((uint64_t)16 << 20)
/* A larger file is hashed only if it has no build-id. */
#define HASHED_MAX ((uint64_t)64 << 20)
/* A file that is not ELF is embedded whole, up to this size, since nothing says
 * where its code is. */
#define FOREIGN_MAX ((uint64_t)256 << 20)

struct ptk_embedder {
	struct ptk_writer *writer;
	bool identity_only;
	bool omit_inodes;
	struct ptk_search search;
	ptk_warn_fn *warn;
	struct ptk_table files; /* a file as it is now, and its path: its id */
	struct ptk_table written; /* the kinds and identities with data */
	uint8_t piece[PIECE_SIZE];
};

struct range {
	uint64_t start, end;
};

/* What to store of one module. */
struct plan {
	struct ptk_module_desc desc;
	int32_t pid;
	int fd;
	const uint8_t *memory; /* in place of fd */
	bool names_only;
	PTK_VEC(struct range) ranges;
};

struct ptk_embedder *ptk_embedder_new(struct ptk_writer *w, bool identity_only,
				      ptk_warn_fn *warn)
{
	struct ptk_embedder *e = PTK_NEW(struct ptk_embedder);

	e->writer = w;
	e->identity_only = identity_only;
	e->warn = warn;
	return e;
}

void ptk_embedder_free(struct ptk_embedder *e)
{
	if (!e)
		return;
	ptk_table_clear(&e->files);
	ptk_table_clear(&e->written);
	free(e);
}

static void plan_range(struct plan *p, uint64_t start, uint64_t size)
{
	if (!size || start >= p->desc.size)
		return;
	size = PTK_MIN(size, p->desc.size - start);
	*PTK_PUSH(p->ranges) = (struct range){ start, start + size };
}

static int by_start(const void *a, const void *b)
{
	return PTK_ORDER(((const struct range *)a)->start,
			 ((const struct range *)b)->start);
}

static void merge_ranges(struct plan *p)
{
	size_t kept = 0;

	PTK_SORT(p->ranges, by_start);
	for (size_t i = 0; i < p->ranges.count; i++) {
		struct range next = p->ranges.at[i];
		struct range *last = kept ? &p->ranges.at[kept - 1] : NULL;

		if (last && next.start <= last->end + GAP_MAX)
			last->end = PTK_MAX(last->end, next.end);
		else
			p->ranges.at[kept++] = next;
	}
	p->ranges.count = kept;
}

static uint64_t dwarf_size(Elf *elf)
{
	struct ptk_section s = { 0 };
	uint64_t size = 0;

	while (ptk_section_next(elf, &s))
		if (s.use == PTK_SECTION_DWARF)
			size += PTK_MIN(s.header.sh_size, DWARF_MAX + 1);
	return size;
}

static void plan_sections(struct plan *p, Elf *elf, unsigned uses)
{
	struct ptk_section s = { 0 };
	size_t sections = 0, segments = 0;
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header))
		return;
	elf_getshdrnum(elf, &sections);
	elf_getphdrnum(elf, &segments);
	plan_range(p, 0, sizeof(Elf64_Ehdr));
	plan_range(p, header.e_phoff, segments * header.e_phentsize);
	plan_range(p, header.e_shoff, sections * header.e_shentsize);

	if (dwarf_size(elf) > DWARF_MAX || p->names_only)
		uses &= ~(unsigned)PTK_SECTION_DWARF;
	while (ptk_section_next(elf, &s))
		if (s.use & uses)
			plan_range(p, s.header.sh_offset, s.header.sh_size);
}

/* With no section headers, the tables are somewhere in the segments. */
static void plan_segments(struct plan *p, Elf *elf)
{
	bool sectioned = elf_nextscn(elf, NULL) != NULL;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD &&
		    ((segment.p_flags & PF_X && !p->names_only) || !sectioned))
			plan_range(p, segment.p_offset, segment.p_filesz);
}

/* Returns whether this is the first module with such content, or the first to
 * store more of it than its names. */
static bool claim(struct ptk_embedder *e, const struct plan *p)
{
	const struct ptk_module_desc *desc = &p->desc;
	struct ptk_buf key = { 0 };
	bool added, *whole;

	ptk_buf_le(&key, desc->kind, 1);
	ptk_buf_le(&key, desc->size, 8);
	ptk_buf_le(&key, desc->hash, 8);
	ptk_buf_add(&key, desc->build_id.bytes, desc->build_id.size);
	if (p->memory && desc->kind != PTK_MODULE_JIT)
		ptk_buf_text(&key, desc->path);
	if (desc->kind == PTK_MODULE_SYMBOLS)
		ptk_buf_le(&key, (uint32_t)p->pid, 4);
	whole = ptk_table_put(&e->written, key.data, key.len, sizeof(*whole),
			      &added);
	ptk_buf_free(&key);
	added |= !*whole && !p->names_only;
	*whole |= !p->names_only;
	return added;
}

/* Returns 1 if the file has shrunk or cannot be read. */
static int write_range(struct ptk_embedder *e, const struct plan *p,
		       struct range range, uint32_t stream,
		       struct ptk_error *err)
{
	for (uint64_t at = range.start; at < range.end; at += PIECE_SIZE) {
		size_t size = PTK_MIN(range.end - at, PIECE_SIZE);
		struct ptk_chunk chunk = ptk_chunk_of(
			PTK_CHUNK_MODULE_DATA,
			p->memory ? p->memory + at : e->piece, size);

		if (!p->memory &&
		    ptk_file_pread(p->fd, e->piece, size, at) != (ssize_t)size)
			return 1;
		chunk.stream = stream;
		chunk.position = at;
		if (ptk_writer_put(e->writer, &chunk, err) < 0)
			return -1;
	}
	return 0;
}

/* Writes the module, and frees the plan's ranges. */
static int write_plan(struct ptk_embedder *e, struct plan *p,
		      struct ptk_error *err)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	int rc;

	merge_ranges(p);
	p->desc.stored = 0;
	for (size_t i = 0; i < p->ranges.count; i++)
		p->desc.stored += p->ranges.at[i].end - p->ranges.at[i].start;
	ptk_module_desc_put(&payload, &p->desc);
	chunk = ptk_chunk_of(PTK_CHUNK_MODULE, payload.data, payload.len);
	chunk.stream = ptk_writer_module_number(e->writer);
	chunk.pid = p->pid;
	rc = ptk_writer_put(e->writer, &chunk, err);
	for (size_t i = 0; !rc && i < p->ranges.count; i++)
		rc = write_range(e, p, p->ranges.at[i], chunk.stream, err);
	if (rc > 0)
		e->warn("%s: the file changed while it was being embedded; "
			"its copy is incomplete",
			p->desc.path);
	ptk_buf_free(&payload);
	free(p->ranges.at);
	return rc < 0 ? -1 : 0;
}

/* The embedding of the files that one module's DWARF refers to. */
struct linked_files {
	struct ptk_embedder *e;
	const struct ptk_module_desc *owner;
	uint64_t room; /* what is left of DWARF_MAX */
	int rc;
	struct ptk_error *err;
};

/* Returns whether the file was found. */
static bool embed_linked(struct linked_files *l, const struct ptk_link *link)
{
	struct ptk_found found =
		ptk_find_linked(&l->e->search, l->owner->path, link);
	struct ptk_build_id owner = ptk_build_id_trim(&l->owner->build_id);
	Elf *elf = found.fd < 0 ? NULL : ptk_elf_of_fd(found.fd);
	struct plan p = { .desc = { .kind = PTK_MODULE_DEBUG,
				    .build_id = ptk_link_build_id(&owner) },
			  .pid = -1,
			  .fd = found.fd };
	char *path = ptk_link_path(link);
	uint64_t size = dwarf_size(elf);
	bool exists = elf;
	struct stat st;

	if (size > l->room) {
		l->room = 0;
	} else if (elf && !l->rc && strlen(path) <= PTK_PATH_MAX &&
		   fstat(found.fd, &st) == 0) {
		l->room -= size;
		p.desc.path = path;
		p.desc.size = (uint64_t)st.st_size;
		plan_sections(&p, elf, PTK_SECTION_NAMES | PTK_SECTION_DWARF);
		l->rc = write_plan(l->e, &p, l->err);
	}
	free(path);
	elf_end(elf);
	ptk_found_close(&found);
	return exists;
}

/* Only libdw can list the .dwo files. A build without it is for machines that
 * run programs, and those files stay where programs are compiled. */
static void embed_split_units(struct linked_files *l, Elf *elf)
{
#ifndef CAPTURE_ONLY
	struct ptk_dwarf_file file;
	struct ptk_link link;
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	ptk_dwarf_file_read(&file, elf, false);
	ptk_dwarf_file_begin(&file);
	while (file.dwarf && l->room &&
	       dwarf_get_units(file.dwarf, unit, &unit, NULL, NULL, &die,
			       NULL) == 0)
		if (die.addr && ptk_dwarf_split_link(&die, &link))
			embed_linked(l, &link);
	ptk_dwarf_file_clear(&file);
#else
	(void)l;
	(void)elf;
#endif
}

/* elf is the module's file or its debug file, whose DWARF was just stored. */
static int embed_linked_files(struct ptk_embedder *e,
			      const struct ptk_module_desc *owner, Elf *elf,
			      struct ptk_error *err)
{
	struct linked_files l = { e, owner, DWARF_MAX, 0, err };
	struct ptk_section s;
	struct ptk_link link;

	if (!ptk_elf_has_dwarf(elf) || dwarf_size(elf) > DWARF_MAX)
		return 0;
	if (ptk_link_to_common(elf, &link))
		embed_linked(&l, &link);
	link = (struct ptk_link){ .kind = PTK_LINK_PACKAGE };
	/* Split units keep their addresses in this section. */
	if ((ptk_section_find(elf, ".debug_addr", &s) ||
	     ptk_section_find(elf, ".zdebug_addr", &s)) &&
	    !embed_linked(&l, &link))
		embed_split_units(&l, elf);
	return l.rc;
}

/* Embeds the symbols of the separate debug file, and its DWARF unless it is the
 * distribution's. That is large and can be installed again, while a user's own
 * is overwritten by the next build. */
static int embed_debug_file(struct ptk_embedder *e, const struct plan *file,
			    Elf *elf, struct ptk_error *err)
{
	struct ptk_found found;
	struct plan p = { .desc = file->desc,
			  .pid = -1,
			  .names_only = file->names_only };
	unsigned uses = PTK_SECTION_NAMES;
	Elf *debug = NULL;
	struct stat st;
	int rc = 0;

	if (ptk_elf_has_symtab(elf) && ptk_elf_has_dwarf(elf))
		return 0;
	found = ptk_find_debug(&e->search, &file->desc, elf);
	if (found.fd >= 0 && fstat(found.fd, &st) == 0 &&
	    (debug = ptk_elf_of_fd(found.fd))) {
		p.fd = found.fd;
		p.desc.kind = PTK_MODULE_DEBUG;
		p.desc.size = (uint64_t)st.st_size;
		p.desc.hash = p.desc.inode = 0;
		if (!p.names_only &&
		    strstr(found.path, PTK_SYSTEM_DEBUG_DIR) != found.path)
			uses |= PTK_SECTION_DWARF;
		if (claim(e, &p)) {
			plan_sections(&p, debug, uses);
			rc = write_plan(e, &p, err);
			if (!rc && uses & PTK_SECTION_DWARF)
				rc = embed_linked_files(e, &file->desc, debug,
							err);
		}
	}
	elf_end(debug);
	ptk_found_close(&found);
	return rc;
}

static bool identify(int fd, Elf *elf, struct ptk_module_desc *desc)
{
	bool has_id = ptk_build_id_of_elf(elf, &desc->build_id);

	errno = EFBIG;
	if (desc->size > PTK_MODULE_SIZE_MAX)
		return false;
	if (has_id && desc->size > HASHED_MAX)
		return true;
	if (!ptk_hash_file(fd, &desc->hash))
		return false;
	if (!has_id)
		desc->build_id = ptk_build_id_of_hash(desc->hash);
	return true;
}

static int embed_new_file(struct ptk_embedder *e, struct plan *p,
			  struct ptk_error *err)
{
	Elf *elf = ptk_elf_of_fd(p->fd);
	bool with_data;
	int rc = 0;

	if (!identify(p->fd, elf, &p->desc)) {
		e->warn("%s: cannot be embedded: %s", p->desc.path,
			strerror(errno));
		goto done;
	}
	with_data = !e->identity_only && claim(e, p);
	if (with_data && elf) {
		plan_sections(p, elf, ~0U);
		plan_segments(p, elf);
	} else if (with_data && !p->names_only && p->desc.size <= FOREIGN_MAX) {
		plan_range(p, 0, p->desc.size);
	}
	rc = write_plan(e, p, err);
	if (!rc && with_data && elf && !p->names_only)
		rc = embed_linked_files(e, &p->desc, elf, err);
	if (!rc && with_data && elf)
		rc = embed_debug_file(e, p, elf, err);
done:
	elf_end(elf);
	return rc;
}

/* Returns where the file's id is kept; *added says that it is new. */
static struct ptk_build_id *remember(struct ptk_embedder *e,
				     const struct stat *st, const char *path,
				     bool *added)
{
	struct ptk_buf key = { 0 };
	struct ptk_build_id *id;

	ptk_buf_le(&key, st->st_dev, 8);
	ptk_buf_le(&key, st->st_ino, 8);
	ptk_buf_le(&key, (uint64_t)st->st_size, 8);
	ptk_buf_add(&key, &st->st_mtim, sizeof(st->st_mtim));
	ptk_buf_add(&key, &st->st_ctim, sizeof(st->st_ctim));
	ptk_buf_text(&key, path);
	id = ptk_table_put(&e->files, key.data, key.len, sizeof(*id), added);
	ptk_buf_free(&key);
	return id;
}

static int embed_file(struct ptk_embedder *e, int fd, const char *path,
		      bool names_only, struct ptk_build_id *id,
		      struct ptk_error *err)
{
	struct plan p = { .desc = { .kind = PTK_MODULE_FILE, .path = path },
			  .pid = -1,
			  .fd = fd,
			  .names_only = names_only };
	struct ptk_build_id *stored_id;
	struct stat st;
	bool added;
	int rc = 0;

	if (id)
		*id = (struct ptk_build_id){ 0 };
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode)) {
		e->warn("%s: cannot be embedded: not a regular file", path);
		return 0;
	}
	stored_id = remember(e, &st, path, &added);
	if (added) {
		p.desc.size = (uint64_t)st.st_size;
		p.desc.inode = e->omit_inodes ? 0 : st.st_ino;
		rc = embed_new_file(e, &p, err);
		*stored_id = p.desc.build_id;
	}
	if (id)
		*id = *stored_id;
	return rc;
}

int ptk_embed_file(struct ptk_embedder *e, int fd, const char *path,
		   struct ptk_build_id *id, struct ptk_error *err)
{
	return embed_file(e, fd, path, false, id, err);
}

int ptk_embed_names(struct ptk_embedder *e, int fd, const char *path,
		    struct ptk_build_id *id, struct ptk_error *err)
{
	return embed_file(e, fd, path, true, id, err);
}

int ptk_embed_bytes(struct ptk_embedder *e, struct ptk_module_desc *desc,
		    int32_t pid, const void *data, struct ptk_error *err)
{
	struct plan p = { .pid = pid, .fd = -1, .memory = data };

	desc->hash = ptk_hash(data, desc->size);
	if (!desc->build_id.size && desc->kind == PTK_MODULE_FILE)
		ptk_build_id_of_memory(data, desc->size, &desc->build_id);
	if (!desc->build_id.size)
		desc->build_id = ptk_build_id_of_hash(desc->hash);
	p.desc = *desc;
	if (!claim(e, &p))
		return 0;
	plan_range(&p, 0, desc->size);
	return write_plan(e, &p, err);
}

void ptk_embedder_as_copies(struct ptk_embedder *e,
			    const struct ptk_search *search)
{
	e->search = *search;
	e->search.servers = NULL;
	e->omit_inodes = true;
}
