/* bolt.c - one module's branches, as a pre-aggregated profile for BOLT.
 *
 * "B FROM TO COUNT 0" is a taken branch, and "F FIRST LAST COUNT" is code that
 * ran straight through. The lines hold only the former. The latter follow from
 * them: what enters a function and has not left by some address runs past it.
 */
#include "report/profile/profile.h"

#include <inttypes.h>
#include <stdlib.h>

struct end {
	const struct ptk_location *location;
	uint64_t arrived, left;
	uint64_t returned; /* of those that arrived */
};

struct bolt {
	struct ptk_profile profile;
	struct ptk_buf *out;
	const struct ptk_profile_module *module;
};

static const struct ptk_profile_module *module_at(
	const struct ptk_location *location)
{
	return location ? location->function->module : NULL;
}

/* That of --module, or else the program with the most branches; or NULL. */
static const struct ptk_profile_module *choose_module(
	const struct ptk_profile *p)
{
	const struct ptk_table *edges = &p->costs->edges;
	uint64_t *counts =
		ptk_alloc(p->locations.modules.count + 1, sizeof(*counts));
	const struct ptk_profile_module *best = NULL;
	size_t found = 0;

	for (size_t i = 0; i < edges->values.count; i++) {
		const struct ptk_profile_edge *edge = edges->values.at[i];

		if (edge->from)
			counts[module_at(edge->from)->id] += edge->amount.count;
	}
	for (size_t i = 0; i < p->locations.modules.count; i++) {
		const struct ptk_profile_module *m = p->locations.modules.at[i];

		if (p->job->options->module ? !ptk_profile_wants(p, m) :
					      !ptk_profile_module_is_program(m))
			continue;
		found++;
		if (!best || counts[m->id] > counts[best->id])
			best = m;
	}
	if (found > 1)
		p->job->options->warn(
			"the profile is of %s, the busiest of %zu "
			"programs; --module chooses another",
			best->name.at, found);
	free(counts);
	return best;
}

static bool is_inside(const struct bolt *b, const struct ptk_location *location)
{
	return module_at(location) == b->module &&
	       ptk_location_is_placed(location);
}

/* BOLT takes 0 for somewhere else. */
static uint64_t address_of(const struct bolt *b,
			   const struct ptk_location *location)
{
	return is_inside(b, location) ? ptk_location_address(location->function,
							     location->offset) :
					0;
}

static int compare_ends(const void *left, const void *right)
{
	const struct end *a = left, *b = right;

	if (!a->location || !b->location)
		return PTK_ORDER(!a->location, !b->location);
	return PTK_ORDER(a->location->offset, b->location->offset);
}

static void put_run(struct bolt *b, char kind, const struct end *first,
		    const struct end *last, uint64_t count)
{
	if (count)
		ptk_buf_printf(b->out,
			       "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", kind,
			       address_of(b, first->location),
			       address_of(b, last->location), count);
}

/* An "f" run starts where a call returns; BOLT counts it for the edge from the
 * call's block, if the block ends there. */
static void put_runs(struct bolt *b, struct end *ends, size_t count)
{
	uint64_t flow = 0;

	qsort(ends, count, sizeof(*ends), compare_ends);
	for (size_t i = 0; i < count && ends[i].location; i++) {
		const struct end *e = &ends[i];

		if (i && e[-1].location->function == e->location->function &&
		    e->location->function->symbol)
			put_run(b, 'F', e - 1, e, flow);
		else
			flow = 0;
		put_run(b, 'f', e, e, e->returned);
		flow += e->arrived;
		/* After a gap, more may leave than were seen to arrive. */
		flow -= PTK_MIN(flow, e->left);
		ptk_out_tick(b->profile.job->scan.out);
	}
}

static void write_profile(struct bolt *b)
{
	const struct ptk_table *edges = &b->profile.costs->edges;
	size_t count = b->profile.locations.all.count + 1;
	struct end *ends = ptk_alloc(count, sizeof(*ends));

	for (size_t i = 0; i < edges->values.count; i++) {
		const struct ptk_profile_edge *edge = edges->values.at[i];
		uint64_t times = edge->amount.count;

		if (is_inside(b, edge->from)) {
			ends[edge->from->id].location = edge->from;
			ends[edge->from->id].left += times;
		}
		if (is_inside(b, edge->to)) {
			ends[edge->to->id].location = edge->to;
			ends[edge->to->id].arrived += times;
			ends[edge->to->id].returned +=
				edge->returns ? times : 0;
		}
		/* BOLT would take a return from elsewhere for a call. */
		if (edge->from && edge->to && !edge->returns &&
		    (is_inside(b, edge->from) || is_inside(b, edge->to)))
			ptk_buf_printf(b->out,
				       "B %" PRIx64 " %" PRIx64 " %" PRIu64
				       " 0\n",
				       address_of(b, edge->from),
				       address_of(b, edge->to), times);
		ptk_out_tick(b->profile.job->scan.out);
	}
	put_runs(b, ends, count);
	free(ends);
}

int ptk_render_bolt(struct ptk_render_job *job)
{
	static const enum ptk_kind kinds[] = { PTK_KIND_BRANCH };
	struct bolt b = { .profile.job = job, .out = &job->scan.out->buf };
	int rc =
		ptk_profile_read(&b.profile, kinds, PTK_COUNT(kinds),
				 "branches", "'ptk-decode --edges' gives them");

	if (!rc)
		b.module = choose_module(&b.profile);
	if (!rc && !b.module)
		rc = ptk_error_set(job->scan.err,
				   "%s names no program; keep its # lines, and "
				   "choose a library with --module NAME",
				   job->scan.name);
	else if (!rc && !b.module->tab)
		rc = ptk_error_set(job->scan.err,
				   "%s: BOLT needs its addresses, but the file "
				   "is not at hand; give it with --sysroot DIR",
				   b.module->name.at);
	if (!rc)
		write_profile(&b);
	ptk_profile_clear(&b.profile);
	return rc;
}
