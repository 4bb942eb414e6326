// The state that sched_switch says a thread was left in, as a ThreadState and a StateDetail. Kernels print it
// as letters, and store it as bits whose meaning changed in Linux 4.14.
#pragma once

#include "common/recording/trace_event.h"

// These set `cpu_switch.state` and `cpu_switch.detail`.
void switch_state_from_bits(struct trace_event *event, uint64_t bits, bool before_4_14);

// `letters` is as in "R+" or "D|K", and ends at a space if not before.
void switch_state_from_letters(struct trace_event *event, const char *letters);

// As Linux 4.4 stores it. Unlike later kernels it has bits for every detail.
uint32_t switch_state_bits_4_4(int64_t state, int64_t detail);
