// The `resources` source: what /proc says that the targets have used. The stream gets the readings that
// changed.
#pragma once

#include "daemon/recorder/driver/task_scanner.h"

// Memory, faults and I/O.
void resources_read_processes(struct task_scanner *scanner, note_list *notes);

// After the scanner's look. Reads those that it found, which may be gone by the next, and says which have
// ended.
void resources_follow_scan(struct task_scanner *scanner, note_list *notes);

// Context switches and priority.
void resources_read_threads(struct task_scanner *scanner);
