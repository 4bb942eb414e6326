// The parts of the perf.data export: its address space, its records, and the features that follow them.
#pragma once

#include <stdio.h>
#include <string.h>

#include "client/model/profile.h"
#include "common/perf_data/file_feature.pb-c.h"
#include "common/perf_data/format.h"

// The one event's.
#define EXPORTED_EVENT_ID 1

typedef VEC(char) byte_list;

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

struct perf_export {
    const struct profile *profile;
    uint32_t event;
    struct perf_data_attributes attributes;
    struct address_layout layout;
};

static inline void put_bytes(byte_list *list, const void *bytes, size_t size)
{
    memcpy(VEC_RESERVE(list, size) + list->count, bytes, size);
    list->count += size;
}

static inline void put_u32(byte_list *list, uint32_t value)
{
    put_bytes(list, &value, sizeof value);
}

static inline void put_u64(byte_list *list, uint64_t value)
{
    put_bytes(list, &value, sizeof value);
}

// With at least one zero, up to exactly the next multiple of `unit`: simpleperf finds what follows by the
// length.
static inline void put_padded(byte_list *list, const char *text, size_t unit)
{
    static const char zeros[64];
    put_bytes(list, text, strlen(text));
    put_bytes(list, zeros, unit - strlen(text) % unit);
}

// Places the frames that `event`'s samples have.
struct address_layout address_layout_new(const struct profile *profile, uint32_t event);

void address_layout_free(struct address_layout *layout);

// Returns their size. With `out` NULL it only measures them.
uint64_t perf_export_records(const struct perf_export *export, FILE *out);

// Fills in those that the file has, and leaves the others empty.
void perf_export_features(const struct perf_export *export, byte_list features[FEATURE_COUNT]);
