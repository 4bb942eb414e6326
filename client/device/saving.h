// Brings a session's recording into a file, and tells the user about it.
#pragma once

#include <jansson.h>

#include "client/device/transport/connection.h"
#include "client/os/destination.h"

// The file appears only when it is whole. The destination's path is then where it is, which may have changed.
bool saving_pull(struct connection *connection, const char *id, struct destination *destination,
                 uint64_t *size, struct error *error);

// Refuses beforehand a path that cannot be written, and standard output where it is needed for something
// else. Free `destination` also after a failure.
bool saving_choose(struct destination *destination, const char *path, enum destination_kind kind, bool json,
                   struct error *error);

// The session as JSON, with "file" and the recording's "quality".
json_t *saving_json(const Perfd__Session *session, const char *path);

// The file, its top functions and its verdict. The session's first `notes_said` are not repeated.
void saving_print_summary(FILE *out, const Perfd__Session *session, size_t notes_said, const char *path);
