// Stacks merged into call paths: those that differ only in addresses are one. Stacks that were cut go under a
// root of their own. It can gather several profiles.
#pragma once

#include "client/model/profile.h"

// A caller comes before what it calls, and the first is the empty path.
struct call_path {
    uint32_t caller, key;
};

// A zeroed one is empty.
struct path_tree {
    VEC(struct call_path) paths;
    struct id_table ids;
};

// `keys` has one for each function, and those with the same key are one. Returns each sample's path, or 0 for
// one of another event. The caller frees it.
uint32_t *path_tree_add_samples(struct path_tree *tree, const struct profile *profile, event_set events,
                                const uint32_t *keys, uint32_t truncated_key);

// The path of a call from `caller`, which is 0 for the root. The tree must have its empty path, as after
// adding samples.
uint32_t path_tree_extend(struct path_tree *tree, uint32_t caller, uint32_t key);

void path_tree_free(struct path_tree *tree);
