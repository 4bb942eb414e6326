// The pushed daemon, as the perfctl on the device looks after it. Each function returns a word for what it
// did, or NULL.
#pragma once

#include "common/base/error.h"

// Puts this perfctl, and the perfd beside it, in the place of the pushed ones, and sees that the daemon runs.
// It waits for running sessions, unless `force`.
const char *deployment_install(bool force, struct error *error);

// Starts the daemon if it is not running, or restarts an idle one that could now be root.
const char *deployment_start(struct error *error);

const char *deployment_uninstall(bool force, struct error *error);
