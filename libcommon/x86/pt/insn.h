/* insn.h - x86 instructions, as far as control flow and listings need them. */
#ifndef PTK_X86_PT_INSN_H
#define PTK_X86_PT_INSN_H

#include "base/buf.h"
#include "x86/pt/kind.h"

#define PTK_INSN_MAX 15

/* As in a MODE.Exec packet. */
enum ptk_mode {
	PTK_MODE_16,
	PTK_MODE_64,
	PTK_MODE_32,
	PTK_MODES
};

/* What it takes to know the next instruction. */
enum ptk_exit {
	PTK_EXIT_FALL, /* nothing: it follows */
	PTK_EXIT_JUMP, /* nothing: these two name their target */
	PTK_EXIT_CALL,
	PTK_EXIT_CONDITIONAL, /* a TNT bit */
	PTK_EXIT_RETURN, /* a TNT bit or a TIP */
	PTK_EXIT_INDIRECT_JUMP, /* these three: a TIP */
	PTK_EXIT_INDIRECT_CALL,
	PTK_EXIT_FAR,
};

enum ptk_insn_trait {
	PTK_INSN_PTWRITE = 1 << 0,
	PTK_INSN_MOV_CR3 = 1 << 1,
	PTK_INSN_VM_ENTRY = 1 << 2,
	/* The stack pointer gets a value from memory or from another register;
	 * or from the frame pointer. */
	PTK_INSN_LOADS_SP = 1 << 3,
	PTK_INSN_RESTORES_SP = 1 << 4,
};

struct ptk_insn {
	unsigned len;
	/* How many of its first bytes, before any displacement or immediate,
	 * decide all but the target. They are its key in the instruction cache.
	 * 0 if it cannot be cached. */
	unsigned key_len;
	enum ptk_exit exit;
	enum ptk_branch_kind kind;
	unsigned traits;
	uint64_t target; /* of a direct branch */
};

/* Sets the target of a direct branch, from the bytes after its key. */
static inline void ptk_insn_aim(struct ptk_insn *insn, enum ptk_mode mode,
				const uint8_t *bytes, uint64_t ip)
{
	const uint8_t *at = bytes + insn->key_len;
	unsigned size = insn->len - insn->key_len;
	int64_t distance;

	if (insn->exit < PTK_EXIT_JUMP || insn->exit > PTK_EXIT_CONDITIONAL)
		return;
	distance = size == 4 ? (int32_t)ptk_le(at, 4) :
		   size == 2 ? (int16_t)ptk_le(at, 2) :
			       (int8_t)*at;
	insn->target = ip + insn->len + (uint64_t)distance;
	if (mode != PTK_MODE_64)
		insn->target &= UINT32_MAX;
}

struct ptk_insn_decoder;

struct ptk_insn_decoder *ptk_insn_decoder_new(void);
void ptk_insn_decoder_free(struct ptk_insn_decoder *d);

/* Returns 1, 0 if the bytes end inside it, or -1 if they are no instruction. */
int ptk_insn_decode(const struct ptk_insn_decoder *d, enum ptk_mode mode,
		    const uint8_t *bytes, size_t size, uint64_t ip,
		    struct ptk_insn *insn);

struct ptk_listing {
	unsigned len;
	const char *mnemonic;
	char text[256]; /* Intel syntax */
};

bool ptk_insn_list(const struct ptk_insn_decoder *d, enum ptk_mode mode,
		   const uint8_t *bytes, size_t size, uint64_t ip,
		   struct ptk_listing *listing);

#endif
