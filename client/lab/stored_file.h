// The recordings in a collection's folder. One grows in partial/, where a later try goes on from its end, and
// moves to recordings/ once its checksums are good and it is on disk.
#pragma once

#include <stdint.h>

#include "client/device/transport/connection.h"

struct stored_file {
    uint64_t bytes;
    uint32_t crc32;  // zlib's, of the whole file
    bool is_damaged; // on the device already: it came twice with the same fault
};

// Makes a folder and those above it, durably.
bool stored_file_make_folder(const char *path, struct error *error);

// Makes an empty file of the collection in `folder`, unless it exists. It is for the user alone, and for the
// folder's group if that has the setgid bit. A failure shows when the file is opened.
void stored_file_create(const char *folder, const char *path);

// Makes the folders, and deletes downloads that nobody has gone on with for long.
bool stored_file_prepare(const char *folder, struct error *error);

// With a NULL folder, the path within it. The caller frees it.
char *stored_file_path(const char *folder, const char *id);

bool stored_file_is_there(const char *folder, const char *id, uint64_t bytes);

// ERROR_NOT_FOUND means that the device has no such recording, or no longer.
bool stored_file_fetch(const char *folder, struct connection *connection, const Perfd__Session *session,
                       struct stored_file *file, struct error *error);

// Makes durable the names of all that have been fetched.
bool stored_file_sync_names(const char *folder, struct error *error);

// Reads the file again, and compares it with what was stored.
bool stored_file_verify(const char *folder, const char *id, struct stored_file stored, struct error *error);
