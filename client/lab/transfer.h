// One pass over one device. Each ended session is stored, then listed in the index, and only then marked as
// collected on the device. So after a kill at any step the next pass finds it again, and does what is left.
#pragma once

#include <stdatomic.h>

#include "client/lab/collection.h"

struct transfer {
    struct collection *collection;
    const char *serial;
    bool again; // also those that the device says were collected
    const atomic_bool *stops;
    // Gets each session once it is in the index. May be NULL.
    void (*announce)(const struct transfer *transfer, const struct arrival *arrival);
    void *context;
    // What it has added.
    uint64_t sessions, recordings, bytes;
};

// A session that fails keeps no other from being collected. The error is the first.
bool transfer_run(struct transfer *transfer, struct connection *connection, struct error *error);
