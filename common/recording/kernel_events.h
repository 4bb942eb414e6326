// What numbers in the kernel's trace events mean, in whichever form the events come.
#pragma once

#include "common/recording/trace_event.h"

// All that a gap in another tool's kernel trace may touch.
#define KERNEL_SOURCES                                                                     \
    (SOURCE_BIT(SOURCE_BINDER) | SOURCE_BIT(SOURCE_CPUFREQ) | SOURCE_BIT(SOURCE_MARKERS) | \
     SOURCE_BIT(SOURCE_SCHEDULER))

enum {
    // In common_flags: a hard interrupt, a soft one, or an NMI.
    KERNEL_IN_INTERRUPT = 0x08 | 0x10 | 0x40,
    // In task_newtask's clone_flags.
    KERNEL_CLONE_EXIT_SIGNAL = 0xff,
    KERNEL_CLONE_VM = 0x100,
    KERNEL_CLONE_SIGHAND = 0x800,
    KERNEL_CLONE_THREAD = 0x10000,
    // binder_return's commands.
    KERNEL_DEAD_REPLY = 0x7205,
    KERNEL_FAILED_REPLY = 0x7211,
    KERNEL_FROZEN_REPLY = 0x7212,
};

// Sets the cause from binder_return's command. Returns false if that is no failure.
static inline bool kernel_binder_failure(struct trace_event *event, uint64_t command)
{
    event->binder_failure.cause = command == KERNEL_DEAD_REPLY     ? BINDER_FAILURE(DEAD)
                                  : command == KERNEL_FROZEN_REPLY ? BINDER_FAILURE(FROZEN)
                                                                   : BINDER_FAILURE(FAILED);
    return command == KERNEL_DEAD_REPLY || command == KERNEL_FAILED_REPLY || command == KERNEL_FROZEN_REPLY;
}
