// The threads and the mappings of a perf.data, as its records change them.
#pragma once

#include "common/perf_data/mapping_tree.h"
#include "common/perf_data/record.h"

struct perf_process {
    const char *name;
    struct mapping_tree *mappings;
    struct perf_mapping perf_map;  // simpleperf lists the names of its generated code, mapped or not
    struct perf_mapping generated; // stands for the anonymous memory that it inherited
};

struct perf_thread {
    uint32_t pid, tid;
    const char *name;
    bool has_exited;  // kept only in a file with switches
    uint64_t born_ns; // 0 if before the recording
    struct perf_process *process;
    uint64_t linker_start; // for stack_roots.c; 0 from an exec on
    uint32_t mark; // the reader's to use; back to 0 when the thread is renamed, or its id is used again
};

// A zeroed one needs only `codes`.
struct perf_tasks {
    struct perf_codes *codes;
    struct map threads, processes;
    struct mapping_forest forest;
    struct mapping_tree *kernel;
    struct perf_mapping whole_kernel, unmapped;
    uint64_t kernel_text; // where the kernel's code began; 0 if unknown
    uint64_t changes;     // records applied
    uint64_t dropped;     // records that were damaged, or over the limit on mappings
};

// Adds it if it is new. A thread lasts as long as `tasks`, since samples can follow its exit.
struct perf_thread *perf_tasks_thread(struct perf_tasks *tasks, uint32_t pid, uint32_t tid);

// Takes a record of a mapping, a name or a fork, which must outlive `tasks`.
void perf_tasks_apply(struct perf_tasks *tasks, const uint8_t *record, uint64_t time_ns);

// Never NULL: where nothing is known, the code is of the kind UNMAPPED. The results last until the next
// record.
const struct perf_mapping *perf_tasks_find(struct perf_tasks *tasks, const struct perf_thread *thread,
                                           uint64_t address);
const struct perf_mapping *perf_tasks_find_kernel(struct perf_tasks *tasks, uint64_t address);

void perf_tasks_free(struct perf_tasks *tasks);
