// The formats that `perfctl export` writes. Adding one is a file in this folder, a line here and a row in
// export_format.c.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/model/profile.h"

struct export_format {
    const char *name;
    // Errors stay in the stream, for the caller to find.
    void (*write)(const struct profile *profile, uint32_t event, FILE *out);
    // The same content, for when standard output must be one JSON document.
    json_t *(*to_json)(const struct profile *profile, uint32_t event);
    const char *json_key; // under which that goes
    // Fails if the event or the recording cannot be put in this format, and sets `*note` if the result could
    // mislead. May be NULL.
    bool (*check)(const struct profile *profile, uint32_t event, const char **note, struct error *error);
    bool without_samples; // so the event makes no difference
    bool binary;
};

extern const struct export_format folded_format, folded_time_format, perf_format, pprof_format;

// These hold more than samples.
extern const struct export_format perfetto_format, art_trace_format, cpufreq_format, csv_format;

// NULL past the last.
const char *export_format_name(size_t place);

// NULL is the default format. An unknown name is a usage error that lists the known ones.
const struct export_format *export_format_find(const char *name, struct error *error);
