// Keeps events on a target for as long as it is recorded, and decides whose records count. Each kind of
// target has its own, which begins with this struct.
#pragma once

#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/sampling/attachments.h"
#include "daemon/recorder/sampling/pipeline.h"
#include "daemon/recorder/targets/target.h"

struct follower {
    // Takes each record in the pipeline's place, and passes on those of the target.
    void (*add)(struct follower *follower, struct pending_record *pending);
    // Look, drain the buffers, then act. The drain shows which of the processes found have inherited their
    // events. `look` is called only once `next_look_ns` has come.
    void (*look)(struct follower *follower);
    void (*act)(struct follower *follower);
    void (*free)(struct follower *follower);

    uint64_t next_look_ns;
    bool is_waiting; // the target has had no process yet
    bool may_return; // a target that has no process may yet have one again
    // Others have shared the events and buffers, so counts and losses are partly theirs.
    bool has_seen_others;
};

// Each attaches to what is running. The arguments must outlive the result.

// Follows an app: all of its processes, through crashes and restarts, and no other's.
//
// With the right to, it attaches to the zygotes, so that an app is sampled from its fork. A child's samples
// are then held until it is known whose it is. Otherwise it looks through /proc many times a second, and
// notes how much of each new process it missed.
struct follower *app_follower_start(const struct recorder *recorder, struct attachments *attachments,
                                    struct pipeline *pipeline, struct error *error);

// Follows given processes and threads, or the whole system. Inheritance does nearly all of that, but the
// kernel takes its events off a process that execs a setuid program, and this puts them back.
struct follower *fixed_follower_start(const struct recorder *recorder, const struct target *target,
                                      struct attachments *attachments, struct pipeline *pipeline,
                                      struct error *error);

// Follows a ring's processes by their name, through restarts. `target` has those that are running.
struct follower *named_follower_start(const struct recorder *recorder, const struct target *target,
                                      struct attachments *attachments, struct pipeline *pipeline,
                                      struct error *error);
