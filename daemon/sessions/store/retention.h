// Keeps all recordings together within the quota, by evicting those that have ended.
#pragma once

#include <event2/event.h>

#include "daemon/sessions/store/catalog.h"

struct retention;

// What running sessions take, or are about to.
struct usage {
    uint64_t recordings, bytes;
    uint64_t unwritten_bytes; // of `bytes`, those that the disk has not seen yet
};

struct retention_host {
    struct event_base *loop;
    struct catalog *catalog;
    const struct state_dir *dir;
    void *context;
    struct usage (*live_usage)(void *context);
    void (*evicted)(void *context, const Perfd__Session *session);
};

struct retention *retention_open(const struct retention_host *host, struct error *error);

// Accepts NULL.
void retention_close(struct retention *retention);

const Perfd__Quota *retention_quota(const struct retention *retention);

// It takes effect over the next passes of the loop.
bool retention_set_quota(struct retention *retention, const Perfd__Quota *quota, struct error *error);

// Evicts until the running sessions can grow by so much. Fails, with REASON_QUOTA, if that cannot be done.
bool retention_make_room(struct retention *retention, uint64_t recordings, uint64_t bytes,
                         struct error *error);

// A recording may have become one that can be evicted.
void retention_review(struct retention *retention);
