/* landing.h - where exceptions land: the call-site tables of a module.
 *
 * Offsets are those of places.
 */
#ifndef PTK_MODULE_LANDING_H
#define PTK_MODULE_LANDING_H

#include "base/alloc.h"

#include <stdint.h>

/* The most call sites that are read from one module. */
#define PTK_CALL_SITES_MAX ((size_t)1 << 22)

struct ptk_landings;
struct ptk_module;

/* From .eh_frame and .gcc_except_table. What is missing or malformed is left
 * out, so this is never NULL. Any thread may then ask it. */
struct ptk_landings *ptk_landings_new(struct ptk_module *mod);
void ptk_landings_free(struct ptk_landings *l);

/* Code, by its distance from some address. */
struct ptk_code_range {
	int64_t start;
	uint64_t size;
};

/* The ranges of code whose exceptions land at pad, counted from there, in the
 * arena. There are none if it is no landing pad. */
const struct ptk_code_range *ptk_landing_ranges(const struct ptk_landings *l,
						uint64_t pad,
						struct ptk_arena *arena,
						uint32_t *count);

#endif
