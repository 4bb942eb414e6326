// One session's life, from starting its recorders until its recording is on disk and the catalogue says so.
// It belongs to the daemon, and no client's coming or going changes it.
#pragma once

#include "daemon/platform/linux/children.h"
#include "daemon/platform/worker.h"
#include "daemon/sessions/recorders/recorder_set.h"
#include "daemon/sessions/recorders/tracer_link.h"
#include "daemon/sessions/store/catalog.h"
#include "daemon/sessions/store/recording_file.h"
#include "daemon/sessions/store/retention.h"
#include "daemon/sessions/store/ring_view.h"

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
    // NULL except on Android. A launch lasts until the app has drawn, and a controlled one for minutes, which
    // no other job should wait for.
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

// Where a session's chunks and events go: usually to the recording itself. black_box.c and save.c have the
// other sinks.
struct sink {
    // Makes room for it too.
    bool (*write_chunk)(struct session *session, const Perfd__RecorderChunk *chunk,
                        const struct chunk_header *header, struct error *error);
    bool (*write_event)(struct session *session, const struct trace_event *event, struct error *error);
    // Asks for the last chunks, which reach this time.
    void (*stop)(struct session *session, uint64_t time_ns);

    // The rest may be NULL.
    void (*take_trigger)(struct session *session, const Perfd__RecorderTrigger *report);
    // The recorders have ended. Completes the recording, and then calls session_finish.
    void (*flush)(struct session *session);
    // The recording has had its last sync. Frees `sink_state`.
    void (*close)(struct session *session);
};

struct session {
    struct job sync_job;
    const struct session_host *host;
    Perfd__Session *info; // its state is STATE_UNKNOWN until it has started
    struct request_key key;
    enum {
        STARTING,
        RECORDING,
        STOPPING,
        CLOSING
    } phase;
    struct event *timer; // the deadline while recording; otherwise, the recorders' timeout
    struct plan plan;
    struct android_job *android_job; // the one under way
    bool launch_finished;            // with its steps
    struct recorder_set *recorders;
    const struct sink *sink;
    void *sink_state;

    // How it will end: a state, and the reason and message as an error's code and message.
    Perfd__State outcome;
    struct error cause;

    struct recording_file file;
    bool file_is_full; // after a chunk that was left out, later ones could not be read
    bool syncing, needs_sync;
    // The syncer's, while it has the job.
    bool name_synced, sync_failed;
    struct error sync_error;
};

// `spec` has been checked, and its defaults filled in. It and `key` are copied.
struct session *session_start(const struct session_host *host, const Perfd__Spec *spec,
                              const struct request_key *key, struct error *error);

// Asks it to end, which it does later. The first cause counts, unless a worse one follows.
void session_stop(struct session *session, Perfd__State state, const char *reason, const char *message);

// It must be recording. A ring may save itself.
bool session_mark(struct session *session, uint64_t time_ns, const char *text, struct error *error);

// The bytes that its recording will have if it ends now.
uint64_t session_room(const struct session *session);

// It must have started.
bool session_set_pinned(struct session *session, bool pinned, struct error *error);

void session_free(struct session *session);

// ---- For launch.c ----

// Abandons the job that is under way.
void session_submit_android_job(struct session *session, enum android_job_kind kind, const struct plan *plan,
                                android_job_handler *done);

bool session_take_event(struct session *session, const struct trace_event *event, struct error *error);

// ---- For sinks ----

// Takes over `info`. `key` is copied.
struct session *session_new(const struct session_host *host, Perfd__Session *info,
                            const struct request_key *key);

// Puts it in the catalogue, and creates its recording. From then on it is recording.
bool session_register(struct session *session, Perfd__State state, struct error *error);

// A chunk for which there is no room stops the session.
void session_take_chunk(struct session *session, const Perfd__RecorderChunk *chunk,
                        const struct chunk_header *header);

void session_note(struct session *session, const char *text);

// For sinks that write to the recording, or have recorders.
bool session_append_chunk(struct session *session, ProtobufCBinaryData chunk,
                          const struct chunk_header *header, struct error *error);
bool session_append_event(struct session *session, const struct trace_event *event, struct error *error);
void session_stop_recorders(struct session *session, uint64_t time_ns);

// It has been stopped, and its recording has its last chunk. It ends once that is on disk.
void session_finish(struct session *session);

// A session that is saved from a ring. It has no recorders: it copies the ring's past, and then takes the
// ring's chunks until each stream has come to the save's end.
struct save;

// A ring's saves that still need its chunks.
typedef VEC(struct save *) save_list;

// A save leaves room for its ring, in the quota and on the disk, so that it is the save that runs out. This
// makes room for a new save.
bool save_admit(const struct session *ring, struct error *error);

// Takes over `info`, which has its trigger, and `past`. The new session is in the catalogue, and the host has
// been given it.
struct session *save_start(struct session *ring, save_list *saves, Perfd__Session *info,
                           const struct request_key *key, struct ring_view *past, struct error *error);

void saves_feed(save_list *saves, ProtobufCBinaryData chunk, const struct chunk_header *header);

// The ring has no more chunks.
void saves_end(save_list *saves);

// Adds who killed the process to the trigger of each save for its death.
void saves_explain_death(save_list *saves, uint32_t pid, uint64_t killed_ns, const char *words);
