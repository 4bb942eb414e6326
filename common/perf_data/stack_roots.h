// simpleperf does not say whether its unwinder got to the end of a stack, so the outermost frames must.
#pragma once

#include "common/perf_data/replay.h"

// The last `user_frames` of the item's frames are the user's; at least one. Ask in the order of time.
bool stack_roots_is_whole(const struct replay_item *item, size_t user_frames);

// By the symbols alone of the outermost frame and of the one that it calls. Either may be empty.
bool stack_roots_are_named(const char *root, const char *callee);
