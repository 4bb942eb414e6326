// The kinds of trigger, as both programs name them.
#pragma once

#include <stdbool.h>

#include "proto/perfd.pb-c.h"

#define TRIGGER_KIND(name) PERFD__TRIGGER_KIND__TRIGGER_KIND_##name

enum {
    TRIGGER_KIND_COUNT = TRIGGER_KIND(MEMORY) + 1
};

static inline const char *trigger_kind_name(Perfd__TriggerKind kind)
{
    static const char *const names[TRIGGER_KIND_COUNT] = {"manual", "looper", "binder", "marker",
                                                          "death",  "frame",  "slice",  "memory"};
    return (unsigned)kind < TRIGGER_KIND_COUNT ? names[kind] : "unknown";
}

static inline bool trigger_kind_is_timed(Perfd__TriggerKind kind)
{
    return kind == TRIGGER_KIND(LOOPER) || kind == TRIGGER_KIND(BINDER) || kind == TRIGGER_KIND(FRAME) ||
           kind == TRIGGER_KIND(SLICE);
}

// Whether a rule needs a name, which is then that of a marker.
static inline bool trigger_kind_names_marker(Perfd__TriggerKind kind)
{
    return kind == TRIGGER_KIND(MARKER) || kind == TRIGGER_KIND(SLICE);
}
