// A game's thread shows frame after frame without ever sleeping in epoll, which would pass for one endless
// message or busy period. This finds the times in which a thread went on swapping buffers, from its slices or
// from its stacks.
#pragma once

#include "client/model/profile.h"

struct render_loops;

// The profile must outlive it.
struct render_loops *render_loops_open(const struct profile *profile);

// Appends the parts of `span` in which its thread was showing frames to `loops`, and the others to `rest`.
void render_loops_split(struct render_loops *finder, struct turn span, turn_list *loops, turn_list *rest);

void render_loops_close(struct render_loops *finder);

// Moves those parts of the timeline's turns to its `render_loops`.
void render_loops_leave_turns(struct profile *profile);

// A sentence on those of `loops` that the filter selects, or NULL if there is none. The caller frees it.
char *render_loops_describe(const turn_list *loops, const struct timeline *timeline);
