// One session's life, from starting its recorders until its recording is on disk and the catalogue says so.
// It belongs to the daemon, and no client's coming or going changes it.
#pragma once

#include "daemon/platform/linux/children.h"
#include "daemon/platform/worker.h"
#include "daemon/sessions/recorders/tracer_link.h"
#include "daemon/sessions/store/catalog.h"
#include "daemon/sessions/store/retention.h"

enum {
    MAX_MARK_SIZE = 1024
};

struct session;

// What sessions share. The handlers are called from the event loop.
struct session_host {
    struct event_base *loop;
    struct children *children;
    struct tracer_link *tracer;
    struct worker *syncer;
    // NULL except on Android. A launch lasts until the app has drawn, which no other job should wait for.
    struct worker *android_jobs, *launches;
    struct state_dir *dir;
    struct catalog *catalog;
    struct retention *retention;

    void *context;
    // For a save: whether there can be one more session, of this size; and here it is, already started.
    bool (*make_room)(void *context, uint64_t bytes, struct error *error);
    void (*added)(void *context, struct session *session);
    // The session has started, or its figures have changed.
    void (*changed)(void *context, const Perfd__Session *session);
    // The last call, in which the session must be freed. `failure` is set if it never started.
    void (*ended)(void *context, struct session *session, const struct error *failure);
};

// `spec` has been checked, and its defaults filled in. It and `key` are copied.
struct session *session_start(const struct session_host *host, const Perfd__Spec *spec,
                              const struct request_key *key, struct error *error);

// Asks it to end, which it does later. The first cause counts, unless a worse one follows.
void session_stop(struct session *session, Perfd__State state, const char *reason, const char *message);

bool session_is_ending(const struct session *session);

bool session_is_recording(const struct session *session);

// It must be recording. A ring may save itself.
bool session_mark(struct session *session, uint64_t time_ns, const char *text, struct error *error);

// The bytes that its recording will have if it ends now.
uint64_t session_room(const struct session *session);

// It must have started.
bool session_set_pinned(struct session *session, bool pinned, struct error *error);

// Its state is STATE_UNKNOWN until it has started.
const Perfd__Session *session_info(const struct session *session);

const struct request_key *session_key(const struct session *session);

void session_free(struct session *session);
