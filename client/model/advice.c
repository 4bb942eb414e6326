#include "client/model/advice.h"

#include "common/base/memory.h"

#define OWN_MEANS(id, name, ...) \
    [SOURCE_##id] = SOURCE_##id == SOURCE_SCHEDULER ? "the scheduler's events" : "the " name " source",

static const struct {
    const char *recordings;
    const char *means[SOURCE_COUNT];
} tools[] = {
    [TOOL_PERFD] = {"perfd's recordings", {SOURCE_ROWS(OWN_MEANS)}},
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
    [TOOL_ART] = {"ART's method traces",
                  {[SOURCE_STACKS] = "ART's dual clock", [SOURCE_OFFCPU] = "ART's dual clock"}},
    [TOOL_PERFETTO] = {"Perfetto's traces",
                       {[SOURCE_STACKS] = "Perfetto's data source linux.perf",
                        [SOURCE_BINDER] = "binder_driver among Perfetto's atrace_categories",
                        [SOURCE_FRAMES] = "Perfetto's data source android.surfaceflinger.frametimeline",
                        [SOURCE_CPUFREQ] = "freq among Perfetto's atrace_categories",
                        [SOURCE_MARKERS] =
                            "Perfetto's atrace_apps, and view, gfx and am among its atrace_categories",
                        [SOURCE_RESOURCES] =
                            "Perfetto's data source linux.process_stats, with proc_stats_poll_ms",
                        [SOURCE_SCHEDULER] = "sched among Perfetto's atrace_categories"}},
};

static const char *const sampling_remedies[COUNT_OF(tools)][REMEDY_COUNT] = {
    [TOOL_PERFD] = {[REMEDY_FEW_ALLOCATIONS] = "record for longer",
                    [REMEDY_RING_FULL] =
                        "raise --buffer-size, or sample less with -F, -c or a smaller --stack-size",
                    [REMEDY_QUEUE_FULL] = "sample less with -F or -c, or use --call-graph fp",
                    [REMEDY_SLOW_WRITER] = "sample less with -F or -c, or give perfd a faster disk",
                    [REMEDY_TASK_RECORDS] = "raise --buffer-size, or record fewer processes",
                    [REMEDY_SAMPLE_LESS] = "lower -F or raise -c",
                    [REMEDY_SAMPLE_MORE] = "raise -F or lower -c",
                    [REMEDY_FEW_SAMPLES] = "raise -F, lower -c, or record for a longer --duration"},
    [TOOL_SIMPLEPERF] = {[REMEDY_RING_FULL] = "raise simpleperf's -m, or sample less with its -f or -c",
                         [REMEDY_SLOW_WRITER] =
                             "raise simpleperf's --user-buffer-size, or sample less with its -f or -c",
                         [REMEDY_TASK_RECORDS] =
                             "raise simpleperf's --user-buffer-size, or record fewer processes",
                         [REMEDY_SAMPLE_LESS] = "lower simpleperf's -f or raise its -c",
                         [REMEDY_SAMPLE_MORE] = "raise simpleperf's -f or lower its -c",
                         [REMEDY_FEW_SAMPLES] = "raise simpleperf's -f, lower its -c, or record for longer"},
    [TOOL_LINUX_PERF] = {[REMEDY_RING_FULL] = "raise perf's -m, or sample less with its -F or -c",
                         [REMEDY_TASK_RECORDS] = "record fewer processes",
                         [REMEDY_SAMPLE_LESS] = "lower perf's -F or raise its -c",
                         [REMEDY_SAMPLE_MORE] = "raise perf's -F or lower its -c",
                         [REMEDY_FEW_SAMPLES] = "raise perf's -F, lower its -c, or record for longer"},
    [TOOL_ART] = {[REMEDY_SAMPLE_MORE] = "shorten ART's sampling interval"},
    [TOOL_PERFETTO] =
        {[REMEDY_RING_FULL] = "raise Perfetto's ring_buffer_pages, or lower its timebase's frequency",
         [REMEDY_QUEUE_FULL] =
             "raise Perfetto's max_enqueued_footprint_kb, or lower its timebase's frequency",
         [REMEDY_SAMPLE_LESS] = "lower the frequency of Perfetto's timebase",
         [REMEDY_SAMPLE_MORE] = "raise the frequency of Perfetto's timebase",
         [REMEDY_FEW_SAMPLES] = "raise the frequency of Perfetto's timebase, or record for longer",
         [REMEDY_FEW_ALLOCATIONS] = "lower heapprofd's sampling_interval_bytes, or record for longer"},
};

const char *advice_on_sampling(const struct profile *profile, enum remedy remedy)
{
    const char *text = sampling_remedies[profile->origin.tool][remedy];
    return text ? text : "";
}

const char *advice_means(const struct profile *profile, enum source source)
{
    return profile->origin.left_out[source] ? NULL : tools[profile->origin.tool].means[source];
}

const char *advice_kind_of_recording(const struct profile *profile)
{
    return tools[profile->origin.tool].recordings;
}

char *advice_remedy(const struct profile *profile, enum source source)
{
    const char *refusal = profile->origin.left_out[source], *means = advice_means(profile, source);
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
