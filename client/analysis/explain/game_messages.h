// A game that polls once a frame has a message for each, which lasts until the display is ready. Such a
// message is slow only if it breaks the game's frame rate.
#pragma once

#include "client/model/render_loops.h"

// For each task, what its messages may take: `threshold_ns`, unless it is such a game's. The caller frees it.
uint64_t *game_messages_thresholds(const struct profile *profile, struct render_loops *finder,
                                   uint64_t threshold_ns);
