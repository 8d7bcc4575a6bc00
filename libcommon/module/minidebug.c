/* minidebug.c - MiniDebugInfo: the symbols that Fedora and others leave in a
 * stripped file, as an ELF file packed by xz in the section .gnu_debugdata. */
#include "config.h"

#include "module/minidebug.h"

#ifdef HAVE_LZMA

#include <lzma.h>

#define INNER_MAX ((size_t)256 << 20)
#define STEP ((size_t)256 << 10)

bool ptk_minidebug_unpack(Elf *elf, struct ptk_buf *inner)
{
	struct ptk_cursor packed =
		ptk_section_cursor(elf, PTK_MINIDEBUG_SECTION);
	lzma_stream xz = LZMA_STREAM_INIT;
	lzma_ret rc;

	if (!packed.left)
		return false;
	rc = lzma_stream_decoder(&xz, INNER_MAX, 0);
	xz.next_in = packed.at;
	xz.avail_in = packed.left;
	while (rc == LZMA_OK && inner->len < INNER_MAX) {
		xz.next_out = (uint8_t *)ptk_buf_reserve(inner, STEP);
		xz.avail_out = STEP;
		rc = lzma_code(&xz, LZMA_FINISH);
		inner->len += STEP - xz.avail_out;
	}
	lzma_end(&xz);
	return rc == LZMA_STREAM_END;
}

bool ptk_minidebug_pack(struct ptk_str inner, uint8_t *section, size_t room)
{
	size_t used = 0;

	return lzma_easy_buffer_encode(LZMA_PRESET_DEFAULT, LZMA_CHECK_CRC32,
				       NULL, (const uint8_t *)inner.at,
				       inner.len, section, &used,
				       room) == LZMA_OK;
}

#else

bool ptk_minidebug_unpack(Elf *elf, struct ptk_buf *inner)
{
	(void)elf;
	(void)inner;
	return false;
}

bool ptk_minidebug_pack(struct ptk_str inner, uint8_t *section, size_t room)
{
	(void)inner;
	(void)section;
	(void)room;
	return false;
}

#endif
