// What /proc says about processes and threads. Any of them may be gone by the next call.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/base/vec.h"

enum {
    TASK_NAME_SIZE = 16
};

typedef VEC(pid_t) pid_list;

// Both replace the list's contents.
void proc_list_processes(pid_list *pids);
void proc_list_threads(pid_t pid, pid_list *tids);

// Whether it is mounted so that other users' processes show only with CAP_SYS_PTRACE, or to one group.
bool proc_hides_processes(void);

// Also for a task that /proc hides. Unlike a signal 0, this is nothing that SELinux would refuse and log.
bool proc_task_is_gone(pid_t tid);

struct proc_stat {
    char name[TASK_NAME_SIZE];
    bool exiting;
    bool is_plain_fork;     // it has not called exec
    char state;             // R, S, D, Z and so on
    uint64_t start_boot_ns; // on CLOCK_BOOTTIME, rounded down to a clock tick
    pid_t parent;
    int priority; // the kernel's: 120 is nice 0
    uint32_t thread_count;
    uint64_t minor_faults, major_faults;
};

// With `tid` 0, the faults are the whole process's.
bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat);

struct proc_status {
    pid_t pid;     // the thread's process
    pid_t own_pid; // that process's id in its own pid namespace
    uid_t uid, effective_uid;
};

bool proc_read_status(pid_t tid, struct proc_status *status);

// The first argument, which programs may rewrite. Empty for kernel threads.
bool proc_read_argv0(pid_t pid, char *text, size_t size);

// Whether the process's name, first argument or executable is `name`, with or without its folder.
bool proc_has_name(pid_t pid, const char *name);

struct proc_mapping {
    uint64_t start, end, offset;
    uint64_t device, inode;
    const char *path; // empty, or a name in brackets, if no file is behind it
};

enum proc_mapping_filter {
    ALL_MAPPINGS,
    CODE_MAPPINGS,
};

// Visits them in order. Returns false, with errno set, if they cannot be read.
bool proc_read_mappings(pid_t pid, pid_t tid, enum proc_mapping_filter filter,
                        void (*visit)(const struct proc_mapping *mapping, void *context), void *context);
