#include "common/recording/sources.h"

#include <strings.h>

#define ROW(id, name, asked, subject) [SOURCE_##id] = {name, subject, asked},

static const struct {
    const char *name, *subject;
    enum {
        IN_ALL,
        BY_NAME,
        IMPLIED
    } asked;
} rows[SOURCE_COUNT] = {SOURCE_ROWS(ROW)};

const char *source_name(enum source source)
{
    return rows[source].name;
}

const char *source_subject(enum source source)
{
    return rows[source].subject;
}

source_set source_called(const char *name)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if (strcasecmp(name, rows[source].name) == 0)
            return SOURCE_BIT(source);
    return 0;
}

static source_set sources_asked(unsigned how)
{
    source_set sources = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        sources |= rows[source].asked == how ? SOURCE_BIT(source) : 0;
    return sources;
}

source_set sources_in_all(void)
{
    return sources_asked(IN_ALL);
}

source_set sources_askable(void)
{
    return sources_asked(IN_ALL) | sources_asked(BY_NAME);
}
