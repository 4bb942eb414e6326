// What to do next time for a source that a recording lacks, in the terms of the tool that made it.
#pragma once

#include "client/profile/profile.h"

// The recording's note on why a source that was asked for could not run, or NULL. Asking again would not
// help.
const char *advice_refusal(const struct profile *profile, enum source source);

// What would give the source: "the binder source", "atrace's category freq". NULL if nothing would.
const char *advice_means(const struct profile *profile, enum source source);

// "simpleperf's recordings".
const char *advice_kind_of_recording(const struct profile *profile);

// To follow "has no ...; ": how to record the source, or why that cannot be done. The caller frees it.
char *advice_remedy(const struct profile *profile, enum source source);

// Fails with "NAME has no `what`", and that.
bool advice_fail(const struct profile *profile, const char *what, enum source source, struct error *error);
