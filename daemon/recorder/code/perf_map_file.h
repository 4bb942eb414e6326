// Finds a process's perf map file, decides whether to believe it, and dates what is new in it.
#pragma once

#include <sys/types.h>

#include "common/symbols/jit_map.h"

// A zeroed one needs only `pid`.
struct perf_map_file {
    pid_t pid;
    bool knows_owner;
    pid_t own_pid; // as the process sees it
    uid_t uid;
    uint64_t started_ns, started_unix_ns;
    pid_t forked_from; // its parent, if it has run no program of its own; else 0

    FILE *file;
    int refusal;           // an errno, if the file is there and cannot be opened
    const char *objection; // why it is not believed, or NULL
    uint64_t looked_ns;    // all that was written by then has been read
    off_t size;            // and this was its state
    uint64_t modified_unix_ns;
};

// Reads what is new into `lines`.
void perf_map_file_look(struct perf_map_file *source, struct jit_map *lines, bool last_chance);

// After a first look. Reads nothing, and counts as a look if it returns true: nothing is new.
bool perf_map_file_is_unchanged(struct perf_map_file *source);

void perf_map_file_close(struct perf_map_file *source);
