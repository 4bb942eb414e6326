// Least privilege: each process gives up the capabilities that it has no use for. Capabilities belong to a
// thread, so limit them before starting any.
#pragma once

#include <sys/capability.h>
#include <sys/types.h>

#include "common/base/error.h"
#include "daemon/platform/rights.h"

// No thread of a recorder may block it.
#define CAPABILITIES_SIGNAL SIGUSR2

// Keeps in effect what the daemon uses, and in reserve what its recorders will. `owns_state` is whether the
// state directory is its own user's.
bool capabilities_limit_daemon(bool owns_state, struct error *error);

// Gives this thread the highest nice level, where that is allowed, if only by a capability in reserve.
void capabilities_raise_priority(void);

// With a `uid` other than 0, the recorder also becomes that user, and the group of that number.
bool capabilities_limit_recorder(uid_t uid, right_set rights, struct error *error);

// Gives up more, in the threads that have been started too. Each does so before it runs on.
void capabilities_narrow_recorder(right_set rights);

bool capabilities_limit_tracer(struct error *error);

// Whether this process, or a recorder that it starts, can have the capability.
bool capabilities_permit(cap_value_t capability);
