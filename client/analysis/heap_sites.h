// What each stack allocated and retained, and whether what it holds keeps growing. docs/memory.md has the
// method.
#pragma once

#include "client/model/profile.h"
#include "client/text/columns.h"

enum {
    HEAP_SITE_DEPTH = 8, // stacks that agree in this many innermost functions are one
    HEAP_QUARTERS = 4,
};

enum heap_trend {
    HEAP_UNSURE,
    HEAP_GROWING,
    HEAP_LEVEL,
    HEAP_FREED_AGAIN,
};

// An estimate from samples.
struct heap_amount {
    double bytes, variance;
    double count; // NAN if the allocations' sizes are unknown
    size_t samples;
};

struct heap_site {
    uint32_t pid, stack;
    bool is_java;
    struct heap_amount allocated, retained;
    enum heap_trend trend;
    double bytes_a_second; // of growth, in the second half of its process's time
    // For each quarter of that time: how much more was live at its end, and what of it was never freed.
    struct heap_amount growth[HEAP_QUARTERS], kept[HEAP_QUARTERS];
    uint64_t last_size;
    size_t enlargements;     // how many of its last blocks were each larger than the one before
    uint64_t process_end_ns; // within the selected time
};

// Of the selected processes, and what they allocated in the selected time.
struct heap_sites {
    const struct profile *profile;
    VEC(struct heap_site) list;
    struct heap_site all;
    uint32_t *site_of_block; // NOBODY for a block of another process
};

struct heap_sites heap_sites_find(const struct profile *profile);

// The bytes that were live, at `count` even steps through the selected time. `pid` may be 0 and `site`
// NOBODY, for all. The caller frees it.
series heap_sites_over_time(const struct heap_sites *sites, uint32_t pid, uint32_t site, size_t count);

// Of a struct heap_site: its amounts alone, and all of it. The second takes the profile as its context.
table_columns heap_amount_columns, heap_site_columns;

// With 95% confidence.
double heap_margin(const struct heap_amount *amount);

void heap_sites_free(struct heap_sites *sites);
