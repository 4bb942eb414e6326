#include "client/profile/advice.h"

#include "common/base/memory.h"

static const struct {
    const char *recordings;
    const char *means[SOURCE_COUNT];
} tools[] = {
    [TOOL_PERFD] = {"perfd's recordings",
                    {[SOURCE_STACKS] = "the stacks source",
                     [SOURCE_OFFCPU] = "the offcpu source",
                     [SOURCE_LOOPER] = "the looper source",
                     [SOURCE_BINDER] = "the binder source",
                     [SOURCE_CPUFREQ] = "the cpufreq source",
                     [SOURCE_MARKERS] = "the markers source",
                     [SOURCE_SCHEDULER] = "the scheduler's events"}},
    [TOOL_SIMPLEPERF] = {"simpleperf's recordings",
                         {[SOURCE_STACKS] = "simpleperf's -e cpu-clock",
                          [SOURCE_OFFCPU] = "simpleperf's --trace-offcpu",
                          [SOURCE_LOOPER] = "simpleperf's --trace-offcpu -g"}},
    [TOOL_LINUX_PERF] = {"Linux perf's recordings", {[SOURCE_STACKS] = "perf's -e cpu-clock"}},
    [TOOL_FTRACE] = {"ftrace's text",
                     {[SOURCE_BINDER] = "atrace's category binder_driver",
                      [SOURCE_CPUFREQ] = "atrace's category freq",
                      [SOURCE_MARKERS] = "atrace's categories view, gfx and am",
                      [SOURCE_SCHEDULER] = "atrace's category sched"}},
};

// The daemon's note begins with the sources: "binder was left out: ...".
const char *advice_refusal(const struct profile *profile, enum source source)
{
    VEC_EACH (note, &profile->notes) {
        const char *end = note->problem ? NULL : strstr(note->text, " left out: ");
        if (end && memmem(note->text, end - note->text, source_name(source), strlen(source_name(source))))
            return note->text;
    }
    return NULL;
}

const char *advice_means(const struct profile *profile, enum source source)
{
    return advice_refusal(profile, source) ? NULL : tools[profile->origin.tool].means[source];
}

const char *advice_kind_of_recording(const struct profile *profile)
{
    return tools[profile->origin.tool].recordings;
}

char *advice_remedy(const struct profile *profile, enum source source)
{
    const char *refusal = advice_refusal(profile, source), *means = advice_means(profile, source);
    return refusal ? xstrdup(refusal)
           : means ? xasprintf("they need %s", means)
                   : xasprintf("they cannot be had from %s", advice_kind_of_recording(profile));
}

bool advice_fail(const struct profile *profile, const char *what, enum source source, struct error *error)
{
    char *remedy = profile->origin.tool == TOOL_PERFD && advice_means(profile, source)
                       ? xasprintf("record the source %s", source_name(source))
                       : advice_remedy(profile, source);
    error_set(error, ERROR_NOT_FOUND, "%s has no %s; %s", profile->name, what, remedy);
    free(remedy);
    return false;
}
