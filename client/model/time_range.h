// A part of a recording, as --from and --to give it. A zeroed one is the whole.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

struct time_range {
    uint64_t from_ns, to_ns; // from the recording's start; `to_ns` is the first time left out, or 0 for none
};

// Whether it has any of the time from `first_ns` to `last_ns`, in a recording that starts at `start_ns`.
static inline bool time_range_meets(struct time_range range, uint64_t start_ns, uint64_t first_ns,
                                    uint64_t last_ns)
{
    return MAX(last_ns, start_ns) - start_ns >= range.from_ns &&
           (!range.to_ns || MAX(first_ns, start_ns) - start_ns < range.to_ns);
}
