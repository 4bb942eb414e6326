// tsearch, tfind and tdestroy. The hosts lack the last, and do not balance their trees, which libdw fills in
// order.
#pragma once

typedef int elfutils_tree_order(const void *, const void *);

// These return a pointer to the tree's key that equals `key`, or NULL.
void *elfutils_tree_add(const void *key, void **root, elfutils_tree_order *compare);
void *elfutils_tree_find(const void *key, void *const *root, elfutils_tree_order *compare);

void elfutils_tree_free(void *root, void (*free_key)(void *));
