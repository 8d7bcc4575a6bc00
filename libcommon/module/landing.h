/* landing.h - where exceptions land: the call-site tables of a module.
 *
 * Offsets are those of places.
 */
#ifndef PTK_MODULE_LANDING_H
#define PTK_MODULE_LANDING_H

#include <stdbool.h>
#include <stdint.h>

/* The most call sites that are read from one module. */
#define PTK_CALL_SITES_MAX ((size_t)1 << 22)

struct ptk_landings;
struct ptk_module;

/* From .eh_frame and .gcc_except_table. What is missing or malformed is left
 * out, so this is never NULL. Any thread may then ask it. */
struct ptk_landings *ptk_landings_new(struct ptk_module *mod);
void ptk_landings_free(struct ptk_landings *l);

/* The landing pad for an exception thrown under the instruction that holds
 * offset. For a return address, ask about the byte before it. */
bool ptk_landing_pad(const struct ptk_landings *l, uint64_t offset,
		     uint64_t *pad);
bool ptk_landing_is_pad(const struct ptk_landings *l, uint64_t offset);

#endif
