/* call-costs.h - what the calls of each function cost, from spans. */
#ifndef PTK_REPORT_STAT_CALL_COSTS_H
#define PTK_REPORT_STAT_CALL_COSTS_H

#include "report/stat/distribution.h"
#include "report/stat/scan.h"

enum ptk_cost_kind {
	PTK_COST_INSNS,
	PTK_COST_TIME,
	PTK_COST_WAIT, /* the part of the time that was off the CPU */
	PTK_COSTS,
};

#define PTK_COST_UNKNOWN UINT64_MAX

/* What went into one callee, in one call of its caller or in all of them. */
struct ptk_callee_cost {
	const struct ptk_function_costs *callee; /* NULL: the caller itself */
	uint64_t calls;
	uint64_t costs[PTK_COSTS]; /* those that are known */
};

struct ptk_slow_call {
	const struct ptk_function_costs *function;
	uint64_t costs[PTK_COSTS];
	uint64_t number; /* among the function's calls; 0 if unknown */
	uint64_t start;
	struct ptk_stamp end;
	bool open;
	PTK_VEC(struct ptk_callee_cost) callees; /* none if they are unknown */
};

/* Its key is MODULE!SYMBOL. */
struct ptk_function_costs {
	uint64_t calls;
	struct ptk_distribution costs[PTK_COSTS];
	PTK_VEC(struct ptk_slow_call)
	slowest[PTK_COSTS]; /* the slowest first */
	uint64_t calls_with_callees; /* whose callees are all known */
	struct ptk_map callees; /* of those, by callee */
};

/* Set kept, and zero the rest. */
struct ptk_call_costs {
	size_t kept; /* of each function's slowest calls; at least 1 */
	struct ptk_table functions; /* of struct ptk_function_costs */
	uint64_t known[PTK_COSTS]; /* the calls that have each cost */
	uint64_t open, startless;

	/* Private. */
	struct ptk_table stacks;
};

/* Takes a span. Returns 0, or -1 with the scan's err filled. */
int ptk_call_costs_add(struct ptk_call_costs *c, struct ptk_scan *scan,
		       const struct ptk_item *item);
void ptk_call_costs_clear(struct ptk_call_costs *c);

/* The sum over the calls whose callees are known; NULL if there is none. */
static inline const struct ptk_callee_cost *ptk_callee_total(
	const struct ptk_function_costs *caller,
	const struct ptk_function_costs *callee)
{
	return ptk_map_get(&caller->callees, (uintptr_t)callee);
}

#endif
