// Each task's samples, of all events, in order of time.
#pragma once

#include "client/model/profile.h"

struct indexed_sample {
    uint64_t time_ns;
    size_t row; // in the profile's samples
};
typedef VEC(struct indexed_sample) sample_list;

// One event's samples, of all tasks. The caller frees the list.
sample_list samples_by_time(const struct profile *profile, uint32_t event);

struct sample_range {
    const struct indexed_sample *items;
    size_t count;
};

struct sample_index {
    struct indexed_sample *samples;
    size_t *task_starts; // one more than there are tasks
};

struct sample_index sample_index_build(const struct profile *profile);

// Without the samples of heaps, which say nothing of where a thread's time went.
struct sample_index sample_index_of_time(const struct profile *profile);

// Those whose time is in the range, which leaves out its end. A wait that began before the range is not
// among them, though it may reach into it.
struct sample_range sample_index_range(const struct sample_index *index, uint32_t task, uint64_t from_ns,
                                       uint64_t to_ns);

void sample_index_free(struct sample_index *index);
