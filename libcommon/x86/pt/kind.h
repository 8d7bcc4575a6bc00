/* kind.h - the kinds of branch, as the "what" column names them. */
#ifndef PTK_X86_PT_KIND_H
#define PTK_X86_PT_KIND_H

enum ptk_branch_kind {
	PTK_BRANCH_NONE, /* no branch, or one that is not taken */
	PTK_BRANCH_JCC,
	PTK_BRANCH_JMP,
	PTK_BRANCH_CALL,
	PTK_BRANCH_RET,
	PTK_BRANCH_SYSCALL,
	PTK_BRANCH_SYSRET,
	PTK_BRANCH_INT,
	PTK_BRANCH_IRET,
	PTK_BRANCH_ABORT,
	PTK_BRANCH_ENTER,
	PTK_BRANCH_KINDS,
};

static inline const char *ptk_branch_name(enum ptk_branch_kind kind)
{
	static const char *const names[PTK_BRANCH_KINDS] = {
		"-",	  "jcc", "jmp",	 "call",  "ret",   "syscall",
		"sysret", "int", "iret", "abort", "enter",
	};

	return names[kind];
}

#endif
