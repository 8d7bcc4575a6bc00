/* span-tree.c - call stacks from spans.
 *
 * A span comes after those of its callees, so the tree grows from its leaves.
 * The lines may have been thinned or sorted. So a span takes the deeper ones
 * before it for its callees only if their instructions add up to its own count.
 * Any others keep just the caller that their ip names.
 */
#include "report/render/span-tree.h"

#include <stdlib.h>

/* A function with all its calls from one stack of callers. */
struct subtree {
	struct ptk_function *function;
	struct ptk_amount self;
	struct subtree *child, *sibling;
};

/* The spans of one depth that wait for their caller. */
struct level {
	uint64_t depth, insns;
	struct subtree *sites; /* by the function that made the call */
};

struct waiting {
	PTK_VEC(struct level) levels; /* the deepest last */
};

struct pair {
	struct subtree **list, *more;
};

/* Adds the subtrees of more to the list, and takes them over. */
static void merge(struct subtree **list, struct subtree *more)
{
	PTK_VEC(struct pair) work = { 0 };

	for (struct pair p = { list, more }; p.more || work.count;) {
		struct subtree *next, *same;

		if (!p.more)
			p = work.at[--work.count];
		next = p.more;
		p.more = next->sibling;
		for (same = *p.list; same && same->function != next->function;)
			same = same->sibling;
		if (!same) {
			next->sibling = *p.list;
			*p.list = next;
			continue;
		}
		ptk_amount_add(&same->self, next->self);
		if (next->child)
			*PTK_PUSH(work) =
				(struct pair){ &same->child, next->child };
		free(next);
	}
	free(work.at);
}

struct graft {
	struct ptk_node *parent;
	struct subtree *list;
};

/* Puts the level's spans next to the root, under the callers that they name. */
static void release(struct ptk_tree *tree, struct subtree *sites)
{
	PTK_VEC(struct graft) work = { 0 };

	for (struct graft g = { &tree->root, sites }; g.list || work.count;) {
		struct ptk_node *node;
		struct subtree *next;

		if (!g.list)
			g = work.at[--work.count];
		next = g.list;
		g.list = next->sibling;
		node = next->function ?
			       ptk_tree_child(tree, g.parent, next->function) :
			       g.parent;
		ptk_amount_add(&node->self, next->self);
		if (next->child)
			*PTK_PUSH(work) = (struct graft){ node, next->child };
		free(next);
	}
	free(work.at);
}

static struct subtree *new_subtree(struct ptk_function *function,
				   struct subtree *child)
{
	struct subtree *s = PTK_NEW(struct subtree);

	s->function = function;
	s->child = child;
	return s;
}

static struct subtree *without_sites(struct subtree *sites)
{
	struct subtree *callees = NULL, *next;

	for (; sites; sites = next) {
		next = sites->sibling;
		merge(&callees, sites->child);
		free(sites);
	}
	return callees;
}

static struct waiting *waiting_of(struct ptk_span_tree *spans,
				  const struct ptk_item *item)
{
	struct ptk_str stack = ptk_item_tag(item, "stack");
	struct ptk_stamp at = item->stamp;
	uint64_t key[] = { (uint64_t)at.pid,
			   (uint64_t)(at.tid >= 0 ? at.tid : -2 - at.cpu), 0 };

	/* A coroutine may move to another thread. */
	if (ptk_parse_number(stack, &key[2]))
		key[1] = 0;
	else
		key[2] = ptk_line_tag(item->line, "stack", &stack) ?
				 UINT64_MAX :
				 0;
	return ptk_table_put(&spans->stacks, key, sizeof(key),
			     sizeof(struct waiting), NULL);
}

int ptk_span_tree_add(struct ptk_span_tree *spans, struct ptk_tree *tree,
		      struct ptk_scan *scan, const struct ptk_item *item)
{
	const struct ptk_line *line = item->line;
	struct ptk_str site = line->col[PTK_COL_PLACE];
	struct waiting *w = waiting_of(spans, item);
	uint64_t depth, insns, self;
	struct subtree *call;
	struct level *level;

	if (ptk_scan_number(scan, line, "depth", 0, &depth) < 0 ||
	    ptk_scan_number(scan, line, "insns", 0, &insns) < 0 ||
	    ptk_scan_number(scan, line, "self", 0, &self) < 0)
		return -1;
	call = new_subtree(
		ptk_tree_function(tree, ptk_function_of(ptk_item_place(item))),
		NULL);
	call->self = (struct ptk_amount){ item->amount.count,
					  item->amount.count * self };
	while (w->levels.count &&
	       (level = &w->levels.at[w->levels.count - 1])->depth > depth) {
		if (level->depth == depth + 1 && level->insns == insns - self)
			call->child = without_sites(level->sites);
		else
			release(tree, level->sites);
		w->levels.count--;
	}
	spans->detached += insns != self && !call->child;
	if (!w->levels.count ||
	    w->levels.at[w->levels.count - 1].depth != depth)
		*PTK_PUSH(w->levels) = (struct level){ .depth = depth };
	level = &w->levels.at[w->levels.count - 1];
	level->insns += insns;
	merge(&level->sites,
	      new_subtree(
		      ptk_str_is(site, "-") ?
			      NULL :
			      ptk_tree_function(tree, ptk_function_of(site)),
		      call));
	return 0;
}

void ptk_span_tree_finish(struct ptk_span_tree *spans, struct ptk_tree *tree)
{
	for (size_t i = 0; i < spans->stacks.values.count; i++) {
		struct waiting *w = spans->stacks.values.at[i];

		while (w->levels.count)
			release(tree, w->levels.at[--w->levels.count].sites);
		free(w->levels.at);
	}
	ptk_table_clear(&spans->stacks);
}
