/* find.c - look on disk for a module's file and its debug file. */
#include "module/find.h"

#include "base/file.h"
#include "module/debuginfod.h"
#include "module/paths.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* One search: paths are considered in turn until a file is accepted. */
struct finder {
	const struct ptk_search *search;
	const struct ptk_module_desc *want;
	bool (*accepts)(const struct finder *f, int fd, Elf *elf);
	bool linked; /* there is a debuglink, with this CRC */
	uint32_t crc;
	const struct ptk_extent *mapped;
	const struct ptk_link *link;
	struct ptk_found found;
};

void ptk_found_close(struct ptk_found *found)
{
	if (found->fd >= 0)
		close(found->fd);
	free(found->path);
	*found = (struct ptk_found){ .fd = -1 };
}

/* Takes over path, which may be NULL. */
static void consider(struct finder *f, char *path)
{
	int fd = path && f->found.fd < 0 ? ptk_file_open_regular(path) : -1;
	Elf *elf = NULL;
	struct stat st;
	bool accepted;

	/* Files of /proc have no size, and reading some of them never ends. */
	if (fd < 0 || fstat(fd, &st) < 0 || !st.st_size ||
	    (uint64_t)st.st_size > PTK_MODULE_SIZE_MAX)
		goto done;
	elf = ptk_elf_of_fd(fd);
	accepted = f->accepts(f, fd, elf);
	if (accepted || !f->found.path) {
		free(f->found.path);
		f->found = (struct ptk_found){ accepted ? fd : -1, path };
		path = NULL;
	}
done:
	elf_end(elf);
	if (fd >= 0 && fd != f->found.fd)
		close(fd);
	free(path);
}

static char *id_path(const char *root, const char *dir,
		     const struct ptk_build_id *id, const char *suffix)
{
	struct ptk_buf path = { 0 };

	if (!root || id->size < 2)
		return NULL;
	ptk_buf_printf(&path, "%s%s/.build-id/%02x/", root, dir, id->bytes[0]);
	ptk_buf_hex_bytes(&path, id->bytes + 1, id->size - 1U);
	ptk_buf_add(&path, suffix, strlen(suffix) + 1);
	return path.data;
}

char *ptk_find_in_perf_cache(const struct ptk_build_id *id, const char *suffix)
{
	const char *dir = getenv("PERF_BUILDID_DIR");

	return dir ? id_path(dir, "", id, suffix) :
		     id_path(getenv("HOME"), "/.debug", id, suffix);
}

static void consider_debug_trees(struct finder *f, const char *suffix)
{
	const struct ptk_build_id *id = &f->want->build_id;

	consider(f, id_path(f->search->debug_dir, "", id, suffix));
	consider(f,
		 id_path(f->search->sysroot, PTK_SYSTEM_DEBUG_DIR, id, suffix));
	consider(f, id_path("", PTK_SYSTEM_DEBUG_DIR, id, suffix));
}

static void consider_in(struct finder *f, const char *dir, const char *name)
{
	if (dir)
		consider(f, ptk_format("%s/%s", dir, name + (*name == '/')));
}

static void consider_servers(struct finder *f, bool debug_file)
{
	if (f->found.fd < 0)
		consider(f,
			 ptk_debuginfod_fetch(f->search->servers,
					      &f->want->build_id, debug_file));
}

/* A debug file has the build-id too, but no code, and offsets of its own. */
static bool is_debug_only(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn));)
		if (gelf_getshdr(scn, &header) &&
		    header.sh_flags & SHF_EXECINSTR)
			return header.sh_type == SHT_NOBITS;
	return false;
}

static bool is_the_file(const struct finder *f, int fd, Elf *elf)
{
	const struct ptk_module_desc *want = f->want;
	struct ptk_build_id id;
	struct stat st;
	uint64_t hash;

	if (fstat(fd, &st) < 0)
		return false;
	if (!ptk_build_id_of_elf(elf, &id)) {
		if (want->build_id.size != sizeof(hash) ||
		    (want->size && want->size != (uint64_t)st.st_size) ||
		    !ptk_hash_file(fd, &hash))
			return false;
		id = ptk_build_id_of_hash(hash);
		return ptk_build_id_equal(&id, &want->build_id);
	}
	if (!ptk_build_id_equal(&id, &want->build_id) || is_debug_only(elf))
		return false;
	/* Stripping changes the size; patching the code does not. */
	return !want->hash || want->size != (uint64_t)st.st_size ||
	       (ptk_hash_file(fd, &hash) && hash == want->hash);
}

struct ptk_found ptk_find_file(const struct ptk_search *search,
			       const struct ptk_module_desc *want)
{
	static const char *const cached[] = { "/elf", "/vdso", "" };
	struct finder f = { search, want, is_the_file, .found.fd = -1 };
	char *path = ptk_memdup(want->path, ptk_path_length(want->path));

	if (*path != '[') {
		consider_in(&f, search->sysroot, path);
		consider(&f, ptk_strdup(path));
		consider_in(&f, search->sysroot, ptk_file_base_name(path));
		consider_in(&f, search->debug_dir, ptk_file_base_name(path));
	}
	for (size_t i = 0; i < PTK_COUNT(cached); i++)
		consider(&f,
			 ptk_find_in_perf_cache(&want->build_id, cached[i]));
	consider_debug_trees(&f, "");
	if (*path != '[')
		consider_servers(&f, false);
	free(path);
	return f.found;
}

static bool fits_the_mapping(const struct finder *f, int fd, Elf *elf)
{
	(void)fd;
	return elf && !is_debug_only(elf) && ptk_elf_fits(elf, f->mapped);
}

struct ptk_found ptk_find_unidentified(const struct ptk_search *search,
				       const char *path,
				       const struct ptk_extent *mapped)
{
	struct finder f = { search, NULL, fits_the_mapping, .mapped = mapped,
			    .found.fd = -1 };
	char *plain = ptk_memdup(path, ptk_path_length(path));

	/* What is now at the path of a deleted file is another file. */
	if (*path == '/' && strcmp(path, plain) == 0)
		consider_in(&f, search->sysroot ? search->sysroot : "", path);
	if (*path == '/')
		consider_in(&f, search->sysroot, ptk_file_base_name(plain));
	free(plain);
	return f.found;
}

const void *ptk_find_own_vdso(const struct ptk_build_id *id, uint64_t *size)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct ptk_build_id own;
	uint64_t extent;

	if (!vdso || vdso->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	extent = vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr);
	if (!ptk_build_id_of_memory(vdso, extent, &own) ||
	    !ptk_build_id_equal(&own, id))
		return NULL;
	*size = extent;
	return vdso;
}

static bool is_the_debug_file(const struct finder *f, int fd, Elf *elf)
{
	struct ptk_build_id id;
	uint32_t crc;

	if (!ptk_elf_has_symtab(elf) && !ptk_elf_has_dwarf(elf))
		return false;
	if (f->want->build_id.size && ptk_build_id_of_elf(elf, &id))
		return ptk_build_id_equal(&id, &f->want->build_id);
	return f->linked && ptk_crc_file(fd, &crc) && crc == f->crc;
}

/* The places where gdb looks, under one root. */
static void consider_link(struct finder *f, const char *root, const char *link)
{
	const char *path = f->want->path;
	int dir = (int)(ptk_file_base_name(path) - path);

	if (!root)
		return;
	consider(f, ptk_format("%s%.*s%s", root, dir, path, link));
	consider(f, ptk_format("%s%.*s.debug/%s", root, dir, path, link));
	consider(f, ptk_format("%s" PTK_SYSTEM_DEBUG_DIR "%.*s%s", root, dir,
			       path, link));
}

struct ptk_found ptk_find_debug(const struct ptk_search *search,
				const struct ptk_module_desc *want, Elf *elf)
{
	struct finder f = { search, want, is_the_debug_file, .found.fd = -1 };
	const char *link = ptk_elf_debuglink(elf, &f.crc);
	char *named = ptk_format("%s.debug", ptk_file_base_name(want->path));
	struct ptk_build_id own;

	f.linked = link != NULL;
	consider_debug_trees(&f, ".debug");
	consider(&f, ptk_find_in_perf_cache(&want->build_id, "/debug"));
	if (link) {
		consider_in(&f, search->debug_dir, link);
		consider_link(&f, search->debug_dir, link);
		consider_link(&f, search->sysroot, link);
		consider_link(&f, "", link);
	}
	consider_in(&f, search->debug_dir, named);
	/* An unstripped build is a debug file too. */
	consider_in(&f, search->debug_dir, ptk_file_base_name(want->path));
	/* A content hash means nothing to a server. */
	if (!elf || ptk_build_id_of_elf(elf, &own))
		consider_servers(&f, true);
	free(named);
	return f.found;
}

static bool is_the_linked_file(const struct finder *f, int fd, Elf *elf)
{
	(void)fd;
	return ptk_link_accepts(f->link, elf);
}

struct ptk_found ptk_find_linked(const struct ptk_search *search,
				 const char *path, const struct ptk_link *link)
{
	const struct ptk_module_desc want = { .build_id = link->id };
	struct finder f = { search, &want, is_the_linked_file, .link = link,
			    .found.fd = -1 };
	const char *roots[] = { search->sysroot, "" };
	int dir = (int)(ptk_file_base_name(path) - path);
	char *full = link->kind == PTK_LINK_PACKAGE ?
			     ptk_format("%.*s.dwp", (int)ptk_path_length(path),
					path) :
			     ptk_link_path(link);
	const char *base = ptk_file_base_name(full);

	consider_debug_trees(&f, ".debug");
	if (link->kind == PTK_LINK_SPLIT)
		consider_in(&f, search->debug_dir, link->name);
	consider_in(&f, search->debug_dir, base);
	consider_in(&f, search->sysroot, base);
	for (size_t i = 0; i < PTK_COUNT(roots); i++) {
		if (!roots[i])
			continue;
		if (*full == '/')
			consider_in(&f, roots[i], full);
		consider(&f, ptk_format("%s%.*s%s", roots[i], dir, path,
					*full == '/' ? base : full));
		consider(&f, ptk_format("%s" PTK_SYSTEM_DEBUG_DIR "/%s",
					roots[i], full));
		consider(&f, ptk_format("%s" PTK_SYSTEM_DEBUG_DIR "/.dwz/%s",
					roots[i], base));
	}
	consider_servers(&f, true);
	free(full);
	return f.found;
}
