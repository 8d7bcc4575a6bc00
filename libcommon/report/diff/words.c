/* words.c - long sequences of 32-bit words, compressed in a temporary file. */
#include "report/diff/words.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define BLOCK_BYTES (PTK_WORDS_BLOCK * sizeof(uint32_t))

struct ptk_word_block {
	uint64_t offset;
	size_t size;
};

struct ptk_word_file {
	int fd;
	int error; /* errno of the first failure */
	uint64_t size;
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
	char packed[ZSTD_COMPRESSBOUND(BLOCK_BYTES)];
};

static int fail(int code, struct ptk_error *err)
{
	return ptk_error_set(err,
			     "%s: cannot keep the two runs' branches there "
			     "(%s); set TMPDIR",
			     ptk_file_temporary_dir(), strerror(code));
}

struct ptk_word_file *ptk_word_file_open(struct ptk_error *err)
{
	int fd = ptk_file_open_temporary();
	struct ptk_word_file *file;

	if (fd < 0) {
		fail(errno, err);
		return NULL;
	}
	file = PTK_NEW(struct ptk_word_file);
	file->fd = fd;
	file->compressor = ZSTD_createCCtx();
	file->decompressor = ZSTD_createDCtx();
	if (!file->compressor || !file->decompressor)
		ptk_out_of_memory();
	return file;
}

void ptk_word_file_close(struct ptk_word_file *file)
{
	if (!file)
		return;
	close(file->fd);
	ZSTD_freeCCtx(file->compressor);
	ZSTD_freeDCtx(file->decompressor);
	free(file);
}

int ptk_word_file_check(const struct ptk_word_file *file, struct ptk_error *err)
{
	return file->error ? fail(file->error, err) : 0;
}

static void write_block(struct ptk_word_file *file, struct ptk_word_list *w)
{
	size_t size = ZSTD_compressCCtx(file->compressor, file->packed,
					sizeof(file->packed), w->pending.at,
					w->pending.count * sizeof(uint32_t), 1);

	if (ZSTD_isError(size))
		ptk_out_of_memory();
	if (ptk_file_write(file->fd, file->packed, size) < 0)
		file->error = errno;
	*PTK_PUSH(w->blocks) = (struct ptk_word_block){ file->size, size };
	file->size += size;
}

void ptk_words_flush(struct ptk_word_file *file, struct ptk_word_list *w)
{
	if (w->pending.count && !file->error)
		write_block(file, w);
	free(w->pending.at);
	w->pending.at = NULL;
	w->pending.count = w->pending.room = 0;
}

void ptk_words_clear(struct ptk_word_list *w)
{
	free(w->blocks.at);
	free(w->pending.at);
	*w = (struct ptk_word_list){ 0 };
}

size_t ptk_words_read(struct ptk_word_file *file, const struct ptk_word_list *w,
		      size_t block, uint32_t words[PTK_WORDS_BLOCK])
{
	struct ptk_word_block b;
	size_t size;

	if (block >= w->blocks.count || file->error)
		return 0;
	b = w->blocks.at[block];
	if (ptk_file_pread(file->fd, file->packed, b.size, b.offset) < 0) {
		file->error = errno;
		return 0;
	}
	size = ZSTD_decompressDCtx(file->decompressor, words, BLOCK_BYTES,
				   file->packed, b.size);
	if (ZSTD_isError(size)) {
		file->error = EIO;
		return 0;
	}
	return size / sizeof(uint32_t);
}
