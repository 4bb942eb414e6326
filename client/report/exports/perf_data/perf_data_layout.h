// A made-up address space for a profile's frames, such that perf.data's readers arrive at the same functions:
// simpleperf and Perfetto through embedded symbols, and Linux perf through offsets in the real files.
#pragma once

#include "client/model/profile.h"
#include "common/perf_data/file_feature.pb-c.h"

// One mapping, the same in every process: a library, or the kernel with its modules.
struct layout_region {
    const struct profile_library *library; // NULL if no frame is in it
    uint64_t start, size, offset;
    Simpleperf__File *file; // for message_free
};

struct address_layout {
    struct layout_region *regions; // by library; the kernel's is the last
    size_t region_count;
    struct placed_stack_frame {
        uint64_t address;
        uint32_t region;
    } * stack_frames;
};

// Places the frames that `event`'s samples have.
struct address_layout address_layout_new(const struct profile *profile, uint32_t event);

void address_layout_free(struct address_layout *layout);
