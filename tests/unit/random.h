/* random.h - seeded numbers for the property tests. */
#ifndef PTK_TESTS_RANDOM_H
#define PTK_TESTS_RANDOM_H

#include <stdint.h>

/* 31 bits. */
static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 33;
}

#endif
