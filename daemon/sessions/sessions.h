// All sessions, running and stored, as requests see them. Sessions that are returned are the caller's, for
// message_free.
#pragma once

#include <event2/event.h>

#include "daemon/sessions/store/catalog.h"
#include "daemon/sessions/store/catalog_list.h"

struct ring_view;
struct sessions;

// Hears of every change. With `failure`, the session never started, and only its id means anything.
typedef void session_observer(void *context, const Perfd__Session *session, const struct error *failure);

// Puts right what a crash left: sessions that the catalogue still has as running, and half-done removals.
bool repair_state(struct catalog *catalog, struct state_dir *dir, struct error *error);

// Repairs the state directory, which must outlive the result. It starts threads.
struct sessions *sessions_open(struct event_base *loop, struct state_dir *dir, struct error *error);

// No session may be running. Accepts NULL.
void sessions_close(struct sessions *sessions);

struct catalog *sessions_catalog(const struct sessions *sessions);

// Adds an observer.
void sessions_observe(struct sessions *sessions, session_observer *observer, void *context);

// If the result's state is STATE_UNKNOWN it is still starting, and the observer will hear how that went.
Perfd__Session *sessions_start(struct sessions *sessions, Perfd__Spec *spec, const char *key,
                               struct error *error);

// Saves a ring. The result is the new session, which has started.
Perfd__Session *sessions_trigger(struct sessions *sessions, const Perfd__TriggerRequest *request,
                                 const char *key, struct error *error);

// Adds a failed session with no recording, for a run of a schedule that did not happen.
bool sessions_add_unrun(struct sessions *sessions, const Perfd__Spec *spec, const char *key,
                        const struct error *cause, uint64_t due_unix_ns, struct error *error);

Perfd__Session *sessions_find(struct sessions *sessions, const char *id, struct error *error);

// Does nothing unless the session is running. The observer hears when it has ended.
void sessions_stop(struct sessions *sessions, const char *id);

Perfd__Session *sessions_remove(struct sessions *sessions, const char *id, const char *key,
                                struct error *error);

enum session_flag {
    SESSION_PINNED,
    SESSION_UNPINNED,
    SESSION_COLLECTED
};

Perfd__Session *sessions_flag(struct sessions *sessions, const char *id, enum session_flag flag,
                              struct error *error);

bool sessions_set_quota(struct sessions *sessions, const Perfd__Quota *quota, struct error *error);

// Appends the next sessions after `*cursor`, until they take about `max_bytes`.
bool sessions_list(struct sessions *sessions, const Perfd__List *filter, struct list_cursor *cursor,
                   size_t max_bytes, session_list *page, bool *more, struct error *error);

// Appends the sessions that it went to, also if it failed for one of them.
bool sessions_mark(struct sessions *sessions, const Perfd__Mark *mark, session_list *marked,
                   struct error *error);

// Sets `*view` to what a running ring holds, or to NULL for any other session.
bool sessions_view_ring(struct sessions *sessions, const char *id, struct ring_view **view,
                        struct error *error);

// Returns a descriptor, or -1.
int sessions_open_recording(struct sessions *sessions, const char *id, struct error *error);

// Fills in the fields about sessions and storage. Its strings stay the sessions'.
bool sessions_status(struct sessions *sessions, Perfd__Status *status, struct error *error);

// Ends all sessions, and refuses new ones. The observer hears of each.
void sessions_shut_down(struct sessions *sessions);

// Sessions that are starting, running or ending.
size_t sessions_live_count(const struct sessions *sessions);
