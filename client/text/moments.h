// Points in time as people type them.
#pragma once

#include <stdint.h>

#include "client/text/command.h"

// Which day a time of day means, and which way a duration counts from now.
enum time_direction {
    TIME_PAST,
    TIME_FUTURE
};

// "2026-01-31 02:00", with seconds and a zone such as Z or +01:00 if wanted; a date; "02:00"; "@1769824800";
// or a duration such as "10m". With no zone it is this machine's. Leaves the result alone if the flag was not
// given.
bool flag_moment(const struct invocation *invocation, const char *name, enum time_direction direction,
                 uint64_t *unix_time_ns, struct error *error);
