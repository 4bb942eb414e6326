// Finds the processes that take a name while a ring runs. A process gets its name some time after its fork,
// so each is read when it is first seen, and then ever less often. A zeroed one is ready.
#pragma once

#include "common/base/map.h"
#include "daemon/platform/linux/proc.h"

struct name_scanner {
    struct map scans_by_pid; // how many have seen each
    pid_list found;          // by the last scan; a process can be found many times
};

// `processes` is all that there are. With `none_runs`, old ones are read again now and then: a script may
// exec long after its start.
void name_scanner_scan(struct name_scanner *scanner, const pid_list *processes, const char *name,
                       bool none_runs);

void name_scanner_free(struct name_scanner *scanner);
