/* digits.h - numbers to text and back, eight digits in a word.
 *
 * The length of a number is not something a branch predictor can learn, so
 * nothing here loops over digits. A word's lowest byte is its first character.
 */
#ifndef PTK_BASE_DIGITS_H
#define PTK_BASE_DIGITS_H

#include "base/buf.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define PTK_EACH_BYTE(c) (0x0101010101010101ULL * (uint8_t)(c))

/* Gathers the top bits of a word's bytes into its lowest byte. */
static inline uint64_t ptk_top_bits(uint64_t word)
{
	return ((word & PTK_EACH_BYTE(0x80)) * 0x0002040810204081ULL) >> 56;
}

/* Each ptk_write_ function returns the end of its text, and may fill this many
 * bytes whatever its length. */
#define PTK_DIGITS_ROOM 24

static inline void ptk_store_word(char *at, uint64_t word)
{
	memcpy(at, &word, sizeof(word));
}

/* Of a value below 10^8, with leading zeros. */
static inline uint64_t ptk_eight_decimals(uint64_t value)
{
	uint64_t fours = value / 10000 | value % 10000 << 32;
	uint64_t high = fours * 10486 >> 20 & 0x0000007f0000007fULL;
	uint64_t twos = high | (fours - 100 * high) << 16;

	high = twos * 103 >> 10 & 0x000f000f000f000fULL;
	return high | (twos - 10 * high) << 8 | PTK_EACH_BYTE('0');
}

static inline uint64_t ptk_eight_hex(uint32_t value)
{
	uint64_t word = value;

	word = (word | word << 16) & 0x0000ffff0000ffffULL;
	word = (word | word << 8) & 0x00ff00ff00ff00ffULL;
	word = __builtin_bswap64((word | word << 4) & PTK_EACH_BYTE(15));
	return word + PTK_EACH_BYTE('0') +
	       ((word + PTK_EACH_BYTE(6)) >> 4 & PTK_EACH_BYTE(1)) *
		       ('a' - '0' - 10);
}

/* Lower case, with no prefix. */
static inline char *ptk_write_hex(char *at, uint64_t value)
{
	unsigned zeros = (unsigned)__builtin_clzll(value | 1) / 4;

	value <<= 4 * zeros;
#ifdef __SSE2__
	__m128i bytes = _mm_set_epi64x(0, (long long)__builtin_bswap64(value));
	__m128i digits = _mm_and_si128(
		_mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes),
		_mm_set1_epi8(15));
	__m128i letters =
		_mm_and_si128(_mm_cmpgt_epi8(digits, _mm_set1_epi8(9)),
			      _mm_set1_epi8('a' - '0' - 10));

	_mm_storeu_si128((void *)at,
			 _mm_add_epi8(_mm_add_epi8(digits, _mm_set1_epi8('0')),
				      letters));
#else
	ptk_store_word(at, ptk_eight_hex((uint32_t)(value >> 32)));
	if (zeros < 8)
		ptk_store_word(at + 8, ptk_eight_hex((uint32_t)value));
#endif
	return at + 16 - zeros;
}

char *ptk_write_dec(char *at, uint64_t value);

/* The value of a hex digit of either case, or -1. */
static inline int ptk_hex_digit(char c)
{
	extern const uint8_t ptk_hex_digits[256];

	return ptk_hex_digits[(uint8_t)c] - 1;
}

/* How many of a word's first characters are decimal digits; *value is theirs.
 */
static inline unsigned ptk_leading_decimals(uint64_t word, uint64_t *value)
{
	uint64_t digits = word ^ PTK_EACH_BYTE('0');
	uint64_t others =
		(digits | (digits + PTK_EACH_BYTE(6))) & PTK_EACH_BYTE(0xf0);
	unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;

	digits = count ? digits << 8 * (8 - count) : 0;
	digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ffULL;
	digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffffULL;
	*value = (digits * 10000 + (digits >> 32)) & 0xffffffffULL;
	return count;
}

/* The same for its last characters, and hex digits in lower case. */
static inline unsigned ptk_trailing_hex(uint64_t word, uint64_t *value)
{
	uint64_t low = word & PTK_EACH_BYTE(0x7f);
	uint64_t decimal = (low + PTK_EACH_BYTE(0x80 - '0')) &
			   ~(low + PTK_EACH_BYTE(0x7f - '9'));
	uint64_t letter = (low + PTK_EACH_BYTE(0x80 - 'a')) &
			  ~(low + PTK_EACH_BYTE(0x7f - 'f'));
	uint64_t others = (word | ~(decimal | letter)) & PTK_EACH_BYTE(0x80);
	unsigned count = others ? (unsigned)__builtin_clzll(others) / 8 : 8;

	word = (word + (letter >> 7 & PTK_EACH_BYTE(1)) * 9) &
	       PTK_EACH_BYTE(15);
	word = __builtin_bswap64(word);
	word = (word | word >> 4) & 0x00ff00ff00ff00ffULL;
	word = (word | word >> 8) & 0x0000ffff0000ffffULL;
	*value = (word | word >> 16) & (((uint64_t)1 << 4 * count) - 1);
	return count;
}

#endif
