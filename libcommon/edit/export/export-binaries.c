/* export-binaries.c - build-ids, paths and a build-id cache for perf. */
#include "edit/export/export-binaries.h"

#include "base/file.h"
#include "module/identity.h"
#include "module/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* perf looks for no code in a mapping that has no file. */
#define GENERATED_CODE_PATH "/[jit]"

struct identity {
	bool generated;
	bool hashed; /* its id is no build-id that perf could check */
};

/* A file gets its name only when it is whole, because perf trusts its cache. */
struct unwritten {
	char *path, *temporary;
	uint64_t size, missing;
};

static void free_unwritten(void *value)
{
	struct unwritten *file = value;

	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
	free(file);
}

void ptk_export_binaries_clear(struct ptk_export_binaries *b)
{
	ptk_table_clear(&b->by_id);
	ptk_table_clear(&b->by_path);
	ptk_map_clear(&b->unwritten, free_unwritten);
	ptk_buf_free(&b->path);
}

static int make_parents(char *path, struct ptk_error *err)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));
	     *slash = '/') {
		*slash = '\0';
		if (mkdir(path, 0700) < 0 && errno != EEXIST)
			return ptk_error_sys(err, "%s: cannot create", path);
	}
	return 0;
}

static char *cache_path(const char *directory,
			const struct ptk_module_desc *desc)
{
	struct ptk_buf path = { 0 };

	ptk_buf_printf(&path, "%s/.build-id/%02x/", directory,
		       desc->build_id.bytes[0]);
	ptk_buf_hex_bytes(&path, desc->build_id.bytes + 1,
			  desc->build_id.size - 1U);
	ptk_buf_text(&path, desc->kind == PTK_MODULE_DEBUG ? "/debug" :
			    !strcmp(desc->path, "[vdso]")  ? "/vdso" :
							     "/elf");
	ptk_buf_cstr(&path);
	return path.data;
}

/* A file that the cache has already is left as it is. */
static int begin_file(struct ptk_export_binaries *b, uint32_t number,
		      const struct ptk_module_desc *desc, struct ptk_error *err)
{
	struct unwritten *file = PTK_NEW(struct unwritten);
	int fd, rc;

	file->path = cache_path(b->directory, desc);
	file->size = desc->size;
	file->missing = desc->stored;
	if (access(file->path, F_OK) == 0 ||
	    ptk_map_get(&b->unwritten, number)) {
		free_unwritten(file);
		return 0;
	}
	ptk_map_put(&b->unwritten, number, file);
	if (make_parents(file->path, err) < 0)
		return -1;
	file->temporary = ptk_format("%s.XXXXXX", file->path);
	fd = mkostemp(file->temporary, O_CLOEXEC);
	rc = fd < 0 ? -1 : ftruncate(fd, (off_t)desc->size);
	if (rc < 0)
		ptk_error_sys(err, "%s: cannot create", file->path);
	if (fd >= 0)
		close(fd);
	return rc;
}

int ptk_export_module_data(struct ptk_export_binaries *b,
			   const struct ptk_chunk *chunk, struct ptk_error *err)
{
	struct unwritten *file = ptk_map_get(&b->unwritten, chunk->stream);
	bool ok;
	int fd;

	if (!file || chunk->position > file->size ||
	    chunk->size > file->size - chunk->position)
		return 0;
	fd = open(file->temporary, O_WRONLY | O_CLOEXEC);
	ok = fd >= 0 && lseek(fd, (off_t)chunk->position, SEEK_SET) >= 0 &&
	     ptk_file_write(fd, chunk->data, chunk->size) == 0;
	if (fd >= 0 && close(fd) < 0)
		ok = false;
	file->missing -= PTK_MIN(file->missing, chunk->size);
	if (!ok || (!file->missing && rename(file->temporary, file->path) < 0))
		return ptk_error_sys(err, "%s: cannot write", file->path);
	if (!file->missing)
		free_unwritten(ptk_map_remove(&b->unwritten, chunk->stream));
	return 0;
}

/* perf knows a file by its path, so only the first with a path can have it. */
static bool owns_path(struct ptk_export_binaries *b, const char *path,
		      const struct ptk_build_id *id, bool *first)
{
	struct ptk_build_id *owner = ptk_table_put(
		&b->by_path, path, strlen(path), sizeof(*owner), first);

	if (*first)
		*owner = *id;
	return owner->size == id->size &&
	       memcmp(owner->bytes, id->bytes, id->size) == 0;
}

int ptk_export_module(struct ptk_export_binaries *b,
		      const struct ptk_chunk *chunk, struct ptk_perf_writer *w,
		      struct ptk_error *err)
{
	struct ptk_module_desc desc;
	struct ptk_build_id hash_id;
	struct identity *known;
	bool first;

	if (!ptk_module_desc_get(chunk, &desc) || desc.build_id.size < 2 ||
	    desc.kind == PTK_MODULE_SYMBOLS)
		return 0;
	known = ptk_table_put(&b->by_id, desc.build_id.bytes,
			      desc.build_id.size, sizeof(*known), NULL);
	known->generated |= desc.kind == PTK_MODULE_JIT;
	hash_id = ptk_build_id_of_hash(desc.hash);
	known->hashed |= ptk_build_id_equal(&desc.build_id, &hash_id);
	if ((desc.kind == PTK_MODULE_FILE || desc.kind == PTK_MODULE_KERNEL) &&
	    owns_path(b, desc.path, &desc.build_id, &first) && first &&
	    (!known->hashed || b->directory))
		ptk_perf_writer_build_id(w, &desc);
	if (!b->directory || !desc.stored || desc.kind == PTK_MODULE_KERNEL ||
	    desc.size > PTK_MODULE_SIZE_MAX)
		return 0;
	return begin_file(b, chunk->stream, &desc, err);
}

static void rename_after_id(struct ptk_export_binaries *b, struct ptk_mmap *map,
			    const char *path)
{
	b->path.len = 0;
	ptk_buf_printf(&b->path, "%s#", path);
	ptk_buf_hex_bytes(&b->path, map->build_id.bytes,
			  PTK_MIN(map->build_id.size, 8));
	map->path = ptk_buf_cstr(&b->path);
}

bool ptk_export_mapping(struct ptk_export_binaries *b, struct ptk_mmap *map)
{
	const struct identity *known;
	bool first;

	if (!map->build_id.size || map->kernel)
		return false;
	known = ptk_table_get(&b->by_id, map->build_id.bytes,
			      map->build_id.size);
	if (known && known->generated) {
		b->lacks_generated_code |= !b->directory;
		rename_after_id(b, map, GENERATED_CODE_PATH);
		return true;
	}
	if (!owns_path(b, map->path, &map->build_id, &first)) {
		rename_after_id(b, map, map->path);
		return true;
	}
	if (!known || !known->hashed || b->directory)
		return false;
	map->build_id.size = 0; /* with it, perf would read no symbols */
	return true;
}
