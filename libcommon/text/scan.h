/* scan.h - find newlines and TABs many bytes at a time. */
#ifndef PTK_TEXT_SCAN_H
#define PTK_TEXT_SCAN_H

#include "base/parse.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* A scan may read this many bytes past its text, and fill this many places
 * past its result. */
#define PTK_SCAN_SLACK 64

/* Compiles a function twice, for the loader to pick the one with AVX2. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define PTK_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define PTK_VECTORISED
#endif

/* 32 bytes at any address, which such a function handles in one step. */
typedef uint32_t ptk_block
	__attribute__((vector_size(32), aligned(1), may_alias));

struct ptk_scanner {
	const char *name;
	/* Stores the position of each newline from data[from] up to data[to],
	 * and returns how many there are. */
	size_t (*newlines)(const char *data, size_t from, size_t to,
			   uint32_t *found);
	/* The same for the first TABs of a line, up to most. Sets *plain to
	 * whether the whole line is TABs and printable ASCII. */
	size_t (*tabs)(struct ptk_str line, uint32_t *found, size_t most,
		       bool *plain);
};

/* The scanners that this CPU can run, fastest first, and then NULL. The last
 * one is portable. */
const struct ptk_scanner *ptk_scanner_get(unsigned rank);

/* The rest are for text that PTK_SCAN_SLACK readable bytes follow, as in a
 * line. They spare the calls and the branches on a short text's length. */

/* As ptk_parse_field(). */
static inline bool ptk_scan_field(struct ptk_str *rest, char separator,
				  struct ptk_str *field)
{
#ifdef __SSE2__
	const __m128i all = _mm_set1_epi8(separator);
	size_t len = 0;

	if (!rest->at)
		return false;
	for (; len < rest->len; len += 32) {
		const __m128i *at = (const void *)(rest->at + len);
		unsigned low = (unsigned)_mm_movemask_epi8(
			_mm_cmpeq_epi8(_mm_loadu_si128(at), all));
		unsigned high = (unsigned)_mm_movemask_epi8(
			_mm_cmpeq_epi8(_mm_loadu_si128(at + 1), all));

		if (low | high) {
			len += (size_t)__builtin_ctz(low | high << 16);
			break;
		}
	}
	*field =
		(struct ptk_str){ rest->at, len < rest->len ? len : rest->len };
	*rest = len < rest->len ? (struct ptk_str){ rest->at + len + 1,
						    rest->len - len - 1 } :
				  (struct ptk_str){ 0 };
	return true;
#else
	return ptk_parse_field(rest, separator, field);
#endif
}

/* Whether two texts of this length are the same. */
static inline bool ptk_scan_equal(const char *a, const char *b, size_t len)
{
#ifdef __SSE2__
	const __m128i *x = (const void *)a, *y = (const void *)b;

	if (len <= 32) {
		uint64_t low = (unsigned)_mm_movemask_epi8(
			_mm_cmpeq_epi8(_mm_loadu_si128(x), _mm_loadu_si128(y)));
		uint64_t high = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(
			_mm_loadu_si128(x + 1), _mm_loadu_si128(y + 1)));

		return (size_t)__builtin_ctzll(~(low | high << 16)) >= len;
	}
#endif
	return memcmp(a, b, len) == 0;
}

/* As ptk_buf_str(). */
static inline void ptk_scan_copy(struct ptk_buf *buf, struct ptk_str text)
{
	char *to = ptk_buf_reserve(buf, text.len + PTK_SCAN_SLACK);
	size_t done = 0;

	do
		memcpy(to + done, text.at + done, PTK_SCAN_SLACK);
	while ((done += PTK_SCAN_SLACK) < text.len);
	buf->len += text.len;
}

#endif
