// SPDX-License-Identifier: GPL-2.0-or-later
/* registers.c - store the program's registers only where they can be seen.
 *
 * Valgrind keeps them in memory, and stores are most of what translated code
 * costs. Its own ways to save some lose the faults of loads whose result is not
 * used, and of divisions. So it is told to store after each instruction, and a
 * store is removed here if another replaces it before anything can fault.
 *
 * The status flags take four stores. They are also left out across a fault or a
 * branch, if the program goes on to overwrite them unread.
 */
#include "tracer.h"

/* A bit for each 8 bytes of the registers. */
typedef unsigned __int128 Slots;

#define SLOT(name) ((Slots)1 << offsetof(VexGuestAMD64State, guest_##name) / 8)
#define FLAGS (SLOT(CC_OP) | SLOT(CC_DEP1) | SLOT(CC_DEP2) | SLOT(CC_NDEP))

STATIC_ASSERT(sizeof(VexGuestAMD64State) <= 8 * 8 * sizeof(Slots));

/* A walk from the end of a block to its start. */
struct walk {
	IRSB *block;
	Addr page; /* whose code cannot change under the block, or 0 */
	Slots replaced; /* those that are stored again before they are seen */
	/* Counts the exits. A temporary that is needed before the next exit has
	 * this number in needed. */
	UShort part, *needed;
};

static Slots slots_of(Int offset, IRType type)
{
	Int last = offset + sizeofIRType(type) - 1;

	return ((Slots)2 << last / 8) - ((Slots)1 << offset / 8);
}

static Slots unread_at(const struct walk *w, Addr address)
{
	return w->page && flags_are_overwritten(address, w->page) ? FLAGS : 0;
}

/* After a fault in the statement at that index, its instruction may run again.
 */
static void take_access(struct walk *w, Int index)
{
	IRStmt *const *at = &w->block->stmts[index];

	w->replaced &= FLAGS;
	if (!w->replaced)
		return;
	while ((*at)->tag != Ist_IMark)
		at--;
	w->replaced &= unread_at(w, (*at)->Ist.IMark.addr);
}

static void need(struct walk *w, const IRExpr *atom)
{
	if (atom->tag == Iex_RdTmp)
		w->needed[atom->Iex.RdTmp.tmp] = w->part;
}

/* To miss an operand costs only a store. */
static void need_operands(struct walk *w, const IRExpr *value)
{
	if (value->tag == Iex_Unop) {
		need(w, value->Iex.Unop.arg);
	} else if (value->tag == Iex_Binop) {
		need(w, value->Iex.Binop.arg1);
		need(w, value->Iex.Binop.arg2);
	} else if (value->tag == Iex_ITE) {
		need(w, value->Iex.ITE.cond);
	} else {
		need(w, value);
	}
}

static void take_put(struct walk *w, IRStmt **at)
{
	const IRStmt *s = *at;
	IRType type = typeOfIRExpr(w->block->tyenv, s->Ist.Put.data);
	Slots slots = slots_of(s->Ist.Put.offset, type);

	if (!(slots & ~w->replaced)) {
		*at = IRStmt_NoOp();
		return;
	}
	need(w, s->Ist.Put.data);
	if (sizeofIRType(type) >= 8 && s->Ist.Put.offset % 8 == 0)
		w->replaced |= slots;
}

/* Valgrind would drop the load at that index, and its fault with it. */
static void keep_load(IRSB *block, Int index)
{
	IRExpr *value = IRExpr_RdTmp(block->stmts[index]->Ist.WrTmp.tmp);

	addStmtToIRSB(block, IRStmt_NoOp());
	for (Int i = block->stmts_used - 1; i > index + 1; i--)
		block->stmts[i] = block->stmts[i - 1];
	block->stmts[index + 1] = IRStmt_Put(STATE_SCRATCH, value);
}

static void take_assignment(struct walk *w, Int index)
{
	const IRStmt *s = w->block->stmts[index];
	const IRExpr *value = s->Ist.WrTmp.data;
	Bool is_needed = w->needed[s->Ist.WrTmp.tmp] == w->part;

	if (value->tag == Iex_Get) {
		w->replaced &=
			~slots_of(value->Iex.Get.offset, value->Iex.Get.ty);
	} else if (value->tag == Iex_GetI) {
		w->replaced = 0;
	} else if (value->tag == Iex_Load) {
		take_access(w, index);
		need(w, value->Iex.Load.addr);
		if (!is_needed)
			keep_load(w->block, index);
	} else if (is_needed) {
		need_operands(w, value);
	}
}

static void take_exit(struct walk *w, const IRStmt *s)
{
	if (s->Ist.Exit.jk == Ijk_Boring)
		w->replaced &=
			SLOT(RIP) | unread_at(w, s->Ist.Exit.dst->Ico.U64);
	else
		w->replaced = 0;
	w->part++;
	need(w, s->Ist.Exit.guard);
}

static void take_statement(struct walk *w, Int index)
{
	IRStmt **at = &w->block->stmts[index], *s = *at;

	switch (s->tag) {
	case Ist_NoOp:
	case Ist_IMark:
		break;
	case Ist_AbiHint:
		*at = IRStmt_NoOp();
		break;
	case Ist_Put:
		take_put(w, at);
		break;
	case Ist_WrTmp:
		take_assignment(w, index);
		break;
	case Ist_Store:
		take_access(w, index);
		need(w, s->Ist.Store.addr);
		need(w, s->Ist.Store.data);
		break;
	case Ist_Exit:
		take_exit(w, s);
		break;
	default:
		w->replaced = 0;
	}
}

/* Only the stores after a division hold it in its place. */
static Bool divides(const IRSB *block)
{
	for (Int i = 0; i < block->stmts_used; i++) {
		const IRStmt *s = block->stmts[i];

		if (s->tag == Ist_WrTmp &&
		    s->Ist.WrTmp.data->tag == Iex_Binop &&
		    s->Ist.WrTmp.data->Iex.Binop.op >= Iop_DivU32 &&
		    s->Ist.WrTmp.data->Iex.Binop.op <= Iop_ModS128)
			return True;
	}
	return False;
}

void registers_remove_stores(IRSB *block, Addr start)
{
	SizeT size = (SizeT)block->tyenv->types_used * sizeof(UShort);
	struct walk w = { .block = block, .part = 1 };
	Int first = 0;

	if (divides(block))
		return;
	/* Valgrind's own checks come before the first instruction. */
	while (first < block->stmts_used &&
	       block->stmts[first]->tag != Ist_IMark)
		first++;
	w.needed = VG_(memset)(LibVEX_Alloc(size), 0, size);
	/* Translations are discarded by whole pages. */
	if (!code_may_change(VG_PGROUNDDN(start), VKI_PAGE_SIZE))
		w.page = VG_PGROUNDDN(start);
	if (block->jumpkind == Ijk_Boring || block->jumpkind == Ijk_Call ||
	    block->jumpkind == Ijk_Ret) {
		w.replaced = SLOT(RIP);
		if (block->next->tag == Iex_Const)
			w.replaced |= unread_at(
				&w, block->next->Iex.Const.con->Ico.U64);
	}
	need(&w, block->next);
	for (Int i = block->stmts_used; i-- > first;)
		take_statement(&w, i);
}

typedef Bool is_precise_fn(Int first, Int last, VexRegisterUpdates updates);

static Bool always(Int first, Int last, VexRegisterUpdates updates)
{
	return True;
}

Addr __real_ado_treebuild_BB(IRSB *block, is_precise_fn *is_precise,
			     VexRegisterUpdates updates);
Addr __wrap_ado_treebuild_BB(IRSB *block, is_precise_fn *is_precise,
			     VexRegisterUpdates updates);

/* Valgrind moves a load down to its use. It must not pass the store of any
 * register, or a fault would show the work of a later instruction. */
Addr __wrap_ado_treebuild_BB(IRSB *block, is_precise_fn *is_precise,
			     VexRegisterUpdates updates)
{
	return __real_ado_treebuild_BB(block, always, updates);
}
