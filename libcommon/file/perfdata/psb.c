/* psb.c - find PSBs and their time without decoding. */
#include "file/perfdata/psb.h"

#define TSC_OPCODE 0x19
#define TSC_BITS 56

uint64_t ptk_psb_find(struct ptk_cursor bytes, size_t from)
{
	const uint8_t *end = bytes.at + bytes.left, *psb;

	if (from >= bytes.left)
		return PTK_NO_PSB;
	psb = memmem(bytes.at + from, bytes.left - from, PTK_PSB, PTK_PSB_SIZE);
	if (!psb)
		return PTK_NO_PSB;
	/* A payload just before it may end in the same two bytes. */
	while ((size_t)(end - psb) >= PTK_PSB_SIZE + 2 &&
	       memcmp(psb + PTK_PSB_SIZE, PTK_PSB, 2) == 0)
		psb += 2;
	return (uint64_t)(psb - bytes.at);
}

/* The size of a packet that may stand between a PSB and its TSC, or 0. */
static size_t status_packet_size(const uint8_t *at)
{
	static const uint8_t fup[8] = { 1, 3, 5, 7, 7, 0, 9, 0 };
	static const uint8_t extended[256] = {
		[0x03] = 4, /* CBR */
		[0x43] = 8, /* PIP */
		[0x73] = 7, /* TMA */
		[0xc8] = 7, /* VMCS */
	};

	if (at[0] == 0x02)
		return extended[at[1]];
	if (at[0] == 0x99 || at[0] == 0x59) /* MODE, MTC */
		return 2;
	if ((at[0] & 0x1f) == 0x1d)
		return fup[at[0] >> 5];
	if ((at[0] & 7) == 7) /* CYC */
		return at[1] & 1 ? 0 : 2;
	return at[0] == 0 || (at[0] & 3) == 3; /* PAD, CYC */
}

uint64_t ptk_psb_tsc(struct ptk_cursor bytes, uint64_t reference)
{
	const uint64_t lap = (uint64_t)1 << TSC_BITS;
	size_t size = PTK_PSB_SIZE;
	uint64_t tsc;

	for (; size; size = status_packet_size(bytes.at)) {
		ptk_cursor_take(&bytes, size);
		if (bytes.left < 1 + TSC_BITS / 8)
			return 0;
		if (bytes.at[0] != TSC_OPCODE)
			continue;
		tsc = ptk_le(bytes.at + 1, TSC_BITS / 8);
		if (reference > tsc)
			tsc += (reference - tsc + lap / 2) / lap * lap;
		return tsc;
	}
	return 0;
}
