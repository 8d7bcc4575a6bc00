/* digits.c - numbers to text and back. */
#include "base/digits.h"

#define EIGHT_DIGITS 100000000

/* One more than each digit's value. */
const uint8_t ptk_hex_digits[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['a'] = 11,
	12,	   13, 14, 15, 16, ['A'] = 11, 12, 13, 14, 15, 16,
};

static inline char *write_short(char *at, uint64_t value)
{
	uint64_t word = ptk_eight_decimals(value);
	unsigned zeros = (unsigned)__builtin_ctzll((word ^ PTK_EACH_BYTE('0')) |
						   1ULL << 56) /
			 8;

	ptk_store_word(at, word >> 8 * zeros);
	return at + 8 - zeros;
}

static char *write_eight(char *at, uint64_t value)
{
	ptk_store_word(at, ptk_eight_decimals(value % EIGHT_DIGITS));
	return at + 8;
}

char *ptk_write_dec(char *at, uint64_t value)
{
	uint64_t high = value / EIGHT_DIGITS;

	if (!high)
		return write_short(at, value);
	if (high < EIGHT_DIGITS)
		at = write_short(at, high);
	else
		at = write_eight(write_short(at, high / EIGHT_DIGITS), high);
	return write_eight(at, value);
}

void ptk_buf_dec(struct ptk_buf *buf, uint64_t value)
{
	char *at = ptk_buf_reserve(buf, PTK_DIGITS_ROOM);

	ptk_buf_end(buf, ptk_write_dec(at, value));
}

void ptk_buf_hex(struct ptk_buf *buf, uint64_t value)
{
	char *at = ptk_buf_reserve(buf, 2 + PTK_DIGITS_ROOM);

	at[0] = '0';
	at[1] = 'x';
	ptk_buf_end(buf, ptk_write_hex(at + 2, value));
}
