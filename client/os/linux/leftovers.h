// What a perfctl that was killed leaves of its private daemon. Beside each daemon's folder is a marker, which
// its perfctl keeps locked. The marker is the user's, so it is found also when the daemon ran under sudo.
#pragma once

#include <stdbool.h>

#include "common/base/vec.h"

// Where private daemons have their folders.
const char *leftovers_folder(void);

// Returns the marker of a daemon's new folder, or -1.
int leftovers_mark(const char *state_dir);

// From now on the folder is worth keeping, for this session's recording.
void leftovers_note_session(int marker, const char *id);

// Closes the marker, and deletes it with the folder unless `keep`. Also deletes what killed perfctls left
// that holds no recording, whose trace settings this daemon has put back by now.
void leftovers_finish(int marker, const char *state_dir, bool keep);

// A sentence on each recording that was never saved: the first time, or with `again` for as long as it is
// there.
string_list leftovers_describe(bool again);
