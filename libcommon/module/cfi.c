/* cfi.c - one step of DWARF unwinding, by a module's call frame information.
 *
 * libdw runs the CFI programs. That is slow, so each answer is kept as a rule
 * that the common frame needs only a few additions to apply.
 */
#include "module/cfi.h"

#include "base/table.h"
#include "module/dwarf-file.h"

#include <dwarf.h>
#include <stdlib.h>

#define STACK_DEPTH 32
#define RED_ZONE 128
/* The dynamic loader's entry code has no CFI, and is shorter than this. */
#define ENTRY_CODE_MAX 96

/* Where the caller's value of a register is. */
struct saved {
	uint8_t reg;
	int64_t offset; /* from the CFA, if there are no ops */
	const Dwarf_Op *ops;
	size_t count;
};

struct ptk_cfi_rule {
	enum ptk_unwind_step
		outcome; /* known beforehand, unless PTK_STEP_DONE */
	bool wide, signal;
	struct saved cfa; /* reg plus offset, if there are no ops */
	size_t count;
	struct saved saved[];
};

struct ptk_cfi {
	struct ptk_module *module;
	GElf_Ehdr header;
	Dwarf_CFI *eh_frame;
	struct ptk_dwarf_file debug_frame;
	bool sought_dwarf;
	struct ptk_map rules;
	struct ptk_arena arena;
};

static const struct ptk_cfi_rule no_tables = { .outcome = PTK_STEP_NO_TABLES };
static const struct ptk_cfi_rule outermost = { .outcome = PTK_STEP_OUTERMOST };
static const struct ptk_cfi_rule bad_frame = { .outcome = PTK_STEP_BAD_FRAME };

struct ptk_cfi *ptk_cfi_new(struct ptk_module *mod)
{
	struct ptk_cfi *cfi = PTK_NEW(struct ptk_cfi);
	Elf *elf = ptk_module_elf(mod);

	if (!elf || !gelf_getehdr(elf, &cfi->header) ||
	    (cfi->header.e_machine != EM_X86_64 &&
	     cfi->header.e_machine != EM_386))
		return cfi;
	cfi->module = mod;
	cfi->eh_frame = dwarf_getcfi_elf(elf);
	return cfi;
}

void ptk_cfi_free(struct ptk_cfi *cfi)
{
	if (!cfi)
		return;
	dwarf_cfi_end(cfi->eh_frame);
	ptk_dwarf_file_clear(&cfi->debug_frame);
	ptk_map_clear(&cfi->rules, NULL);
	ptk_arena_clear(&cfi->arena);
	free(cfi);
}

static bool has_debug_frame(Elf *elf)
{
	struct ptk_section s;

	return ptk_section_find(elf, ".debug_frame", &s) ||
	       ptk_section_find(elf, ".zdebug_frame", &s);
}

static Dwarf_CFI *debug_frame(struct ptk_cfi *cfi)
{
	if (!cfi->sought_dwarf) {
		Elf *elf = ptk_module_elf(cfi->module);

		if (!has_debug_frame(elf))
			elf = ptk_module_debug_elf(cfi->module);
		ptk_dwarf_file_read(&cfi->debug_frame, elf, true);
		ptk_dwarf_file_begin(&cfi->debug_frame);
		cfi->sought_dwarf = true;
	}
	return cfi->debug_frame.dwarf ? dwarf_getcfi(cfi->debug_frame.dwarf) :
					NULL;
}

static struct saved keep_ops(struct ptk_cfi *cfi, unsigned reg,
			     const Dwarf_Op *ops, size_t count)
{
	Dwarf_Op *copy = ptk_arena_alloc(&cfi->arena, count * sizeof(*ops));

	memcpy(copy, ops, count * sizeof(*ops));
	return (struct saved){ .reg = (uint8_t)reg,
			       .ops = copy,
			       .count = count };
}

static bool is_cfa_offset(const Dwarf_Op *ops, size_t count)
{
	return ops[0].atom == DW_OP_call_frame_cfa &&
	       (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst));
}

static bool is_the_cfa(const Dwarf_Op *ops, size_t count)
{
	return count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	       ops[1].atom == DW_OP_stack_value;
}

/* A register with no rule keeps its value. libdw calls those that a callee
 * may change undefined, but counts RBX among them; no CFA depends on the
 * others across a call. */
static const struct ptk_cfi_rule *compile(struct ptk_cfi *cfi,
					  Dwarf_Frame *frame)
{
	const struct ptk_unwind_frame shape = { .wide = cfi->header.e_machine ==
							EM_X86_64 };
	unsigned ip = ptk_frame_ip(&shape);
	struct saved saved[PTK_FRAME_REGISTERS];
	struct ptk_cfi_rule *rule;
	Dwarf_Op room[3], *ops;
	size_t count, total = 0;
	bool signal;

	if (dwarf_frame_info(frame, NULL, NULL, &signal) != (int)ip)
		return &bad_frame;
	for (unsigned reg = 0; reg <= ip; reg++) {
		if (dwarf_frame_register(frame, (int)reg, room, &ops, &count))
			return &bad_frame;
		if (!count && reg == ip)
			return &outermost;
		if (!count ||
		    (reg == ptk_frame_sp(&shape) && is_the_cfa(ops, count)))
			continue;
		if (is_cfa_offset(ops, count))
			saved[total++] = (struct saved){
				.reg = (uint8_t)reg,
				.offset =
					count == 2 ? (int64_t)ops[1].number : 0
			};
		else
			saved[total++] = keep_ops(cfi, reg, ops, count);
	}
	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return &bad_frame;
	rule = ptk_arena_alloc(&cfi->arena,
			       sizeof(*rule) + total * sizeof(*saved));
	*rule = (struct ptk_cfi_rule){ .wide = shape.wide,
				       .signal = signal,
				       .count = total };
	memcpy(rule->saved, saved, total * sizeof(*saved));
	if (count == 1 && ops->atom == DW_OP_bregx && ops->number <= ip)
		rule->cfa = (struct saved){ .reg = (uint8_t)ops->number,
					    .offset = (int64_t)ops->number2 };
	else
		rule->cfa = keep_ops(cfi, 0, ops, count);
	return rule;
}

static bool is_loader_entry(const struct ptk_cfi *cfi, uint64_t address)
{
	const char *name = ptk_module_name(cfi->module).at;

	return strncmp(name, "ld-", strlen("ld-")) == 0 &&
	       address - cfi->header.e_entry < ENTRY_CODE_MAX;
}

static const struct ptk_cfi_rule *work_out(struct ptk_cfi *cfi, uint64_t offset)
{
	const struct ptk_cfi_rule *rule;
	Dwarf_Frame *frame;
	uint64_t address;

	if (!cfi->module ||
	    !ptk_module_to_address(cfi->module, offset, &address))
		return &no_tables;
	/* Nothing calls the entry point, whatever its first rule says. */
	if (address == cfi->header.e_entry && cfi->header.e_type == ET_EXEC)
		return &outermost;
	if (dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) != 0 &&
	    dwarf_cfi_addrframe(debug_frame(cfi), address, &frame) != 0)
		return is_loader_entry(cfi, address) ? &outermost : &no_tables;
	rule = compile(cfi, frame);
	free(frame);
	return rule;
}

const struct ptk_cfi_rule *ptk_cfi_rule(struct ptk_cfi *cfi, uint64_t offset)
{
	const struct ptk_cfi_rule *rule = ptk_map_get(&cfi->rules, offset);

	if (!rule) {
		rule = work_out(cfi, offset);
		ptk_map_put(&cfi->rules, offset, (void *)rule);
	}
	return rule;
}

bool ptk_cfi_is_signal(const struct ptk_cfi_rule *rule)
{
	return rule->signal;
}

enum ptk_frame_base ptk_cfi_frame_base(const struct ptk_cfi_rule *rule)
{
	const unsigned bx = 3, bp = rule->wide ? 6 : 5, sp = rule->wide ? 7 : 4;

	if (rule->outcome != PTK_STEP_DONE)
		return PTK_BASE_UNKNOWN;
	if (rule->cfa.ops || rule->cfa.reg == bx)
		return PTK_BASE_SAVED;
	if (rule->cfa.reg != sp)
		return rule->cfa.reg == bp ? PTK_BASE_FRAME_POINTER :
					     PTK_BASE_SCRATCH;
	return rule->cfa.offset == (rule->wide ? 8 : 4) ?
		       PTK_BASE_ENTRY :
		       PTK_BASE_STACK_POINTER;
}

static uint64_t to_width(const struct ptk_unwind_frame *frame, uint64_t value)
{
	return frame->wide ? value : value & UINT32_MAX;
}

static enum ptk_unwind_step load(const struct ptk_unwind_frame *frame,
				 uint64_t address, uint64_t *value)
{
	uint64_t into = to_width(frame, address) - frame->stack_address;
	size_t size = frame->wide ? 8 : 4;

	if (into > frame->stack.len || frame->stack.len - into < size)
		return PTK_STEP_STACK_ENDED;
	*value = frame->wide ? ptk_le(frame->stack.at + into, 8) :
			       ptk_le(frame->stack.at + into, 4);
	return PTK_STEP_DONE;
}

/* A register becomes unknown only by being saved where the copy has ended. */
static enum ptk_unwind_step read_register(const struct ptk_unwind_frame *frame,
					  uint64_t reg, uint64_t offset,
					  uint64_t *value)
{
	if (reg >= PTK_FRAME_REGISTERS)
		return PTK_STEP_BAD_FRAME;
	*value = frame->regs[reg] + offset;
	return frame->known >> reg & 1 ? PTK_STEP_DONE : PTK_STEP_STACK_ENDED;
}

static bool combine(uint8_t atom, uint64_t *a, uint64_t b)
{
	int order = PTK_ORDER((int64_t)*a, (int64_t)b);

	switch (atom) {
	case DW_OP_plus:
		*a += b;
		return true;
	case DW_OP_minus:
		*a -= b;
		return true;
	case DW_OP_mul:
		*a *= b;
		return true;
	case DW_OP_and:
		*a &= b;
		return true;
	case DW_OP_or:
		*a |= b;
		return true;
	case DW_OP_shl:
		*a = b < 64 ? *a << b : 0;
		return true;
	case DW_OP_shr:
		*a = b < 64 ? *a >> b : 0;
		return true;
	case DW_OP_ge:
	case DW_OP_lt:
		*a = (order < 0) == (atom == DW_OP_lt);
		return true;
	case DW_OP_le:
	case DW_OP_gt:
		*a = (order > 0) == (atom == DW_OP_gt);
		return true;
	case DW_OP_eq:
	case DW_OP_ne:
		*a = (order == 0) == (atom == DW_OP_eq);
		return true;
	default:
		return false;
	}
}

struct machine {
	uint64_t stack[STACK_DEPTH];
	size_t depth;
	bool is_value; /* the result is the register, not its address */
};

/* The operations that compilers, linkers and libc use in CFI. */
static enum ptk_unwind_step execute(struct machine *m, const Dwarf_Op *op,
				    const struct ptk_unwind_frame *frame,
				    uint64_t cfa)
{
	uint64_t *next = &m->stack[m->depth];
	uint8_t atom = op->atom;

	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return read_register(frame, atom - (uint64_t)DW_OP_breg0,
				     op->number, &m->stack[m->depth++]);
	if (atom == DW_OP_bregx || atom == DW_OP_regx) {
		m->is_value = atom == DW_OP_regx;
		return read_register(frame, op->number,
				     m->is_value ? 0 : op->number2,
				     &m->stack[m->depth++]);
	}
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		m->stack[m->depth++] = atom - (uint64_t)DW_OP_lit0;
	else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		m->stack[m->depth++] = op->number;
	else if (atom == DW_OP_call_frame_cfa)
		m->stack[m->depth++] = cfa;
	else if (m->depth && atom == DW_OP_deref)
		return load(frame, next[-1], &next[-1]);
	else if (m->depth && atom == DW_OP_plus_uconst)
		next[-1] += op->number;
	else if (m->depth && atom == DW_OP_dup)
		m->stack[m->depth++] = next[-1];
	else if (atom == DW_OP_stack_value)
		m->is_value = true;
	else if ((m->depth && atom == DW_OP_drop) ||
		 (m->depth > 1 && combine(atom, &next[-2], next[-1])))
		m->depth--;
	else
		return PTK_STEP_BAD_FRAME;
	return PTK_STEP_DONE;
}

static enum ptk_unwind_step evaluate(const struct saved *s,
				     const struct ptk_unwind_frame *frame,
				     uint64_t cfa, uint64_t *result,
				     bool *is_value)
{
	struct machine m = { 0 };

	for (size_t i = 0; i < s->count; i++) {
		enum ptk_unwind_step step =
			m.depth < STACK_DEPTH ?
				execute(&m, &s->ops[i], frame, cfa) :
				PTK_STEP_BAD_FRAME;

		if (step != PTK_STEP_DONE)
			return step;
	}
	if (!m.depth)
		return PTK_STEP_BAD_FRAME;
	*result = to_width(frame, m.stack[m.depth - 1]);
	*is_value = m.is_value;
	return PTK_STEP_DONE;
}

static enum ptk_unwind_step restore(const struct saved *s,
				    const struct ptk_unwind_frame *frame,
				    uint64_t cfa, uint64_t *value)
{
	enum ptk_unwind_step step = PTK_STEP_DONE;
	bool is_value = false;

	*value = cfa + (uint64_t)s->offset;
	if (s->ops)
		step = evaluate(s, frame, cfa, value, &is_value);
	if (step != PTK_STEP_DONE || is_value)
		return step;
	/* An epilogue has popped it, and compilers do not say so. */
	if (frame->stack_address - *value - 1 < RED_ZONE &&
	    s->reg != ptk_frame_ip(frame))
		return read_register(frame, s->reg, 0, value);
	return load(frame, *value, value);
}

enum ptk_unwind_step ptk_cfi_step(const struct ptk_cfi_rule *rule,
				  struct ptk_unwind_frame *frame)
{
	unsigned sp = ptk_frame_sp(frame), ip = ptk_frame_ip(frame);
	uint64_t values[PTK_FRAME_REGISTERS], cfa = 0;
	uint32_t restored = 0, lost = 0;
	enum ptk_unwind_step step;
	bool ignored;

	if (rule->outcome != PTK_STEP_DONE)
		return rule->outcome;
	if (rule->wide != frame->wide)
		return PTK_STEP_NO_TABLES;
	step = rule->cfa.ops ? evaluate(&rule->cfa, frame, 0, &cfa, &ignored) :
			       read_register(frame, rule->cfa.reg,
					     (uint64_t)rule->cfa.offset, &cfa);
	if (step != PTK_STEP_DONE)
		return step;
	cfa = to_width(frame, cfa);
	if (cfa < frame->regs[sp] && !rule->signal)
		return PTK_STEP_BAD_FRAME;
	for (size_t i = 0; i < rule->count; i++) {
		unsigned reg = rule->saved[i].reg;

		step = restore(&rule->saved[i], frame, cfa, &values[i]);
		if (step != PTK_STEP_DONE && (reg == ip || reg == sp))
			return step;
		*(step == PTK_STEP_DONE ? &restored : &lost) |= 1U << reg;
	}
	frame->regs[sp] = cfa;
	for (size_t i = 0; i < rule->count; i++)
		frame->regs[rule->saved[i].reg] = values[i];
	frame->known = (frame->known | restored) & ~lost;
	return PTK_STEP_DONE;
}
