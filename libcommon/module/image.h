/* image.h - the bytes of one module: embedded pieces, or a file on disk. */
#ifndef PTK_MODULE_IMAGE_H
#define PTK_MODULE_IMAGE_H

#include "file/source.h"
#include "module/identity.h"

#include <pthread.h>

/* Messages about damaged images, which any thread may add to. */
struct ptk_damage_log {
	pthread_mutex_t lock;
	PTK_VEC(char *) sentences;
	size_t taken;
};

/* Takes over the sentence. */
void ptk_damage_log_add(struct ptk_damage_log *log, char *sentence);

struct ptk_piece {
	uint64_t offset;
	size_t size;
	const struct ptk_kept *kept;
	uint8_t *data; /* once it was read */
	bool damaged;
};

struct ptk_image {
	struct ptk_module_desc desc;
	bool described; /* desc is set; data may arrive before that */
	int32_t pid;
	uint32_t stream;
	struct ptk_trace *trace; /* that it came from, or NULL */
	struct ptk_image *older; /* with the same key */

	pthread_mutex_t lock;
	PTK_VEC(struct ptk_piece) pieces; /* in order, and disjoint */
	uint64_t arrived; /* bytes in the pieces */
	bool damaged;
	struct ptk_damage_log *log;

	uint8_t *file; /* all of it, in place of pieces */
	struct ptk_view {
		bool tried;
		uint8_t *memory;
		Elf *elf;
	} tables, dwarf;
};

/* An image that has no pieces and no description yet. */
struct ptk_image *ptk_image_new(struct ptk_damage_log *log);
/* desc is copied. */
void ptk_image_describe(struct ptk_image *image,
			const struct ptk_module_desc *desc);
/* The whole of a file; fd is not needed afterwards. Or NULL. */
struct ptk_image *ptk_image_of_file(int fd, const char *path);
struct ptk_image *ptk_image_of_memory(const void *data, size_t size,
				      const char *path);
void ptk_image_free(struct ptk_image *image);

/* Adds the MODULE_DATA chunk that src just yielded. One that overlaps another
 * or lies outside the module is ignored. */
void ptk_image_add(struct ptk_image *image, struct ptk_source *src,
		   const struct ptk_chunk *chunk);

/* Copies bytes up to the first that is absent or damaged, and returns their
 * count. Safe in any thread, as is the next. */
size_t ptk_image_read(struct ptk_image *image, uint64_t offset, void *data,
		      size_t size);
/* Whether a read has failed because bytes that were stored are lost. */
bool ptk_image_damaged(struct ptk_image *image);

/* A handle that the image owns, as ptk_module_elf() describes; or NULL if
 * this is no ELF file or a table is damaged. image may be NULL. */
Elf *ptk_image_elf(struct ptk_image *image, bool with_dwarf);

#endif
