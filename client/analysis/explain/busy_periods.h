// Where nothing marks a thread's work, its samples can still show when it was busy. Each of these appends to
// a list, whose spans have no names.
#pragma once

#include "client/analysis/explain/sampled.h"

bool busy_periods_has_polls(struct sampled *sampled, uint32_t task);

// From each wait in epoll to the next of the same loop, as turns are.
void busy_periods_between_polls(struct sampled *sampled, uint32_t task, turn_list *periods);

// Samples one after another. Time in which the thread is known to have wanted a CPU does not part them.
void busy_periods_of_running(struct sampled *sampled, uint32_t task, turn_list *periods);

// A thread that was already stuck when the recording began, or that stays stuck, has no poll on that side. So
// these are its long waits there, of the kinds that are never idleness.
void busy_periods_of_hangs(struct sampled *sampled, uint32_t task, turn_list *periods);
