/* embed.h - put modules into a container. */
#ifndef PTK_MODULE_EMBED_H
#define PTK_MODULE_EMBED_H

#include "file/container/writer.h"
#include "perf/records.h"

struct ptk_embedder;
struct ptk_search;

/* With identity_only, files get a MODULE chunk and no data; what is held in
 * memory is stored all the same, since no file has it. One thread at
 * a time may use an embedder. */
struct ptk_embedder *ptk_embedder_new(struct ptk_writer *w, bool identity_only,
				      ptk_warn_fn *warn);
void ptk_embedder_free(struct ptk_embedder *e);
/* Says that the files are copies of those that were mapped, so that their
 * inodes mean nothing; and where else to look for their debug files. */
void ptk_embedder_as_copies(struct ptk_embedder *e,
			    const struct ptk_search *search);

/* Each writes a module unless it is in the file already. Each returns 0, or
 * -1 if writing failed; a file that cannot be read is only a warning. */

/* The file open at fd, which mappings call path: its headers, code, symbols
 * and unwind tables, and the symbols of its separate debug file. Sets *id,
 * unless NULL, to what a mapping of it should carry as its build-id: the
 * file's own, or its content hash. */
int ptk_embed_file(struct ptk_embedder *e, int fd, const char *path,
		   struct ptk_build_id *id, struct ptk_error *err);

/* The same without its code and DWARF, for a file in which nothing is traced:
 * enough to name the places that branches go to. */
int ptk_embed_names(struct ptk_embedder *e, int fd, const char *path,
		    struct ptk_build_id *id, struct ptk_error *err);

/* A module held in memory: the vDSO, generated or kernel code, a list of
 * symbols. desc needs its kind, path and size. Without a build-id it gets
 * that of the ELF image, or the content hash, and that is stored in desc. */
int ptk_embed_bytes(struct ptk_embedder *e, struct ptk_module_desc *desc,
		    int32_t pid, const void *data, struct ptk_error *err);

#endif
