/* tree.h - call stacks, with their common beginnings shared. */
#ifndef PTK_REPORT_STAT_TREE_H
#define PTK_REPORT_STAT_TREE_H

#include "report/stat/scan.h"

/* One for each name in a tree; ptk_row_key() gives the name. */
struct ptk_function {
	struct ptk_amount self, inclusive; /* after ptk_tree_sum_functions() */
	const void *visitor;
	uint32_t id;
};

struct ptk_node {
	struct ptk_node *parent, *child, *sibling;
	struct ptk_function *function; /* NULL at the root */
	struct ptk_amount self;
	uint64_t total; /* the weight here and below, after ptk_tree_sort() */
	uint32_t id, depth;
};

/* All zero is empty. It must not move once it has nodes. */
struct ptk_tree {
	struct ptk_node root;
	PTK_VEC(struct ptk_node *) nodes; /* a parent before its children */
	struct ptk_table functions;

	/* Private. */
	struct ptk_node **slots; /* a hash table, by parent and function */
	size_t slot_count;
	struct ptk_table callers;
	struct ptk_arena arena;
};

struct ptk_function *ptk_tree_function(struct ptk_tree *tree,
				       struct ptk_str name);

/* For the next function. */
struct ptk_node *ptk_tree_add_child(struct ptk_tree *tree,
				    struct ptk_node *parent,
				    struct ptk_function *function);

static inline struct ptk_node **ptk_tree_slot(
	const struct ptk_tree *tree, const struct ptk_node *parent,
	const struct ptk_function *function)
{
	uint64_t key =
		(uintptr_t)parent + ((uint64_t)(uintptr_t)function << 21);

	for (size_t i = (size_t)(key * 0x9e3779b97f4a7c15ULL >> 36);; i++) {
		struct ptk_node **slot =
			&tree->slots[i & (tree->slot_count - 1)];

		if (!*slot || ((*slot)->parent == parent &&
			       (*slot)->function == function))
			return slot;
	}
}

/* Finds or adds it. All of a tree's functions come from one tree, which need
 * not be this one. */
static inline struct ptk_node *ptk_tree_child(struct ptk_tree *tree,
					      struct ptk_node *parent,
					      struct ptk_function *function)
{
	struct ptk_node *node =
		tree->slots ? *ptk_tree_slot(tree, parent, function) : NULL;

	return node ? node : ptk_tree_add_child(tree, parent, function);
}

/* Adds a sample at the end of its chain, whose outermost frame is next to the
 * root. Returns whether it had a chain; if not, its place stands for one. */
bool ptk_tree_add_sample(struct ptk_tree *tree, const struct ptk_item *item);

/* Fills in the totals, and orders siblings: the heaviest first, or by name. */
void ptk_tree_sort(struct ptk_tree *tree, bool by_weight);
/* A stack counts once for a function, however often it recurs there. */
void ptk_tree_sum_functions(struct ptk_tree *tree);
/* The node after this one, parents first; with skip, not one below it. */
struct ptk_node *ptk_tree_next(const struct ptk_node *node, bool skip);
void ptk_tree_clear(struct ptk_tree *tree);

#endif
