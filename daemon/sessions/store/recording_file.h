// A session's recording, open for appending. Whatever fails, the file ends with a whole chunk, and the
// session's `bytes`, `samples` and `lost` say what is in it.
#pragma once

#include "common/recording/chunk.h"
#include "common/recording/trace_event.h"
#include "daemon/sessions/store/state_dir.h"

// What an opening chunk takes beside its session, and the most that a closing chunk takes.
enum {
    OPENING_ROOM = 4096,
    CLOSING_ROOM = 1536
};

struct recording_file {
    int fd;
    char *path;
    Perfd__Session *session; // not owned
    uint32_t own_chunks;     // in the daemon's stream, which is one segment
    uint64_t opening_size;   // with the file's header
    // For the opening and the closing chunk; 0 where they are not known.
    uint64_t started_ns, stopped_ns;
};

// Creates the file, with its header and opening chunk.
bool recording_file_create(struct recording_file *file, const struct state_dir *dir, Perfd__Session *session,
                           struct error *error);

// Opens the file of a session that a crash interrupted, and cuts it back to its last good chunk. If that
// closes the session, `*closing` is set to it, for message_free. `*span_ns` is the time that the chunks
// cover.
bool recording_file_recover(struct recording_file *file, const struct state_dir *dir, Perfd__Session *session,
                            Perfd__Chunk **closing, uint64_t *span_ns, struct error *error);

// A chunk of the daemon's own, which comes from a ring, is numbered anew.
bool recording_file_append(struct recording_file *file, ProtobufCBinaryData chunk,
                           const struct chunk_header *header, struct error *error);

// Appends a chunk of the daemon's own, which holds one event.
bool recording_file_append_event(struct recording_file *file, const struct trace_event *event,
                                 struct error *error);

// Such a chunk, for a ring to keep. The caller frees it.
ProtobufCBinaryData recording_file_encode_event(const struct trace_event *event, uint32_t sequence);

// For copying a ring, which goes by stream and then by segment: cuts it back to where the segment of `next`
// belongs. What an earlier try copied before that place stays, since the ring may no longer have it.
bool recording_file_rewind(struct recording_file *file, const struct chunk_header *next, struct error *error);

// Appends the chunk that says how the session ended. It may use the state directory's reserve.
bool recording_file_append_closing(struct recording_file *file, struct state_dir *dir, Perfd__State state,
                                   const char *reason, const char *message, struct error *error);

// Puts the file and its name on disk. It blocks, and may be called on any thread.
bool recording_file_sync(const struct recording_file *file, const struct state_dir *dir, bool name_too,
                         struct error *error);

// Accepts a zeroed one.
void recording_file_close(struct recording_file *file);
