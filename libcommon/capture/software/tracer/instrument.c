// SPDX-License-Identifier: GPL-2.0-or-later
/* instrument.c - add the encoder to each block that Valgrind translates.
 *
 * The IR does not say which exits are branches: "rep" and "lock" have exits of
 * their own, and a branch whose outcome VEX can foresee has none. So an
 * instruction's kind comes from its bytes, and only its outcome from the IR.
 */
#include "tracer.h"

#include "pub_tool_machine.h"

enum kind {
	PLAIN,
	CONDITIONAL,
	JUMP,
	CALL,
	INDIRECT_JUMP,
	INDIRECT_CALL,
	RETURN,
};

struct insn {
	enum kind kind;
	Addr address, after;
	Addr target; /* of a direct branch */
	Bool negated; /* VEX tests the opposite of this condition */
	Bool traced;
	Bool stamped; /* a direct jump that is to be timed */
	Bool decided; /* a conditional whose exit has been seen */
};

struct block {
	IRSB *out;
	Addr entry; /* where the program came to it */
	struct insn insn; /* the one being copied */
	Bool tnt_has_room; /* for one more outcome */
};

static Bool is_prefix(UChar byte)
{
	return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 ||
	       (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

static enum kind kind_of(const UChar *op)
{
	if ((op[0] & 0xf0) == 0x70 || (op[0] & 0xfc) == 0xe0)
		return CONDITIONAL;
	switch (op[0]) {
	case 0x0f:
		return (op[1] & 0xf0) == 0x80 ? CONDITIONAL : PLAIN;
	case 0xe9:
	case 0xeb:
		return JUMP;
	case 0xe8:
		return CALL;
	case 0xc2:
	case 0xc3:
		return RETURN;
	case 0xff:
		return (op[1] >> 3 & 7) == 2 ? INDIRECT_CALL :
		       (op[1] >> 3 & 7) == 4 ? INDIRECT_JUMP :
					       PLAIN;
	default:
		return PLAIN;
	}
}

static const UChar *opcode_of(Addr address, UInt length)
{
	const UChar *op = guest_memory(address), *end = op + length;

	while (op < end && is_prefix(*op))
		op++;
	return op;
}

static struct insn classify(Addr address, UInt length)
{
	struct insn insn = { .address = address, .after = address + length };
	const UChar *op = opcode_of(address, length);
	const UChar *end = guest_memory(insn.after);
	Int displacement;

	if (op == end)
		return insn;
	insn.kind = kind_of(op);
	if (insn.kind != CONDITIONAL && insn.kind != JUMP && insn.kind != CALL)
		return insn;
	if (end - op > 4)
		__builtin_memcpy(&displacement, end - 4, 4);
	else
		displacement = (end[-1] ^ 0x80) - 0x80;
	insn.target = insn.after + (Addr)(Long)displacement;
	insn.negated = op[0] == 0x0f ? op[1] & 1 : op[0] < 0x80 && op[0] & 1;
	return insn;
}

static IRExpr *word(UWord value)
{
	return mkIRExpr_HWord(value);
}

static IRExpr *assign(struct block *b, IRType type, IRExpr *value)
{
	IRTemp temp = newIRTemp(b->out->tyenv, type);

	addStmtToIRSB(b->out, IRStmt_WrTmp(temp, value));
	return IRExpr_RdTmp(temp);
}

static IRExpr *binary(struct block *b, IROp op, IRExpr *left, IRExpr *right)
{
	return assign(b, Ity_I64, IRExpr_Binop(op, left, right));
}

static IRExpr *shift_left(struct block *b, IRExpr *value, UChar count)
{
	return binary(b, Iop_Shl64, value, IRExpr_Const(IRConst_U8(count)));
}

static IRExpr *load(struct block *b, const ULong *variable)
{
	return assign(b, Ity_I64,
		      IRExpr_Load(Iend_LE, Ity_I64, word((UWord)variable)));
}

static void store(struct block *b, ULong *variable, IRExpr *value)
{
	addStmtToIRSB(b->out,
		      IRStmt_Store(Iend_LE, word((UWord)variable), value));
}

/* A guard of NULL means always. */
static void add_call(struct block *b, IRExpr *guard, const HChar *name,
		     void *helper, IRExpr **args)
{
	IRDirty *call = unsafeIRDirty_0_N(0, name, helper, args);

	if (guard)
		call->guard = guard;
	addStmtToIRSB(b->out, IRStmt_Dirty(call));
}

#define CALL_IF(b, guard, helper, argument)                                    \
	add_call(b, guard, #helper, helper, mkIRExprVec_1(argument))
#define CALL_WITH_TWO(b, helper, first, second)                                \
	add_call(b, NULL, #helper, helper, mkIRExprVec_2(first, second))

static IRExpr *get_outcomes(struct block *b)
{
	return assign(b, Ity_I64, IRExpr_Get(STATE_OUTCOMES, Ity_I64));
}

static void put_outcomes(struct block *b, IRExpr *value)
{
	addStmtToIRSB(b->out, IRStmt_Put(STATE_OUTCOMES, value));
}

/* The call costs least at the start of a block, where no value is live and the
 * thread's state has the address. */
static void make_tnt_room(struct block *b)
{
	IRExpr *full =
		assign(b, Ity_I1,
		       IRExpr_Binop(Iop_CmpLT64S, get_outcomes(b), word(0)));

	if (b->insn.address == b->entry)
		add_call(b, full, "encode_full", encode_full, mkIRExprVec_0());
	else
		CALL_IF(b, full, encode_spill, word(b->insn.address));
	b->tnt_has_room = True;
}

/* Whether this is a direct jump that may be a tail call. The conditional ones
 * that the linker places have a 32-bit displacement. */
static Bool may_be_tail_call(const struct insn *insn)
{
	struct range body;

	if (insn->kind != JUMP &&
	    (insn->kind != CONDITIONAL || insn->after - insn->address < 6))
		return False;
	body = code_function_body(insn->address);
	return insn->target - body.start >= body.size;
}

/* The instruction goes on to a known address, when guard holds. */
static void go_to(struct block *b, IRExpr *guard, Addr address, Bool taken)
{
	Bool stays = code_is_selected(address);

	if (b->insn.kind == CONDITIONAL && (stays || !taken))
		CALL_IF(b, guard, encode_outcome, word(taken));
	if (stays && taken && b->insn.kind == CONDITIONAL && b->insn.stamped)
		CALL_IF(b, guard, encode_stamped_outcome, word(address));
	if (stays)
		return;
	if (taken)
		CALL_IF(b, guard, encode_exit, word(address));
	else
		CALL_IF(b, guard, encode_interrupt, word(address));
}

/* Records the outcome that takes the exit, and amends it if the exit is not
 * taken. With one use the guard stays a plain compare and jump. */
static void add_outcomes(struct block *b, IRStmt *exit, Bool exit_is_taken)
{
	IRExpr *not_taken = shift_left(b, get_outcomes(b), 1);
	IRExpr *taken = binary(b, Iop_Or64, not_taken, word(1));

	put_outcomes(b, exit_is_taken ? taken : not_taken);
	addStmtToIRSB(b->out, exit);
	put_outcomes(b, exit_is_taken ? not_taken : taken);
}

static void copy_exit(struct block *b, IRStmt *exit)
{
	struct insn *insn = &b->insn;
	Addr to = exit->Ist.Exit.dst->Ico.U64;
	Bool taken = insn->kind == CONDITIONAL && to == insn->target &&
		     (to != insn->after || !insn->negated);

	if (!insn->traced || exit->Ist.Exit.jk != Ijk_Boring) {
		addStmtToIRSB(b->out, exit);
		return;
	}
	insn->decided = insn->kind == CONDITIONAL;
	if (insn->decided && !insn->stamped && code_is_selected(insn->target) &&
	    code_is_selected(insn->after)) {
		add_outcomes(b, exit, taken);
		return;
	}
	go_to(b, exit->Ist.Exit.guard, to, taken);
	addStmtToIRSB(b->out, exit);
	if (insn->decided)
		go_to(b, NULL, taken ? insn->after : insn->target, !taken);
}

static void push_return(struct block *b)
{
	IRExpr *above = binary(b, Iop_Add64, load(b, &flow.top), word(1));
	IRExpr *top = binary(b, Iop_And64, above, word(RETURN_STACK - 1));
	IRExpr *slot = binary(b, Iop_Add64, shift_left(b, top, 3),
			      word((UWord)flow.returns));

	store(b, &flow.top, top);
	addStmtToIRSB(b->out, IRStmt_Store(Iend_LE, slot, word(b->insn.after)));
}

static void end_call(struct block *b)
{
	const struct insn *insn = &b->insn;

	/* A call of the next instruction only fetches its address, and the
	 * CPU does not expect a return for it. */
	if (!code_is_selected(insn->target) || insn->target == insn->after)
		go_to(b, NULL, insn->target, True);
	else if (config.stamp_lag)
		add_call(b, NULL, "encode_stamped_call", encode_stamped_call,
			 mkIRExprVec_3(word(insn->address), word(insn->after),
				       word(insn->target)));
	else
		push_return(b);
}

static void add_checked_jump(struct block *b, IRExpr *target)
{
	struct range body = { 0 };

	if (config.stamp_lag)
		body = code_function_body(b->insn.address);
	add_call(b, NULL, "encode_checked_jump", encode_checked_jump,
		 mkIRExprVec_3(target, word(body.start), word(body.size)));
}

#define GET_REGISTER(b, name)                                                  \
	assign(b, Ity_I64,                                                     \
	       IRExpr_Get(offsetof(VexGuestAMD64State, guest_##name),          \
			  Ity_I64))

static void follow_stack(struct block *b, IRExpr *next)
{
	const struct insn *insn = &b->insn;

	if (insn->kind == INDIRECT_CALL ||
	    (insn->kind == CALL && insn->target != insn->after))
		CALL_WITH_TWO(b, stacks_call, GET_REGISTER(b, RSP),
			      word(insn->after));
	else if (insn->kind == RETURN)
		CALL_WITH_TWO(b, stacks_return, GET_REGISTER(b, RSP), next);
	else if (insn->kind == INDIRECT_JUMP)
		CALL_IF(b, NULL, stacks_jump, GET_REGISTER(b, RSP));
}

/* All that can fault has run, and the instruction goes on to next. */
static void end_insn(struct block *b, IRExpr *next)
{
	const struct insn *insn = &b->insn;
	Addr known = next->tag == Iex_Const ? next->Iex.Const.con->Ico.U64 :
					      insn->after;
	Bool checked = config.filtered || config.stamp_lag;

	if (!insn->traced)
		return;
	if (config.keeps_stacks)
		follow_stack(b, next);
	switch (insn->kind) {
	case PLAIN:
		go_to(b, NULL, known, False);
		break;
	case CONDITIONAL:
		if (!insn->decided)
			go_to(b, NULL, known, known != insn->after);
		b->tnt_has_room = False;
		break;
	case JUMP:
		go_to(b, NULL, insn->target, True);
		if (insn->stamped && code_is_selected(insn->target))
			CALL_WITH_TWO(b, encode_stamped_jump,
				      word(insn->address), word(insn->target));
		break;
	case CALL:
		end_call(b);
		break;
	case INDIRECT_JUMP:
		if (checked)
			add_checked_jump(b, next);
		else
			CALL_IF(b, NULL, encode_indirect_jump, next);
		break;
	case INDIRECT_CALL:
		CALL_WITH_TWO(
			b, checked ? encode_checked_call : encode_indirect_call,
			word(insn->after), next);
		break;
	case RETURN:
		CALL_IF(b, NULL,
			checked ? encode_checked_return : encode_return, next);
		break;
	}
}

static void end_block(struct block *b, const IRSB *in)
{
	if (!b->insn.traced)
		return;
	switch (in->jumpkind) {
	case Ijk_Sys_syscall:
		CALL_IF(b, NULL, events_syscall, GET_REGISTER(b, RAX));
		break;
	case Ijk_SigTRAP:
		/* The signal is for the next instruction, but the CPU reports
		 * the "int3" itself. */
		CALL_IF(b, NULL, encode_interrupt, word(b->insn.address));
		break;
	case Ijk_NoDecode:
		break;
	default:
		end_insn(b, in->next);
	}
}

static void begin_insn(struct block *b, IRStmt *mark)
{
	Bool was_traced = b->insn.traced;
	Addr address = mark->Ist.IMark.addr;

	end_insn(b, word(address));
	addStmtToIRSB(b->out, mark);
	b->insn = classify(address, mark->Ist.IMark.len);
	b->insn.traced = code_is_selected(address);
	b->insn.stamped = config.stamp_lag && b->insn.traced &&
			  may_be_tail_call(&b->insn);
	floats_watch_insn(opcode_of(address, mark->Ist.IMark.len),
			  guest_memory(b->insn.after));
	if (config.filtered && b->insn.traced && !was_traced) {
		IRExpr *off = assign(
			b, Ity_I1,
			IRExpr_Binop(Iop_CmpEQ64, load(b, &flow.on), word(0)));

		CALL_IF(b, off, encode_resume, word(address));
	}
	if (code_is_trigger(address))
		CALL_IF(b, NULL, encode_trigger, word(address));
}

static Bool ends_with_conditional(const IRSB *in)
{
	for (Int i = in->stmts_used; i-- > 0;) {
		const IRStmt *s = in->stmts[i];

		if (s->tag == Ist_IMark)
			return classify(s->Ist.IMark.addr, s->Ist.IMark.len)
				       .kind == CONDITIONAL;
	}
	return False;
}

/* A block's exit costs a jump and a store less than its end does. So the exit
 * of a last conditional jump gets the lower of its two addresses: loops mostly
 * go on, and other jumps are mostly not taken. */
static void exit_on_likely_way(IRSB *in)
{
	IRStmt **last = &in->stmts[in->stmts_used - 1], *exit = *last;
	IRConst *end;
	IRTemp opposite;

	if (exit->tag != Ist_Exit || exit->Ist.Exit.jk != Ijk_Boring ||
	    in->next->tag != Iex_Const)
		return;
	end = in->next->Iex.Const.con;
	if (exit->Ist.Exit.dst->Ico.U64 <= end->Ico.U64)
		return;
	opposite = newIRTemp(in->tyenv, Ity_I1);
	*last = IRStmt_WrTmp(opposite,
			     IRExpr_Unop(Iop_Not1, exit->Ist.Exit.guard));
	addStmtToIRSB(in, IRStmt_Exit(IRExpr_RdTmp(opposite), Ijk_Boring, end,
				      in->offsIP));
	in->next = IRExpr_Const(exit->Ist.Exit.dst);
}

/* Valgrind runs a routine of its own in place of the vsyscall page. To the
 * decoder that looks like the fault with which the kernel does the same. */
static void redirect(Addr from, Addr to)
{
	encode_interrupt(from);
	encode_resume(to);
}

IRSB *instrument(VgCallbackClosure *closure, IRSB *in,
		 const VexGuestLayout *layout, const VexGuestExtents *extents,
		 const VexArchInfo *host, IRType guest_word, IRType host_word)
{
	struct block b = { .entry = closure->nraddr };
	Bool needs_room = ends_with_conditional(in);

	if (needs_room)
		exit_on_likely_way(in);
	b.out = deepCopyIRSBExceptStmts(in);
	registers_remove_stores(in, extents->base[0]);
	floats_begin_block();
	if (code_may_change(extents->base[0], extents->len[0]))
		code_announce(in, closure->nraddr);
	if (closure->nraddr != closure->readdr && !config.filtered)
		CALL_WITH_TWO(&b, redirect, word(closure->nraddr),
			      word(closure->readdr));
	for (Int i = 0; i < in->stmts_used; i++) {
		IRStmt *s = in->stmts[i];

		if (s->tag == Ist_IMark) {
			begin_insn(&b, s);
			if (b.insn.traced && !b.tnt_has_room &&
			    (needs_room || b.insn.kind == CONDITIONAL))
				make_tnt_room(&b);
		} else if (s->tag == Ist_Exit) {
			floats_watch_exit(b.out, s);
			copy_exit(&b, s);
		} else {
			addStmtToIRSB(b.out, s);
			floats_watch_statement(b.out, s);
		}
	}
	end_block(&b, in);
	return b.out;
}
