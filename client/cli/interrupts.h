// Ctrl-C, a request to terminate and a child's exit, as something to poll for. The first interrupt asks for
// an orderly end; a second of the same kind ends perfctl as usual.
#pragma once

#include <stdbool.h>

// Starts catching, if it has not yet. Returns a descriptor that becomes readable at each signal.
int interrupts_catch(void);

// Empties the descriptor. Returns whether there has been an interrupt.
bool interrupts_take(void);
