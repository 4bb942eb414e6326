// Reaches a device's daemon for the collector, and brings back what a reboot or a reflash took from it: root,
// the daemon, its schedules and its quota. Only what the collection has seen on that device comes back.
#pragma once

#include "client/lab/collection.h"

// What lasts from one visit to the next.
struct repair {
    bool is_allowed; // otherwise it only starts a daemon that is installed, as any command does
    unsigned root_requests;
};

// The connection does not wait for a lost cable.
struct connection *repair_connect(struct repair *repair, struct collection *collection, const char *serial,
                                  struct error *error);
