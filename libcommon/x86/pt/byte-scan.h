/* byte-scan.h - the two passes over a period's bytes that take 64 at a time.
 *
 * Most packets are one or two bytes long, and come in no order that a branch
 * predictor could learn. So the first pass marks what each byte would be if a
 * packet started there. packet-scan.c then visits only the longer packets,
 * and marks the TNT packets between them. The second pass joins their bits.
 */
#ifndef PTK_X86_PT_BYTE_SCAN_H
#define PTK_X86_PT_BYTE_SCAN_H

#include <stddef.h>
#include <stdint.h>

#define PTK_WINDOW 64
/* The passes read and write this many bytes past their data. */
#define PTK_WINDOW_SLACK 16

/* 64 bytes of trace. Bit n is about byte n. */
struct ptk_byte_window {
	uint64_t others; /* it starts neither a PAD nor a short TNT */
	uint64_t timing; /* it starts an MTC, or a CYC of one or two bytes */
	uint64_t pairs; /* those of them that have two bytes */
	uint64_t tnt; /* the caller's: it is a short TNT or a PAD */
};

/* The TNT bits of a period, and how many come before each byte. */
struct ptk_tnt_bits {
	uint8_t *bits; /* the oldest in bit 7 */
	uint32_t *before_word; /* for every eighth byte */
	uint8_t *within_word; /* for each byte, since the last of those */
};

static inline uint32_t ptk_tnt_bits_before(const struct ptk_tnt_bits *t,
					   size_t offset)
{
	return t->before_word[offset / 8] + t->within_word[offset];
}

struct ptk_byte_scanner {
	const char *name;
	/* Fills count windows, and clears their tnt. */
	void (*classify)(const uint8_t *bytes, size_t count,
			 struct ptk_byte_window *windows);
	/* Takes the bytes that the windows mark as tnt. Bit 0 of each is
	 * ignored. */
	void (*join)(const uint8_t *bytes, size_t count,
		     const struct ptk_byte_window *windows,
		     struct ptk_tnt_bits to);
};

/* The scanners that this CPU can run, fastest first, and then NULL. The last
 * one is portable. */
const struct ptk_byte_scanner *ptk_byte_scanner_get(unsigned rank);

#endif
