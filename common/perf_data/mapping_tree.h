// Mappings that do not overlap, by address. Adding one takes time in the logarithm of their number, in
// whatever order they come, and a forked process shares all that neither it nor its parent has changed.
#pragma once

#include "common/perf_data/code.h"

// NULL is an empty tree.
struct mapping_tree;

// What the trees of one file have in common. It starts zeroed.
struct mapping_forest {
    size_t count; // of the mappings in memory
    uint64_t random;
};

// Replaces what it overlaps, but for the ends that stick out.
void mapping_tree_add(struct mapping_forest *forest, struct mapping_tree **tree, struct perf_mapping added);

// NULL if none holds the address. The result lasts until the tree changes.
const struct perf_mapping *mapping_tree_find(const struct mapping_tree *tree, uint64_t address);

// A copy, in constant time.
struct mapping_tree *mapping_tree_share(struct mapping_tree *tree);

void mapping_tree_release(struct mapping_forest *forest, struct mapping_tree *tree);
