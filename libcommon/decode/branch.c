/* branch.c - what a step's branch is, and what it means for calls. */
#include "decode/branch.h"

#include "module/function.h"
#include "module/library-calls.h"

#include <gelf.h>

struct ptk_branch ptk_branch_of(const struct ptk_step *step)
{
	return (struct ptk_branch){ ptk_block_place(step->block, step->from),
				    ptk_block_place(step->next, 0), step->kind,
				    step->len, step->off };
}

void ptk_branch_record(const struct ptk_branch *b,
		       const struct ptk_stamp *stamp,
		       struct ptk_trace_record *rec)
{
	ptk_record_start(rec, PTK_RECORD_BRANCH, stamp,
			 ptk_branch_name(b->kind));
	rec->ip = b->from;
	rec->target = b->to;
	if (b->kind == PTK_BRANCH_CALL)
		ptk_tag_dec(rec, "len", b->len);
	if (b->off)
		ptk_tag_text(rec, "trace", "off");
}

/* Finds the block's last load of the stack pointer, unless the frame pointer
 * replaces that value again. */
static bool find_stack_load(const struct ptk_block *b, uint64_t *offset)
{
	struct ptk_insn_decoder *decoder = ptk_insn_decoder_new();
	uint8_t bytes[PTK_BLOCK_BYTES + PTK_INSN_MAX];
	size_t size = ptk_module_read(b->module, b->offset, bytes,
				      (size_t)b->last + b->last_len);
	struct ptk_insn insn;
	bool found = false;

	for (size_t at = 0; ptk_insn_decode(decoder, b->mode, bytes + at,
					    size - at, 0, &insn) > 0;
	     at += insn.len) {
		if (insn.traits & PTK_INSN_LOADS_SP)
			*offset = b->offset + at;
		if (insn.traits & (PTK_INSN_LOADS_SP | PTK_INSN_RESTORES_SP))
			found = insn.traits & PTK_INSN_LOADS_SP;
	}
	ptk_insn_decoder_free(decoder);
	return found;
}

/* Compiled code also loads the stack pointer, to free what alloca() took or to
 * undo an alignment. Its frame is then found through another register. The
 * kernel and JIT runtimes have too many ways of their own to be judged. */
bool ptk_step_leaves_stack(const struct ptk_step *step)
{
	const struct ptk_block *b = step->block;
	enum ptk_frame_base base;
	uint64_t offset;

	if (!b || !(b->traits & PTK_INSN_LOADS_SP) || !b->module ||
	    ptk_module_class(b->module) != PTK_CLASS_FILE ||
	    !find_stack_load(b, &offset))
		return false;
	base = ptk_cfi_frame_base(
		ptk_cfi_rule(ptk_module_cfi(b->module), offset));
	if (base == PTK_BASE_FRAME_POINTER)
		return b->exit == PTK_EXIT_RETURN ||
		       b->exit == PTK_EXIT_INDIRECT_JUMP;
	return base != PTK_BASE_SAVED;
}

static bool is_indirect_jump(const struct ptk_step *step)
{
	return step->kind == PTK_BRANCH_JMP &&
	       step->block->exit != PTK_EXIT_JUMP;
}

bool ptk_step_can_switch(const struct ptk_step *step)
{
	return step->kind == PTK_BRANCH_CALL || step->kind == PTK_BRANCH_RET ||
	       is_indirect_jump(step);
}

/* A program starts at its file's entry point, and a thread where clone()
 * compares the result of its system call with zero. */
bool ptk_step_starts_thread(const struct ptk_step *step)
{
	static const struct ptk_str after_clone[] = {
		{ "\x0f\x05\x85\xc0", 4 }, /* test %eax,%eax */
		{ "\x0f\x05\x48\x85\xc0", 5 }, /* test %rax,%rax */
		{ "\x0f\x05\x48\x83\xf8\x00", 6 }, /* cmp $0,%rax */
	};
	const struct ptk_block *b = step->next;
	char code[6] = { 0 };
	uint64_t entry;
	GElf_Ehdr file;

	if (step->kind != PTK_BRANCH_ENTER || !b || !b->module ||
	    ptk_module_class(b->module) != PTK_CLASS_FILE)
		return false;
	ptk_module_read(b->module, b->offset - PTK_SYSCALL_LENGTH, code,
			sizeof(code));
	for (size_t i = 0; i < PTK_COUNT(after_clone); i++)
		if (memcmp(code, after_clone[i].at, after_clone[i].len) == 0)
			return true;
	return gelf_getehdr(ptk_module_elf(b->module), &file) &&
	       ptk_module_to_offset(b->module, file.e_entry, &entry) &&
	       b->offset == entry;
}

static const struct ptk_symbol *function_at(int32_t pid,
					    const struct ptk_place *p)
{
	return p->module ? ptk_module_function(p->module, pid, p->offset) :
			   NULL;
}

static const struct ptk_symbol *symbol_at(int32_t pid,
					  const struct ptk_place *p)
{
	return ptk_symtab_at(ptk_module_own_symtab(p->module, pid), p->offset);
}

static uint64_t address_of(const struct ptk_symbol *function,
			   const struct ptk_place *p)
{
	return function ? p->ip - p->offset + function->start : 0;
}

static enum ptk_into into_of(int32_t pid, const struct ptk_branch *b)
{
	static const enum ptk_into by_role[] = {
		[PTK_CODE_UNKNOWN] = PTK_INTO_UNKNOWN,
		[PTK_CODE_ENTRY] = PTK_INTO_ENTRY,
		[PTK_CODE_BODY] = PTK_INTO_BODY,
		[PTK_CODE_STUB] = PTK_INTO_STUB,
		[PTK_CODE_BINDER] = PTK_INTO_BINDER,
		[PTK_CODE_COLD] = PTK_INTO_PART,
		[PTK_CODE_RETPOLINE] = PTK_INTO_PART,
	};
	bool jump = b->kind <= PTK_BRANCH_JMP;
	enum ptk_code_role role;

	if (!b->to.module)
		return PTK_INTO_UNKNOWN;
	/* Only the loader is reached from the head of the PLT. */
	if (b->from.module && b->from.module != b->to.module &&
	    ptk_module_role(b->from.module, pid, b->from.offset, false) ==
		    PTK_CODE_BINDER)
		return PTK_INTO_BINDER;
	role = ptk_module_role(b->to.module, pid, b->to.offset, jump);
	return role == PTK_CODE_COLD && !jump ? PTK_INTO_BODY : by_role[role];
}

static bool is_named_switch(const struct ptk_symbol *function)
{
	return function &&
	       ptk_callee_role(function->name) == PTK_CALLEE_SWITCHES;
}

/* Whether the bytes before a place call setjmp, directly or through the GOT. */
static bool follows_setjmp(const struct ptk_place *p)
{
	const struct ptk_symtab *tab = ptk_module_own_symtab(p->module, -1);
	const struct ptk_symbol *callee;
	const char *name = NULL;
	uint64_t distance, address;
	uint8_t call[6];

	if (ptk_module_read(p->module, p->offset - sizeof(call), call,
			    sizeof(call)) != sizeof(call))
		return false;
	distance = (uint64_t)(int32_t)ptk_le(call + 2, 4);
	if (call[1] == 0xe8 &&
	    (callee = ptk_symtab_at(tab, p->offset + distance)))
		name = callee->name;
	else if (call[0] == 0xff && call[1] == 0x15 &&
		 ptk_module_to_address(p->module, p->offset, &address))
		name = ptk_symtab_slot(tab, address + distance);
	return ptk_callee_role(name) == PTK_CALLEE_SAVES;
}

struct ptk_transfer ptk_step_transfer(const struct ptk_run *run,
				      const struct ptk_step *step,
				      bool switches)
{
	struct ptk_branch b = ptk_branch_of(step);
	const struct ptk_symbol *from = function_at(run->stamp.pid, &b.from);
	const struct ptk_symbol *to = function_at(run->stamp.pid, &b.to);
	struct ptk_transfer t = {
		.from.ip = b.from.ip,
		.to.ip = b.to.ip,
		.from_function = address_of(from, &b.from),
		.to_function = address_of(to, &b.to),
		.kind = b.kind,
		.len = b.len,
		.off = b.off,
		.switches = switches,
		.other_module = b.to.module && b.from.module != b.to.module &&
				ptk_module_class(b.to.module) != PTK_CLASS_JIT,
	};

	if (ptk_transfer_stays_in_call(&t)) {
		/* One of them may be the function's cold part. */
		if (from && symbol_at(run->stamp.pid, &b.from) !=
				    symbol_at(run->stamp.pid, &b.to))
			t.into = PTK_INTO_PART;
		return t;
	}
	t.into = (uint8_t)into_of(run->stamp.pid, &b);
	/* Where its code is not traced, swapcontext is known by its name. */
	if (b.off && b.kind <= PTK_BRANCH_CALL)
		t.switches = is_named_switch(to) ||
			     (from && from->kind == PTK_SYMBOL_PLT &&
			      is_named_switch(from));
	if (!b.to.module || ptk_module_class(b.to.module) != PTK_CLASS_FILE)
		return t;
	t.after_setjmp = switches && follows_setjmp(&b.to);
	/* Reading the tables takes time, so few branches are looked up. */
	if (switches || (b.kind == PTK_BRANCH_ENTER && run->filtered) ||
	    (is_indirect_jump(step) &&
	     (t.into == PTK_INTO_BODY || t.into == PTK_INTO_PART)))
		t.catches = ptk_landing_ranges(
			ptk_module_landings(b.to.module), b.to.offset,
			&run->graph->user_arena, &t.catch_count);
	return t;
}

void ptk_transfer_tag(const struct ptk_transfer *t,
		      struct ptk_trace_record *rec)
{
	if (t->into == PTK_INTO_BINDER || t->into == PTK_INTO_PART)
		ptk_tag_text(rec, "into",
			     t->into == PTK_INTO_PART ? "part" : "binder");
	if (t->switches && !t->catch_count)
		ptk_tag_text(rec, "switch",
			     t->after_setjmp ? "longjmp" : "stack");
	ptk_tag_list(rec, "catches", PTK_TAG_RANGES, t->catches,
		     t->catch_count);
}
