// The findings of many recordings, grouped by cause. Pids and tids differ from run to run, so a cause is
// known by its names.
#pragma once

#include "client/analysis/explain/explain.h"

// A zeroed one is empty. It keeps nothing of the explanations.
struct common_causes {
    struct key_table keys;
    VEC(struct common_cause) list;
    json_t *recordings;
    size_t with_faults, with_doubts;
};

void common_causes_add(struct common_causes *causes, const struct explanation *explanation);

// Both put the worst first. `limit` is 0 for the default.
void common_causes_print(FILE *out, struct common_causes *causes, size_t limit, const string_list *notes);
json_t *common_causes_json(struct common_causes *causes, const string_list *notes);

void common_causes_free(struct common_causes *causes);
