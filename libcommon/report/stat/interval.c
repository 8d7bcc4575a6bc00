/* interval.c - the counter readings that share a time, summed by event. */
#include "report/stat/interval.h"

#include <math.h>

/* Readings that are scaled together. A thread on a hybrid CPU has the event
 * enabled on every PMU all the time, and running on one PMU at a time, so
 * scaling each alone would count the thread once for each. */
struct pool {
	struct ptk_event_sum *event;
	double value, enabled, running;
};

/* Spells "cpu_core/cycles/u" as "cycles:u". Returns whether it had a PMU. */
static bool put_name(struct ptk_buf *out, struct ptk_str name)
{
	struct ptk_str rest = name, pmu = name, event;

	ptk_parse_field(&rest, '/', &pmu);
	if (pmu.len <= 4 || memcmp(pmu.at, "cpu_", 4) != 0 ||
	    !ptk_parse_field(&rest, '/', &event) || !rest.at) {
		ptk_buf_str(out, name);
		return false;
	}
	ptk_buf_str(out, event);
	if (rest.len && *rest.at != ':')
		ptk_buf_char(out, ':');
	ptk_buf_str(out, rest);
	return true;
}

static void add_count(struct ptk_event_sum *event, double value, double enabled,
		      double running)
{
	event->enabled |= enabled > 0;
	event->running |= running > 0;
	if (running > 0 && running < enabled)
		value *= enabled / running;
	event->partly |= running < enabled;
	event->sum += value;
	event->read = true;
}

int ptk_interval_add(struct ptk_interval *interval, struct ptk_scan *scan,
		     const struct ptk_item *item)
{
	const struct ptk_line *line = item->line;
	struct ptk_buf *key = &interval->key;
	uint64_t value, enabled, running;
	double times = (double)item->amount.count;
	struct ptk_event_sum *event;
	struct pool *pool;
	bool hybrid;

	if (ptk_scan_number(scan, line, "value", 0, &value) < 0 ||
	    ptk_scan_number(scan, line, "enabled", 0, &enabled) < 0 ||
	    ptk_scan_number(scan, line, "running", enabled, &running) < 0)
		return -1;
	interval->time = line->stamp.time;
	interval->readings++;
	key->len = 0;
	hybrid = put_name(key, line->col[PTK_COL_WHAT]);
	event = ptk_table_put(&interval->events, ptk_buf_cstr(key), key->len,
			      sizeof(*event), NULL);
	if (ptk_str_is(ptk_item_tag(item, "value"), "-")) {
		struct ptk_str why = ptk_item_tag(item, "why");

		if (!event->why && !ptk_str_is(why, "-"))
			event->why = ptk_arena_dup(&interval->events.arena,
						   why.at, why.len);
		return 0;
	}
	if (!hybrid || line->stamp.pid < 0) {
		add_count(event, (double)value * times, (double)enabled,
			  (double)running);
		return 0;
	}
	ptk_buf_le(key, (uint32_t)line->stamp.cpu, 4);
	ptk_buf_le(key, (uint32_t)line->stamp.pid, 4);
	ptk_buf_le(key, (uint32_t)line->stamp.tid, 4);
	pool = ptk_table_put(&interval->pools, key->data, key->len,
			     sizeof(*pool), NULL);
	pool->event = event;
	pool->value += (double)value * times;
	pool->enabled = PTK_MAX(pool->enabled, (double)enabled);
	pool->running += (double)running;
	return 0;
}

static void close_event(struct ptk_event_sum *event)
{
	bool starved = event->enabled && !event->running;
	struct ptk_count count = { 0 };

	if (event->read && !starved) {
		count.known = true;
		count.scaled = event->partly;
		count.value = event->sum < 0x1p64 ?
				      (uint64_t)round(event->sum) :
				      UINT64_MAX;
	}
	event->starved |= starved;
	event->count = count;
	event->total.known |= count.known;
	event->total.scaled |= count.scaled || starved;
	event->total.value +=
		PTK_MIN(count.value, UINT64_MAX - event->total.value);
	event->enabled = event->running = event->read = event->partly = false;
	event->sum = 0;
}

void ptk_interval_close(struct ptk_interval *interval)
{
	for (size_t i = 0; i < interval->pools.values.count; i++) {
		const struct pool *pool = interval->pools.values.at[i];

		add_count(pool->event, pool->value, pool->enabled,
			  pool->running);
	}
	ptk_table_clear(&interval->pools);
	for (size_t i = 0; i < interval->events.values.count; i++)
		close_event(interval->events.values.at[i]);
	interval->readings = 0;
}

void ptk_interval_clear(struct ptk_interval *interval)
{
	ptk_table_clear(&interval->events);
	ptk_table_clear(&interval->pools);
	ptk_buf_free(&interval->key);
}
