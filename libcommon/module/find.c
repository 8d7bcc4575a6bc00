/* find.c - look on disk for a module's file and its debug file. */
#include "module/find.h"

#include "base/file.h"
#include "module/paths.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

struct hunt {
	const struct ptk_search *search;
	const struct ptk_module_desc *want;
	bool (*accepts)(const struct hunt *hunt, int fd, Elf *elf);
	bool linked; /* there is a debuglink, with this CRC */
	uint32_t crc;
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
static void consider(struct hunt *h, char *path)
{
	int fd = path && h->found.fd < 0 ? ptk_file_open_regular(path) : -1;
	Elf *elf = NULL;
	struct stat st;
	bool accepted;

	/* Files of /proc have no size, and reading some of them never ends. */
	if (fd < 0 || fstat(fd, &st) < 0 || !st.st_size ||
	    (uint64_t)st.st_size > PTK_MODULE_SIZE_MAX)
		goto done;
	elf = ptk_elf_of_fd(fd);
	accepted = h->accepts(h, fd, elf);
	if (accepted || !h->found.path) {
		free(h->found.path);
		h->found = (struct ptk_found){ accepted ? fd : -1, path };
		path = NULL;
	}
done:
	elf_end(elf);
	if (fd >= 0 && fd != h->found.fd)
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

static void consider_debug_trees(struct hunt *h, const char *suffix)
{
	const struct ptk_build_id *id = &h->want->build_id;

	consider(h, id_path(h->search->debug_dir, "", id, suffix));
	consider(h,
		 id_path(h->search->sysroot, PTK_SYSTEM_DEBUG_DIR, id, suffix));
	consider(h, id_path("", PTK_SYSTEM_DEBUG_DIR, id, suffix));
}

static void consider_in(struct hunt *h, const char *dir, const char *name)
{
	if (dir)
		consider(h, ptk_format("%s/%s", dir, name + (*name == '/')));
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

static bool is_the_file(const struct hunt *h, int fd, Elf *elf)
{
	const struct ptk_module_desc *want = h->want;
	struct ptk_build_id id;
	struct stat st;
	uint64_t hash;

	if (!want->build_id.size)
		return elf && !is_debug_only(elf);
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
	struct hunt h = { search, want, is_the_file, .found.fd = -1 };
	char *path = ptk_memdup(want->path, ptk_path_length(want->path));
	bool deleted = strlen(path) != strlen(want->path);

	if (!want->build_id.size) {
		if (*path == '/' && !deleted)
			consider_in(&h, search->sysroot ? search->sysroot : "",
				    path);
		free(path);
		return h.found;
	}
	if (*path != '[') {
		consider_in(&h, search->sysroot, path);
		consider(&h, ptk_strdup(path));
		consider_in(&h, search->sysroot, ptk_file_base_name(path));
		consider_in(&h, search->debug_dir, ptk_file_base_name(path));
	}
	for (size_t i = 0; i < PTK_COUNT(cached); i++)
		consider(&h,
			 ptk_find_in_perf_cache(&want->build_id, cached[i]));
	consider_debug_trees(&h, "");
	free(path);
	return h.found;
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

static bool is_the_debug_file(const struct hunt *h, int fd, Elf *elf)
{
	struct ptk_build_id id;
	uint32_t crc;

	if (!ptk_elf_has_symtab(elf) && !ptk_elf_has_dwarf(elf))
		return false;
	if (h->want->build_id.size && ptk_build_id_of_elf(elf, &id))
		return ptk_build_id_equal(&id, &h->want->build_id);
	return h->linked && ptk_crc_file(fd, &crc) && crc == h->crc;
}

/* The places where gdb looks, under one root. */
static void consider_link(struct hunt *h, const char *root, const char *link)
{
	const char *path = h->want->path;
	int dir = (int)(ptk_file_base_name(path) - path);

	if (!root)
		return;
	consider(h, ptk_format("%s%.*s%s", root, dir, path, link));
	consider(h, ptk_format("%s%.*s.debug/%s", root, dir, path, link));
	consider(h, ptk_format("%s" PTK_SYSTEM_DEBUG_DIR "%.*s%s", root, dir,
			       path, link));
}

struct ptk_found ptk_find_debug(const struct ptk_search *search,
				const struct ptk_module_desc *want, Elf *elf)
{
	struct hunt h = { search, want, is_the_debug_file, .found.fd = -1 };
	const char *link = ptk_elf_debuglink(elf, &h.crc);
	char *named = ptk_format("%s.debug", ptk_file_base_name(want->path));

	h.linked = link != NULL;
	consider_debug_trees(&h, ".debug");
	consider(&h, ptk_find_in_perf_cache(&want->build_id, "/debug"));
	if (link) {
		consider_in(&h, search->debug_dir, link);
		consider_link(&h, search->debug_dir, link);
		consider_link(&h, search->sysroot, link);
		consider_link(&h, "", link);
	}
	consider_in(&h, search->debug_dir, named);
	/* An unstripped build is a debug file too. */
	consider_in(&h, search->debug_dir, ptk_file_base_name(want->path));
	free(named);
	return h.found;
}
