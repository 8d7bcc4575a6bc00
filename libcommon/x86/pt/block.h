/* block.h - decoded code: blocks, the steps through them, paths of steps. */
#ifndef PTK_X86_PT_BLOCK_H
#define PTK_X86_PT_BLOCK_H

#include "module/modules.h"
#include "x86/pt/insn.h"

/* No instruction of a block starts this far from its first. */
#define PTK_BLOCK_BYTES 1024

enum ptk_block_state {
	PTK_BLOCK_NEW,
	PTK_BLOCK_READY,
	PTK_BLOCK_NO_CODE,
	PTK_BLOCK_BAD_CODE,
};

/* Instructions in one mapping, of which only the last may branch. */
struct ptk_block {
	struct ptk_step *steps[2]; /* of a direct exit: not taken, taken */
	struct ptk_block *after; /* at the next address, once needed */
	uint64_t ip;
	struct ptk_module *module; /* with offset, the place; NULL for "?" */
	uint64_t offset;
	uint64_t target; /* of a direct exit */
	uint16_t count; /* of instructions */
	uint16_t last; /* the last one's distance from ip */
	uint8_t last_len;
	uint8_t state, mode, exit, kind, traits;
	uint32_t cache_state; /* or 0 */
};

/* The first count instructions of a block ran, and then perhaps a branch. */
struct ptk_step {
	void *user;
	uint64_t hits;
	struct ptk_block *block; /* NULL where tracing begins */
	struct ptk_block *next; /* NULL if unknown */
	uint16_t count;
	uint16_t from; /* the source's distance from the block's ip */
	uint8_t kind;
	uint8_t len; /* of the branch; 0 if the transfer is asynchronous */
	bool off; /* tracing stops here */
};

/* The steps that follow from a block and a pattern of TNT bits. */
struct ptk_path {
	void *user;
	uint32_t count; /* of instructions */
	uint32_t step_count;
	struct ptk_step *steps[];
};

#endif
