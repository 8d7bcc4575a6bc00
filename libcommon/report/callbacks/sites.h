/* sites.h - what is known about each place that a branch leaves or reaches.
 *
 * Places may be symbolized or not. The facts come from the module's file or,
 * without one, from what the place's own text shows.
 */
#ifndef PTK_REPORT_CALLBACKS_SITES_H
#define PTK_REPORT_CALLBACKS_SITES_H

#include "module/library-calls.h"
#include "report/callbacks/code.h"
#include "report/callbacks/scope.h"

/* A function that control left for. It lives as long as the sites do. */
struct ptk_callee {
	const char *place;
	enum ptk_callee_role role;
};

/* What the code says about an address at which control comes in. */
struct ptk_arrival_facts {
	bool function_start;
	bool after_dead_end; /* a start that no call before it can return to */
	uint32_t catch_count; /* as in a struct ptk_transfer */
	const struct ptk_code_range *catches;
};

/* A site lives until ptk_sites_forget. */
struct ptk_site {
	bool inside; /* the scope */
	/* Set for a site that is inside, if its module's file is at hand. */
	struct ptk_code *code;
	uint64_t offset;

	/* These are dispatch.c's. */
	bool has_dispatch, has_inlined;
	uint8_t dispatch;
	const char *inlined;

	/* The rest is sites.c's, and filled on demand. */
	bool located, has_arrival, has_stub, has_insn, has_function,
		in_function;
	uint64_t function_offset;
	struct ptk_site_module *module;
	struct ptk_arrival_facts arrival;
	struct ptk_insn_facts insn;
	const char *name, *stub;
	const struct ptk_callee *callee; /* as the target of a pointer */
	const struct ptk_callee *import; /* as the source of a branch */
};

struct ptk_sites;

struct ptk_sites *ptk_sites_new(struct ptk_modules *mods,
				struct ptk_scope *scope, bool demangle,
				ptk_warn_fn *warn);
void ptk_sites_free(struct ptk_sites *s);
/* Call when a module's name or the scope has changed its meaning. */
void ptk_sites_forget(struct ptk_sites *s);
/* Forgets, if very many sites are held. */
void ptk_sites_trim(struct ptk_sites *s);

/* NULL for "-". */
struct ptk_site *ptk_sites_get(struct ptk_sites *s, struct ptk_str place);

/* The place, symbolized if it can be. It lives as long as s, and equal names
 * are one pointer. */
const char *ptk_site_name(struct ptk_sites *s, struct ptk_site *site);
/* The name of the site's function, raw if the file is at hand; or NULL. */
const char *ptk_site_raw_name(struct ptk_sites *s, struct ptk_site *site);
/* The one copy of a text, which lives as long as s. */
const char *ptk_sites_share(struct ptk_sites *s, struct ptk_str text);
/* The address at which its function starts, given its own; or 0. */
uint64_t ptk_site_function(struct ptk_sites *s, struct ptk_site *site,
			   uint64_t address);
/* These two are for sites that are inside. */
const struct ptk_arrival_facts *ptk_site_arrival(struct ptk_site *site);
const struct ptk_insn_facts *ptk_site_insn(struct ptk_site *site);
/* The import that a PLT stub at this site stands for, or NULL. It lives as
 * long as s. */
const char *ptk_site_stub(struct ptk_sites *s, struct ptk_site *site);
/* Whether the site is in the .cold part of a function. */
bool ptk_site_is_cold(struct ptk_sites *s, struct ptk_site *site);

/* The function that a branch out of the scope was meant for, or NULL. stub is
 * that of the last branch target that had one. to and stub may be NULL. */
const struct ptk_callee *ptk_sites_callee(struct ptk_sites *s,
					  struct ptk_site *from,
					  struct ptk_site *to,
					  const char *stub);

#endif
