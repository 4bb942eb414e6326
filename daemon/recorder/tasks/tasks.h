// The threads and processes being recorded: their names and their mappings, as of the record being handled.
// They come from /proc at first, and then from the kernel's records, applied in the order of their times.
#pragma once

#include "daemon/platform/perf/perf_record.h"
#include "daemon/recorder/channel/notes.h"
#include "daemon/recorder/code/address_space.h"

struct tasks;

struct process {
    pid_t pid;
    char name[TASK_NAME_SIZE];
    struct address_space space;
    struct binary *jit;      // made when first needed
    struct art_runtime *art; // likewise
    size_t thread_count;
    uint64_t read_ns;   // when /proc showed these mappings, in it or in an ancestor; 0 since an exec
    bool has_inherited; // /proc showed them in an ancestor
    bool entering;      // since its exec, it has not been seen to run its new program
    enum {
        PROCESS_KNOWN,
        PROCESS_STALE, // /proc must be read before its samples mean anything
        PROCESS_BEING_READ,
    } knowledge;
};

struct thread {
    pid_t tid;
    struct process *process;
    char name[TASK_NAME_SIZE];
    uint64_t born_ns;
    uint64_t exited_ns; // 0 while it lives
    // The event whose samples count, for each CPU and kind of event. NULL until the first sample.
    uint64_t *accepted_ids;
    // Its entry in a segment's dictionary, or 0 if it needs a new one.
    uint32_t entry, entry_segment;
};

// `loader` and `notes` must outlive it.
struct tasks *tasks_new(const struct loader *loader, note_list *notes);

// Accepts NULL. The loader's jobs must have finished.
void tasks_free(struct tasks *tasks);

// Reads a process from /proc, at once.
void tasks_read_process(struct tasks *tasks, pid_t pid);

// Applies a FORK, EXIT, COMM or MMAP2 record. The last comes with its module, or NULL for generated code.
void tasks_apply(struct tasks *tasks, const struct perf_record *record, struct module *module);

// After such records were lost: nothing that is known can be relied on.
void tasks_doubt_all(struct tasks *tasks);

// The thread of a sample. Returns NULL while the loader is reading its process; ask again when it has.
struct thread *tasks_find_thread(struct tasks *tasks, pid_t pid, pid_t tid);

// The binary of the process's perf map, which lasts until it execs or goes.
struct binary *tasks_generated_code(struct process *process);

// The thread as it was last known, or NULL.
struct thread *tasks_known_thread(const struct tasks *tasks, pid_t tid);

// Forgets threads that exited before `time`. They are kept for a while, since a thread is still sampled on
// its way out.
void tasks_sweep(struct tasks *tasks, uint64_t time);
