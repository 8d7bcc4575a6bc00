/* pipe-cache.h - keep the modules of a piped recording where filters can read
 * them.
 *
 * Each file is a container named by a hash of what it holds; nothing from a
 * trace gets into a path. The least recently used go when the files add up to
 * more than $PTK_CACHE_SIZE, or 1 GiB.
 */
#ifndef PTK_MODULE_PIPE_CACHE_H
#define PTK_MODULE_PIPE_CACHE_H

#include "module/image.h"

struct ptk_cache;

/* warn may be NULL. */
struct ptk_cache *ptk_cache_new(ptk_warn_fn *warn);
void ptk_cache_free(struct ptk_cache *cache);

/* Returns the path, to be freed, of a container with these embedded images;
 * or NULL, the first time with a warning. */
char *ptk_cache_save(struct ptk_cache *cache, struct ptk_image *const *images,
		     size_t count);

#endif
