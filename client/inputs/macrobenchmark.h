// What the name of one of Macrobenchmark's traces says: Class_test[parameters]_iter003_DATE.perfetto-trace.
#pragma once

#include "common/base/vec.h"

// The benchmark, or empty for another file. The caller frees it.
char *macrobenchmark_name(const char *path);

// Where a profiler is asked for, Macrobenchmark runs once more under it, which is slower and is not measured.
// This takes those traces out of `paths`, and says so in `notes`.
void macrobenchmark_drop_profiled(string_list *paths, string_list *notes);
