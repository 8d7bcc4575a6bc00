/* tree.c - call stacks, with their common beginnings shared. */
#include "report/stat/tree.h"

#include <stdlib.h>

#define CALLERS_BYTES ((size_t)16 << 20)
#define FIRST_SLOTS ((size_t)64)

struct ptk_function *ptk_tree_function(struct ptk_tree *tree,
				       struct ptk_str name)
{
	bool added;
	struct ptk_function *function = ptk_table_put(
		&tree->functions, name.at, name.len, sizeof(*function), &added);

	if (added)
		function->id = (uint32_t)tree->functions.values.count;
	return function;
}

static void grow_slots(struct ptk_tree *tree)
{
	free(tree->slots);
	tree->slot_count = PTK_MAX(2 * tree->slot_count, FIRST_SLOTS);
	tree->slots = ptk_alloc_table(tree->slot_count, sizeof(void *));
	for (size_t i = 0; i < tree->nodes.count; i++) {
		struct ptk_node *node = tree->nodes.at[i];

		*ptk_tree_slot(tree, node->parent, node->function) = node;
	}
}

struct ptk_node *ptk_tree_add_child(struct ptk_tree *tree,
				    struct ptk_node *parent,
				    struct ptk_function *function)
{
	struct ptk_node *node = ptk_arena_alloc(&tree->arena, sizeof(*node));

	/* Few slots are used, since each one that is tried costs a node. */
	if (tree->nodes.count >= tree->slot_count / 4)
		grow_slots(tree);
	*PTK_PUSH(tree->nodes) = node;
	*node = (struct ptk_node){ .parent = parent,
				   .sibling = parent->child,
				   .function = function,
				   .id = (uint32_t)tree->nodes.count,
				   .depth = parent->depth + 1 };
	parent->child = node;
	return *ptk_tree_slot(tree, parent, function) = node;
}

static struct ptk_node *descend(struct ptk_tree *tree, struct ptk_node *node,
				struct ptk_str place)
{
	if (!place.len)
		return node;
	return ptk_tree_child(tree, node,
			      ptk_tree_function(tree, ptk_function_of(place)));
}

/* The leaves of samples differ far more often than their callers do, so the
 * text of the callers is looked up whole. */
static struct ptk_node *node_of_callers(struct ptk_tree *tree,
					struct ptk_str chain)
{
	struct ptk_node **known, *node = &tree->root;

	if (tree->callers.arena.total > CALLERS_BYTES)
		ptk_table_clear(&tree->callers);
	known = ptk_table_put(&tree->callers, chain.at, chain.len,
			      sizeof(struct ptk_node *), NULL);
	if (*known)
		return *known;
	while (chain.len) {
		const char *mark = memrchr(chain.at, ';', chain.len);
		size_t start = mark ? (size_t)(mark + 1 - chain.at) : 0;

		node = descend(tree, node,
			       (struct ptk_str){ chain.at + start,
						 chain.len - start });
		chain.len = mark ? start - 1 : 0;
	}
	return *known = node;
}

bool ptk_tree_add_sample(struct ptk_tree *tree, const struct ptk_item *item)
{
	struct ptk_str chain = ptk_item_tag(item, "chain"), leaf = { 0 };
	struct ptk_node *node = &tree->root;
	bool has_chain = !ptk_str_is(chain, "-");

	if (has_chain)
		ptk_parse_field(&chain, ';', &leaf);
	if (has_chain && chain.len)
		node = node_of_callers(tree, chain);
	node = descend(tree, node, leaf.len ? leaf : ptk_item_place(item));
	ptk_amount_add(&node->self, item->amount);
	return has_chain;
}

static int by_name(const void *left, const void *right)
{
	const struct ptk_node *a = *(struct ptk_node *const *)left;
	const struct ptk_node *b = *(struct ptk_node *const *)right;

	return ptk_str_compare(ptk_row_key(a->function),
			       ptk_row_key(b->function));
}

static int by_total(const void *left, const void *right)
{
	const struct ptk_node *a = *(struct ptk_node *const *)left;
	const struct ptk_node *b = *(struct ptk_node *const *)right;

	return a->total != b->total ? PTK_ORDER(b->total, a->total) :
				      by_name(left, right);
}

void ptk_tree_sort(struct ptk_tree *tree, bool by_weight)
{
	PTK_VEC(struct ptk_node *) children = { 0 };

	for (size_t i = tree->nodes.count + 1; i--;) {
		struct ptk_node *node = i ? tree->nodes.at[i - 1] : &tree->root;

		node->total = node->self.weight;
		for (struct ptk_node *c = node->child; c; c = c->sibling) {
			node->total += c->total;
			*PTK_PUSH(children) = c;
		}
		PTK_SORT(children, by_weight ? by_total : by_name);
		for (node->child = NULL; children.count;) {
			struct ptk_node *c = children.at[--children.count];

			c->sibling = node->child;
			node->child = c;
		}
	}
	free(children.at);
}

void ptk_tree_sum_functions(struct ptk_tree *tree)
{
	for (size_t i = 0; i < tree->nodes.count; i++) {
		const struct ptk_node *leaf = tree->nodes.at[i];

		if (!leaf->self.count)
			continue;
		ptk_amount_add(&leaf->function->self, leaf->self);
		for (const struct ptk_node *n = leaf; n->parent;
		     n = n->parent) {
			if (n->function->visitor != leaf)
				ptk_amount_add(&n->function->inclusive,
					       leaf->self);
			n->function->visitor = leaf;
		}
	}
}

struct ptk_node *ptk_tree_next(const struct ptk_node *node, bool skip)
{
	if (node->child && !skip)
		return node->child;
	while (node && !node->sibling)
		node = node->parent;
	return node ? node->sibling : NULL;
}

void ptk_tree_clear(struct ptk_tree *tree)
{
	free(tree->nodes.at);
	ptk_table_clear(&tree->functions);
	free(tree->slots);
	ptk_table_clear(&tree->callers);
	ptk_arena_clear(&tree->arena);
	*tree = (struct ptk_tree){ 0 };
}
