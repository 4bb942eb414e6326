#include "daemon/spec/spec.h"

#include "common/base/message.h"
#include "daemon/platform/ftrace/ftrace.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/spec/source_table.h"

static bool probe_source(enum source source, bool sampling, struct error *error)
{
    enum ftrace_place place;
    const struct source_facts *facts = source_facts(source);
    if (facts->probe && !facts->probe(error))
        return false;
    if (!facts->probe && SOURCE_BIT(source) & ftrace_sources())
        return ftrace_find_place(source, &place, error);
    return sampling || !(SOURCE_BIT(source) & SAMPLED_SOURCES) ||
           FAIL(error, ERROR_PERMISSION,
                "the kernel refuses perf events to perfd; 'perfctl doctor' says more");
}

Perfd__Abilities *abilities_probe(void)
{
    struct perf_event_attr clock = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    struct perf_event_attr cycles = perf_event_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    clock.sample_period = cycles.sample_period = 1000000;
    struct perf_event_attr with_kernel = clock;
    with_kernel.exclude_kernel = 0;

    Perfd__Abilities abilities = PERFD__ABILITIES__INIT;
    abilities.sampling = perf_event_allowed(clock, 0);
    abilities.kernel_frames = perf_event_allowed(with_kernel, 0);
    abilities.system_wide = perf_event_allowed(clock, ALL_PROCESSES);
    abilities.hardware_events = perf_event_allowed(cycles, 0);
    abilities.max_frequency = perf_event_max_frequency();

    char *names[SOURCE_COUNT];
    abilities.sources = names;
    struct error reasons[SOURCE_COUNT];
    Perfd__Abilities__MissingSourcesEntry entries[SOURCE_COUNT], *missing[SOURCE_COUNT];
    abilities.missing_sources = missing;
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        if (sources_askable() & SOURCE_BIT(source))
            names[abilities.n_sources++] = (char *)source_name(source);
        // Counting is no part of Spec.sources.
        if (source == SOURCE_COUNTERS || probe_source(source, abilities.sampling, &reasons[source]))
            continue;
        perfd__abilities__missing_sources_entry__init(&entries[source]);
        entries[source].key = (char *)source_name(source);
        entries[source].value = reasons[source].message;
        missing[abilities.n_missing_sources++] = &entries[source];
    }
    return message_copy(&abilities.base);
}
