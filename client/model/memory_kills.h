// The selected processes that were ended to free memory, as the report and `explain` tell of them.
#pragma once

#include "client/model/profile.h"

typedef VEC(struct memory_kill) memory_kill_list;

// One for each process, in order of time. The caller frees the list.
memory_kill_list memory_kills_selected(const struct profile *profile);

// "app (12) was killed by the low-memory killer at 1.2 s". The caller frees it.
char *memory_kill_describe(const struct profile *profile, const struct memory_kill *kill);
