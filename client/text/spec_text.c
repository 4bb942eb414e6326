#include "client/text/spec_text.h"

#include <stdio.h>

#include "common/base/memory.h"
#include "common/base/text.h"

char *spec_describe_target(const Perfd__Spec *spec)
{
    if (!spec)
        return xstrdup("");
    if (*spec->app)
        return xstrdup(spec->app);
    if (*spec->command)
        return xstrdup(spec->command);
    if (*spec->process)
        return xasprintf("process %s", spec->process);
    if (spec->system_wide)
        return xstrdup(WHOLE_SYSTEM);

    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    for (size_t i = 0; i < spec->n_pids; i++)
        fprintf(out, "%s%u", i ? ", " : "process ", spec->pids[i]);
    for (size_t i = 0; i < spec->n_tids; i++)
        fprintf(out, "%s%u", i ? ", " : spec->n_pids ? " and thread " : "thread ", spec->tids[i]);
    fclose(out);
    return text;
}

char *spec_describe_launch(const char *start, const char *compile, uint32_t warm_up, const char *compilation)
{
    char *text = *start ? xasprintf("%s start", start) : xstrdup("");
    if (*compile)
        text_append(&text, "%s--compile %s", *text ? ", " : "", compile);
    if (warm_up)
        text_append(&text, "%s--warm-up %u", *text ? ", " : "", warm_up);
    if (*compilation)
        text_append(&text, "%scompiled as %s", *text ? ", " : "", compilation);
    return text;
}
