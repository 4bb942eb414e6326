// A look at a thread through /proc, for what no event will tell: a thread that was blocked before its events
// were opened makes none until it runs again, which in a deadlock is never. The thread is not disturbed.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct thread_snapshot {
    uint64_t began_ns; // it is true only if the thread has not run since
    enum {
        SEEN_GONE,
        SEEN_RUNNABLE,
        SEEN_SLEEPING,
        SEEN_UNINTERRUPTIBLE
    } state;
    bool in_epoll;
    int descriptor; // that it polls then, or -1 if unknown
    bool refused;   // its registers or its stack, which take the right to ptrace it
    // The only registers that the kernel shows. Both are 0 if they are unknown.
    uint64_t sp, pc;
    bool is_32_bit;
    bool stack_fills_copy;
    size_t stack_size;
    uint8_t stack[];
};

// Copies at most `stack_bytes`. The caller frees the result.
struct thread_snapshot *thread_snapshot_take(pid_t pid, pid_t tid, size_t stack_bytes);
