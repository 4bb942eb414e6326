// Copies the files that a recording has samples in to a folder that --symbols can use.
//
// perfd has no part in it: a request for a path would let any client read any file with the daemon's rights.
// The files come through adb, or from this machine, with the rights that the user has there anyway.
#pragma once

#include <jansson.h>

#include "client/model/profile.h"

// Each file goes to `folder`/its path, unless it is there already. `serial` is the device, or NULL for this
// machine. A file that cannot be had is a note. Returns an array that says what became of each.
json_t *binaries_pull(const struct profile *profile, const char *serial, const char *folder,
                      struct error *error);
