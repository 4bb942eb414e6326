// A ring's recent past: a folder with a file for each segment of each stream, which always ends with a whole
// chunk. The names sort by stream and then by age, so the folder alone is enough after a crash.
#pragma once

#include "common/recording/chunk.h"
#include "daemon/platform/worker.h"

struct ring_store;

struct ring_contents {
    uint64_t bytes, samples, lost;
    uint64_t start_ns; // UINT64_MAX while it has nothing of a recorder's
};

// Takes over `folder`, which it creates with the first chunk. The rest must outlive it.
struct ring_store *ring_store_new(char *folder, const Perfd__Spec *spec, struct worker *syncer);

const char *ring_store_folder(const struct ring_store *store);

// The files are put on disk about once a second.
bool ring_store_append(struct ring_store *store, ProtobufCBinaryData chunk, const struct chunk_header *header,
                       struct error *error);

// Deletes the segments that are no longer needed.
void ring_store_trim(struct ring_store *store);

struct ring_contents ring_store_contents(const struct ring_store *store);

// The files stay. Accepts NULL.
void ring_store_free(struct ring_store *store);

// Deletes such a folder, if it exists.
void ring_store_delete(const char *folder);
