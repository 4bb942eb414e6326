// The things that a session can record, and their names.
#pragma once

#include <stdint.h>

#include "proto/recording.pb-c.h"

// As Source in recording.proto.
enum source {
    SOURCE_STACKS,
    SOURCE_OFFCPU,
    SOURCE_LOOPER,
    SOURCE_BINDER,
    SOURCE_CPUFREQ,
    SOURCE_MARKERS,
    SOURCE_RESOURCES,
    SOURCE_SCHEDULER,
    SOURCE_COUNTERS,
    SOURCE_COUNT,
    NAMED_SOURCES = SOURCE_SCHEDULER, // those that a Spec can ask for
};

_Static_assert((int)SOURCE_COUNTERS == PERFD__SOURCE__SOURCE_COUNTERS, "the numbers are the file's");

typedef uint32_t source_set;
#define SOURCE_BIT(source) ((source_set)1 << (source))
#define ALL_NAMED_SOURCES (SOURCE_BIT(NAMED_SOURCES) - 1)

static inline const char *source_name(enum source source)
{
    static const char *const names[SOURCE_COUNT] = {"stacks",  "offcpu",    "looper",    "binder",  "cpufreq",
                                                    "markers", "resources", "scheduler", "counters"};
    return names[source];
}
