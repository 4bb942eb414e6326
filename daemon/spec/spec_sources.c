#include "daemon/spec/spec_sources.h"

#include <strings.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/ftrace/atrace.h"
#include "daemon/spec/ring_spec.h"

// Frequencies alone would be a poor answer to someone who asked for a profile, so the stacks must run.
static void add_default(const Perfd__Spec *spec, struct source_request *request)
{
    request->wanted |= spec->app[0] ? sources_in_all() : sources_with(TRAIT_DEFAULT);
    request->wanted |= spec->ring_ns ? sources_with(TRAIT_RING_DEFAULT) : 0;
    request->required |= spec->app[0] ? 0 : SOURCE_BIT(SOURCE_STACKS);
}

static bool add_word(const Perfd__Spec *spec, const char *word, struct source_request *request)
{
    source_set named = source_called(word) & sources_askable();
    if (named)
        request->required |= named;
    else if (strcasecmp(word, "all") == 0)
        request->wanted |= sources_in_all();
    else if (strcasecmp(word, "default") == 0)
        add_default(spec, request);
    else
        return false;
    return true;
}

struct source_request spec_sources(const Perfd__Spec *spec)
{
    struct source_request request = {0};
    if (spec->counting)
        request.required = SOURCE_BIT(SOURCE_COUNTERS);
    else if (spec->n_sources == 0)
        add_default(spec, &request);
    for (size_t i = 0; i < spec->n_sources; i++)
        add_word(spec, spec->sources[i], &request);
    request.required |=
        (spec->n_events ? SOURCE_BIT(SOURCE_STACKS) : 0) | (spec->n_atrace ? SOURCE_BIT(SOURCE_MARKERS) : 0);
    ring_spec_add_sources(spec, &request);
    request.wanted |= request.required;

    // Without samples, only the scheduler can say which cores the target ran on.
    if ((request.wanted & sources_with(TRAIT_NEEDS_SCHEDULER)) ||
        (request.wanted & SOURCE_BIT(SOURCE_CPUFREQ) && !(request.wanted & SOURCE_BIT(SOURCE_STACKS))))
        request.wanted |= SOURCE_BIT(SOURCE_SCHEDULER);
    return request;
}

// "a, b and c". The caller frees it.
static char *list_names(source_set sources)
{
    char *text = xstrdup("");
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if (sources & SOURCE_BIT(source))
            text_append(&text, "%s%s",
                        !*text                    ? ""
                        : sources >> (source + 1) ? ", "
                                                  : " and ",
                        source_name(source));
    return text;
}

static bool check_atrace(const Perfd__Spec *spec, struct error *error)
{
    for (size_t i = 0; i < spec->n_atrace; i++)
        if (!atrace_add_category(spec->atrace[i], &(uint64_t){0}, error))
            return false;
    return spec->n_atrace == 0 || android_is_present() ||
           FAIL(error, ERROR_UNSUPPORTED,
                "only Android has atrace categories; here, --sources markers records all that is written to "
                "trace_marker");
}

bool spec_check_sources(const Perfd__Spec *spec, struct error *error)
{
    for (size_t i = 0; i < spec->n_sources; i++) {
        if (!add_word(spec, spec->sources[i], &(struct source_request){0})) {
            char *known = list_names(sources_askable());
            error_set(error, ERROR_UNSUPPORTED, "this perfd has no source called '%s'; it has %s",
                      spec->sources[i], known);
            free(known);
            return false;
        }
    }
    return check_atrace(spec, error);
}

bool source_can_be_left_out(const struct error *error)
{
    return error_is(error, ERROR_PERMISSION) || error_is(error, ERROR_UNSUPPORTED) ||
           error_is(error, ERROR_BUSY);
}

char *source_describe_left_out(source_set sources, const struct error *why)
{
    char *names = list_names(sources);
    char *text =
        xasprintf("%s %s left out: %.400s", names, sources & (sources - 1) ? "were" : "was", why->message);
    free(names);
    return text;
}
