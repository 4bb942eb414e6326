// A treap: in order by address, and a heap by a random rank, which keeps it shallow. A node that several
// trees share is copied before it is changed.
#include "common/perf_data/mapping_tree.h"

#include "common/base/clock.h"

struct mapping_tree {
    struct perf_mapping mapping;
    struct mapping_tree *low, *high;
    uint32_t users, rank;
};

struct mapping_tree *mapping_tree_share(struct mapping_tree *tree)
{
    if (tree)
        tree->users++;
    return tree;
}

void mapping_tree_release(struct mapping_forest *forest, struct mapping_tree *tree)
{
    if (!tree || --tree->users > 0)
        return;
    mapping_tree_release(forest, tree->low);
    mapping_tree_release(forest, tree->high);
    forest->count--;
    free(tree);
}

static struct mapping_tree *new_node(struct mapping_forest *forest, struct mapping_tree node)
{
    forest->count++;
    node.users = 1;
    return xmemdup(&node, sizeof node);
}

static struct mapping_tree *new_leaf(struct mapping_forest *forest, struct perf_mapping mapping)
{
    // Seeded by the clock, so that no file can be made to fit the ranks.
    forest->random = (forest->random ? forest->random : unix_ns()) * 6364136223846793005U + 1;
    return new_node(forest, (struct mapping_tree){mapping, .rank = forest->random >> 32});
}

static struct mapping_tree *own(struct mapping_forest *forest, struct mapping_tree *node)
{
    if (node->users == 1)
        return node;
    node->users--;
    mapping_tree_share(node->low);
    mapping_tree_share(node->high);
    return new_node(forest, *node);
}

// Into the mappings that start below the address, and the others.
static void split(struct mapping_forest *forest, struct mapping_tree *tree, uint64_t address,
                  struct mapping_tree **low, struct mapping_tree **high)
{
    while (tree) {
        tree = own(forest, tree);
        if (tree->mapping.start < address) {
            *low = tree;
            tree = *(low = &tree->high);
        } else {
            *high = tree;
            tree = *(high = &tree->low);
        }
    }
    *low = *high = NULL;
}

static struct mapping_tree *join(struct mapping_forest *forest, struct mapping_tree *low,
                                 struct mapping_tree *high)
{
    struct mapping_tree *root, **place = &root;
    while (low && high) {
        if (low->rank > high->rank) {
            *place = low = own(forest, low);
            low = *(place = &low->high);
        } else {
            *place = high = own(forest, high);
            high = *(place = &high->low);
        }
    }
    *place = low ? low : high;
    return root;
}

const struct perf_mapping *mapping_tree_find(const struct mapping_tree *tree, uint64_t address)
{
    while (tree && (address < tree->mapping.start || address >= tree->mapping.end))
        tree = address < tree->mapping.start ? tree->low : tree->high;
    return tree ? &tree->mapping : NULL;
}

static struct mapping_tree *new_part(struct mapping_forest *forest, const struct perf_mapping *whole,
                                     uint64_t start, uint64_t end)
{
    return new_leaf(forest,
                    (struct perf_mapping){start, end, whole->offset + start - whole->start, whole->code});
}

void mapping_tree_add(struct mapping_forest *forest, struct mapping_tree **tree, struct perf_mapping added)
{
    const struct perf_mapping *first = mapping_tree_find(*tree, added.start),
                              *last = mapping_tree_find(*tree, added.end - 1);
    struct mapping_tree *middle = new_leaf(forest, added), *low, *covered, *high;
    if (first && first->start < added.start)
        middle = join(forest, new_part(forest, first, first->start, added.start), middle);
    if (last && last->end > added.end)
        middle = join(forest, middle, new_part(forest, last, added.end, last->end));

    split(forest, *tree, first ? first->start : added.start, &low, &high);
    split(forest, high, added.end, &covered, &high);
    mapping_tree_release(forest, covered);
    *tree = join(forest, join(forest, low, middle), high);
}
