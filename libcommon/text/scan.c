/* scan.c - find newlines and TABs many bytes at a time.
 *
 * Each instruction set supplies two functions that turn a block of 64 bytes
 * into a bit mask. The loops over the masks are shared.
 */
#include "text/scan.h"

#include "base/bytes.h"

#define BLOCK 64
/* Bit n is set if byte n is c; or is neither TAB nor printable ASCII. */
typedef uint64_t equal_fn(const char *block, char c);
typedef uint64_t unusual_fn(const char *block);

PTK_INLINE uint64_t first_bits(size_t count)
{
	return count < BLOCK ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

PTK_INLINE uint32_t lowest_bit(uint64_t mask)
{
	return (uint32_t)__builtin_ctzll(mask | (uint64_t)1 << 63);
}

/* A block has one newline or none, in no pattern that a branch predictor could
 * learn. So the first is stored either way, and only counted if it is there. */
PTK_INLINE uint32_t *store_newlines(uint32_t *found, size_t from, uint64_t mask)
{
	*found = (uint32_t)from + lowest_bit(mask);
	found += mask != 0;
	while (__builtin_expect((mask &= mask - 1) != 0, 0))
		*found++ = (uint32_t)from + lowest_bit(mask);
	return found;
}

PTK_INLINE size_t find_newlines(const char *data, size_t from, size_t to,
				uint32_t *found, equal_fn *equal)
{
	uint32_t *end = found;

#pragma GCC unroll 2
	for (size_t blocks = (to - from) / BLOCK; blocks--; from += BLOCK)
		end = store_newlines(end, from, equal(data + from, '\n'));
	if (from < to)
		end = store_newlines(end, from,
				     equal(data + from, '\n') &
					     first_bits(to - from));
	return (size_t)(end - found);
}

PTK_INLINE size_t find_tabs(struct ptk_str line, uint32_t *found, size_t most,
			    bool *plain, equal_fn *equal, unusual_fn *unusual)
{
	uint64_t others = 0;
	size_t count = 0;

	for (size_t at = 0; at < line.len; at += BLOCK) {
		uint64_t inside = first_bits(line.len - at);
		uint64_t mask = equal(line.at + at, '\t') & inside;

		others |= unusual(line.at + at) & inside;
		for (; mask && count < most; mask &= mask - 1)
			found[count++] = (uint32_t)at + lowest_bit(mask);
	}
	*plain = !others;
	return count;
}

PTK_INLINE uint64_t equal_portable(const char *block, char c)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < BLOCK; i += 8) {
		uint64_t word = ptk_le(block + i, 8);

		mask |= ptk_top_bits(ptk_bytes_equal(word, (uint8_t)c)) << i;
	}
	return mask;
}

PTK_INLINE uint64_t unusual_portable(const char *block)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < BLOCK; i += 8) {
		uint64_t word = ptk_le(block + i, 8);
		uint64_t low = word & PTK_EACH_BYTE(0x7f);
		uint64_t control = ~(low + PTK_EACH_BYTE(0x80 - ' '));
		uint64_t del = low + PTK_EACH_BYTE(1);

		mask |= ptk_top_bits(word | control | del) << i;
	}
	return mask & ~equal_portable(block, '\t');
}

static size_t newlines_portable(const char *data, size_t from, size_t to,
				uint32_t *found)
{
	return find_newlines(data, from, to, found, equal_portable);
}

static size_t tabs_portable(struct ptk_str line, uint32_t *found, size_t most,
			    bool *plain)
{
	return find_tabs(line, found, most, plain, equal_portable,
			 unusual_portable);
}

#ifdef __x86_64__
PTK_INLINE PTK_AVX2 uint64_t join_avx2(__m256i low, __m256i high)
{
	return ptk_avx2_top_bits(low) | ptk_avx2_top_bits(high) << 32;
}

PTK_INLINE PTK_AVX2 uint64_t equal_avx2(const char *block, char c)
{
	return join_avx2(ptk_avx2_equal(ptk_avx2_load(block), (uint8_t)c),
			 ptk_avx2_equal(ptk_avx2_load(block + 32), (uint8_t)c));
}

PTK_INLINE PTK_AVX2 uint64_t unusual_avx2(const char *block)
{
	/* The comparison is signed, so bytes from 0x80 up are below too. */
	__m256i space = _mm256_set1_epi8(' ');
	uint64_t below =
		join_avx2(_mm256_cmpgt_epi8(space, ptk_avx2_load(block)),
			  _mm256_cmpgt_epi8(space, ptk_avx2_load(block + 32)));

	return (below & ~equal_avx2(block, '\t')) | equal_avx2(block, 0x7f);
}

static PTK_AVX2 size_t newlines_avx2(const char *data, size_t from, size_t to,
				     uint32_t *found)
{
	return find_newlines(data, from, to, found, equal_avx2);
}

static PTK_AVX2 size_t tabs_avx2(struct ptk_str line, uint32_t *found,
				 size_t most, bool *plain)
{
	return find_tabs(line, found, most, plain, equal_avx2, unusual_avx2);
}

#define AVX512 __attribute__((target("avx512bw,bmi,bmi2")))

PTK_INLINE AVX512 uint64_t equal_avx512(const char *block, char c)
{
	return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block),
				      _mm512_set1_epi8(c));
}

PTK_INLINE AVX512 uint64_t unusual_avx512(const char *block)
{
	uint64_t below = _mm512_cmplt_epi8_mask(_mm512_loadu_si512(block),
						_mm512_set1_epi8(' '));

	return (below & ~equal_avx512(block, '\t')) | equal_avx512(block, 0x7f);
}

static AVX512 size_t newlines_avx512(const char *data, size_t from, size_t to,
				     uint32_t *found)
{
	return find_newlines(data, from, to, found, equal_avx512);
}

static AVX512 size_t tabs_avx512(struct ptk_str line, uint32_t *found,
				 size_t most, bool *plain)
{
	return find_tabs(line, found, most, plain, equal_avx512,
			 unusual_avx512);
}
#endif

const struct ptk_scanner *ptk_scanner_get(unsigned rank)
{
	static const struct ptk_scanner portable = { "portable",
						     newlines_portable,
						     tabs_portable };
#ifdef __x86_64__
	static const struct ptk_scanner avx2 = { "avx2", newlines_avx2,
						 tabs_avx2 };
	static const struct ptk_scanner avx512 = { "avx512", newlines_avx512,
						   tabs_avx512 };

	/* CPUs from before VBMI2 lower their clock rate for AVX-512. */
	if (ptk_cpu_has_avx2() && __builtin_cpu_supports("avx512bw") &&
	    __builtin_cpu_supports("avx512vbmi2") && rank-- == 0)
		return &avx512;
	if (ptk_cpu_has_avx2() && rank-- == 0)
		return &avx2;
#endif
	return rank == 0 ? &portable : NULL;
}
