// What heapprofd writes: now and then, or only at the end, a dump of what each stack has allocated so far.
#pragma once

#include "common/perfetto/callstacks.h"

#define PERFETTO_JAVA_HEAP "com.android.art"

struct perfetto_heap_row {
    uint64_t callstack_id;
    struct perfetto_interned *callstack; // NULL if the trace has lost it
    uint64_t allocated, freed;           // estimated bytes
    uint64_t allocations, frees;         // that were sampled
};

// One heap of one process, at one time.
struct perfetto_heap_dump {
    uint64_t time_ns;
    uint32_t pid;
    uint64_t heap;        // stands for its name
    uint64_t interval;    // mean bytes between samples; 0 before Android 12
    bool is_disconnected; // the process has exited, or heapprofd has lost it
    bool is_java;         // ART tells of no free
    bool is_at_peak;      // rows have only what was live when the heap was largest, as `allocated`
    const struct perfetto_sequence *sequence;
    VEC(struct perfetto_heap_row) rows;
};
