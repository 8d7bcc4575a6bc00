// SPDX-License-Identifier: GPL-2.0-or-later
/* floats.c - warn when a program does what Valgrind's floating point cannot. */
#include "tracer.h"

#define DOUBLE_BITS 53
#define LONG_DOUBLE_BIAS 16383

/* What the block has had so far. */
static Bool reads_x87_status, reads_mxcsr;
static Bool loads_integer; /* the present instruction is "fild m64" */

static void warn_of_precision(void)
{
	WARN_ONCE("the program computes with long double, which has only the "
		  "precision of double under the software tracer; its results "
		  "may differ");
}

static void warn_of_mode(void)
{
	WARN_ONCE("the program sets a floating-point mode (rounding, traps or "
		  "flush to zero) that the software tracer does not apply to "
		  "arithmetic; its results may differ");
}

static Bool fits_double(ULong digits)
{
	return !digits ||
	       64 - __builtin_clzll(digits) - __builtin_ctzll(digits) <=
		       DOUBLE_BITS;
}

static void check_long_double(Addr address)
{
	const UChar *bytes = guest_memory(address);
	Int exponent = (bytes[8] | bytes[9] << 8) & 0x7fff;
	ULong digits;

	__builtin_memcpy(&digits, bytes, sizeof(digits));
	if (!digits || (exponent == 0x7fff && digits << 1))
		return;
	/* Code compares with the constant LDBL_MAX to find an infinity. That
	 * goes wrong only for an infinity, which gets the warning. */
	if (exponent == 0x7ffe && !~digits &&
	    !VG_(am_is_valid_for_client)(address, 1, VKI_PROT_WRITE))
		return;
	exponent -= LONG_DOUBLE_BIAS;
	if (!fits_double(digits) || exponent > 1023 ||
	    exponent - 63 + __builtin_ctzll(digits) < -1074)
		warn_of_precision();
}

static void check_integer(Long value)
{
	if (!fits_double(value < 0 ? -(ULong)value : (ULong)value))
		warn_of_precision();
}

static void check_rounding(UWord mode)
{
	if (mode != Irrm_NEAREST)
		warn_of_mode();
}

/* Whether an x87 instruction rounds its result. Moves, comparisons and
 * remainders do not. */
static Bool rounds(const UChar *op)
{
	UInt operation = op[1] >> 3 & 7;
	Bool in_memory = op[1] < 0xc0;

	if (op[0] == 0xd9)
		return (op[1] >= 0xe9 && op[1] <= 0xed) ||
		       (op[1] >= 0xf0 && op[1] <= 0xf3) ||
		       (op[1] >= 0xf9 && op[1] <= 0xfb) || op[1] >= 0xfe;
	return (op[0] == 0xd8 || op[0] == 0xdc || op[0] == 0xde ||
		(op[0] == 0xda && in_memory)) &&
	       operation != 2 && operation != 3;
}

static Bool has_memory_form(const UChar *modrm, UInt operation)
{
	return *modrm < 0xc0 && (*modrm >> 3 & 7) == operation;
}

void floats_begin_block(void)
{
	reads_x87_status = reads_mxcsr = False;
}

void floats_watch_insn(const UChar *op, const UChar *end)
{
	loads_integer = False;
	if (end - op < 2)
		return;
	if (rounds(op))
		warn_of_precision();
	loads_integer = op[0] == 0xdf && has_memory_form(op + 1, 5);
	reads_x87_status |= (op[0] == 0xdd && has_memory_form(op + 1, 7)) ||
			    (op[0] == 0xdf && op[1] == 0xe0);
	reads_mxcsr |= op[0] == 0x0f && op[1] == 0xae && end - op > 2 &&
		       has_memory_form(op + 2, 3);
	/* Libraries read either for its other bits, and both for the flags. */
	if (reads_x87_status && reads_mxcsr)
		WARN_ONCE("the program tests the floating-point exception "
			  "flags, which are never set under the software "
			  "tracer");
}

static void add_check(IRSB *out, void *helper, IRExpr *argument, IRExpr *guard)
{
	IRDirty *call = unsafeIRDirty_0_N(0, "check", helper,
					  argument ? mkIRExprVec_1(argument) :
						     mkIRExprVec_0());

	if (guard)
		call->guard = guard;
	addStmtToIRSB(out, IRStmt_Dirty(call));
}

void floats_watch_exit(IRSB *out, const IRStmt *exit)
{
	if (exit->Ist.Exit.jk == Ijk_EmWarn)
		add_check(out, warn_of_mode, NULL, exit->Ist.Exit.guard);
}

void floats_watch_statement(IRSB *out, const IRStmt *s)
{
	const IRExpr *value = s->tag == Ist_WrTmp ? s->Ist.WrTmp.data : NULL;

	if (s->tag == Ist_Put &&
	    s->Ist.Put.offset == offsetof(VexGuestAMD64State, guest_SSEROUND))
		add_check(out, check_rounding, s->Ist.Put.data, NULL);
	else if (s->tag == Ist_Dirty &&
		 VG_STREQ(s->Ist.Dirty.details->cee->name,
			  "amd64g_dirtyhelper_loadF80le"))
		add_check(out, check_long_double, s->Ist.Dirty.details->args[0],
			  NULL);
	else if (loads_integer && value && value->tag == Iex_Binop &&
		 value->Iex.Binop.op == Iop_I64StoF64)
		add_check(out, check_integer, value->Iex.Binop.arg2, NULL);
}
