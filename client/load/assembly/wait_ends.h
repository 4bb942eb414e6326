// Before Android 13 simpleperf does not record when a thread runs again, so a wait lasts until the thread's
// next sample. The scheduler's events have the true end.
#pragma once

#include "client/model/profile.h"

// Ends each wait where its thread next began to run, if that is sooner. It needs the tasks' states.
void wait_ends_correct(struct profile *profile);
