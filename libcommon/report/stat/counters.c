/* counters.c - counter readings as rows, with the columns of pmcarch. */
#include "report/stat/counters.h"

#include "base/escape.h"

#include "report/stat/interval.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TIME_WIDTH 8
/* Later values have this much room to grow before the header is redrawn. */
#define SPARE_DIGITS 1

enum slot {
	CYCLES,
	INSTRUCTIONS,
	BRANCHES,
	BRANCH_MISSES,
	CACHE_REFERENCES,
	CACHE_MISSES,
	TASK_CLOCK,
	SWITCHES,
	MIGRATIONS,
	FAULTS,
	SLOTS,
};

/* Each event's name, and the other name that perf knows it by. */
static const char *const slot_names[SLOTS][2] = {
	{ "cycles", "cpu-cycles" },
	{ "instructions", "" },
	{ "branches", "branch-instructions" },
	{ "branch-misses", "" },
	{ "cache-references", "" },
	{ "cache-misses", "" },
	{ "task-clock", "" },
	{ "context-switches", "cs" },
	{ "cpu-migrations", "migrations" },
	{ "page-faults", "faults" },
};

enum formula {
	PLAIN,
	THOUSANDS,
	MILLISECONDS,
	RATIO, /* of the event to the base */
	PERCENT,
	HIT_PERCENT, /* where the event counts the misses */
};

static const struct recipe {
	const char *title;
	enum formula formula;
	enum slot event, base;
} recipes[] = {
	{ "K_CYCLES", THOUSANDS, CYCLES, CYCLES },
	{ "K_INSTR", THOUSANDS, INSTRUCTIONS, INSTRUCTIONS },
	{ "IPC", RATIO, INSTRUCTIONS, CYCLES },
	{ "BR_RETIRED", PLAIN, BRANCHES, BRANCHES },
	{ "BR_MISPRED", PLAIN, BRANCH_MISSES, BRANCH_MISSES },
	{ "BMR%", PERCENT, BRANCH_MISSES, BRANCHES },
	{ "LLCREF", PLAIN, CACHE_REFERENCES, CACHE_REFERENCES },
	{ "LLCMISS", PLAIN, CACHE_MISSES, CACHE_MISSES },
	{ "LLC%", HIT_PERCENT, CACHE_MISSES, CACHE_REFERENCES },
	{ "TASK_MS", MILLISECONDS, TASK_CLOCK, TASK_CLOCK },
	{ "CSW", PLAIN, SWITCHES, SWITCHES },
	{ "MIGR", PLAIN, MIGRATIONS, MIGRATIONS },
	{ "FAULTS", PLAIN, FAULTS, FAULTS },
};

struct column {
	const char *title;
	const struct recipe *recipe; /* or else: */
	const struct ptk_event_sum *event;
	size_t width;
	struct ptk_figure cell;
	bool scaled;
};

struct ptk_counter_rows {
	struct ptk_page *page;
	ptk_warn_fn *warn;
	bool each_interval;
	struct ptk_interval interval;
	size_t placed; /* the events that have a slot or a column */
	const struct ptk_event_sum *slots[SLOTS];
	PTK_VEC(struct column) columns;
	size_t titled; /* the columns in the latest header */
	size_t usual_readings; /* in the latest row */
	uint64_t rows;
	size_t time_width;
	bool any_scaled, out_of_order;
};

struct ptk_counter_rows *ptk_counters_new(struct ptk_stat_job *job,
					  bool each_interval)
{
	struct ptk_counter_rows *c = PTK_NEW(struct ptk_counter_rows);

	c->page = job->page;
	c->warn = job->options->warn;
	c->each_interval = each_interval;
	for (size_t i = 0; i < PTK_COUNT(recipes); i++)
		*PTK_PUSH(c->columns) =
			(struct column){ .title = recipes[i].title,
					 .recipe = &recipes[i] };
	return c;
}

void ptk_counters_free(struct ptk_counter_rows *c)
{
	if (!c)
		return;
	ptk_interval_clear(&c->interval);
	free(c->columns.at);
	free(c);
}

/* The ":u" of "cycles:u", or "". */
static const char *modifiers_of(const struct ptk_event_sum *event)
{
	return strchrnul(ptk_row_key(event).at, ':');
}

/* A second spelling, as cycles:k after cycles:u, gets its own column. */
static void place_event(struct ptk_counter_rows *c,
			const struct ptk_event_sum *event)
{
	struct ptk_str name = ptk_row_key(event);

	name.len -= strlen(modifiers_of(event));
	for (size_t i = 0; name.len && i < SLOTS; i++) {
		if (!c->slots[i] && (ptk_str_is(name, slot_names[i][0]) ||
				     ptk_str_is(name, slot_names[i][1]))) {
			c->slots[i] = event;
			return;
		}
	}
	*PTK_PUSH(c->columns) = (struct column){ name.at, .event = event };
}

static const char *reason_of(const struct ptk_event_sum *event)
{
	if (event->why)
		return event->why;
	if (event->starved)
		return "at times other events held every hardware counter";
	return event->total.known ? NULL : "the recording gives no reason";
}

static void add_name(struct ptk_buf *list, const char *name)
{
	ptk_buf_printf(list, "%s%s", list->len ? ", " : "", name);
}

/* Gives each reason once, with all the events that it holds for. */
static void explain_missing(struct ptk_counter_rows *c)
{
	void *const *events = c->interval.events.values.at;
	size_t count = c->interval.events.values.count;
	struct ptk_buf names = { 0 };

	for (size_t i = 0; i < count; i++) {
		const char *reason = reason_of(events[i]);

		names.len = 0;
		for (size_t j = i; reason && j < count; j++) {
			struct ptk_event_sum *event = events[j];
			const char *other = reason_of(event);

			if (event->reported || !other ||
			    strcmp(other, reason) != 0)
				continue;
			event->reported = true;
			add_name(&names, ptk_row_key(event).at);
		}
		if (names.len)
			c->warn("not counted: %s: %s", ptk_buf_cstr(&names),
				reason);
	}
	ptk_buf_free(&names);
}

/* What the standard columns' titles do not say. */
static void explain_slots(const struct ptk_counter_rows *c)
{
	struct ptk_buf absent = { 0 }, limited = { 0 };

	for (size_t i = 0; i < SLOTS; i++) {
		if (!c->slots[i])
			add_name(&absent, slot_names[i][0]);
		else if (*modifiers_of(c->slots[i]) && c->slots[i]->total.known)
			add_name(&limited, ptk_row_key(c->slots[i]).at);
	}
	if (absent.len)
		c->warn("not counted: %s: not in the recording",
			ptk_buf_cstr(&absent));
	if (limited.len)
		c->warn("counted with modifiers (:u is user mode only): %s",
			ptk_buf_cstr(&limited));
	ptk_buf_free(&absent);
	ptk_buf_free(&limited);
}

static struct ptk_count count_of(const struct ptk_event_sum *event, bool total)
{
	if (!event)
		return (struct ptk_count){ 0 };
	return total ? event->total : event->count;
}

static void fill_cell(const struct ptk_counter_rows *c, struct column *column,
		      bool total)
{
	const struct recipe *r = column->recipe;
	const struct ptk_event_sum *event =
		r ? c->slots[r->event] : column->event;
	const struct ptk_event_sum *base =
		r ? c->slots[r->base] : column->event;
	struct ptk_count a = count_of(event, total), b = count_of(base, total);
	enum formula formula = r ? r->formula : PLAIN;
	double x = (double)a.value, y = (double)b.value;
	char *text = column->cell.text;
	size_t room = sizeof(column->cell.text);

	column->cell = (struct ptk_figure){ "-" };
	column->scaled = false;
	if (!a.known || !b.known || (formula >= RATIO && !b.value) ||
	    strcmp(modifiers_of(event), modifiers_of(base)) != 0)
		return;
	column->scaled = a.scaled || b.scaled;
	if (formula <= THOUSANDS)
		snprintf(text, room, "%" PRIu64,
			 formula == PLAIN ? a.value : a.value / 1000);
	else
		snprintf(text, room, "%.2f",
			 formula == MILLISECONDS ? x / 1e6 :
			 formula == RATIO	 ? x / y :
			 formula == PERCENT	 ? 100 * x / y :
						   100 * (y - x) / y);
}

static void print_tsv(struct ptk_counter_rows *c, const char *time)
{
	struct ptk_buf *out = &c->page->out->buf, scaled = { 0 };

	if (c->titled != c->columns.count) {
		ptk_buf_text(out, "#TIME\tSCALED");
		for (size_t i = 0; i < c->columns.count; i++) {
			ptk_buf_char(out, '\t');
			ptk_escape_tsv(out, ptk_str_of(c->columns.at[i].title));
		}
		ptk_buf_char(out, '\n');
	}
	for (size_t i = 0; i < c->columns.count; i++)
		if (c->columns.at[i].scaled)
			ptk_buf_printf(&scaled, "%s%s", scaled.len ? "," : "",
				       c->columns.at[i].title);
	ptk_buf_printf(out, "%s\t", time);
	ptk_escape_tsv(out,
		       ptk_str_of(scaled.len ? ptk_buf_cstr(&scaled) : "-"));
	for (size_t i = 0; i < c->columns.count; i++)
		ptk_buf_printf(out, "\t%s", c->columns.at[i].cell.text);
	ptk_buf_char(out, '\n');
	ptk_buf_free(&scaled);
}

/* A row that is too wide for the page continues on the next line, indented. */
static void print_fields(struct ptk_counter_rows *c, const char *first,
			 bool titles)
{
	struct ptk_buf line = { 0 };
	int indent = (int)c->time_width;

	ptk_buf_printf(&line, "%-*s", indent, first);
	for (size_t i = 0; i < c->columns.count; i++) {
		const struct column *column = &c->columns.at[i];

		if (c->page->width && line.len > c->time_width &&
		    line.len + column->width + 2 > c->page->width) {
			ptk_page_line(c->page, "",
				      (struct ptk_str){ line.data, line.len });
			line.len = 0;
			ptk_buf_printf(&line, "%*s", indent, "");
		}
		ptk_buf_printf(&line, " %*s%c", (int)column->width,
			       titles ? column->title : column->cell.text,
			       column->scaled && !titles ? '*' : ' ');
	}
	ptk_page_line(c->page, "", (struct ptk_str){ line.data, line.len });
	ptk_buf_free(&line);
}

/* Widens the columns that are too narrow for this row. Returns whether any was.
 */
static bool widen(struct ptk_counter_rows *c, const char *time)
{
	bool grew = strlen(time) > c->time_width;

	if (grew)
		c->time_width = PTK_MAX(strlen(time), TIME_WIDTH);
	for (size_t i = 0; i < c->columns.count; i++)
		grew |= strlen(c->columns.at[i].cell.text) >
			c->columns.at[i].width;
	for (size_t i = 0; grew && i < c->columns.count; i++) {
		struct column *column = &c->columns.at[i];
		size_t need = strlen(column->cell.text) + SPARE_DIGITS;

		need = PTK_MAX(need, strlen(column->title));
		column->width = PTK_MAX(column->width, need);
	}
	return grew;
}

static void print_row(struct ptk_counter_rows *c, const char *time, bool total)
{
	for (size_t i = 0; i < c->columns.count; i++) {
		fill_cell(c, &c->columns.at[i], total);
		c->any_scaled |= c->columns.at[i].scaled;
	}
	if (c->page->tsv) {
		print_tsv(c, time);
	} else {
		if (widen(c, time))
			print_fields(c, "TIME", true);
		print_fields(c, time, false);
	}
	c->titled = c->columns.count;
	c->page->used = true;
	ptk_out_tick(c->page->out);
}

static void end_interval(struct ptk_counter_rows *c)
{
	struct ptk_interval *interval = &c->interval;
	struct ptk_buf time = { 0 };

	c->usual_readings = interval->readings;
	ptk_interval_close(interval);
	while (c->placed < interval->events.values.count)
		place_event(c, interval->events.values.at[c->placed++]);
	if (!c->rows++)
		explain_slots(c);
	explain_missing(c);
	if (!c->each_interval)
		return;
	ptk_put_time(&time, interval->time);
	if (!c->page->tsv && interval->time != PTK_NO_TIME)
		time.len -= 6; /* to milliseconds */
	print_row(c, ptk_buf_cstr(&time), false);
	ptk_buf_free(&time);
}

int ptk_counters_take(struct ptk_counter_rows *c, struct ptk_scan *scan,
		      const struct ptk_item *item)
{
	uint64_t time = item->line->stamp.time;

	c->out_of_order |= time != PTK_NO_TIME && time < c->interval.time;
	if (ptk_interval_ends(&c->interval, item->line))
		end_interval(c);
	return ptk_interval_add(&c->interval, scan, item);
}

void ptk_counters_finish(struct ptk_counter_rows *c)
{
	if (c->interval.readings)
		end_interval(c);
	if (c->each_interval && c->out_of_order)
		c->warn("the readings are not in order of time, so a row may "
			"hold only part of an interval; were the lines sorted "
			"or joined?");
	if (!c->each_interval)
		ptk_page_title(c->page, "Counters (--counters shows each "
					"interval)");
	/* A script would add a row of totals to the rows that it sums up. */
	if (!c->each_interval || (c->rows > 1 && !c->page->tsv))
		print_row(c, "total", true);
	if (c->any_scaled)
		ptk_page_remark(c->page, "* An estimate: the counter ran for "
					 "only part of the time.");
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	if (item->series->kind != PTK_KIND_COUNTER)
		return 0;
	return ptk_counters_take(scan->context, scan, item);
}

/* The input has paused, so print the row now and do not wait for the next
 * interval. But a pause may fall inside an interval, so a row with fewer
 * readings than usual stays open. */
static void pause_seen(struct ptk_scan *scan)
{
	struct ptk_counter_rows *c = scan->context;

	if (c->interval.readings && c->interval.readings >= c->usual_readings)
		end_interval(c);
}

int ptk_stat_counters(struct ptk_stat_job *job)
{
	static const struct ptk_report report = {
		.take = take,
		.pause = pause_seen,
	};
	struct ptk_counter_rows *c = ptk_counters_new(job, true);
	int rc = ptk_stat_read(job, &report, c);

	if (!rc && job->scan.records[PTK_KIND_COUNTER])
		ptk_counters_finish(c);
	else if (!rc)
		rc = ptk_scan_lacks(&job->scan, "counter readings",
				    "record with 'ptk-capture --count'");
	ptk_counters_free(c);
	return rc;
}
