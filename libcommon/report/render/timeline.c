/* timeline.c - Trace Event JSON, which Perfetto and others show.
 *
 * A call is one complete ("X") event, written when it ends. Events need not
 * be in order, so a caller that only a return reveals can still enclose what
 * came before.
 */
#include "calls/line.h"
#include "report/render/calls.h"
#include "report/render/formats.h"
#include "report/stat/interval.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Viewers read times as doubles, which past about 100 days lose the
 * nanoseconds. Whole multiples of this, 11.6 days, are taken off. */
#define ERA (1000000 * PTK_SECOND)
/* They also add a slice's duration to its start, and compare the sum with other
 * times. It is exact only if both are binary fractions, so times are whole
 * ticks, of which a microsecond has this many. A tick is under 0.25 ns. */
#define TICKS 4096
/* A track for each thread's waits. */
#define WAIT_TRACKS 900000000
/* A track for each CPU whose thread is unknown; no tid is this large. */
#define CPU_TRACKS 1000000000
/* And one for each stack that is not the first of its thread. */
#define STACK_TRACKS 1100000000
#define STACK_TRACKS_MAX 1000000000

/* Where a slice lies. */
struct extent {
	int32_t pid, tid, cpu;
	uint64_t start, end;
};

struct timeline {
	struct ptk_render_job *job;
	struct ptk_buf *out;
	struct ptk_tree functions;
	PTK_VEC(char *) heads; /* how each function's events begin, by id */
	struct ptk_calls calls;
	struct ptk_interval interval;
	struct ptk_table names; /* of threads, as last written */
	struct ptk_map stacks; /* that have a track */
	struct ptk_map waiters; /* threads that have a track for waits */
	/* Of slices with one extent, viewers take the first for the outermost.
	 * It ends last, so such slices are held back, and written in reverse.
	 */
	struct extent held_extent;
	struct ptk_buf held;
	PTK_VEC(size_t) held_starts;
	uint64_t origin, events;
	uint64_t drawn, left_out, untimed; /* calls */
	bool has_origin;
};

static void put_string(struct ptk_buf *out, const char *key,
		       struct ptk_str field)
{
	ptk_buf_printf(out, "\"%s\":\"", key);
	ptk_render_quote(out, field, SIZE_MAX, PTK_QUOTE_JSON);
	ptk_buf_char(out, '"');
}

static uint64_t ticks_of(const struct timeline *t, uint64_t time)
{
	uint64_t ns = time - PTK_MIN(time, t->origin);

	return ns / 1000 * TICKS + (ns % 1000 * TICKS + 999) / 1000;
}

/* With all its decimals, and at least three. */
static void put_microseconds(struct ptk_buf *out, uint64_t ticks)
{
	ptk_buf_dec(out, ticks / TICKS);
	ptk_buf_char(out, '.');
	for (int digits = 0; (ticks %= TICKS) || digits < 3; digits++) {
		ticks *= 10;
		ptk_buf_char(out, (char)('0' + ticks / TICKS));
	}
}

static void open_event(struct timeline *t)
{
	ptk_out_tick(t->job->scan.out);
	ptk_buf_text(t->out, t->events++ ? ",\n{" : "{\"traceEvents\":[\n{");
}

static void put_stamp(const struct timeline *t, struct ptk_buf *out,
		      struct ptk_stamp at)
{
	ptk_buf_text(out, ",\"pid\":");
	ptk_buf_dec(out, (uint64_t)PTK_MAX(at.pid, 0));
	ptk_buf_text(out, ",\"tid\":");
	ptk_buf_dec(out, at.tid >= 0 ? (uint64_t)at.tid :
			 at.cpu >= 0 ? CPU_TRACKS + (uint64_t)at.cpu :
				       0);
	ptk_buf_text(out, ",\"ts\":");
	put_microseconds(out, ticks_of(t, at.time));
}

static const char *head_of(struct timeline *t,
			   const struct ptk_function *function)
{
	struct ptk_str name = ptk_row_key(function);
	struct ptk_buf head = { 0 };

	while (t->heads.count <= function->id)
		*PTK_PUSH(t->heads) = NULL;
	if (t->heads.at[function->id])
		return t->heads.at[function->id];
	ptk_buf_text(&head, "\"ph\":\"X\",");
	put_string(&head, "name", ptk_render_symbol(name));
	ptk_buf_char(&head, ',');
	put_string(&head, "cat", ptk_render_module(name));
	t->heads.at[function->id] = ptk_strdup(ptk_buf_cstr(&head));
	ptk_buf_free(&head);
	return t->heads.at[function->id];
}

static void put_name(struct timeline *t, const char *of, struct ptk_stamp at,
		     struct ptk_str name)
{
	open_event(t);
	ptk_buf_printf(t->out, "\"ph\":\"M\",\"name\":\"%s_name\"", of);
	put_stamp(t, t->out, at);
	ptk_buf_text(t->out, ",\"args\":{");
	put_string(t->out, "name", name);
	ptk_buf_text(t->out, "}}");
}

/* A coroutine's calls overlap those of its thread, so it has its own track. */
static struct ptk_stamp track_of(struct timeline *t, struct ptk_stamp at,
				 uint64_t stack)
{
	char name[32];

	if (!stack)
		return at;
	at.tid = (int32_t)(STACK_TRACKS + stack % STACK_TRACKS_MAX);
	if (!ptk_map_get(&t->stacks, stack)) {
		ptk_map_put(&t->stacks, stack, t);
		snprintf(name, sizeof(name), "stack %" PRIu64, stack);
		put_name(t, "thread", at, ptk_str_of(name));
	}
	return at;
}

static void release_slices(struct timeline *t)
{
	while (t->held_starts.count) {
		size_t start = t->held_starts.at[--t->held_starts.count];

		open_event(t);
		ptk_buf_add(t->out, t->held.data + start, t->held.len - start);
		t->held.len = start;
	}
}

static void put_extent(const struct timeline *t, struct ptk_buf *out,
		       struct ptk_stamp start, uint64_t duration, bool early)
{
	put_stamp(t, out, start);
	ptk_buf_text(out, ",\"dur\":");
	put_microseconds(out, ticks_of(t, start.time + duration) -
				      ticks_of(t, start.time) - early);
}

static bool is_left_out(struct timeline *t, uint64_t duration, uint64_t depth)
{
	const struct ptk_render_options *options = t->job->options;
	bool left_out = duration < options->min_duration ||
			(options->depth && depth >= options->depth);

	t->left_out += left_out;
	return left_out;
}

/* Leaves the event open, at the end of t->held. A call that ends with a tail
 * call is a tick shorter, unless a callee ends with it: speedscope would nest
 * two slices of one name that touch. */
static void put_slice(struct timeline *t, const struct ptk_function *function,
		      struct ptk_stamp start, uint64_t stack, uint64_t duration,
		      bool tail)
{
	const struct extent *held = &t->held_extent;

	t->drawn++;
	start = track_of(t, start, stack);
	tail &= duration &&
		(held->end != start.time + duration || held->tid != start.tid);
	if (held->start != start.time || held->end != start.time + duration ||
	    held->tid != start.tid || held->pid != start.pid ||
	    (start.tid < 0 && held->cpu != start.cpu))
		release_slices(t);
	t->held_extent = (struct extent){ start.pid, start.tid, start.cpu,
					  start.time, start.time + duration };
	*PTK_PUSH(t->held_starts) = t->held.len;
	ptk_buf_text(&t->held, head_of(t, function));
	put_extent(t, &t->held, start, duration, tail);
}

static void put_call(void *user, const struct ptk_stack *stack,
		     const struct ptk_call *call, enum ptk_call_end how)
{
	struct ptk_stamp start = stack->stamp;
	bool whole = how != PTK_END_OPEN;
	uint64_t duration = start.time - PTK_MIN(call->start, start.time);
	struct timeline *t = user;

	if (is_left_out(t, duration, call->depth))
		return;
	start.time = call->start;
	put_slice(t, ptk_call_function(call), start, stack->number, duration,
		  how == PTK_END_TAIL);
	if (call->unseen || !whole)
		ptk_buf_printf(&t->held, ",\"args\":{\"unseen\":\"%s\"}",
			       whole	    ? "start" :
			       call->unseen ? "start and end" :
					      "end");
	ptk_buf_char(&t->held, '}');
}

/* The record's what, its places and its tags. */
static void put_args(struct ptk_buf *out, const struct ptk_item *item)
{
	struct ptk_str rest = item->line->tags, tag, key;
	struct ptk_str place = ptk_item_place(item);

	ptk_buf_text(out, ",\"args\":{");
	put_string(out, "what", item->line->col[PTK_COL_WHAT]);
	if (!ptk_str_is(place, "-")) {
		ptk_buf_char(out, ',');
		put_string(out, "place", place);
	}
	while (ptk_parse_field(&rest, '\t', &tag)) {
		if (!ptk_parse_field(&tag, '=', &key) || !tag.at)
			continue;
		ptk_buf_text(out, ",\"");
		ptk_render_quote(out, key, SIZE_MAX, PTK_QUOTE_JSON);
		ptk_buf_text(out, "\":\"");
		ptk_render_quote(out, tag, SIZE_MAX, PTK_QUOTE_JSON);
		ptk_buf_char(out, '"');
	}
	ptk_buf_char(out, '}');
}

static int put_span(struct timeline *t, struct ptk_scan *scan,
		    const struct ptk_item *item)
{
	struct ptk_str name = ptk_function_of(ptk_item_place(item)), tag;
	struct ptk_stamp start = item->stamp;
	uint64_t duration, stack, depth;

	if (ptk_scan_number(scan, item->line, "dur", 0, &duration) < 0 ||
	    ptk_scan_number(scan, item->line, "depth", 0, &depth) < 0 ||
	    ptk_scan_number(scan, item->line, "stack", 0, &stack) < 0)
		return -1;
	/* It is not known on which stack it ran. */
	if (!stack && ptk_line_tag(item->line, "stack", &tag))
		stack = STACK_TRACKS_MAX / 2 + (uint32_t)start.tid;
	t->untimed += !duration;
	start.time -= PTK_MIN(duration, start.time);
	if (duration && !is_left_out(t, duration, depth)) {
		put_slice(t, ptk_tree_function(&t->functions, name), start,
			  stack, duration, false);
		put_args(&t->held, item);
		ptk_buf_char(&t->held, '}');
	}
	return 0;
}

/* The times of calls are only lower bounds, so a wait might overlap one. It has
 * a track of its own. */
static int put_wait(struct timeline *t, struct ptk_scan *scan,
		    const struct ptk_item *item)
{
	struct ptk_str name = ptk_item_tag(item, "syscall");
	struct ptk_stamp start = item->stamp;
	uint64_t duration;
	char track[32];

	if (ptk_scan_number(scan, item->line, "off", 0, &duration) < 0)
		return -1;
	if (!duration || duration > start.time || start.tid < 0 ||
	    is_left_out(t, duration, 0))
		return 0;
	if (ptk_str_is(ptk_item_tag(item, "preempted"), "1"))
		name = ptk_str_of("preempted");
	else if (ptk_str_is(name, "-"))
		name = ptk_str_of("waiting");
	start.time -= duration;
	start.tid = WAIT_TRACKS + start.tid % (CPU_TRACKS - WAIT_TRACKS);
	if (!ptk_map_get(&t->waiters, (uint64_t)start.tid)) {
		ptk_map_put(&t->waiters, (uint64_t)start.tid, t);
		snprintf(track, sizeof(track), "waits of %d", item->stamp.tid);
		put_name(t, "thread", start, ptk_str_of(track));
	}
	open_event(t);
	ptk_buf_text(t->out, "\"ph\":\"X\",\"cat\":\"wait\",");
	put_string(t->out, "name", name);
	put_extent(t, t->out, start, duration, false);
	ptk_buf_char(t->out, '}');
	return 0;
}

/* A mark is drawn across all tracks, and so is a record of no thread. */
static void put_instant(struct timeline *t, const struct ptk_item *item,
			struct ptk_str category, struct ptk_str name)
{
	bool global = item->series->kind == PTK_KIND_MARK ||
		      (item->stamp.tid < 0 && item->stamp.cpu < 0);
	struct ptk_stamp at = item->stamp;
	const struct ptk_drawn_thread *thread =
		global ? NULL :
			 (const void *)ptk_tracker_find(&t->calls.tracker,
							at.tid);

	/* Among calls that were moved on, it keeps its place in the order. */
	if (thread)
		at.time = PTK_MAX(at.time, thread->now);
	open_event(t);
	ptk_buf_printf(t->out, "\"ph\":\"i\",\"s\":\"%c\",",
		       global ? 'g' : 't');
	put_string(t->out, "name", name);
	ptk_buf_char(t->out, ',');
	put_string(t->out, "cat", category);
	put_stamp(t, t->out, at);
	put_args(t->out, item);
	ptk_buf_char(t->out, '}');
}

static void name_thread(struct timeline *t, const struct ptk_item *item)
{
	struct ptk_str comm = ptk_item_tag(item, "comm");
	struct ptk_stamp at = item->stamp;
	int32_t key[] = { at.pid, at.tid };
	uint64_t *known;

	if (at.tid < 0 || ptk_str_is(comm, "-"))
		return;
	known = ptk_table_put(&t->names, key, sizeof(key), sizeof(*known),
			      NULL);
	if (*known == ptk_hash(comm.at, comm.len))
		return;
	*known = ptk_hash(comm.at, comm.len);
	put_name(t, "thread", at, comm);
	if (at.pid == at.tid)
		put_name(t, "process", at, comm);
}

/* Each is the increase in the interval that ends at its time. */
static void put_counters(struct timeline *t)
{
	struct ptk_interval *interval = &t->interval;
	struct ptk_stamp at = PTK_NO_STAMP;

	ptk_interval_close(interval);
	at.time = interval->time;
	for (size_t i = 0; i < interval->events.values.count; i++) {
		const struct ptk_event_sum *event =
			interval->events.values.at[i];

		if (!event->count.known)
			continue;
		open_event(t);
		ptk_buf_text(t->out, "\"ph\":\"C\",");
		put_string(t->out, "name", ptk_row_key(event));
		put_stamp(t, t->out, at);
		ptk_buf_text(t->out, ",\"args\":{\"value\":");
		ptk_buf_dec(t->out, event->count.value);
		ptk_buf_text(t->out, "}}");
	}
}

static int take_branch(struct timeline *t, struct ptk_scan *scan,
		       const struct ptk_item *item)
{
	struct ptk_drawn_thread *thread =
		ptk_calls_before(&t->calls, scan, item);

	if (!thread)
		return -1;
	ptk_calls_follow(&t->calls, thread, item);
	return 0;
}

static int take(struct ptk_scan *scan, const struct ptk_item *item)
{
	struct timeline *t = scan->context;
	struct ptk_str what = item->line->col[PTK_COL_WHAT], text;

	if (!t->has_origin && item->stamp.time != PTK_NO_TIME) {
		t->origin = item->stamp.time / ERA * ERA;
		t->has_origin = true;
	}
	switch (item->series->kind) {
	case PTK_KIND_BRANCH:
		return take_branch(t, scan, item);
	case PTK_KIND_SPAN:
		return put_span(t, scan, item);
	case PTK_KIND_COUNTER:
		if (ptk_interval_ends(&t->interval, item->line))
			put_counters(t);
		return ptk_interval_add(&t->interval, scan, item);
	case PTK_KIND_SAMPLE:
	case PTK_KIND_ENTRY:
		name_thread(t, item);
		text = ptk_function_of(ptk_item_place(item));
		put_instant(t, item, what, ptk_render_symbol(text));
		break;
	case PTK_KIND_MARK:
		text = ptk_item_tag(item, "text");
		put_instant(t, item, ptk_str_of("mark"),
			    ptk_str_is(text, "-") ? what : text);
		break;
	case PTK_KIND_GAP:
		ptk_tracker_take_line(&t->calls.tracker, item->line);
		release_slices(t);
		put_instant(t, item, ptk_str_of("gap"), what);
		break;
	case PTK_KIND_TASK:
		if (ptk_str_is(what, "switch-in"))
			return put_wait(t, scan, item);
		ptk_tracker_take_line(&t->calls.tracker, item->line);
		name_thread(t, item);
		break;
	default:
		break;
	}
	return 0;
}

static void close_document(struct timeline *t)
{
	ptk_buf_text(t->out, "\n],\"displayTimeUnit\":\"ns\","
			     "\"otherData\":{\"origin\":\"");
	ptk_buf_dec(t->out, t->origin / PTK_SECOND);
	ptk_buf_text(t->out, "\"}}\n");
}

/* Returns -1 if there was nothing to draw. */
static int explain(struct timeline *t)
{
	const struct ptk_render_options *options = t->job->options;
	struct ptk_scan *scan = &t->job->scan;

	if (t->untimed)
		options->warn("%s calls are left out, since the trace does not "
			      "tell how long they took; record with "
			      "'ptk-capture --timing fine'",
			      ptk_figure_count(t->untimed).text);
	if (!t->events && !t->left_out && !t->untimed)
		return ptk_scan_lacks(scan,
				      "branches, samples, entries, marks or "
				      "counts",
				      "'ptk-decode --calls' gives the calls");
	if (t->left_out && !t->drawn)
		options->warn(
			"%s",
			options->depth ?
				"--depth and --min-duration leave no call" :
				"no call lasts as long as --min-duration");
	if (t->calls.moved > t->calls.steps / 2)
		options->warn("%s of the calls and returns have no time of "
			      "their own, and are drawn 1 ns apart; record "
			      "with 'ptk-capture --timing fine'",
			      ptk_figure_share((double)t->calls.moved,
					       (double)t->calls.steps)
				      .text);
	return 0;
}

int ptk_render_timeline(struct ptk_render_job *job)
{
	static const struct ptk_report report = {
		.line_state_size = sizeof(struct ptk_branch_line),
		.take = take,
	};
	struct timeline t = { .job = job, .out = &job->scan.out->buf };
	int rc;

	ptk_calls_init(&t.calls, put_call, &t);
	t.calls.tree = &t.functions;
	job->scan.report = &report;
	job->scan.context = &t;
	rc = ptk_scan_read(&job->scan, job->options->path);
	ptk_calls_finish(&t.calls, &job->scan);
	release_slices(&t);
	if (t.interval.readings)
		put_counters(&t);
	if (!rc && !job->scan.out->error)
		rc = explain(&t);
	/* After an error too: what was written stays valid JSON. */
	if (!rc && !t.events)
		ptk_buf_text(t.out, "{\"traceEvents\":[");
	if (!rc || t.events)
		close_document(&t);
	for (size_t i = 0; i < t.heads.count; i++)
		free(t.heads.at[i]);
	free(t.heads.at);
	ptk_tree_clear(&t.functions);
	ptk_interval_clear(&t.interval);
	ptk_table_clear(&t.names);
	ptk_map_clear(&t.stacks, NULL);
	ptk_map_clear(&t.waiters, NULL);
	ptk_buf_free(&t.held);
	free(t.held_starts.at);
	return rc;
}
