// The flags that say what a frame is, and how long it may take.
#pragma once

#include "client/model/frames.h"
#include "client/text/command.h"

extern const struct flag frame_flags[];

bool frame_flags_parse(const struct invocation *invocation, struct frame_options *options,
                       struct error *error);

// Gives the profile the options. Fails if they name a slice that is not there.
bool frame_flags_apply(struct profile *profile, struct frame_options options, struct error *error);
