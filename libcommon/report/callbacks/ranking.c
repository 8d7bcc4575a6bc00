/* ranking.c - a callback is the more specific, the fewer actions ran it. */
#include "report/callbacks/ranking.h"

#include "base/parse.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The most outside functions remembered for a callback. */
#define CALLS_MAX 32

static void clear_counts(struct ptk_callback_ranking *r)
{
	for (size_t i = 0; i < r->actions.values.count; i++)
		free(((struct ptk_action *)r->actions.values.at[i])
			     ->tallies.at);
	for (size_t i = 0; i < r->callbacks.values.count; i++) {
		struct ptk_callback *callback = r->callbacks.values.at[i];

		free(callback->actions.at);
		free(callback->calls.list.at);
	}
	for (size_t i = 0; i < r->shares.values.count; i++)
		free(((struct ptk_share *)r->shares.values.at[i])
			     ->calls.list.at);
	ptk_table_clear(&r->actions);
	ptk_table_clear(&r->callbacks);
	ptk_table_clear(&r->shares);
	ptk_table_clear(&r->tallies);
}

void ptk_ranking_clear(struct ptk_callback_ranking *r)
{
	clear_counts(r);
	free(r->baselines.at);
	*r = (struct ptk_callback_ranking){ 0 };
}

static struct ptk_action *action_named(struct ptk_callback_ranking *r,
				       struct ptk_str name)
{
	bool added;
	struct ptk_action *action = ptk_table_put(
		&r->actions, name.at, name.len, sizeof(*action), &added);

	action->name = ptk_table_key(action, NULL);
	for (size_t i = 0; added && i < r->baselines.count; i++)
		action->baseline |= ptk_str_is(name, r->baselines.at[i]);
	action->rounds++;
	return action;
}

void ptk_ranking_mark(struct ptk_callback_ranking *r, struct ptk_str text)
{
	r->current = action_named(r, text);
	r->current->burst = false;
	r->marked = true;
}

static void start_burst(struct ptk_callback_ranking *r)
{
	char name[32];

	snprintf(name, sizeof(name), "burst-%" PRIu64, ++r->bursts);
	r->current = action_named(r, ptk_str_of(name));
	r->current->burst = true;
}

/* The next burst waits for a callback, so that no number goes unused. */
void ptk_ranking_activity(struct ptk_callback_ranking *r, uint64_t time)
{
	if (!r->current)
		start_burst(r);
	if (r->last_activity != PTK_NO_TIME && time > r->last_activity &&
	    time - r->last_activity >= r->quiet)
		r->was_quiet = true;
	r->last_activity = time;
}

static struct ptk_share *share_of(struct ptk_callback_ranking *r,
				  struct ptk_action *action,
				  struct ptk_callback *callback)
{
	const void *key[] = { action, callback };
	bool added;
	struct ptk_share *share = ptk_table_put(&r->shares, key, sizeof(key),
						sizeof(*share), &added);

	if (added) {
		share->callback = callback;
		*PTK_PUSH(callback->actions) = action;
		callback->hidden |= action->baseline;
	}
	return share;
}

static struct ptk_callback_count *tally_of(struct ptk_callback_ranking *r,
					   struct ptk_action *action,
					   const char *place, const char *via)
{
	const void *key[] = { action, place, via };
	struct ptk_callback *callback;
	bool added;
	struct ptk_callback_count *tally = ptk_table_put(
		&r->tallies, key, sizeof(key), sizeof(*tally), &added);

	if (!added)
		return tally;
	callback = ptk_table_put(&r->callbacks, &place, sizeof(place),
				 sizeof(*callback), NULL);
	callback->place = place;
	tally->share = share_of(r, action, callback);
	tally->via = via;
	tally->order = action->tallies.count;
	*PTK_PUSH(action->tallies) = tally;
	return tally;
}

struct ptk_callback_count *ptk_ranking_count(struct ptk_callback_ranking *r,
					     const char *place, const char *via,
					     bool uncertain)
{
	struct ptk_callback_count *tally;
	struct ptk_share *share;

	if (!r->current ||
	    (!r->marked && r->was_quiet && r->current->tallies.count))
		start_burst(r);
	r->was_quiet = false;
	tally = tally_of(r, r->current, place, via);
	tally->count++;
	tally->uncertain += uncertain;
	share = tally->share;
	share->count++;
	share->callback->count++;
	share->rounds += share->last_round != r->current->rounds;
	share->last_round = r->current->rounds;
	return tally;
}

void ptk_tally_withdraw(struct ptk_callback_count *tally, bool uncertain)
{
	if (!tally->count)
		return;
	tally->count--;
	tally->uncertain -= uncertain;
	tally->share->count--;
	tally->share->callback->count--;
}

static void add_call(struct ptk_outside_calls *calls, const char *callee)
{
	for (size_t i = 0; i < calls->list.count; i++)
		if (calls->list.at[i] == callee)
			return;
	if (calls->list.count < CALLS_MAX)
		*PTK_PUSH(calls->list) = callee;
}

void ptk_tally_call(struct ptk_callback_count *tally, const char *callee)
{
	add_call(&tally->share->calls, callee);
	add_call(&tally->share->callback->calls, callee);
}

void ptk_tally_end(struct ptk_callback_count *tally, uint64_t since,
		   uint64_t now)
{
	/* Equal times mean that the trace has none between them. */
	if (since == PTK_NO_TIME || now <= since)
		return;
	tally->time += now - since;
	tally->timed = true;
}

const char *ptk_ranking_missing_baseline(const struct ptk_callback_ranking *r)
{
	for (size_t i = 0; i < r->baselines.count; i++) {
		const char *name = r->baselines.at[i];

		if (!ptk_table_get(&r->actions, name, strlen(name)))
			return name;
	}
	return NULL;
}

static void drop_action(struct ptk_callback *callback,
			const struct ptk_action *action)
{
	size_t kept = 0;

	for (size_t i = 0; i < callback->actions.count; i++)
		if (callback->actions.at[i] != action)
			callback->actions.at[kept++] = callback->actions.at[i];
	callback->actions.count = kept;
}

static void move_tallies(struct ptk_callback_ranking *r,
			 struct ptk_action *from, struct ptk_action *to)
{
	for (size_t i = 0; i < from->tallies.count; i++) {
		const struct ptk_callback_count *old = from->tallies.at[i];
		struct ptk_callback_count *sum =
			tally_of(r, to, old->share->callback->place, old->via);

		drop_action(old->share->callback, from);
		for (size_t j = 0; j < old->share->calls.list.count; j++)
			add_call(&sum->share->calls,
				 old->share->calls.list.at[j]);
		sum->share->rounds += sum->share->last_round != to->rounds;
		sum->share->last_round = to->rounds;
		sum->count += old->count;
		sum->share->count += old->count;
		sum->uncertain += old->uncertain;
		sum->time += old->time;
		sum->timed |= old->timed;
	}
	from->tallies.count = 0;
	from->rounds = 0;
}

/* Unlike a mark, a label comes after what it names. */
void ptk_ranking_snapshot(struct ptk_callback_ranking *r, struct ptk_str label)
{
	size_t first = r->snapshot_start, end = r->actions.values.count;
	struct ptk_action *named = NULL;

	for (size_t i = first; label.len && i < end; i++) {
		struct ptk_action *action = r->actions.values.at[i];

		if (!action->burst || ptk_str_is(label, action->name))
			continue;
		named = named ? named : action_named(r, label);
		move_tallies(r, action, named);
	}
	if (label.len)
		r->current = NULL;
	r->snapshot_start = r->actions.values.count;
}

/* The sum takes the place of the first burst, at the head of the list. */
static void merge_bursts(struct ptk_callback_ranking *r)
{
	struct ptk_action *start =
		action_named(r, ptk_str_of("(before the first mark)"));
	void **actions = r->actions.values.at;
	size_t last = r->actions.values.count - 1;

	for (size_t i = 0; i <= last; i++)
		if (((struct ptk_action *)actions[i])->burst)
			move_tallies(r, actions[i], start);
	if (actions[last] == start) {
		actions[last] = actions[0];
		actions[0] = start;
	}
}

/* A click's own handler runs under no other mark, and each time that its mark
 * is given. Of those that are shared, the one that ran mostly here leads. */
static int by_specificity(const void *a, const void *b)
{
	const struct ptk_callback_count *x =
		*(struct ptk_callback_count *const *)a;
	const struct ptk_callback_count *y =
		*(struct ptk_callback_count *const *)b;
	const struct ptk_share *p = x->share, *q = y->share;
	int order = PTK_ORDER(p->callback->actions.count,
			      q->callback->actions.count);

	if (!order)
		order = PTK_ORDER(q->rounds, p->rounds);
	if (!order)
		order = PTK_ORDER((double)q->count / (double)q->callback->count,
				  (double)p->count /
					  (double)p->callback->count);
	return order ? order : PTK_ORDER(x->order, y->order);
}

static void rank_action(struct ptk_action *action)
{
	size_t kept = 0, rank = 0;

	for (size_t i = 0; i < action->tallies.count; i++)
		if (action->tallies.at[i]->count &&
		    !action->tallies.at[i]->share->callback->hidden)
			action->tallies.at[kept++] = action->tallies.at[i];
	action->tallies.count = kept;
	PTK_SORT(action->tallies, by_specificity);
	for (size_t i = 0; i < kept; i++)
		if (!action->tallies.at[i]->share->rank)
			action->tallies.at[i]->share->rank = ++rank;
}

void ptk_ranking_finish(struct ptk_callback_ranking *r)
{
	bool unnamed = false;

	for (size_t i = 0; i < r->actions.values.count; i++) {
		const struct ptk_action *action = r->actions.values.at[i];

		unnamed |= action->burst && action->rounds;
	}
	if (r->marked && unnamed)
		merge_bursts(r);
	for (size_t i = 0; i < r->actions.values.count; i++)
		rank_action(r->actions.values.at[i]);
}
