// What the slices that are open on a thread say of what it is doing. ART writes its locks, collections, class
// loads and compilations as slices.
#pragma once

#include "client/analysis/explain/split.h"

// A zeroed one is empty. It reads each distinct name once, and owns the texts that it returns.
struct slice_names {
    struct id_table ids;
    VEC(struct slice_name) names;
    struct key_table texts;
    struct map task_of_id, task_of_name; // plus 1; filled when the first lock is met
};

struct slice_meaning {
    const char *label; // the innermost that is no lock's, without the ids that make it unique; or empty
    enum activity activity;
    const char *lock; // NULL unless the thread contends for one
    uint32_t owner;   // the lock's, or NOBODY
};

// `slice` is the innermost open one, or NOBODY.
struct slice_meaning slice_names_read(struct slice_names *names, const struct timeline *timeline,
                                      const struct task *task, uint32_t slice);

// A copy of the text that lasts as long as `names`. Equal texts have the same address.
const char *slice_names_keep(struct slice_names *names, const char *text, size_t length);

void slice_names_free(struct slice_names *names);
