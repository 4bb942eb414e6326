// Ctrl-C, a request to terminate, a hang-up and a child's exit, as something to wait for. An interrupt asks
// for an orderly end. The same one again, a second or more later, ends perfctl at once, as the way out of a
// hang. A hang-up never does: a terminal that closes sends several.
#pragma once

#include <stdbool.h>

#include "common/base/clock.h"

// A key that bounces, or a signal that goes to both a program and its parent, comes again sooner.
#define INTERRUPT_REPEAT_AFTER_NS NS_PER_SECOND

// Starts catching. Returns a descriptor that becomes readable at each signal, or on Windows -1.
int interrupts_catch(void);

// Empties the descriptor. Returns whether there has been an interrupt.
bool interrupts_take(void);

enum wait_end {
    WAIT_TIMED_OUT,
    WAIT_FIRST_IS_READABLE,
    WAIT_OTHER,
};

// Waits for a signal that is caught, for interrupts_wake, or for either socket to be readable. A
// socket or a timeout of -1 is none.
enum wait_end interrupts_wait(int first, int second, int timeout_ms);

// Ends that wait from another thread, and may count as an interrupt.
void interrupts_wake(bool as_interrupt);

// While they are diverted, interrupts count for interrupts_came_diverted alone. Each call forgets those.
void interrupts_divert(bool diverts);
bool interrupts_came_diverted(void);

// From now on, writing to a reader that has gone is an error to report, not a reason to die.
void interrupts_survive_broken_pipes(void);

// Deletes this file if an interrupt ends perfctl. NULL withdraws it, which must come before `path` is freed.
void interrupts_delete_at_exit(const char *path);

// Deletes that file and kills perfctl, from any thread.
void interrupts_exit_at_once(void);
