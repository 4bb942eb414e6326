// Which activity launches an app. Debugging libraries add launcher activities of their own, and Android
// answers such a tie with its chooser.
#pragma once

#include "common/base/error.h"

// `listing` is what 'cmd package query-activities --brief' printed, and is cut up. Returns PACKAGE/CLASS,
// which the caller frees. `*had_choice` is whether there were others.
char *launcher_choose(const char *package, char *listing, bool *had_choice, struct error *error);
