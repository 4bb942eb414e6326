// Follows a session's target through /proc, for the sources that have no perf events to follow it with. It
// tells the stream which processes and threads those are.
#pragma once

#include "daemon/platform/android/app_identity.h"
#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/targets/name_scanner.h"

struct scanned_task {
    pid_t pid, tid;
    bool whole_process;    // else only this thread is meant
    bool counts_from_zero; // it began during the session, and its resources have not been read yet
    bool is_new;           // it began during the session
    bool was_read;         // its resources, at least once
    bool has_ended;        // it stays until the next scan, so that a zombie's last counts are read
    bool is_main;          // its end is the target's death, and not that of a worker or a helper
    pid_t parent;
    uint64_t start_boot_ns;
    int64_t peak_bytes;        // the kernel's highest resident size, at the last reading
    int64_t held_bytes;        // the most that was resident or swapped since the reading before that
    uint32_t memory_rules_met; // a bit for each of a ring's rules that it is above
    char name[TASK_NAME_SIZE], *process_name;
    // What the stream has been told; -1 for nothing.
    int64_t readings[RESOURCE_COUNT];
};

typedef VEC(struct scanned_task) scanned_task_list;

struct task_scanner {
    const Perfd__Spec *spec;
    struct stream *stream;
    struct app app;
    struct name_scanner names;
    bool has_found;
    // The processes, and the threads that were named by themselves.
    scanned_task_list targets;
    scanned_task_list threads; // of all targets, by tid, as of the last task_scanner_list_threads
    struct map known_pids;     // at the last scan, targets or not
};

bool task_scanner_open(struct task_scanner *scanner, const struct recorder *recorder, struct error *error);

// Whether a target that has no process may yet have one.
bool task_scanner_may_return(const struct task_scanner *scanner);

// Finds targets that have begun, and forgets those that have ended. Returns false once none is left, or can
// return.
bool task_scanner_scan(struct task_scanner *scanner);

// Also tells the stream of those that have ended.
void task_scanner_list_threads(struct task_scanner *scanner);

void task_scanner_write_ends(struct task_scanner *scanner, const struct scanned_task *task);

// The next scan, list and readings say everything again.
void task_scanner_restate(struct task_scanner *scanner);

// Accepts a zeroed one.
void task_scanner_close(struct task_scanner *scanner);
