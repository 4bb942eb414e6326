// Whether something that can only be looked at now and then, such as the callers of a frame, stays the same
// between looks. The same answer several times in a row is a run. If a run is ever short, others may have
// fallen between two looks, and no look is believed any more. A zeroed one has had no look.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    // A run with fewer looks is short.
    STEADY_RUN = 8,
    // So many looks without a second answer need no other evidence.
    CONSTANT_RUN = 32,
};

struct steadiness {
    uint64_t answer;
    uint32_t runs, length; // so far, and of the last
    uint32_t number;       // of the last look's moment
    // Some look of the last run was of the thing itself, and not of what it left behind in memory: an exact
    // one, or one after which the very next moment found it still there.
    bool is_live;
    bool first_was_short; // which is no fault: it may have begun before the first look
    bool is_erratic;
};

// The moment that a look is about, which is just before the look unless that is exact.
struct moment {
    uint32_t number; // counts all moments, also those at which the thing was not there
    bool is_exact;
    bool is_fresh; // it came after the last fresh look; else this one does not show that the answer lasts
};

// One look, to be judged when later ones are known.
struct look {
    uint32_t run; // from 1
    bool repeats; // an earlier look of this run came before its moment
};

struct look steadiness_add(struct steadiness *steadiness, uint64_t answer, struct moment moment);

// Whether the look's answer also held a moment before it. `is_corroborated` says that other evidence points
// the same way, which is enough while no second answer is known.
bool steadiness_confirms(const struct steadiness *steadiness, struct look look, bool is_corroborated);
