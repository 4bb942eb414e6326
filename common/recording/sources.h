// The things that a session can record. Each is a row here, and one in daemon/spec/source_table.h.
#pragma once

#include <stdint.h>

#include "proto/recording.pb-c.h"

// A row has the source's Source in recording.proto, its name, how a Spec asks for it, and what it records.
//   IN_ALL   by its name, or with "all"
//   BY_NAME  only by its name
//   IMPLIED  never: it comes with something else that the Spec asks for
#define SOURCE_ROWS(ROW)                                           \
    ROW(STACKS, "stacks", IN_ALL, "the stacks of running threads") \
    ROW(OFFCPU, "offcpu", IN_ALL, "the stacks of waiting threads") \
    ROW(LOOPER, "looper", IN_ALL, "a looper's turns")              \
    ROW(BINDER, "binder", IN_ALL, "binder calls")                  \
    ROW(CPUFREQ, "cpufreq", IN_ALL, "CPU frequencies")             \
    ROW(MARKERS, "markers", IN_ALL, "atrace's markers")            \
    ROW(RESOURCES, "resources", IN_ALL, "memory, faults and I/O")  \
    ROW(FRAMES, "frames", IN_ALL, "Android's frame timeline")      \
    ROW(HEAP, "heap", BY_NAME, "native allocations")               \
    ROW(JAVA_HEAP, "java-heap", BY_NAME, "Java allocations")       \
    ROW(SCHEDULER, "scheduler", IMPLIED, "switches and wake-ups")  \
    ROW(COUNTERS, "counters", IMPLIED, "counts of events")

#define SOURCE_NUMBER(id, ...) SOURCE_##id = PERFD__SOURCE__SOURCE_##id,
#define SOURCE_BYTE(...) 0,
enum source {
    SOURCE_ROWS(SOURCE_NUMBER) SOURCE_COUNT = sizeof(char[]){SOURCE_ROWS(SOURCE_BYTE)}
};

typedef uint32_t source_set;
#define SOURCE_BIT(source) ((source_set)1 << (source))

// "stacks, offcpu, ...", followed by `rest`, as a constant.
#define SOURCE_NAMES_AND(rest) (&(SOURCE_ROWS(SOURCE_LISTED) rest)[sizeof ", " - 1])
#define SOURCE_LISTED(id, name, asked, subject) SOURCE_LISTED_##asked(name)
#define SOURCE_LISTED_IN_ALL(name) ", " name
#define SOURCE_LISTED_BY_NAME(name) ", " name
#define SOURCE_LISTED_IMPLIED(name)

const char *source_name(enum source source);

// "binder calls".
const char *source_subject(enum source source);

// Its bit, or 0 if no source has that name, in any case.
source_set source_called(const char *name);

source_set sources_in_all(void);

// Those that a Spec can name.
source_set sources_askable(void);
