// An event's figures in words.
#pragma once

#include "client/model/profile.h"
#include "client/text/units.h"

// A time if the event counts nanoseconds, or else a count.
struct formatted format_weight(const struct profile_event *event, uint64_t weight);
