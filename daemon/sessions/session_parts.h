// The inside of a session, for its sinks. The usual sink is the recording itself; black_box.c and save.c
// have the others.
#pragma once

#include "daemon/sessions/recorders/recorder_set.h"
#include "daemon/sessions/session.h"
#include "daemon/sessions/store/recording_file.h"
#include "daemon/sessions/store/ring_view.h"

// Where a session's chunks and events go.
struct sink {
    // Makes room for it too.
    bool (*write_chunk)(struct session *session, ProtobufCBinaryData chunk, const struct chunk_header *header,
                        struct error *error);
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
    Perfd__Session *info;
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

// Takes over `info`. `key` is copied.
struct session *session_new(const struct session_host *host, Perfd__Session *info,
                            const struct request_key *key);

// Puts it in the catalogue, and creates its recording. From then on it is recording.
bool session_register(struct session *session, Perfd__State state, struct error *error);

// A chunk for which there is no room stops the session.
void session_take_chunk(struct session *session, ProtobufCBinaryData chunk,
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
