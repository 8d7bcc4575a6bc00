/* extract.c - the part of a module's content that a cut keeps. */
#include "edit/cut/extract.h"

#include <stdlib.h>
#include <sys/mman.h>

#define GAP_MAX ((uint64_t)64 << 10)
#define NO_INSTRUCTION 0xff /* ff ff is invalid in every mode */

void ptk_extract_init(struct ptk_extract *x, struct ptk_image *image)
{
	void *bytes;

	*x = (struct ptk_extract){ .image = image };
	if (!image || (!image->arrived && !image->file))
		return;
	bytes = mmap(NULL, image->desc.size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	x->too_large = bytes == MAP_FAILED;
	if (x->too_large)
		return;
	x->bytes = bytes;
	x->size = image->desc.size;
}

void ptk_extract_clear(struct ptk_extract *x)
{
	if (x->bytes)
		munmap(x->bytes, x->size);
	ptk_ranges_clear(&x->present);
}

uint8_t *ptk_extract_claim(struct ptk_extract *x, uint64_t offset,
			   uint64_t size)
{
	if (offset >= x->size || size > x->size - offset)
		return NULL;
	x->claimed += size;
	x->too_large |= x->claimed > PTK_EXTRACT_MAX;
	if (x->too_large)
		return NULL;
	ptk_ranges_add(&x->present, offset, size);
	return x->bytes + offset;
}

static int locate(const void *offset, const void *entry)
{
	const struct ptk_piece *piece = entry;
	uint64_t at = *(const uint64_t *)offset;

	return at < piece->offset ? -1 : at - piece->offset >= piece->size;
}

void ptk_extract_copy(struct ptk_extract *x, uint64_t offset, uint64_t size)
{
	uint64_t end = offset + PTK_MIN(size, UINT64_MAX - offset);
	const struct ptk_piece *piece, *pieces;
	size_t count;

	if (!x->bytes)
		return;
	if (x->image->file) {
		if (ptk_extract_claim(x, offset, size))
			ptk_image_read(x->image, offset, x->bytes + offset,
				       size);
		return;
	}
	pieces = x->image->pieces.at;
	count = x->image->pieces.count;
	piece = bsearch(&offset, pieces, count, sizeof(*pieces), locate);
	for (piece = piece ? piece : pieces;
	     piece < pieces + count && piece->offset < end && !x->too_large;
	     piece++) {
		uint64_t from = PTK_MAX(offset, piece->offset);
		uint64_t to = PTK_MIN(end, piece->offset + piece->size);

		if (from < to && to <= x->size)
			ptk_extract_claim(x, from,
					  ptk_image_read(x->image, from,
							 x->bytes + from,
							 to - from));
	}
}

void ptk_extract_code(struct ptk_extract *x, const struct ptk_ranges *code,
		      uint64_t start, uint64_t end)
{
	uint64_t last_end = 0;

	end = PTK_MIN(end, x->size);
	for (size_t i = ptk_ranges_after(code, start);
	     i < code->all.count && code->all.at[i].start < end; i++) {
		uint64_t from = PTK_MAX(code->all.at[i].start, start);
		uint64_t to = PTK_MIN(code->all.at[i].end, end);
		uint64_t gap = from - last_end;

		if (from >= to)
			continue;
		if (last_end && gap <= GAP_MAX &&
		    ptk_extract_claim(x, last_end, gap))
			memset(x->bytes + last_end, NO_INSTRUCTION, gap);
		ptk_extract_copy(x, from, to - from);
		last_end = to;
	}
}
