// Finds the processes that take a name while a ring runs. A look costs a listing of /proc, and reads only the
// processes that are young enough to be still getting their names. A zeroed one is ready.
#pragma once

#include "daemon/schedules/starts.h"

struct namesakes {
    struct start_watch watch;
    uint64_t next_full_look_ns;
    pid_list found; // by the last look; a process can be found many times
};

// With `none_runs`, old processes are read again now and then: a script may exec long after its start.
void namesakes_look(struct namesakes *namesakes, const char *name, bool none_runs);

void namesakes_free(struct namesakes *namesakes);
