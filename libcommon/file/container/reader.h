/* reader.h - the container behind a source. source.h has the contracts. */
#ifndef PTK_FILE_CONTAINER_READER_H
#define PTK_FILE_CONTAINER_READER_H

#include "file/container/index.h"

struct ptk_reader {
	struct ptk_window window;
	ZSTD_DCtx *context;
	struct ptk_index index;
	size_t next_entry;
	bool verify;

	/* What the next header should be, and where. */
	uint64_t offset, serial;
	uint32_t sidebands;
	uint32_t recording;
	bool recording_known;
	bool saw_end, done;

	/* The chunk last yielded. */
	struct ptk_chunk_frame frame;
	uint64_t frame_offset;
	struct ptk_buf payload;

	struct ptk_buf defined; /* a bit for each definition read */
	uint32_t defined_through; /* all below this one were read */
	bool withholding; /* data is skipped, since a definition was lost */
	bool needs_spares; /* sideband has been lost */
};

/* Returns 0, or -1 if the input is no container of a version that we read.
 * Either way, ptk_reader_close follows. */
int ptk_reader_open(struct ptk_reader *r, const struct ptk_input *in,
		    size_t head_size, struct ptk_error *err);
void ptk_reader_close(struct ptk_reader *r);

int ptk_reader_next(struct ptk_reader *r, struct ptk_chunk *chunk,
		    struct ptk_error *err);
int ptk_reader_load(struct ptk_reader *r, struct ptk_chunk *chunk,
		    struct ptk_error *err);

#endif
