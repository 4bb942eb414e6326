// Stacks by CPU time, by blocked time or by wall time. The last two are events of their own, made of copies
// of the samples, so that whatever reads an event can read them.
#pragma once

#include "client/model/profile.h"

// The first event whose samples stand for time on a CPU: a clock, or cycles sampled at a rate.
bool time_view_cpu_event(const struct profile *profile, uint32_t *event);

// The time between two samples of that event on a busy thread.
uint64_t time_view_period_ns(const struct profile_event *event);

// How long a wait stands for, or a sample of an event that counts time or has a frequency.
uint64_t time_view_sample_ns(const struct profile *profile, size_t row);

// Whether a wait was for a CPU, rather than for something else.
bool time_view_is_preempted(const struct profile *profile, size_t row);

// A wait's stack without the kernel's frames, which end in the scheduler whatever the thread waited for,
// and without "[preempted]".
uint32_t time_view_own_stack(const struct profile *profile, uint32_t stack);

// `view` is "cpu", "blocked" or "wall". Finds or makes its event.
bool time_view_choose(struct profile *profile, const char *view, uint32_t *event, struct error *error);
