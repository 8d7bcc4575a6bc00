/* bytes.h - test many bytes at once: eight in a word, or 32 with AVX2. */
#ifndef PTK_BASE_BYTES_H
#define PTK_BASE_BYTES_H

#include "base/digits.h"

/* The top bit of each byte says whether that byte of the word is value. */
PTK_INLINE uint64_t ptk_bytes_equal(uint64_t word, uint8_t value)
{
	word ^= PTK_EACH_BYTE(value);
	return ~(((word & PTK_EACH_BYTE(0x7f)) + PTK_EACH_BYTE(0x7f)) | word);
}

#ifdef __x86_64__
#include <immintrin.h>

/* Marks a function that may run only if ptk_cpu_has_avx2(). */
#define PTK_AVX2 __attribute__((target("avx2,bmi,bmi2")))

static inline bool ptk_cpu_has_avx2(void)
{
	return __builtin_cpu_supports("avx2") &&
	       __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

PTK_INLINE PTK_AVX2 __m256i ptk_avx2_load(const void *at)
{
	return _mm256_loadu_si256(at);
}

/* 0xff in each byte that is value. */
PTK_INLINE PTK_AVX2 __m256i ptk_avx2_equal(__m256i bytes, uint8_t value)
{
	return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)value));
}

PTK_INLINE PTK_AVX2 uint64_t ptk_avx2_top_bits(__m256i bytes)
{
	return (uint32_t)_mm256_movemask_epi8(bytes);
}
#endif

#endif
