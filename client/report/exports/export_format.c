#include "client/report/exports/export_format.h"

#include <strings.h>

#define ROW(name, format) {name, &(format)},

static const struct {
    const char *name;
    const struct export_format *format;
} formats[] = {EXPORT_FORMATS(ROW, ROW, ROW)};

const char *export_format_name_of(const struct export_format *format)
{
    size_t i = 0;
    while (formats[i].format != format)
        i++;
    return formats[i].name;
}

const char *export_format_name(size_t place)
{
    return place < COUNT_OF(formats) ? formats[place].name : NULL;
}

const struct export_format *export_format_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!name || strcasecmp(formats[i].name, name) == 0)
            return formats[i].format;

    error_set(error, ERROR_USAGE, "there is no format called '%s'; --format takes", name);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        error_set(error, ERROR_USAGE, "%s%s %s", error->message, i ? "," : "", formats[i].name);
    return NULL;
}
