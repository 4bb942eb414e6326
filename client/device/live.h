// A session that exists only to be watched, for `stat` and `top`. Its chunks are fetched as they are written,
// and it is deleted at the end.
#pragma once

#include "client/text/command.h"
#include "common/recording/chunk.h"
#include "proto/perfd.pb-c.h"

struct watcher {
    const char *verb; // for a note, such as "counting"
    // A recorder's chunk, with a good checksum. The bytes last for the call.
    bool (*take_chunk)(void *context, const uint8_t *bytes, size_t size, const struct chunk_header *header,
                       struct error *error);
    // At least ten times a second, after any chunks; may be NULL. Returns false to stop the session.
    bool (*tick)(void *context, const Perfd__Session *session);
    // Once the session has ended, and before anything more is said; may be NULL.
    void (*end)(void *context);
    void *context;
    bool shows_notes; // itself, so they are not printed as they come
};

// Finds or provides a daemon, starts `spec` with the command line's COMMAND if it has one, and returns at the
// session's end. `*session` is then the session as it ended, for message_free, also after a failure; it is
// NULL if none started. `*command_status` is as a shell gives it, or -1.
bool live_run(struct invocation *invocation, Perfd__Spec *spec, const struct watcher *watcher,
              Perfd__Session **session, int *command_status, struct error *error);
