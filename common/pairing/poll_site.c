#include "common/pairing/poll_site.h"

enum {
    USUAL_FRAME_BYTES = 64
};

struct poll_site poll_site_from_stack(const char *const callers[CALLERS_THAT_TELL_A_LOOP], size_t depth)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < CALLERS_THAT_TELL_A_LOOP; i++) {
        if (!callers[i] || !*callers[i])
            return (struct poll_site){0};
        for (const char *name = callers[i]; *name; name++)
            hash = hash * 31 + (uint8_t)*name;
    }
    return (struct poll_site){(uint64_t)hash + 1, depth ? UINT32_MAX - depth * USUAL_FRAME_BYTES : 0};
}
