// A ring's recent past: a folder with a file for each segment of each stream, which always ends with a whole
// chunk. The names sort by stream and then by age, so the folder alone is enough after a crash.
//
// To spare the flash, a chunk that has a crash copy stays in memory, and the file gets the copy. And while
// the target is idle, the files get nothing: see idle_log.h.
#pragma once

#include "common/recording/chunk.h"
#include "daemon/platform/worker.h"
#include "daemon/recorder/channel/recorder.pb-c.h"
#include "daemon/sessions/store/ring_view.h"

struct ring_store;

struct ring_contents {
    uint64_t bytes, samples, lost;
    uint64_t start_ns; // UINT64_MAX while it has nothing of a recorder's
};

// Takes over `folder`, which it creates with the first chunk. The rest must outlive it.
struct ring_store *ring_store_new(char *folder, const Perfd__Spec *spec, struct worker *syncer);

const char *ring_store_folder(const struct ring_store *store);

// Unless the target is idle, the files are put on disk about once a second.
bool ring_store_append(struct ring_store *store, const Perfd__RecorderChunk *chunk,
                       const struct chunk_header *header, struct error *error);

// Gives the files what they lack of idle times.
bool ring_store_file_all(struct ring_store *store, struct error *error);

// The whole chunks, and not their crash copies.
struct ring_view *ring_store_view(struct ring_store *store, struct error *error);

// Deletes the segments that are no longer needed.
void ring_store_trim(struct ring_store *store);

struct ring_contents ring_store_contents(const struct ring_store *store);

// The files stay. Accepts NULL.
void ring_store_free(struct ring_store *store);

// Deletes such a folder, if it exists.
void ring_store_delete(const char *folder);
