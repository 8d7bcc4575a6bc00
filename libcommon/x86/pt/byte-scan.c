/* byte-scan.c - the two passes over a period's bytes that take 64 at a time. */
#include "x86/pt/byte-scan.h"

#include "base/bytes.h"

#define WORDS (PTK_WINDOW / 8)
#define EXTENDED 0x02
#define MTC 0x59
/* The second byte of an OVF, which may cut into a CYC (SKD007). */
#define OVF 0xf3

/* Where the next TNT bits go. */
struct bit_writer {
	uint8_t *bits;
	size_t count;
	uint64_t recent; /* the newest in bit 0 */
};

/* Adds up to 48 bits. It stores from the byte that holds the first of them. */
PTK_INLINE void add_bits(struct bit_writer *w, uint64_t bits, size_t count)
{
	size_t byte = w->count / 8;
	uint64_t word;

	w->recent = w->recent << count | bits;
	w->count += count;
	word = __builtin_bswap64(w->recent << ((byte * 8 - w->count) & 63));
	memcpy(w->bits + byte, &word, sizeof(word));
}

static void classify_portable(const uint8_t *bytes, size_t count,
			      struct ptk_byte_window *windows)
{
	memset(windows, 0, count * sizeof(*windows));
	for (size_t i = 0; i < count * PTK_WINDOW; i += 8) {
		struct ptk_byte_window *w = &windows[i / PTK_WINDOW];
		uint64_t word = ptk_le(bytes + i, 8), shift = i % PTK_WINDOW;
		uint64_t low = word & PTK_EACH_BYTE(7);
		uint64_t pairs =
			ptk_bytes_equal(word, MTC) |
			(ptk_bytes_equal(low, 7) &
			 ~(ptk_le(bytes + i + 1, 8) << 7) &
			 ~ptk_bytes_equal(ptk_le(bytes + i + 2, 8), OVF));

		w->others |= ptk_top_bits(word << 7 |
					  ptk_bytes_equal(word, EXTENDED))
			     << shift;
		w->timing |= ptk_top_bits(pairs | ptk_bytes_equal(low, 3))
			     << shift;
		w->pairs |= ptk_top_bits(pairs) << shift;
	}
}

static void join_portable(const uint8_t *bytes, size_t count,
			  const struct ptk_byte_window *windows,
			  struct ptk_tnt_bits to)
{
	struct bit_writer writer = { .bits = to.bits };

	for (size_t word = 0; word < count * WORDS; word++) {
		uint64_t tnt = windows[word / WORDS].tnt >> word % WORDS * 8;
		uint64_t bits = 0;
		unsigned width = 0;

		for (size_t i = word * 8; i < word * 8 + 8; i++, tnt >>= 1) {
			/* The outcomes stand below a stop bit. */
			unsigned body = (unsigned)(bytes[i] >> 1 & -(tnt & 1));
			unsigned own = 31U - (unsigned)__builtin_clz(body | 1);

			to.within_word[i] = (uint8_t)width;
			bits = bits << own | (body & ((1U << own) - 1));
			width += own;
		}
		to.before_word[word] = (uint32_t)writer.count;
		add_bits(&writer, bits, width);
	}
}

#ifdef __x86_64__
PTK_INLINE PTK_AVX2 struct ptk_byte_window classify_half(const uint8_t *at)
{
	const __m256i bytes = ptk_avx2_load(at),
		      low = bytes & _mm256_set1_epi8(7);
	const __m256i pairs = ptk_avx2_equal(bytes, MTC) |
			      (ptk_avx2_equal(low, 7) &
			       ~(_mm256_slli_epi16(ptk_avx2_load(at + 1), 7) |
				 ptk_avx2_equal(ptk_avx2_load(at + 2), OVF)));

	return (struct ptk_byte_window){
		.others = ptk_avx2_top_bits(_mm256_slli_epi16(bytes, 7) |
					    ptk_avx2_equal(bytes, EXTENDED)),
		.timing = ptk_avx2_top_bits(pairs | ptk_avx2_equal(low, 3)),
		.pairs = ptk_avx2_top_bits(pairs),
	};
}

static PTK_AVX2 void classify_avx2(const uint8_t *bytes, size_t count,
				   struct ptk_byte_window *windows)
{
	for (size_t i = 0; i < count; i++, bytes += PTK_WINDOW) {
		struct ptk_byte_window a = classify_half(bytes);
		struct ptk_byte_window b = classify_half(bytes + 32);

		windows[i] =
			(struct ptk_byte_window){ a.others | b.others << 32,
						  a.timing | b.timing << 32,
						  a.pairs | b.pairs << 32, 0 };
	}
}

/* 0xff in each byte whose bit is set. */
PTK_INLINE PTK_AVX2 __m256i byte_mask(uint32_t mask)
{
	const __m256i bit = _mm256_set1_epi64x((long long)0x8040201008040201);
	const __m256i spread = _mm256_shuffle_epi8(
		_mm256_set1_epi32((int)mask),
		_mm256_setr_epi64x(0, (long long)PTK_EACH_BYTE(1),
				   (long long)PTK_EACH_BYTE(2),
				   (long long)PTK_EACH_BYTE(3)));

	return _mm256_cmpeq_epi8(spread & bit, bit);
}

#define TABLE(...) _mm256_broadcastsi128_si256(_mm_setr_epi8(__VA_ARGS__))

/* Joins the bits of each 8 among 32 bytes, by doubling the size of the groups.
 * Stores those bits, how many they are, and how many come before each byte.
 * PEXT would be shorter, but takes hundreds of cycles on AMD before Zen 3. */
PTK_INLINE PTK_AVX2 void join_half(const uint8_t *at, uint32_t tnt,
				   uint64_t *bits, uint64_t *widths,
				   uint8_t *within_word)
{
	const __m256i zero = _mm256_setzero_si256();
	const __m256i body = _mm256_srli_epi16(ptk_avx2_load(at), 1) &
			     _mm256_set1_epi8(0x7f) & byte_mask(tnt);
	const __m256i width = _mm256_max_epu8(
		_mm256_shuffle_epi8(
			TABLE(0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3),
			body),
		_mm256_shuffle_epi8(
			TABLE(0, 4, 5, 5, 6, 6, 6, 6, 0, 0, 0, 0, 0, 0, 0, 0),
			_mm256_srli_epi16(body, 4) & _mm256_set1_epi8(7)));
	const __m256i stop = _mm256_shuffle_epi8(
		TABLE(1, 2, 4, 8, 16, 32, 64, 0, 0, 0, 0, 0, 0, 0, 0, 0),
		width);
	const __m256i by2 = _mm256_maddubs_epi16(
		body & ~stop,
		_mm256_srli_epi16(stop, 8) | _mm256_set1_epi16(1 << 8));
	const __m256i stop2 = _mm256_mullo_epi16(stop & _mm256_set1_epi16(0xff),
						 _mm256_srli_epi16(stop, 8));
	const __m256i by4 = _mm256_madd_epi16(
		by2, _mm256_srli_epi32(stop2, 16) | _mm256_set1_epi32(1 << 16));
	const __m256i by8 =
		_mm256_sllv_epi64(
			_mm256_blend_epi32(by4, zero, 0xaa),
			_mm256_sad_epu8(_mm256_srli_epi64(width, 32), zero)) |
		_mm256_srli_epi64(by4, 32);
	__m256i sum = _mm256_slli_epi64(width, 8);

	sum = _mm256_add_epi8(sum, _mm256_slli_epi64(sum, 8));
	sum = _mm256_add_epi8(sum, _mm256_slli_epi64(sum, 16));
	sum = _mm256_add_epi8(sum, _mm256_slli_epi64(sum, 32));
	_mm256_storeu_si256((void *)within_word, sum);
	_mm256_storeu_si256((void *)bits, by8);
	_mm256_storeu_si256((void *)widths, _mm256_sad_epu8(width, zero));
}

static PTK_AVX2 void join_avx2(const uint8_t *bytes, size_t count,
			       const struct ptk_byte_window *windows,
			       struct ptk_tnt_bits to)
{
	struct bit_writer writer = { .bits = to.bits };

	for (size_t i = 0; i < count; i++) {
		const size_t at = i * PTK_WINDOW;
		uint64_t bits[WORDS], widths[WORDS];

		join_half(bytes + at, (uint32_t)windows[i].tnt, bits, widths,
			  to.within_word + at);
		join_half(bytes + at + 32, (uint32_t)(windows[i].tnt >> 32),
			  bits + 4, widths + 4, to.within_word + at + 32);
		/* Loading the words is quicker than extracting them. */
		__asm__("" : "+m"(bits), "+m"(widths));
#pragma GCC unroll 8
		for (size_t j = 0; j < WORDS; j++) {
			to.before_word[i * WORDS + j] = (uint32_t)writer.count;
			add_bits(&writer, bits[j], widths[j]);
		}
	}
}
#endif

const struct ptk_byte_scanner *ptk_byte_scanner_get(unsigned rank)
{
	static const struct ptk_byte_scanner portable = { "portable",
							  classify_portable,
							  join_portable };
#ifdef __x86_64__
	static const struct ptk_byte_scanner avx2 = { "avx2", classify_avx2,
						      join_avx2 };

	if (ptk_cpu_has_avx2() && rank-- == 0)
		return &avx2;
#endif
	return rank == 0 ? &portable : NULL;
}
