// What the slices that are open on a thread say of what it is doing. ART writes its locks, collections, class
// loads and compilations as slices.
#pragma once

#include "client/analysis/explain/split.h"

// Zeroed but for the profile, it is empty. It reads each distinct name once, and owns the texts that it
// returns.
struct slice_names {
    const struct profile *profile;
    struct id_table ids;
    VEC(struct slice_name) names;
    struct key_table texts;
    struct key_table stems;              // of labels with digits, once one has been met
    VEC(const char *) first_labels;      // by stem; NULL once two labels have had it
    struct map task_of_id, task_of_name; // plus 1; filled when the first lock is met
};

struct slice_meaning {
    const char *label;   // the innermost that is no lock's, without the ids that make it unique; or empty
    const char *section; // the same, of those that the app itself traced
    uint32_t placed;     // the slice that has the activity, or else the section, or else the label; or NOBODY
    enum activity activity;
    const char *lock; // NULL unless the thread contends for one
    uint32_t owner;   // the lock's, or NOBODY
};

// `slice` is the innermost open one, or NOBODY.
struct slice_meaning slice_names_read(struct slice_names *names, const struct task *task, uint32_t slice);

// Whether it is a section, a collection or a wait for a lock.
bool slice_names_is_work(struct slice_names *names, const struct task *task, const struct slice *slice);

// What a slice is counted under.
struct slice_subject {
    const char *label; // without its ids; the runtime's countless names for one kind of work have one
    bool is_section;
};
struct slice_subject slice_names_subject(struct slice_names *names, const char *name);

// The name with N in place of each number. It lasts as long as `names`.
const char *slice_names_stem(struct slice_names *names, const char *name);

// A copy of the text that lasts as long as `names`. Equal texts have the same address.
const char *slice_names_keep(struct slice_names *names, const char *text, size_t length);

void slice_names_free(struct slice_names *names);
