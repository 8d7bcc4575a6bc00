/* pipe-cache.c - keep the modules of a piped recording where filters can read
 * them.
 */
#include "module/pipe-cache.h"

#include "base/file.h"
#include "base/table.h"
#include "file/container/writer.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_LIMIT ((uint64_t)1 << 30)
#define PREFIX "module-"

struct ptk_cache {
	ptk_warn_fn *warn;
	char *dir;
	uint64_t limit;
	uint64_t total; /* of all files, when last counted, and ours since */
	struct ptk_table in_use; /* names that this run has given out */
	bool counted;
	struct ptk_buf piece;
};

struct ptk_cache *ptk_cache_new(ptk_warn_fn *warn)
{
	struct ptk_cache *cache = PTK_NEW(struct ptk_cache);
	const char *size = getenv("PTK_CACHE_SIZE");

	cache->warn = warn;
	if (!size || !ptk_parse_size(ptk_str_of(size), &cache->limit))
		cache->limit = DEFAULT_LIMIT;
	return cache;
}

void ptk_cache_free(struct ptk_cache *cache)
{
	if (!cache)
		return;
	ptk_table_clear(&cache->in_use);
	ptk_buf_free(&cache->piece);
	free(cache->dir);
	free(cache);
}

/* Takes one chunk of the container that is being made. Returns 0 or -1. */
typedef int sink_fn(void *state, const struct ptk_chunk *chunk,
		    struct ptk_error *err);

/* A damaged piece is left out; desc.stored then tells the reader so. */
static int put_chunks_of_image(struct ptk_cache *cache, struct ptk_image *image,
			       uint32_t stream, sink_fn *sink, void *state,
			       struct ptk_error *err)
{
	struct ptk_module_desc desc = image->desc;
	struct ptk_chunk chunk;

	desc.inode = 0;
	cache->piece.len = 0;
	ptk_module_desc_put(&cache->piece, &desc);
	chunk = ptk_chunk_of(PTK_CHUNK_MODULE, cache->piece.data,
			     cache->piece.len);
	chunk.stream = stream;
	chunk.pid = image->pid;
	if (sink(state, &chunk, err) < 0)
		return -1;
	cache->piece.len = 0;
	for (size_t i = 0; i < image->pieces.count; i++) {
		const struct ptk_piece *piece = &image->pieces.at[i];
		char *data = ptk_buf_reserve(&cache->piece, piece->size);

		chunk = ptk_chunk_of(PTK_CHUNK_MODULE_DATA, data, piece->size);
		chunk.stream = stream;
		chunk.position = piece->offset;
		if (ptk_image_read(image, piece->offset, data, piece->size) ==
			    piece->size &&
		    sink(state, &chunk, err) < 0)
			return -1;
	}
	return 0;
}

static int put_chunks_of(struct ptk_cache *cache,
			 struct ptk_image *const *images, size_t count,
			 sink_fn *sink, void *state, struct ptk_error *err)
{
	for (size_t i = 0; i < count; i++)
		if (put_chunks_of_image(cache, images[i], (uint32_t)i, sink,
					state, err) < 0)
			return -1;
	return 0;
}

static int hash_chunk(void *state, const struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	uint64_t *hash = state;
	uint64_t words[] = { *hash, chunk->type, (uint32_t)chunk->pid,
			     chunk->position,
			     ptk_hash(chunk->data, chunk->size) };

	(void)err;
	*hash = ptk_hash(words, sizeof(words));
	return 0;
}

static int write_chunk(void *writer, const struct ptk_chunk *chunk,
		       struct ptk_error *err)
{
	return ptk_writer_put(writer, chunk, err);
}

static bool holds(const char *path, uint64_t hash)
{
	struct ptk_error err;
	struct ptk_source *src = NULL;
	struct ptk_chunk chunk;
	uint64_t found = 0;
	struct stat st;
	int rc = -1;

	if (lstat(path, &st) == 0 && S_ISREG(st.st_mode))
		src = ptk_source_open(path, &err);
	while (src && (rc = ptk_source_next(src, &chunk, &err)) > 0 &&
	       ptk_source_load(src, &chunk, &err) == 0)
		if (chunk.type != PTK_CHUNK_WATERMARK)
			hash_chunk(&found, &chunk, &err);
	ptk_source_close(src);
	return !rc && found == hash;
}

/* Another decoder may be writing the same file, and a filter reading it. */
static int write_file(struct ptk_cache *cache, const char *path,
		      struct ptk_image *const *images, size_t count,
		      struct ptk_error *err)
{
	char *draft = ptk_format("%s.XXXXXX", path);
	int fd = mkostemp(draft, O_CLOEXEC), rc = -1;
	struct ptk_writer *w = NULL;

	if (fd < 0)
		ptk_error_sys(err, "%s: cannot write there", cache->dir);
	else
		w = ptk_writer_open(fd, path, 0, err);
	if (w &&
	    put_chunks_of(cache, images, count, write_chunk, w, err) == 0 &&
	    ptk_writer_finish(w, err) == 0) {
		cache->total += ptk_writer_size(w);
		rc = rename(draft, path) < 0 ? ptk_error_sys(err, "%s", path) :
					       0;
	}
	ptk_writer_close(w);
	if (rc < 0 && fd >= 0)
		unlink(draft);
	free(draft);
	return rc;
}

struct entry {
	char name[64];
	uint64_t size;
	struct timespec used;
};

static int by_last_use(const void *a, const void *b)
{
	const struct timespec *x = &((const struct entry *)a)->used;
	const struct timespec *y = &((const struct entry *)b)->used;

	return x->tv_sec != y->tv_sec ? PTK_ORDER(x->tv_sec, y->tv_sec) :
					PTK_ORDER(x->tv_nsec, y->tv_nsec);
}

static void evict(struct ptk_cache *cache)
{
	PTK_VEC(struct entry) spare = { 0 };
	DIR *dir = opendir(cache->dir);
	struct dirent *file;
	struct stat st;

	if (!dir)
		return;
	cache->total = 0;
	cache->counted = true;
	while ((file = readdir(dir))) {
		size_t len = strlen(file->d_name);
		struct entry entry = { 0 };

		if (strncmp(file->d_name, PREFIX, strlen(PREFIX)) != 0 ||
		    len >= sizeof(entry.name) ||
		    fstatat(dirfd(dir), file->d_name, &st,
			    AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		memcpy(entry.name, file->d_name, len);
		entry.size = (uint64_t)st.st_size;
		entry.used = st.st_mtim;
		cache->total += entry.size;
		if (!ptk_table_get(&cache->in_use, entry.name, len))
			*PTK_PUSH(spare) = entry;
	}
	PTK_SORT(spare, by_last_use);
	for (size_t i = 0; i < spare.count && cache->total > cache->limit; i++)
		if (unlinkat(dirfd(dir), spare.at[i].name, 0) == 0)
			cache->total -= spare.at[i].size;
	free(spare.at);
	closedir(dir);
}

static char *save(struct ptk_cache *cache, struct ptk_image *const *images,
		  size_t count, struct ptk_error *err)
{
	uint64_t hash = 0;
	const char *name;
	char *path;

	if (!cache->dir && !(cache->dir = ptk_file_cache_dir(err)))
		return NULL;
	if (cache->total > cache->limit) {
		ptk_error_set(err,
			      "%s: this recording's modules fill the cache; "
			      "raise PTK_CACHE_SIZE",
			      cache->dir);
		return NULL;
	}
	put_chunks_of(cache, images, count, hash_chunk, &hash, err);
	path = ptk_format("%s/" PREFIX "%016" PRIx64 ".ptk", cache->dir, hash);
	name = ptk_file_base_name(path);
	ptk_table_put(&cache->in_use, name, strlen(name), 1, NULL);
	if (holds(path, hash)) {
		utimensat(AT_FDCWD, path, NULL, 0);
		return path;
	}
	if (write_file(cache, path, images, count, err) < 0) {
		free(path);
		return NULL;
	}
	if (!cache->counted || cache->total > cache->limit)
		evict(cache);
	return path;
}

char *ptk_cache_save(struct ptk_cache *cache, struct ptk_image *const *images,
		     size_t count)
{
	struct ptk_error err = { 0 };
	char *path = save(cache, images, count, &err);

	if (!path && cache->warn) {
		cache->warn("cannot pass embedded modules on to filters: %s",
			    err.text);
		cache->warn = NULL;
	}
	return path;
}
