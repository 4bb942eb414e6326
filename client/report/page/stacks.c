#include "client/model/sample_index.h"
#include "client/report/page/tables.h"
#include "client/text/names.h"
#include "common/base/text.h"

static enum page_code_kind classify(const struct profile *profile, const struct profile_function *function)
{
    static const char *const system_folders[] = {"/system/",
                                                 "/system_ext/",
                                                 "/apex/",
                                                 "/vendor/",
                                                 "/product/",
                                                 "/odm/",
                                                 "/data/dalvik-cache/",
                                                 "/data/misc/apexdata/",
                                                 "/lib/",
                                                 "/lib64/",
                                                 "/usr/lib",
                                                 "[vdso]",
                                                 NULL};
    // The JIT's cache holds everybody's methods, and an APK the libraries that the app was built with.
    static const char *const framework_packages[] = {"android.",
                                                     "androidx.",
                                                     "com.android.internal.",
                                                     "com.android.server.",
                                                     "com.android.org.",
                                                     "com.android.okhttp.",
                                                     "com.android.icu.",
                                                     "dalvik.",
                                                     "java.",
                                                     "javax.",
                                                     "jdk.",
                                                     "kotlin.",
                                                     "kotlinx.",
                                                     "libcore.",
                                                     "sun.",
                                                     NULL};
    static const char *const managed_files[] = {".oat", ".odex", ".vdex", ".jar"};
    const struct profile_library *library = &profile->libraries.items[function->library];
    if (library->kind == CODE_KERNEL)
        return PAGE_CODE_KERNEL;
    if (library->kind == CODE_UNMAPPED || (function->named && *function->name == '['))
        return PAGE_CODE_NONE;
    if (name_starts_with_any(function->name, framework_packages))
        return PAGE_CODE_FRAMEWORK;
    bool managed = library->kind != CODE_FILE;
    for (size_t i = 0; i < COUNT_OF(managed_files); i++)
        managed |= text_ends_with(library->path, managed_files[i]);
    if (name_starts_with_any(library->path, system_folders))
        return managed ? PAGE_CODE_FRAMEWORK : PAGE_CODE_SYSTEM;
    return library->kind == CODE_FILE || function->named ? PAGE_CODE_OWN : PAGE_CODE_NONE;
}

// After the profile's functions comes the root of cut stacks.
static void add_functions(struct bundle *bundle, const struct profile *profile)
{
    struct bundle_table table = FUNCTION_TABLE;
    VEC_EACH (function, &profile->functions)
        BUNDLE_ROW(&table, bundle_text(bundle, function->name),
                   bundle_text(bundle, profile->libraries.items[function->library].path),
                   classify(profile, function));
    BUNDLE_ROW(&table, bundle_text(bundle, TRUNCATED_ROOT), bundle_text(bundle, ""), PAGE_CODE_NONE);
    bundle_add_table(bundle, &table);
}

void page_add_paths(struct bundle *bundle, const struct path_tree *tree)
{
    struct bundle_table table = {.name = "paths", .columns = "caller function"};
    VEC_EACH (path, &tree->paths)
        BUNDLE_ROW(&table, path->caller, path->key);
    bundle_add_table(bundle, &table);
}

// Every wait ends in the kernel's scheduler, which says nothing. It is charged to the code that asked.
static uint32_t leave_kernel(const struct profile *profile, const struct path_tree *tree, uint32_t path)
{
    for (uint32_t outer = path; outer; outer = tree->paths.items[outer].caller) {
        uint32_t function = tree->paths.items[outer].key;
        if (function == profile->functions.count)
            break;
        if (profile->libraries.items[profile->functions.items[function].library].kind != CODE_KERNEL)
            return outer;
    }
    return path;
}

static void add_rows(struct bundle *bundle, const struct profile *profile, const struct path_tree *tree,
                     const uint32_t *paths)
{
    const struct profile_samples *samples = &profile->samples;
    struct bundle_table table = {.name = "samples", .columns = "thread event time path weight"};
    struct sample_index index = sample_index_build(profile);
    for (uint32_t task = 0; task < profile->timeline.tasks.count; task++) {
        struct sample_range range = sample_index_range(&index, task, 0, UINT64_MAX);
        for (uint32_t event = 0; event < profile->events.count; event++) {
            bool waits = profile->events.items[event].off_cpu;
            for (size_t i = 0; i < range.count; i++) {
                size_t row = range.items[i].row;
                if (samples->event[row] == event)
                    BUNDLE_ROW(&table, task, event, samples->time_ns[row] - profile->start_ns,
                               waits ? leave_kernel(profile, tree, paths[row]) : paths[row],
                               MIN(samples->weight[row], INT64_MAX));
            }
        }
    }
    sample_index_free(&index);
    bundle_add_table(bundle, &table);
}

void page_add_samples(struct bundle *bundle, const struct profile *profile)
{
    uint32_t *keys = xcalloc(profile->functions.count, sizeof *keys);
    for (size_t id = 0; id < profile->functions.count; id++)
        keys[id] = id;
    struct path_tree tree = {0};
    uint32_t *paths = path_tree_add_samples(&tree, profile, ALL_EVENTS, keys, profile->functions.count);
    uint32_t stack = profile->unsampled_stack;
    bundle_set(bundle, "unsampledPath",
               json_integer(stack == EMPTY_STACK
                                ? 0
                                : path_tree_extend(&tree, 0, profile_function_of(profile, stack))));
    add_functions(bundle, profile);
    page_add_paths(bundle, &tree);
    add_rows(bundle, profile, &tree, paths);
    path_tree_free(&tree);
    free(paths);
    free(keys);
}
