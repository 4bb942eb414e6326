#include "search_tree.h"

#include <stdlib.h>

// Of an AA tree: a left child is a level below its parent, and a right grandchild is at least that.
struct node {
    const void *key; // first, since callers take a node for a pointer to its key
    struct node *left, *right;
    unsigned level;
};

static struct node *skew(struct node *top)
{
    struct node *left = top->left;
    if (!left || left->level != top->level)
        return top;
    top->left = left->right;
    left->right = top;
    return left;
}

static struct node *split(struct node *top)
{
    struct node *right = top->right;
    if (!right || !right->right || right->right->level != top->level)
        return top;
    top->right = right->left;
    right->left = top;
    right->level++;
    return right;
}

// Returns the subtree's new top.
static struct node *add(struct node *top, const void *key, elfutils_tree_order *compare, struct node **holder)
{
    if (!top) {
        if ((*holder = malloc(sizeof **holder)))
            **holder = (struct node){.key = key};
        return *holder;
    }
    int order = compare(key, top->key);
    if (order == 0)
        *holder = top;
    else if (order < 0)
        top->left = add(top->left, key, compare, holder);
    else
        top->right = add(top->right, key, compare, holder);
    return split(skew(top));
}

void *elfutils_tree_add(const void *key, void **root, elfutils_tree_order *compare)
{
    struct node *holder;
    *root = add(*root, key, compare, &holder);
    return holder;
}

void *elfutils_tree_find(const void *key, void *const *root, elfutils_tree_order *compare)
{
    struct node *node = *root;
    for (int order; node && (order = compare(key, node->key)) != 0;)
        node = order < 0 ? node->left : node->right;
    return node;
}

void elfutils_tree_free(void *root, void (*free_key)(void *))
{
    struct node *node = root;
    if (!node)
        return;
    elfutils_tree_free(node->left, free_key);
    elfutils_tree_free(node->right, free_key);
    free_key((void *)node->key);
    free(node);
}
