// The `resources` source: what /proc says that the targets have used. The stream gets the readings that
// changed.
#pragma once

#include "daemon/recorder/sources/polling/census.h"

// Memory, faults and I/O.
void resources_read_processes(struct census *census, note_list *notes);

// The same, of those that have had no reading yet: they may be gone by the next.
void resources_read_newcomers(struct census *census, note_list *notes);

// Context switches and priority.
void resources_read_threads(struct census *census);
