// What the name of one of Macrobenchmark's traces says: Class_test[parameters]_iter003_DATE.perfetto-trace.
#pragma once

#include <stdint.h>

#include "common/base/vec.h"

// The benchmark, or empty for another file. The caller frees it.
char *macrobenchmark_name(const char *path);

// How far the runs of one benchmark got. A folder may hold several.
struct iterations {
    uint64_t longest;    // the last iteration's number plus 1; 0 if the files are no benchmark's
    size_t begun, ended; // the runs that have a first iteration, and those that have that last one
};

struct iterations macrobenchmark_iterations(char *const *paths, size_t count);

// Where a profiler is asked for, Macrobenchmark runs once more under it, which is slower and is not measured.
// This takes those traces out of `paths`, and says so in `notes`.
void macrobenchmark_drop_profiled(string_list *paths, string_list *notes);
