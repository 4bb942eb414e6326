// The sink of a session that is a ring: its recent past, its triggers' limits, and the saves that it is
// feeding. Until it ends, its recording has only an opening; then it gets what the ring held.
#pragma once

#include "daemon/sessions/session.h"
#include "daemon/sessions/store/recording_file.h"
#include "daemon/sessions/store/ring_view.h"

// Becomes the sink of a session whose recorders are live, and whose recording has been created.
void black_box_open(struct session *ring);

// Saves a running ring for a client. Returns the new session, which the host has been given.
struct session *black_box_trigger(struct session *session, uint64_t after_ns, const struct request_key *key,
                                  struct error *error);

// The error for triggering a session that is not a running ring.
void black_box_explain_no_ring(const Perfd__Session *info, struct error *error);

// Sets `*view` to a recording of what a ring holds now, or to NULL if the session's recording is its file.
bool black_box_view(const struct session *session, struct ring_view **view, struct error *error);

// After a crash, makes the recording of a ring from what it held.
bool black_box_recover(struct recording_file *file, const struct state_dir *dir, struct error *error);
