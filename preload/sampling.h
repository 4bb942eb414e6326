// Which allocations are sampled, and which frees are of those. Nothing here allocates, locks or calls the
// kernel once the program has begun, so it is safe in any thread, in a signal handler and across fork.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BUCKET_BITS = 17
};

// Until this thread's next candidate.
extern __attribute__((visibility("hidden"))) __thread int64_t bytes_left;

// A count of the sampled addresses in each bucket, which spares most frees a look at it.
extern __attribute__((visibility("hidden"))) uint8_t bucket_counts[1 << BUCKET_BITS];

static inline size_t bucket_of(const void *block)
{
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);
}

// Tells the recorder that a program has begun.
void sampling_begin(bool sees_all);

// `site` tells apart the places that allocate.
void sampling_take_candidate(void *block, size_t size, uintptr_t site);

void sampling_forget(void *block);
