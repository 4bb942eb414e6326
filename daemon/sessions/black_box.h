// What a session that is a ring has beside the others: its recent past, its triggers' limits, and the saves
// that it is feeding. Until it ends, its recording has only an opening; then it gets what the ring held.
#pragma once

#include "daemon/recorder/channel/recorder.pb-c.h"
#include "daemon/sessions/session.h"
#include "daemon/sessions/store/recording_file.h"
#include "daemon/sessions/store/ring_view.h"

struct black_box;

// The session's recorders are live, and its recording has been created.
struct black_box *black_box_new(struct session *ring);

// Keeps the session's figures to what the ring holds.
bool black_box_append(struct black_box *box, ProtobufCBinaryData chunk, const struct chunk_header *header,
                      struct error *error);

bool black_box_append_event(struct black_box *box, const struct trace_event *event, struct error *error);

// These save the ring if a rule is met and its rate limit allows.
void black_box_notice_mark(struct black_box *box, uint64_t time_ns, const char *text);
void black_box_notice_trigger(struct black_box *box, const Perfd__RecorderTrigger *report);

// Saves it for a client. Returns the new session, which the host has been given.
struct session *black_box_trigger(struct black_box *box, uint64_t after_ns, const struct request_key *key,
                                  struct error *error);

// The bytes of a recording of what it holds now.
struct ring_view *black_box_view(const struct black_box *box, struct error *error);

// Its recorders have ended. It moves what it holds into its recording, and then calls `done`.
void black_box_end(struct black_box *box, void (*done)(struct session *ring));

// Deletes the ring's own files, once its recording is on disk, unless they could not be copied.
void black_box_tidy(const struct black_box *box);

// Accepts NULL.
void black_box_free(struct black_box *box);

// After a crash, makes the recording of a ring from what it held.
bool black_box_recover(struct recording_file *file, const struct state_dir *dir, struct error *error);
