// The kinds of trigger, as both programs name them.
#pragma once

#include "proto/perfd.pb-c.h"

#define TRIGGER_KIND(name) PERFD__TRIGGER_KIND__TRIGGER_KIND_##name

static inline const char *trigger_kind_name(Perfd__TriggerKind kind)
{
    static const char *const names[] = {"manual", "looper", "binder", "marker", "death"};
    return (unsigned)kind < sizeof names / sizeof *names ? names[kind] : "unknown";
}
