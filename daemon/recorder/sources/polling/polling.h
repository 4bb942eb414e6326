// The private parts of the sources that poll.
#pragma once

#include "daemon/recorder/driver/task_scanner.h"
#include "daemon/recorder/stream/stream.h"

// ---- frequencies.c ----
// Each cluster's frequency and limits, read from sysfs.

struct frequencies {
    VEC(struct cluster) clusters;
};

bool frequencies_open(struct frequencies *frequencies, struct error *error);

// Gives the stream what has changed, or with `restate` everything.
void frequencies_poll(struct frequencies *frequencies, struct stream *stream, bool restate);

void frequencies_close(struct frequencies *frequencies);

// ---- resources.c ----
// The `resources` source: what /proc says that the targets have used. The stream gets the readings that
// changed.

// Memory, faults and I/O.
void resources_read_processes(struct task_scanner *scanner, note_list *notes);

// After the scanner's look. Reads those that it found, which may be gone by the next, and says which have
// ended.
void resources_follow_scan(struct task_scanner *scanner, note_list *notes);

// Context switches and priority.
void resources_read_threads(struct task_scanner *scanner);

// ---- oom_kills.c ----
// Where the kernel's victims are not traced, they are inferred from its count of them.

// It starts zeroed.
struct oom_kills {
    uint64_t count, read_ns;
    uint64_t unclaimed, rose_ns; // kills that no target's end has accounted for
    bool is_unreadable;
};

// After each look of the scanner's. Tells the stream of the targets that have just ended that way.
void oom_kills_infer(struct oom_kills *kills, const struct task_scanner *scanner);
