// SPDX-License-Identifier: GPL-2.0-or-later
/* flags.c - look ahead for an instruction that overwrites the status flags.
 *
 * Only the commonest instructions are known. Any other may read the flags.
 */
#include "tracer.h"

#define MOST_INSNS 12
#define LONGEST_INSN 15

/* Whether the instruction sets all six flags, or leaves them undefined, and
 * reads none. */
static Bool overwrites(const UChar *op)
{
	UInt group = op[1] >> 3 & 7;

	/* add, or, and, sub, xor and cmp; 2 and 3 are adc and sbb. */
	if (op[0] < 0x40)
		return (op[0] & 7) < 6 && op[0] >> 4 != 1;
	switch (op[0]) {
	case 0x80:
	case 0x81:
	case 0x83:
		return group != 2 && group != 3;
	case 0x69: /* imul */
	case 0x6b:
	case 0x84: /* test */
	case 0x85:
	case 0xa8:
	case 0xa9:
		return True;
	case 0xc1: /* shl, shr and sar of a register, unless by 0 */
		return op[1] >= 0xc0 && group >= 4 && op[2] & 31;
	case 0xd1:
		return group >= 4;
	case 0xf6: /* test and neg */
	case 0xf7:
		return group == 0 || group == 3;
	default:
		return False;
	}
}

static const UChar *after_operand(const UChar *modrm)
{
	UInt mode = *modrm >> 6, base = *modrm & 7;
	const UChar *end = modrm + 1;

	if (mode == 3)
		return end;
	if (base == 4)
		base = *end++ & 7;
	return end + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static const UChar *after_two_byte_opcode(const UChar *op)
{
	switch (op[1]) {
	case 0x10: /* moves of vectors */
	case 0x11:
	case 0x28:
	case 0x29:
	case 0x6f:
	case 0x7f:
	case 0x1e: /* endbr64 */
	case 0x1f: /* nop */
	case 0xb6: /* movzx and movsx */
	case 0xb7:
	case 0xbe:
	case 0xbf:
		return after_operand(op + 2);
	default:
		return NULL;
	}
}

/* What runs after an instruction that leaves the flags alone, or else NULL.
 * size is that of its operands, in bytes. */
static const UChar *successor(const UChar *op, UInt size)
{
	Int displacement;

	switch (op[0]) {
	case 0x0f:
		return after_two_byte_opcode(op);
	case 0x50 ... 0x5f: /* push and pop */
	case 0x90: /* nop */
	case 0x98: /* cltq */
		return op + 1;
	case 0x63: /* movsxd */
	case 0x88 ... 0x8b: /* mov */
	case 0x8d: /* lea */
		return after_operand(op + 1);
	case 0xb8 ... 0xbf: /* mov of a constant */
		return op + 1 + size;
	case 0xc6:
	case 0xc7:
		if (op[1] >> 3 & 7)
			return NULL;
		return after_operand(op + 1) +
		       (op[0] == 0xc6 ? 1 : VG_MIN(size, 4));
	case 0xe8: /* call and jmp */
	case 0xe9:
		__builtin_memcpy(&displacement, op + 1, sizeof(displacement));
		return size == 4 ? op + 5 + displacement : NULL;
	case 0xeb:
		return size == 4 ? op + 2 + (Char)op[1] : NULL;
	default:
		return NULL;
	}
}

Bool flags_are_overwritten(Addr address, Addr page)
{
	const UChar *op = guest_memory(address);

	for (UInt i = 0; i < MOST_INSNS; i++) {
		UInt size = 4;

		if ((Addr)op - page > VKI_PAGE_SIZE - LONGEST_INSN)
			return False;
		if (*op == 0x66 || *op == 0xf3 || *op == 0x64)
			size = *op++ == 0x66 ? 2 : 4;
		if ((*op & 0xf0) == 0x40)
			size = *op++ & 8 ? 8 : size;
		if (overwrites(op))
			return True;
		op = successor(op, size);
	}
	return False;
}
