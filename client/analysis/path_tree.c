#include "client/analysis/path_tree.h"

uint32_t path_tree_extend(struct path_tree *tree, uint32_t caller, uint32_t key)
{
    uint32_t id = id_table_intern(&tree->ids, map_pair(caller, key), tree->paths.count);
    if (id == tree->paths.count)
        VEC_PUSH(&tree->paths, (struct call_path){caller, key});
    return id;
}

uint32_t *path_tree_add_samples(struct path_tree *tree, const struct profile *profile, event_set events,
                                const uint32_t *keys, uint32_t truncated_key)
{
    if (!tree->paths.count)
        VEC_PUSH(&tree->paths, (struct call_path){0});
    const struct profile_samples *samples = &profile->samples;
    uint32_t *result = xcalloc(samples->count, sizeof *result);
    // Each stack's path if it is whole, and if it is cut; 0 until it is needed.
    uint32_t *known = xcalloc(profile->stacks.count, 2 * sizeof *known);
    VEC(uint32_t) pending = {0};
    for (size_t i = 0; i < samples->count; i++) {
        if (!(events & EVENT_BIT(samples->event[i])))
            continue;
        bool cut = ending_is_cut(samples->ending[i]);
        uint32_t *paths = known + cut * profile->stacks.count, stack = samples->stack[i];
        if (cut && !paths[EMPTY_STACK])
            paths[EMPTY_STACK] = path_tree_extend(tree, 0, truncated_key);
        for (; stack != EMPTY_STACK && !paths[stack]; stack = profile->stacks.items[stack].caller)
            VEC_PUSH(&pending, stack);
        while (pending.count) {
            uint32_t callee = pending.items[--pending.count];
            paths[callee] = path_tree_extend(tree, paths[stack], keys[profile_function_of(profile, callee)]);
            stack = callee;
        }
        result[i] = paths[stack];
    }
    VEC_FREE(&pending);
    free(known);
    return result;
}

void path_tree_free(struct path_tree *tree)
{
    VEC_FREE(&tree->paths);
    id_table_free(&tree->ids);
}
