// The formats that `perfctl export` writes. Adding one is a file in this folder and a row here.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/model/profile.h"

// The first is the default. The first and the last are set apart for the wording of the help.
#define EXPORT_FORMATS(FIRST, NEXT, LAST)   \
    FIRST("folded", folded_format)          \
    NEXT("folded-time", folded_time_format) \
    NEXT("perf", perf_format)               \
    NEXT("pprof", pprof_format)             \
    NEXT("perfetto", perfetto_format)       \
    NEXT("art-trace", art_trace_format)     \
    NEXT("cpufreq", cpufreq_format)         \
    LAST("csv", csv_format)

#define EXPORT_HELP_FIRST(name, format) name " (the default)"
#define EXPORT_HELP_NEXT(name, format) ", " name
#define EXPORT_HELP_LAST(name, format) " or " name
#define EXPORT_FORMATS_HELP EXPORT_FORMATS(EXPORT_HELP_FIRST, EXPORT_HELP_NEXT, EXPORT_HELP_LAST)

struct export_format {
    // Errors stay in the stream, for the caller to find.
    void (*write)(const struct profile *profile, uint32_t event, FILE *out);
    // The same content, for when standard output must be one JSON document.
    json_t *(*to_json)(const struct profile *profile, uint32_t event);
    const char *json_key; // under which that goes
    // Fails if the event or the recording cannot be put in this format, and sets `*note` if the result could
    // mislead. May be NULL.
    bool (*check)(const struct profile *profile, uint32_t event, const char **note, struct error *error);
    bool without_samples; // so the event makes no difference
    bool holds_all;       // every event, of which its viewer shows one, and so it needs the trace log too
    bool binary;
};

#define EXPORT_DECLARE(name, format) extern const struct export_format format;
EXPORT_FORMATS(EXPORT_DECLARE, EXPORT_DECLARE, EXPORT_DECLARE)

const char *export_format_name_of(const struct export_format *format);

// NULL past the last.
const char *export_format_name(size_t place);

// NULL is the default format. An unknown name is a usage error that lists the known ones.
const struct export_format *export_format_find(const char *name, struct error *error);
