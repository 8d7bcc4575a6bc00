/* minidebug.h - MiniDebugInfo: the symbols that Fedora and others leave in a
 * stripped file, as an ELF file packed by xz in the section .gnu_debugdata. */
#ifndef PTK_MODULE_MINIDEBUG_H
#define PTK_MODULE_MINIDEBUG_H

#include "module/identity.h"

#define PTK_MINIDEBUG_SECTION ".gnu_debugdata"

/* Unpacks the inner file into an empty buffer. Returns false if there is none,
 * it is damaged, or ptkit was built without liblzma. */
bool ptk_minidebug_unpack(Elf *elf, struct ptk_buf *inner);

/* Packs an inner file into the room that the section has. Returns false if it
 * does not fit. */
bool ptk_minidebug_pack(struct ptk_str inner, uint8_t *section, size_t room);

#endif
