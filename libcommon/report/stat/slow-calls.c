/* slow-calls.c - the calls that stand out from those of their function. */
#include "report/stat/slow-calls.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* For people: how many calls get their callees, and how many of those. */
#define CALLS_EXPLAINED 3
#define CALLEES_SHOWN 3
#define MANY_CALLS 20

struct outlier {
	const struct ptk_slow_call *call;
	uint64_t cost, median, excess;
	bool rare; /* its function has too few calls to have typical ones */
};

/* A callee in one call, and its mean in the other calls. */
struct difference {
	struct ptk_str name;
	uint64_t calls, cost;
	double usual_calls, usual_cost;
};

typedef PTK_VEC(struct outlier) outliers;
typedef PTK_VEC(struct difference) differences;

struct printer {
	enum ptk_cost_kind kind;
	const char *trace;
	struct ptk_page *page;
};

const char *ptk_cost_name(enum ptk_cost_kind kind)
{
	static const char *const names[] = { "instructions", "time", "wait" };

	return names[kind];
}

struct ptk_figure ptk_figure_cost(enum ptk_cost_kind kind, uint64_t cost)
{
	static const char *const units[] = { "us", "ms", "s" };
	struct ptk_figure f = { "-" };
	double value = (double)cost / 1000;
	size_t unit = 0;

	if (cost == PTK_COST_UNKNOWN)
		return f;
	if (kind == PTK_COST_INSNS)
		return ptk_figure_count(cost);
	for (; value >= 999.95 && unit + 1 < PTK_COUNT(units); unit++)
		value /= 1000;
	if (cost < 1000)
		snprintf(f.text, sizeof(f.text), "%" PRIu64 " ns", cost);
	else
		snprintf(f.text, sizeof(f.text), "%.1f %s", value, units[unit]);
	return f;
}

/* Choosing */

static int by_excess(const void *left, const void *right)
{
	const struct outlier *a = left, *b = right;
	int order = PTK_ORDER(a->rare, b->rare);

	if (!order)
		order = PTK_ORDER(b->excess, a->excess);
	if (!order)
		order = PTK_ORDER(b->cost, a->cost);
	if (!order)
		order = ptk_str_compare(ptk_row_key(a->call->function),
					ptk_row_key(b->call->function));
	/* One function's calls are in one array, in order. */
	return order ? order : PTK_ORDER(a->call, b->call);
}

/* The part of a call's wait that was in none of its known callees. */
static uint64_t own_wait(const struct ptk_slow_call *call)
{
	size_t count = call->callees.count;

	return count ? call->callees.at[count - 1].costs[PTK_COST_WAIT] :
		       call->costs[PTK_COST_WAIT];
}

/* main() is long without being slow, so a call is measured against its
 * function's median. A wait is also of interest in the call that it was in. */
static struct outlier measure(const struct ptk_slow_call *call,
			      enum ptk_cost_kind kind, uint64_t median)
{
	struct outlier o = { call, call->costs[kind], median, call->costs[kind],
			     call->function->calls < MANY_CALLS };

	if (median != PTK_COST_UNKNOWN)
		o.excess -= PTK_MIN(o.cost, median);
	if (kind == PTK_COST_WAIT) {
		o.excess = PTK_MAX(o.rare ? 0 : o.excess, own_wait(call));
		o.rare = false;
	}
	return o;
}

static outliers find_outliers(const struct ptk_call_costs *c,
			      enum ptk_cost_kind kind)
{
	outliers found = { 0 };

	for (size_t i = 0; i < c->functions.values.count; i++) {
		const struct ptk_function_costs *f = c->functions.values.at[i];
		const struct ptk_distribution *d = &f->costs[kind];
		/* If most calls are too short to be timed, so is the median. */
		uint64_t median =
			d->count > f->calls / 2 ?
				ptk_distribution_percentiles(d).median :
				PTK_COST_UNKNOWN;

		for (size_t j = 0; j < f->slowest[kind].count; j++) {
			struct outlier o =
				measure(&f->slowest[kind].at[j], kind, median);

			if (o.excess)
				*PTK_PUSH(found) = o;
		}
	}
	PTK_SORT(found, by_excess);
	return found;
}

static int by_difference(const void *left, const void *right)
{
	const struct difference *a = left, *b = right;
	int order = PTK_ORDER((double)b->cost - b->usual_cost,
			      (double)a->cost - a->usual_cost);

	return order ? order : ptk_str_compare(a->name, b->name);
}

/* The callees that cost more than usual, the largest difference first. */
static differences explain(const struct ptk_slow_call *call,
			   enum ptk_cost_kind kind)
{
	const struct ptk_function_costs *f = call->function;
	double others = (double)f->calls_with_callees - 1;
	differences found = { 0 };

	for (size_t i = 0; others > 0 && i < call->callees.count; i++) {
		const struct ptk_callee_cost *own = &call->callees.at[i];
		const struct ptk_callee_cost *all =
			ptk_callee_total(f, own->callee);
		struct difference d = {
			own->callee ? ptk_row_key(own->callee) :
				      ptk_str_of("(itself)"),
			own->calls, own->costs[kind],
			(double)(all->calls - own->calls) / others,
			(double)(all->costs[kind] - own->costs[kind]) / others
		};

		if ((double)d.cost > d.usual_cost)
			*PTK_PUSH(found) = d;
	}
	PTK_SORT(found, by_difference);
	return found;
}

/* Commands */

static void put_pattern(struct ptk_buf *out, struct ptk_str name)
{
	struct ptk_buf re = { 0 };

	ptk_buf_char(&re, '^');
	for (size_t i = 0; i < name.len; i++) {
		if (strchr("\\^$.[()|*+?{", name.at[i]))
			ptk_buf_char(&re, '\\');
		ptk_buf_char(&re, name.at[i]);
	}
	ptk_buf_char(&re, '$');
	ptk_put_shell_word(out, ptk_buf_cstr(&re));
	ptk_buf_free(&re);
}

/* Returns false if the span says too little. */
static bool put_command(struct ptk_buf *out, const struct ptk_slow_call *call,
			const char *trace)
{
	struct ptk_str name = ptk_row_key(call->function);

	if (call->number && memchr(name.at, '!', name.len)) {
		ptk_buf_text(out, "ptk-decode --spans --within ");
		put_pattern(out, name);
		ptk_buf_printf(out, " --nth %" PRIu64, call->number);
	} else if (call->start && call->end.time && call->end.tid >= 0) {
		ptk_buf_printf(out, "ptk-decode --spans --tid %d --time ",
			       call->end.tid);
		ptk_put_time(out, call->start);
		ptk_buf_char(out, ',');
		ptk_put_time(out, call->end.time + 1);
	} else {
		return false;
	}
	ptk_buf_char(out, ' ');
	ptk_put_shell_word(out, trace ? trace : "FILE");
	return true;
}

/* Printing */

static void put_number(struct ptk_buf *out, uint64_t value, bool known)
{
	if (known)
		ptk_buf_printf(out, "\t%" PRIu64, value);
	else
		ptk_buf_text(out, "\t-");
}

static void print_tsv_call(const struct printer *p, const struct outlier *o,
			   size_t rank)
{
	const struct ptk_slow_call *call = o->call;
	struct ptk_buf *out = &p->page->out->buf, key = { 0 };

	ptk_buf_printf(out, "slowest\t%s\t%zu", ptk_cost_name(p->kind), rank);
	for (size_t k = 0; k < PTK_COSTS; k++)
		put_number(out, call->costs[k],
			   call->costs[k] != PTK_COST_UNKNOWN);
	put_number(out, o->median, o->median != PTK_COST_UNKNOWN);
	put_number(out, (uint64_t)call->end.tid, call->end.tid >= 0);
	put_number(out, call->number, call->number);
	ptk_buf_str(&key, ptk_row_key(call->function));
	ptk_buf_char(&key, '\t');
	if (!put_command(&key, call, p->trace))
		ptk_buf_char(&key, '-');
	ptk_tsv_end(p->page, (struct ptk_str){ key.data, key.len });
	ptk_buf_free(&key);
}

static void print_tsv(const struct printer *p, const struct outlier *at,
		      size_t count)
{
	struct ptk_buf *out = &p->page->out->buf;

	ptk_buf_text(out, "#table\tof\trank\tinstructions\ttime\twait\tmedian\t"
			  "tid\tcall\tfunction\tcommand\n");
	for (size_t i = 0; i < count; i++)
		print_tsv_call(p, &at[i], i + 1);
	ptk_buf_text(out, "#table\tof\trank\tcost\tusual\tcalls\tusual-calls\t"
			  "callee\n");
	for (size_t i = 0; i < count; i++) {
		differences found = explain(at[i].call, p->kind);

		for (size_t j = 0; j < found.count; j++) {
			const struct difference *d = &found.at[j];

			ptk_buf_printf(out,
				       "callees\t%s\t%zu\t%" PRIu64
				       "\t%.1f\t%" PRIu64 "\t%.1f",
				       ptk_cost_name(p->kind), i + 1, d->cost,
				       d->usual_cost, d->calls, d->usual_calls);
			ptk_tsv_end(p->page, d->name);
		}
		free(found.at);
	}
}

static void print_callees(const struct printer *p,
			  const struct ptk_slow_call *call)
{
	differences found = explain(call, p->kind);
	struct ptk_buf lead = { 0 };

	for (size_t i = 0; i < PTK_MIN(found.count, CALLEES_SHOWN); i++) {
		const struct difference *d = &found.at[i];

		lead.len = 0;
		ptk_buf_printf(&lead, "      %s, usually %s, in ",
			       ptk_figure_cost(p->kind, d->cost).text,
			       ptk_figure_cost(p->kind,
					       (uint64_t)(d->usual_cost + 0.5))
				       .text);
		if (!ptk_str_is(d->name, "(itself)"))
			ptk_buf_printf(&lead, "%s %s (usually %.3g) of ",
				       ptk_figure_count(d->calls).text,
				       d->calls == 1 ? "call" : "calls",
				       d->usual_calls);
		ptk_page_line(p->page, ptk_buf_cstr(&lead),
			      ptk_str_is(d->name, "(itself)") ?
				      ptk_str_of("its own code") :
				      d->name);
	}
	ptk_buf_free(&lead);
	free(found.at);
}

/* A command must stay whole, so it is neither shortened nor wrapped. */
static void print_call(const struct printer *p, const struct outlier *o,
		       size_t rank)
{
	const struct ptk_slow_call *call = o->call;
	struct ptk_buf *out = &p->page->out->buf, text = { 0 };
	uint64_t wait = call->costs[PTK_COST_WAIT];

	ptk_buf_printf(&text, "  %2zu. %s", rank,
		       ptk_figure_cost(p->kind, o->cost).text);
	if (call->open)
		ptk_buf_text(&text, " so far");
	if (p->kind == PTK_COST_TIME && wait && wait != PTK_COST_UNKNOWN)
		ptk_buf_printf(&text, ", waiting for %s",
			       ptk_figure_cost(p->kind, wait).text);
	if (p->kind == PTK_COST_WAIT && own_wait(call) && own_wait(call) < wait)
		ptk_buf_printf(&text, ", %s of it its own",
			       ptk_figure_cost(p->kind, own_wait(call)).text);
	if (o->median != PTK_COST_UNKNOWN && call->function->calls > 1)
		ptk_buf_printf(&text, " (median %s%s)",
			       call->function->costs[p->kind].rounded ? "~" :
									"",
			       ptk_figure_cost(p->kind, o->median).text);
	if (call->number)
		ptk_buf_printf(&text, " in call %" PRIu64 " of ", call->number);
	else
		ptk_buf_text(&text, " in a call of ");
	ptk_page_line(p->page, ptk_buf_cstr(&text),
		      ptk_row_key(call->function));
	if (rank <= CALLS_EXPLAINED)
		print_callees(p, call);
	text.len = 0;
	if (put_command(&text, call, p->trace)) {
		ptk_buf_text(out, "      ");
		ptk_escape_message(out,
				   (struct ptk_str){ text.data, text.len });
		ptk_buf_char(out, '\n');
	}
	ptk_buf_free(&text);
}

const struct ptk_function_costs *ptk_slow_calls_print(
	const struct ptk_call_costs *c, enum ptk_cost_kind kind,
	const char *trace, struct ptk_page *page)
{
	struct printer p = { kind, trace, page };
	outliers found = find_outliers(c, kind);
	size_t count = PTK_MIN(found.count, c->kept);
	const struct ptk_function_costs *first =
		count ? found.at->call->function : NULL;

	if (kind == PTK_COST_WAIT)
		ptk_page_title(page, "Longest waits");
	else
		ptk_page_title(page,
			       "Slowest calls, by their %s above the "
			       "function's median",
			       ptk_cost_name(kind));
	if (!count)
		ptk_page_remark(page, "No call is above it.");
	if (page->tsv)
		print_tsv(&p, found.at, count);
	for (size_t i = 0; !page->tsv && i < count; i++)
		print_call(&p, &found.at[i], i + 1);
	free(found.at);
	return first;
}
