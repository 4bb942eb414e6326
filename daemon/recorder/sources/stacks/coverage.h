// Sets the samples against the kernel's own count of each event, and gives the stream the difference. Some of
// an event goes unsampled with no loss being reported: each new thread starts a whole period from its first
// sample, so one that ends sooner has none, and a timer that fires late skips periods.
#pragma once

#include "daemon/recorder/sampling/sampler.h"

struct coverage {
    const struct sampler *sampler;
    uint64_t cpu_ns_at_start;
    uint64_t read_ns, next_reading_ns;
    bool is_abandoned;
    struct {
        uint64_t sampled; // of all that was read from the buffers, kept or not: the counts include that too
        int64_t stated;   // the difference, as the stream has it
    } * events;
};

// The sampler must have its target and its events, and outlive it.
void coverage_begin(struct coverage *coverage, const struct sampler *sampler);

static inline void coverage_add_sample(struct coverage *coverage, size_t event, uint64_t weight)
{
    coverage->events[event].sampled += weight;
}

// Puts a thread that has ended in the recording, sampled or not, since the difference may be its own.
void coverage_add_exit(const struct coverage *coverage, pid_t tid);

// Call these just after a drain: the first before each chunk, and the second once the events have stopped.
void coverage_update(struct coverage *coverage);
void coverage_finish(struct coverage *coverage);

// Some phones' counters open, and then count nothing.
void coverage_judge_silence(const struct coverage *coverage, size_t event, uint64_t count, note_list *notes);

// Accepts a zeroed one.
void coverage_free(struct coverage *coverage);
