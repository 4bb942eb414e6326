// Follows an app: all of its processes, through crashes and restarts, and no other's.
//
// With the right to, it attaches to the zygotes, so that an app is sampled from its fork. A child's samples
// are then held until it is known whose it is. Otherwise it looks through /proc many times a second, and
// notes how much of each new process it missed.
#pragma once

#include "daemon/recorder/sources/stacks/attachments.h"
#include "daemon/recorder/sources/stacks/pipeline.h"

struct follower;

// Attaches to what is running. The arguments must outlive the result.
struct follower *follower_start(const Perfd__RecorderConfig *config, struct attachments *attachments,
                                struct pipeline *pipeline, struct stream *stream, note_list *notes,
                                struct error *error);

// Takes each record in the pipeline's place, and passes on those of the app.
void follower_add(struct follower *follower, struct pending_record *pending);

// When follower_look is next due.
uint64_t follower_next_look_ns(const struct follower *follower);

// Look, drain the rings, then act. The drain shows which of the processes found have inherited their events.
void follower_look(struct follower *follower);
void follower_act(struct follower *follower);

// Whether the app has had a process yet.
bool follower_has_found(const struct follower *follower);

// Whether other apps have shared the events and rings, so that counts and losses are partly theirs.
bool follower_has_seen_strangers(const struct follower *follower);

// Accepts NULL.
void follower_free(struct follower *follower);
