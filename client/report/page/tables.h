// The page's findings, functions, call paths, samples and timeline.
#pragma once

#include "client/analysis/explain/explain.h"
#include "client/analysis/path_tree.h"
#include "client/report/page/bundle.h"

// What a function's colour says. script/stacks.js has them in the same order.
enum page_code_kind {
    PAGE_CODE_OWN,
    PAGE_CODE_SYSTEM,
    PAGE_CODE_FRAMEWORK,
    PAGE_CODE_KERNEL,
    PAGE_CODE_NONE,
};

#define FUNCTION_TABLE                                      \
    {                                                       \
        .name = "functions", .columns = "name library kind" \
    }

// With the headlines, and the app that they are about.
void page_add_findings(struct bundle *bundle, const struct explanation *explanation);

// Each path's key is a row of the function table.
void page_add_paths(struct bundle *bundle, const struct path_tree *tree);

void page_add_samples(struct bundle *bundle, const struct profile *profile);

void page_add_tracks(struct bundle *bundle, const struct profile *profile);

// Frequencies, temperatures, and the counters of the processes whose ids are keys of `pids`.
void page_add_series(struct bundle *bundle, const struct profile *profile, const struct map *pids);
