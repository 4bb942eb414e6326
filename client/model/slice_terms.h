// A thread's slices in the words and figures that reports, exports and queries give.
#pragma once

#include "client/model/task_terms.h"

struct listed_slice {
    const struct task *task;
    const struct slice *slice;
    uint64_t self_ns; // its time less that of its children; 0 unless it is whole
};

// Visits those that the filter selects, thread by thread and in order of start.
typedef void slice_visitor(void *context, const struct listed_slice *listed);
void slices_visit(const struct timeline *timeline, slice_visitor *visit, void *context);

// Of a struct listed_slice. One that is not whole has no times but its start.
table_columns listed_slice_columns;

struct thread_time {
    const struct task *task;
    uint64_t from_ns, to_ns;
    bool whole;
};

// Of a struct thread_time: as state_columns, but unknown where the thread's state never was known.
table_columns known_state_columns;
