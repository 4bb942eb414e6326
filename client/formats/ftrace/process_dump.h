// The output of ps that systrace and atrace put beside a trace. It has the processes' whole names, and says
// whose each thread is. Its columns differ between releases of Android, so they are found by their headings.
#pragma once

#include "client/formats/ftrace/ftrace_events.h"

// It starts zeroed.
struct process_dump {
    enum {
        DUMP_NONE,
        DUMP_PROCESSES,
        DUMP_THREADS,
    } table;
    bool has_state;     // a letter that comes before the name
    bool lists_threads; // among the processes: each has its process for a parent, and the same size
    uint32_t latest_pid;
    uint64_t latest_size;
    VEC(struct dumped_task) tasks;
};

// Takes any line that is not an event's, and may cut it up.
void process_dump_take(struct process_dump *dump, struct builder *builder, char *line);

// Adds what the events did not say, as of `end_ns`, and frees the dump.
void process_dump_finish(struct process_dump *dump, struct ftrace_events *events, uint64_t end_ns);
