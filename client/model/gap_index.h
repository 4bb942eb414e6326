// Whether events were lost in a range, in one search however many gaps there are, and however they overlap.
#pragma once

#include "client/model/lookup.h"

// From the start of each gap in any of `sources`, the latest end so far. The caller frees it.
static inline series gap_index_build(const struct timeline *timeline, source_set sources)
{
    series index = {0};
    uint64_t end_ns = 0;
    VEC_EACH (gap, &timeline->gaps) {
        end_ns = MAX(end_ns, gap->sources & sources ? gap->end_ns : 0);
        VEC_PUSH(&index, ((struct point){gap->start_ns, end_ns}));
    }
    return index;
}

// A gap that only touches the range meets it too.
static inline bool gap_index_meets(const series *index, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t end_ns = series_at(index, to_ns);
    return end_ns && end_ns >= from_ns;
}
