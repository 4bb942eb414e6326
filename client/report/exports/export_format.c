#include "client/report/exports/export_format.h"

#include <strings.h>

static const struct export_format *const formats[] = {
    &folded_format,   &folded_time_format, &perf_format,    &pprof_format,
    &perfetto_format, &art_trace_format,   &cpufreq_format, &csv_format,
};

const char *export_format_name(size_t place)
{
    return place < COUNT_OF(formats) ? formats[place]->name : NULL;
}

const struct export_format *export_format_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!name || strcasecmp(formats[i]->name, name) == 0)
            return formats[i];

    error_set(error, ERROR_USAGE, "there is no format called '%s'; --format takes", name);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        error_set(error, ERROR_USAGE, "%s%s %s", error->message, i ? "," : "", formats[i]->name);
    return NULL;
}
