// Least privilege: each process gives up the capabilities that it has no use for. Capabilities belong to a
// thread, so call these before starting any.
#pragma once

#include <sys/capability.h>
#include <sys/types.h>

#include "common/base/error.h"

// Keeps in effect what the daemon uses, and in reserve what its recorders will. `owns_state` is whether the
// state directory is its own user's.
bool capabilities_limit_daemon(bool owns_state, struct error *error);

// With a `uid` other than 0, the recorder also becomes that user, and the group of that number.
bool capabilities_limit_recorder(uid_t uid, struct error *error);

bool capabilities_limit_tracer(struct error *error);

// Whether this process, or a recorder that it starts, can have the capability.
bool capabilities_permit(cap_value_t capability);
