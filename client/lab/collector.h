// Brings the sessions of many devices into one collection, and prints what comes.
#pragma once

#include "client/lab/collection.h"

struct collector_options {
    const string_list *serials; // when following, empty for all that adb has at the time
    bool again, json;
    uint64_t interval_ns;
};

// Returns whether every device has given all that it had.
bool collector_run_once(struct collection *collection, const struct collector_options *options);

// Goes on until an interrupt. A thread that is then still waiting for its device is no reason to stay, since
// the collection survives any kill: perfctl exits with 0, and this does not return.
void collector_follow(struct collection *collection, const struct collector_options *options);
