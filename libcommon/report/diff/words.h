/* words.h - long sequences of 32-bit words, compressed in a temporary file.
 *
 * Many are written at once, and later each is read from its start.
 */
#ifndef PTK_REPORT_DIFF_WORDS_H
#define PTK_REPORT_DIFF_WORDS_H

#include "base/alloc.h"
#include "base/buf.h"

#define PTK_WORDS_BLOCK ((size_t)1 << 14)

struct ptk_word_file;

/* All zero is empty. */
struct ptk_word_list {
	PTK_VEC(struct ptk_word_block) blocks; /* those in the file */
	PTK_VEC(uint32_t) pending;
};

/* Or NULL. */
struct ptk_word_file *ptk_word_file_open(struct ptk_error *err);
void ptk_word_file_close(struct ptk_word_file *file);
/* Returns 0, or -1 if any write or read has failed. */
int ptk_word_file_check(const struct ptk_word_file *file,
			struct ptk_error *err);

/* Moves the pending words to the file, and frees their memory. */
void ptk_words_flush(struct ptk_word_file *file, struct ptk_word_list *w);
void ptk_words_clear(struct ptk_word_list *w);

static inline void ptk_words_add(struct ptk_word_file *file,
				 struct ptk_word_list *w, uint32_t word)
{
	*PTK_PUSH(w->pending) = word;
	if (w->pending.count == PTK_WORDS_BLOCK)
		ptk_words_flush(file, w);
}

/* Reads a block of flushed words. Returns how many it has: 0 past the last
 * block, and after a failure. */
size_t ptk_words_read(struct ptk_word_file *file, const struct ptk_word_list *w,
		      size_t block, uint32_t words[PTK_WORDS_BLOCK]);

#endif
