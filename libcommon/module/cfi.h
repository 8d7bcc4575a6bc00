/* cfi.h - one step of DWARF unwinding, by a module's call frame information. */
#ifndef PTK_MODULE_CFI_H
#define PTK_MODULE_CFI_H

#include "module/modules.h"

/* DWARF's numbers, for x86-64; i386 has fewer. */
#define PTK_FRAME_REGISTERS 17

struct ptk_unwind_frame {
	uint64_t regs[PTK_FRAME_REGISTERS];
	uint32_t known; /* a bit for each */
	bool wide; /* x86-64, not i386 */
	struct ptk_str stack; /* a copy of memory */
	uint64_t stack_address;
};

static inline unsigned ptk_frame_sp(const struct ptk_unwind_frame *frame)
{
	return frame->wide ? 7 : 4;
}

static inline unsigned ptk_frame_ip(const struct ptk_unwind_frame *frame)
{
	return frame->wide ? 16 : 8;
}

/* A module's tables, and the rules that have been worked out from them. */
struct ptk_cfi;
struct ptk_cfi_rule;

struct ptk_cfi *ptk_cfi_new(struct ptk_module *mod);
void ptk_cfi_free(struct ptk_cfi *cfi);

/* How to leave the instruction at a file offset. Never NULL. */
const struct ptk_cfi_rule *ptk_cfi_rule(struct ptk_cfi *cfi, uint64_t offset);
/* Whether that is in a signal trampoline, whose caller made no call. */
bool ptk_cfi_is_signal(const struct ptk_cfi_rule *rule);

/* What the frame's address is counted from there. */
enum ptk_frame_base {
	PTK_BASE_UNKNOWN,
	PTK_BASE_ENTRY, /* the stack pointer, which is at the return address */
	PTK_BASE_STACK_POINTER,
	PTK_BASE_FRAME_POINTER,
	PTK_BASE_SAVED, /* RBX or an expression, in a frame that is realigned */
	PTK_BASE_SCRATCH, /* any other register, while the frame is left */
};

enum ptk_frame_base ptk_cfi_frame_base(const struct ptk_cfi_rule *rule);

enum ptk_unwind_step {
	PTK_STEP_DONE, /* the frame is now its caller's */
	PTK_STEP_OUTERMOST,
	PTK_STEP_NO_TABLES,
	PTK_STEP_STACK_ENDED,
	PTK_STEP_BAD_FRAME,
};

enum ptk_unwind_step ptk_cfi_step(const struct ptk_cfi_rule *rule,
				  struct ptk_unwind_frame *frame);

#endif
