// The name that a result is to get, and what may be replaced to give it that name. Recordings cannot be made
// again, so one never replaces a file that has appeared since its name was chosen: it takes the next free
// name.
#pragma once

#include "client/os/files.h"
#include "common/base/error.h"

enum destination_kind {
    DESTINATION_DERIVED, // not a recording; it replaces any file but a recording
    DESTINATION_NAMED,   // the user chose the name
    DESTINATION_DEFAULT, // nobody did, so what has it becomes NAME.old
    DESTINATION_RUN,     // one of a series, whose name ends in its number; it replaces nothing
};

struct destination {
    char *path;
    char *target; // `path`, or where that link leads; NULL for a device, a pipe or a descriptor
    enum destination_kind kind;
    bool was_taken;
    struct file_status found; // what had the name, if anything
};

// Refuses to replace a read-only file or a program. Free it also after a failure.
bool destination_choose(struct destination *destination, const char *path, enum destination_kind kind,
                        struct error *error);

// Whether the file that it would replace is `path`, and is no recording.
bool destination_would_destroy(const struct destination *destination, const char *path);

// Renames a file beside `target` into place. `path` is then where it is. A failure leaves errno set.
bool destination_take(struct destination *destination, const char *source);

void destination_free(struct destination *destination);
