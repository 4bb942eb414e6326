// What the user asks to see; selection.h applies it. A sample must pass each test that is set, and passes a
// list by matching any item. A zeroed filter keeps everything.
#pragma once

#include "client/model/time_range.h"
#include "client/model/timeline.h"
#include "client/text/units.h"

struct filter {
    id_list pids, tids;
    VEC(const char *) apps, processes, threads, functions;
    struct time_range time;
    const char *from_mark, *to_mark; // or NULL; load/marks.h makes times of them
};

// Bits of a set of tests.
enum filter_test {
    FILTER_PID = 1 << 0, // and the names of apps and processes
    FILTER_TID = 1 << 1,
    FILTER_THREAD = 1 << 2,
    FILTER_FUNCTION = 1 << 3,
    FILTER_TIME = 1 << 4,
    FILTER_OF_THREADS = FILTER_PID | FILTER_TID | FILTER_THREAD,
    FILTER_ALL = (1 << 5) - 1,
};

// Which of FILTER_PID, FILTER_TID and FILTER_THREAD a thread passes.
unsigned filter_test_thread(const struct filter *filter, const struct task *task);

// Whether it names processes or threads other than by a thread's name.
bool filter_names_tasks(const struct filter *filter);

bool filter_passes_function(const struct filter *filter, const char *name);

// Whether a name that is in doubt may be that of a function which passes.
bool filter_may_pass_function(const struct filter *filter, const char *name);

// Those of `tests` that are set, in words that follow "samples": "in process 12 and after 2.00 s".
// Empty if none is set. The caller frees it.
char *filter_describe(const struct filter *filter, unsigned tests);

void filter_free(struct filter *filter);
