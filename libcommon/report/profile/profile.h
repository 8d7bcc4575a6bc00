/* profile.h - the costs in a stream of lines, added up by location. */
#ifndef PTK_REPORT_PROFILE_PROFILE_H
#define PTK_REPORT_PROFILE_PROFILE_H

#include "report/profile/locations.h"
#include "report/render/formats.h"

/* What samples say of memory accesses. */
struct ptk_accesses {
	uint64_t timed, cycles; /* the samples with lat=, and its sum */
	struct ptk_tally sources; /* by src= */
};

/* Of the instructions or the samples at a location; or, from spans, the own
 * instructions of the function that starts there. */
struct ptk_cost {
	struct ptk_location *location;
	struct ptk_amount amount;
	uint64_t taken;
	bool conditional; /* taken is known */
	struct ptk_accesses *accesses; /* or NULL */
};

/* From branches, or from spans: their number, and their instructions. */
struct ptk_profile_edge {
	struct ptk_location *from, *to; /* NULL if unknown */
	struct ptk_amount amount;
	bool returns;
};

/* The samples with one chain. Its key is the locations, innermost first. */
struct ptk_profile_chain {
	struct ptk_amount amount;
};

/* A series' state. */
struct ptk_costs {
	/* By id; location is NULL where there is none. */
	PTK_VEC(struct ptk_cost) by_location;
	struct ptk_table edges, chains;
};

/* From an "#only" line. */
struct ptk_traced_range {
	char *module;
	uint64_t start, end;
};

/* Set job and wants_chains, and zero the rest. */
struct ptk_profile {
	struct ptk_render_job *job;
	bool wants_chains;

	struct ptk_location_set locations;
	struct ptk_series *series; /* the one to show */
	struct ptk_costs *costs; /* its state */

	/* Private. */
	const enum ptk_kind *kinds;
	size_t kind_count;
	PTK_VEC(struct ptk_location *) chain;
	PTK_VEC(struct ptk_traced_range) traced;
};

/* Reads the lines of these kinds, and chooses a series as ptk_render_choose()
 * does. Returns 0, or -1 with the scan's err, which then ends with remedy if
 * the input has none. */
int ptk_profile_read(struct ptk_profile *p, const enum ptk_kind *kinds,
		     size_t count, const char *wanted, const char *remedy);
void ptk_profile_clear(struct ptk_profile *p);

/* The cost at a location, which may be NULL; all zero if there is none. */
const struct ptk_cost *ptk_profile_cost(const struct ptk_profile *p,
					const struct ptk_location *location);
/* Every cost, by module, function and offset. The caller frees the list. */
const struct ptk_cost **ptk_profile_sorted(const struct ptk_profile *p,
					   size_t *count);
int ptk_location_compare(const struct ptk_location *a,
			 const struct ptk_location *b);

/* Finds the edge, or adds it with no amount. */
struct ptk_profile_edge *ptk_costs_edge(struct ptk_costs *costs,
					struct ptk_location *from,
					struct ptk_location *to, bool returns);
/* A chain's locations; returns how many. The caller frees them. */
size_t ptk_chain_locations(const struct ptk_profile_chain *chain,
			   struct ptk_location ***locations);

/* Whether --module leaves it in. */
bool ptk_profile_wants(const struct ptk_profile *p,
		       const struct ptk_profile_module *module);
/* Whether the trace would show it if the code at an offset had run. */
bool ptk_profile_traced(const struct ptk_profile *p,
			const struct ptk_profile_module *module,
			uint64_t offset);

#endif
