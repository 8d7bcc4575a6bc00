/* edges.c - count the distinct branches. */
#include "decode/edges.h"

#include "base/sort.h"
#include "decode/branch.h"

#include <pthread.h>
#include <stdlib.h>

/* A graph is far larger than the cache. Blocks are fetched this many steps
 * ahead, and the steps twice as many. */
#define AHEAD 16

struct edge {
	struct ptk_branch branch;
	int32_t pid;
	uint64_t count;
};

struct edge_list {
	PTK_VEC(struct edge) edges; /* sorted, with no two the same */
};

struct ptk_edges {
	pthread_mutex_t lock;
	PTK_VEC(struct edge_list) lists; /* each under half the one before */
	struct ptk_table counted; /* of struct edge, by itself with no count */
};

struct ptk_edges *ptk_edges_new(void)
{
	struct ptk_edges *e = PTK_NEW(struct ptk_edges);

	pthread_mutex_init(&e->lock, NULL);
	return e;
}

void ptk_edges_free(struct ptk_edges *e)
{
	if (!e)
		return;
	for (size_t i = 0; i < e->lists.count; i++)
		free(e->lists.at[i].edges.at);
	free(e->lists.at);
	ptk_table_clear(&e->counted);
	pthread_mutex_destroy(&e->lock);
	free(e);
}

static int compare_names(struct ptk_module *a, struct ptk_module *b)
{
	struct ptk_str x = a ? ptk_module_name(a) : ptk_str_of("?");
	struct ptk_str y = b ? ptk_module_name(b) : ptk_str_of("?");
	int order = memcmp(x.at, y.at, PTK_MIN(x.len, y.len));

	/* In a line, a "+" follows the name. */
	if (order || x.len == y.len)
		return order;
	return x.len < y.len ? PTK_ORDER('+', (uint8_t)y.at[x.len]) :
			       PTK_ORDER((uint8_t)x.at[y.len], '+');
}

/* As their texts compare. */
static int compare_places(const struct ptk_place *a, const struct ptk_place *b)
{
	int order = a->module == b->module ?
			    0 :
			    compare_names(a->module, b->module);
	struct ptk_buf x = { 0 }, y = { 0 };

	if (a->known != b->known)
		return a->known - b->known;
	if (order || a->offset == b->offset)
		return order;
	ptk_buf_hex(&x, a->offset);
	ptk_buf_hex(&y, b->offset);
	order = strcmp(ptk_buf_cstr(&x), ptk_buf_cstr(&y));
	ptk_buf_free(&x);
	ptk_buf_free(&y);
	return order;
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *x = left, *y = right;
	const struct ptk_branch *a = &x->branch, *b = &y->branch;
	int order;

	if (x->pid != y->pid)
		return PTK_ORDER(x->pid, y->pid);
	if (a->from.ip != b->from.ip)
		return PTK_ORDER(a->from.ip, b->from.ip);
	if (a->to.ip != b->to.ip)
		return PTK_ORDER(a->to.ip, b->to.ip);
	if (a->kind != b->kind)
		return strcmp(ptk_branch_name(a->kind),
			      ptk_branch_name(b->kind));
	order = compare_places(&a->from, &b->from);
	if (!order)
		order = compare_places(&a->to, &b->to);
	if (!order && a->kind == PTK_BRANCH_CALL)
		order = PTK_ORDER(a->len, b->len);
	return order ? order : a->off - b->off;
}

/* The edge must not sort before the list's last. */
static void append(struct edge_list *list, const struct edge *edge)
{
	struct edge *last = list->edges.count ?
				    &list->edges.at[list->edges.count - 1] :
				    NULL;

	if (last && compare_edges(last, edge) == 0)
		last->count += edge->count;
	else
		*PTK_PUSH(list->edges) = *edge;
}

static void merge_last_two(struct ptk_edges *e)
{
	struct edge_list b = e->lists.at[--e->lists.count];
	struct edge_list a = e->lists.at[e->lists.count - 1], both = { 0 };
	size_t i = 0, j = 0;

	PTK_EXPECT(both.edges, a.edges.count + b.edges.count);
	while (i < a.edges.count && j < b.edges.count)
		append(&both,
		       compare_edges(&a.edges.at[i], &b.edges.at[j]) < 0 ?
			       &a.edges.at[i++] :
			       &b.edges.at[j++]);
	while (i < a.edges.count)
		append(&both, &a.edges.at[i++]);
	while (j < b.edges.count)
		append(&both, &b.edges.at[j++]);
	free(a.edges.at);
	free(b.edges.at);
	e->lists.at[e->lists.count - 1] = both;
}

/* A step, with what mostly settles its order. */
struct sorted_step {
	uint64_t from;
	const struct ptk_step *step;
};

PTK_INLINE void prefetch_ends(const struct ptk_step *step)
{
	if (step->block && step->next) {
		__builtin_prefetch(&step->block->module);
		__builtin_prefetch(&step->next->module);
	}
}

/* Of steps in the order of their sources. Each source has few, but for an
 * indirect branch. */
static struct edge_list list_of(const struct sorted_step *steps, size_t count,
				int32_t pid)
{
	PTK_VEC(struct edge) group = { 0 };
	struct edge_list list = { 0 };

	PTK_EXPECT(list.edges, count);
	for (size_t i = 0; i < count; i++) {
		const struct ptk_step *step = steps[i].step;

		if (i + 2 * AHEAD < count) {
			__builtin_prefetch(steps[i + 2 * AHEAD].step);
			prefetch_ends(steps[i + AHEAD].step);
		}

		*PTK_PUSH(group) =
			(struct edge){ ptk_branch_of(step), pid, step->hits };
		if (i + 1 < count && steps[i + 1].from == steps[i].from)
			continue;
		PTK_SORT(group, compare_edges);
		for (size_t j = 0; j < group.count; j++)
			append(&list, &group.at[j]);
		group.count = 0;
	}
	free(group.at);
	return list;
}

void ptk_edges_collect(struct ptk_edges *e, const struct ptk_graph *graph)
{
	PTK_VEC(struct sorted_step) steps = { 0 };
	struct edge_list list;

	PTK_EXPECT(steps, graph->steps.count);
	for (size_t i = 0; i < graph->steps.count; i++) {
		const struct ptk_step *step = graph->steps.at[i];

		if (i + 2 * AHEAD < graph->steps.count) {
			__builtin_prefetch(graph->steps.at[i + 2 * AHEAD]);
			prefetch_ends(graph->steps.at[i + AHEAD]);
		}

		if (step->hits && step->kind != PTK_BRANCH_NONE)
			*PTK_PUSH(steps) = (struct sorted_step){
				ptk_branch_of(step).from.ip, step
			};
	}
	ptk_sort_by_word(steps.at, steps.count, sizeof(*steps.at));
	list = list_of(steps.at, steps.count, graph->pid);
	free(steps.at);

	pthread_mutex_lock(&e->lock);
	*PTK_PUSH(e->lists) = list;
	while (e->lists.count > 1 &&
	       e->lists.at[e->lists.count - 2].edges.count <=
		       2 * e->lists.at[e->lists.count - 1].edges.count)
		merge_last_two(e);
	pthread_mutex_unlock(&e->lock);
}

void ptk_edges_count(struct ptk_edges *e, int32_t pid, struct ptk_step *step)
{
	struct edge *edge = step->user;

	if (step->kind == PTK_BRANCH_NONE)
		return;
	if (!edge) {
		struct ptk_branch b = ptk_branch_of(step);
		uint64_t key[] = { (uint64_t)pid,
				   b.from.ip,
				   b.to.ip,
				   b.kind,
				   (uintptr_t)b.from.module,
				   (uintptr_t)b.to.module,
				   b.from.offset,
				   b.to.offset,
				   b.len,
				   b.off };

		step->user = edge = ptk_table_put(&e->counted, key, sizeof(key),
						  sizeof(*edge), NULL);
		edge->branch = b;
		edge->pid = pid;
	}
	edge->count++;
}

static struct edge_list list_counted(const struct ptk_edges *e)
{
	struct edge_list all = { 0 }, list = { 0 };

	for (size_t i = 0; i < e->counted.values.count; i++)
		*PTK_PUSH(all.edges) = *(struct edge *)e->counted.values.at[i];
	PTK_SORT(all.edges, compare_edges);
	for (size_t i = 0; i < all.edges.count; i++)
		append(&list, &all.edges.at[i]);
	free(all.edges.at);
	return list;
}

static void emit_module(struct ptk_consumer *c, struct ptk_trace_record *rec,
			struct ptk_module *module)
{
	if (module && module != rec->ip.module) {
		rec->ip.module = module;
		c->record(c, rec);
	}
}

void ptk_edges_emit(struct ptk_edges *e, struct ptk_consumer *c)
{
	struct ptk_trace_record rec;
	struct edge_list all;

	if (!e->lists.count)
		*PTK_PUSH(e->lists) = list_counted(e);
	while (e->lists.count > 1)
		merge_last_two(e);
	all = e->lists.at[0];
	ptk_record_start(&rec, PTK_RECORD_MODULE, &PTK_NO_STAMP, NULL);
	for (size_t i = 0; i < all.edges.count; i++) {
		emit_module(c, &rec, all.edges.at[i].branch.from.module);
		emit_module(c, &rec, all.edges.at[i].branch.to.module);
	}
	for (size_t i = 0; i < all.edges.count && !c->stopped; i++) {
		const struct edge *edge = &all.edges.at[i];
		struct ptk_stamp stamp = { PTK_NO_TIME, -1, edge->pid, -1 };

		ptk_branch_record(&edge->branch, &stamp, &rec);
		ptk_tag_dec(&rec, "count", edge->count);
		c->record(c, &rec);
	}
}
