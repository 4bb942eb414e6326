// Turns a method trace's records into weighted stacks: each stretch between two records of a thread belongs
// to the stack that the first of them left.
#pragma once

#include "client/formats/art/art_trace.h"
#include "client/load/builder.h"

// What the records turned out to be, for the notes.
struct art_findings {
    bool is_sampled;
    uint64_t interval_ns;   // between samples, or 0 if they do not show it
    uint64_t stray_exits;   // from methods that were not on the stack
    uint64_t skipped_exits; // methods that ended only with their caller
    uint64_t too_deep;      // calls
    uint64_t unnamed_methods;
    uint64_t open_threads, open_ns; // after a last record, and not counted
    uint64_t unknown_cpu_ns;        // after a last record, and counted as wall time only
};

// Adds the events, threads and samples, and sets the profile's end. Uses up the records.
struct art_findings art_add_stacks(struct art_trace *trace, struct builder *builder);
