// Ctrl-C, a request to terminate, a hang-up and a child's exit, as something to poll for. An interrupt asks
// for an orderly end. The same one again, a second or more later, ends perfctl at once, as the way out of a
// hang. A hang-up never does: a terminal that closes sends several.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Starts catching, if it has not yet. Returns a descriptor that becomes readable at each signal.
int interrupts_catch(void);

// Empties the descriptor. Returns whether there has been an interrupt.
bool interrupts_take(void);

// For a handler of the caller's own, which keeps `first_ns`: it is 0 until the first signal.
void interrupts_exit_if_repeated(int number, uint64_t *first_ns);

// Deletes this file if an interrupt ends perfctl. NULL withdraws it, which must come before `path` is freed.
void interrupts_delete_at_exit(const char *path);
