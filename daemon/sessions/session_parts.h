// The inside of a session, for the black box: a ring and its saves are sessions that get their chunks to
// their recordings in another way.
#pragma once

#include "daemon/sessions/recorders/recorder_set.h"
#include "daemon/sessions/session.h"
#include "daemon/sessions/store/recording_file.h"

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
    struct event *timer; // the deadline while recording; otherwise, the end of patience with the recorders
    struct plan plan;
    struct android_job *android_job; // the one under way
    struct recorder_set *recorders;
    struct black_box *box; // if it is a ring that has started
    struct save *save;     // if it is saved from one, and so has no recorders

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

// It has been stopped, and has had its last chunk. It ends once its recording is on disk.
void session_write_closing(struct session *session);
