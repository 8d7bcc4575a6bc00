// SPDX-License-Identifier: GPL-2.0-or-later
/* rewrites.c - keep the cost of rewriting generated code from growing.
 *
 * Valgrind files each translation in one of 512 lists, by its address. A
 * discard searches that list, and leaves a dead entry in it. So once a list is
 * long, we file further translations under made-up addresses, which spread over
 * all the lists, and pass each discard on to those.
 */
#include "tracer.h"

#include "pub_tool_oset.h"

#define LISTS 512
#define LIST_SHIFT 13
#define LONG_LIST 2048
/* No program has code from here up. */
#define FIRST_ALIAS 0xffff800000000000UL

struct aliased {
	Addr start; /* the key */
	Addr end, alias;
};

static OSet *aliased;
static UInt longest_block;

void __real_vgPlain_add_to_transtab(const VexGuestExtents *extents, Addr entry,
				    Addr code, UInt size, Bool self_checking,
				    Int counter, UInt insns);
void __wrap_vgPlain_add_to_transtab(const VexGuestExtents *extents, Addr entry,
				    Addr code, UInt size, Bool self_checking,
				    Int counter, UInt insns);
void __real_vgPlain_discard_translations(Addr start, ULong size,
					 const HChar *who);
void __wrap_vgPlain_discard_translations(Addr start, ULong size,
					 const HChar *who);

static void discard_alias(Addr start)
{
	struct aliased *block = VG_(OSetGen_Remove)(aliased, &start);

	if (!block)
		return;
	__real_vgPlain_discard_translations(block->alias, 1, "ptk");
	VG_(OSetGen_FreeNode)(aliased, block);
}

static Addr new_alias(Addr start, UInt length)
{
	static Addr next = FIRST_ALIAS;
	struct aliased *block;

	if (!aliased)
		aliased = VG_(OSetGen_Create)(0, NULL, VG_(malloc),
					      "ptk.aliased", VG_(free));
	/* A full cache drops translations without a discard. */
	discard_alias(start);
	block = VG_(OSetGen_AllocNode)(aliased, sizeof(*block));
	*block = (struct aliased){ start, start + VG_MAX(length, 1), next };
	VG_(OSetGen_Insert)(aliased, block);
	longest_block = VG_MAX(longest_block, length);
	next += 1 << LIST_SHIFT;
	return block->alias;
}

void __wrap_vgPlain_add_to_transtab(const VexGuestExtents *extents, Addr entry,
				    Addr code, UInt size, Bool self_checking,
				    Int counter, UInt insns)
{
	static ULong filed[LISTS];
	VexGuestExtents alias = { .n_used = 1, .len = { 1 } };

	if (!self_checking || entry != extents->base[0] ||
	    filed[(entry >> LIST_SHIFT) % LISTS]++ < LONG_LIST) {
		__real_vgPlain_add_to_transtab(extents, entry, code, size,
					       self_checking, counter, insns);
		return;
	}
	alias.base[0] = new_alias(entry, extents->len[0]);
	__real_vgPlain_add_to_transtab(&alias, entry, code, size, True, counter,
				       insns);
	/* After a discard of one translation, the dispatcher forgets only the
	 * address that it was filed under. After two, it forgets all. */
	__real_vgPlain_add_to_transtab(&alias, FIRST_ALIAS | entry, code, 1,
				       True, -1, 0);
}

void __wrap_vgPlain_discard_translations(Addr start, ULong size,
					 const HChar *who)
{
	Addr from = start - VG_MIN(start, longest_block);
	const struct aliased *block;

	__real_vgPlain_discard_translations(start, size, who);
	while (aliased) {
		VG_(OSetGen_ResetIterAt)(aliased, &from);
		block = VG_(OSetGen_Next)(aliased);
		if (!block || block->start >= start + size)
			return;
		from = block->start + 1;
		if (block->end > start)
			discard_alias(block->start);
	}
}
