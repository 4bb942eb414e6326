#include <math.h>

#include "client/analysis/diff/wording.h"
#include "client/report/page/page.h"
#include "client/report/page/tables.h"

// Paths' keys are the study's names, so each of those is a function here.
static void add_functions(struct bundle *bundle, const struct study *study)
{
    struct bundle_table table = FUNCTION_TABLE;
    VEC_EACH (name, &study->names.keys)
        BUNDLE_ROW(&table, bundle_text(bundle, name->bytes), bundle_text(bundle, ""), PAGE_CODE_NONE);
    bundle_add_table(bundle, &table);
}

static int64_t mean_weight(const struct study *study, enum side side, size_t path)
{
    double sum = path < study->path_weights[side].count ? study->path_weights[side].items[path] : 0;
    return llround(fmin(sum / (double)study->runs[side].count, 0x1p62));
}

static void add_weights(struct bundle *bundle, const struct comparison *comparison)
{
    const struct study *study = comparison->study;
    bool comparable = comparison_total(comparison);
    struct bundle_table table = {.name = "weights", .columns = "before after"};
    for (size_t path = 0; path < study->tree.paths.count; path++)
        BUNDLE_ROW(&table, comparable * mean_weight(study, BEFORE, path),
                   comparable * mean_weight(study, AFTER, path));
    bundle_add_table(bundle, &table);
}

void page_write_comparison(const struct comparison *comparison, FILE *out)
{
    const struct study *study = comparison->study;
    string_list facts = {0};
    for (enum side side = BEFORE; side < SIDES; side++) {
        char *group = comparison_describe_group(&study->runs[side]);
        VEC_PUSH(&facts, xasprintf("%s, %s", side == BEFORE ? "Before" : "After", group));
        free(group);
    }
    struct bundle bundle = bundle_new("What changed", &facts);
    bundle_set(&bundle, "comparison", comparison_json(comparison, bundle_string));
    add_functions(&bundle, study);
    page_add_paths(&bundle, &study->tree);
    add_weights(&bundle, comparison);
    bundle_write_page(&bundle, out);
}
