// The kernel's tracing file system: where it is, and the one-word settings of a trace buffer's folder.
#pragma once

#include "common/base/error.h"

enum {
    TRACEFS_VALUE_SIZE = 256
};

// The folder of the top-level buffer. NULL if tracefs is not mounted.
const char *tracefs_root(struct error *error);

// As access(2).
bool tracefs_allows(const char *folder, const char *name, int mode);

// Gives the setting in the form in which it could be written back. Both leave errno set if they fail.
bool tracefs_read(const char *folder, const char *name, char value[TRACEFS_VALUE_SIZE]);
bool tracefs_write(const char *folder, const char *name, const char *value);

// Whether the setting can be read, and is not `value`.
bool tracefs_differs(const char *folder, const char *name, const char *value);
