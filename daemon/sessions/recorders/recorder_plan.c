#include "daemon/sessions/recorders/recorder_plan.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/ftrace/ftrace.h"
#include "daemon/platform/perf/event_names.h"
#include "daemon/recorder/recorder.h"
#include "daemon/spec/ring_spec.h"
#include "daemon/spec/spec_sources.h"

// An app may execute only files in its own folder, which is where run-as starts. The recorder deletes the
// copy. Nothing from a request is part of this script.
static char copy_and_record[] = "copy=./perfd-recorder-$$; cat <&3 >$copy && chmod 700 $copy && "
                                "exec $copy " RECORDER_FLAG " 3<&-; rm -f $copy; exit 1";

// Tracepoints can fire far faster than any timer. With a recorder of their own, a flood of them loses only
// their samples.
static void plan_stacks(const Perfd__Spec *spec, struct planned_recorder stacks,
                        planned_recorder_list *recorders)
{
    struct planned_recorder counters = stacks, tracepoints = stacks;
    for (size_t i = 0; i < spec->n_events; i++) {
        struct event_type event;
        struct error ignored; // the Spec has been checked
        bool is_tracepoint =
            event_parse(spec->events[i], &event, &ignored) && event.type == PERF_TYPE_TRACEPOINT;
        struct planned_recorder *recorder = is_tracepoint ? &tracepoints : &counters;
        VEC_PUSH(&recorder->event_positions, i);
    }
    // With no event named, it samples the default one.
    if (counters.event_positions.count || spec->n_events == 0)
        VEC_PUSH(recorders, counters);
    if (tracepoints.event_positions.count)
        VEC_PUSH(recorders, tracepoints);
}

// Frequencies can be polled, so they alone are no reason to take the buffer that other tracers need.
static bool is_worth_tracing(source_set sources)
{
    enum ftrace_place place;
    struct error ignored;
    return sources != SOURCE_BIT(SOURCE_CPUFREQ) ||
           (ftrace_find_place(SOURCE_CPUFREQ, &place, &ignored) && place != FTRACE_AT_TOP_LEVEL);
}

planned_recorder_list recorder_plan_events(const struct plan *plan, source_set wanted)
{
    planned_recorder_list recorders = {0};
    source_set sampled = wanted & plan->access.by_simpleperf;
    if (sampled) {
        VEC_PUSH(&recorders, (struct planned_recorder){"phone", sampled, .dependants = sampled});
        wanted &= ~sampled;
    }
    for (wanted &= ~sources_of_driver("polling"); wanted;) {
        const char *driver = source_facts(__builtin_ctz(wanted))->driver;
        source_set sources = wanted & sources_of_driver(driver);
        struct planned_recorder recorder = {driver, sources, .dependants = sources & ~POLLED_SOURCES,
                                            .reads_tracer = sources & ftrace_sources()};
        if (sources & SOURCE_BIT(SOURCE_STACKS))
            plan_stacks(plan->spec, recorder, &recorders);
        else if (is_worth_tracing(sources))
            VEC_PUSH(&recorders, recorder);
        wanted &= ~sources;
    }
    return recorders;
}

planned_recorder_list recorder_plan_polling(const Perfd__Spec *spec, source_set wanted, source_set running)
{
    const struct planned_recorder polling = {
        .driver = "polling",
        .sources = wanted & POLLED_SOURCES,
        .dependants = wanted & POLLED_SOURCES,
        .names_targets = (running & ~SAMPLED_SOURCES & ~SOURCE_BIT(SOURCE_CPUFREQ)) ||
                         ring_spec_has_rule(spec, TRIGGER_KIND(DEATH)),
        .ends_with_target = !(running & SAMPLED_SOURCES),
        .frequency_is_traced = running & SOURCE_BIT(SOURCE_CPUFREQ),
        .kills_are_traced = running & SOURCE_BIT(SOURCE_SCHEDULER),
    };
    planned_recorder_list recorders = {0};
    if (polling.sources || polling.names_targets)
        VEC_PUSH(&recorders, polling);
    return recorders;
}

void recorder_plan_free(planned_recorder_list *recorders)
{
    VEC_EACH (recorder, recorders)
        VEC_FREE(&recorder->event_positions);
    VEC_FREE(recorders);
}

struct recorder_link *recorder_plan_start(const struct plan *plan, const struct planned_recorder *recorder,
                                          uint32_t stream, struct event_base *loop, struct children *children,
                                          struct tracer_link *tracer,
                                          const struct recorder_handlers *handlers, void *context,
                                          struct error *error)
{
    const struct package *package = &plan->access.package;
    bool samples_target = recorder->sources & SAMPLED_SOURCES & ~plan->access.by_simpleperf;
    Perfd__RecorderConfig config = PERFD__RECORDER_CONFIG__INIT;
    config.stream = stream;
    config.spec = plan->spec;
    config.driver = (char *)recorder->driver;
    config.sources = recorder->sources;
    config.required_sources = spec_sources(plan->spec).required & recorder->dependants;
    SET_REPEATED(&config, event_positions, &recorder->event_positions);
    config.names_targets = recorder->names_targets;
    config.ends_with_target = recorder->ends_with_target;
    config.frequency_is_traced = recorder->frequency_is_traced;
    config.kills_are_traced = recorder->kills_are_traced;
    config.package = (char *)package->name;
    config.app_uid = package->uid;
    config.app_shares_uid = package->shares_uid;
    config.take_app_uid = samples_target && plan->access.route == ACCESS_TAKE_UID;
    config.delete_own_binary = samples_target && plan->access.route == ACCESS_RUN_AS;

    char user[16];
    snprintf(user, sizeof user, "%u", package->uid / ANDROID_USER_OFFSET);
    struct program direct = {.path = OWN_BINARY, .argv = (char *[]){"perfd", RECORDER_FLAG, NULL}};
    const struct program run_as = {.path = ANDROID_RUN_AS,
                                   .argv = (char *[]){"run-as", (char *)package->name, "--user", user,
                                                      ANDROID_SHELL, "-c", copy_and_record, NULL},
                                   .third_input = OWN_BINARY};
    if (recorder->reads_tracer && (direct.third_fd = tracer_link_connect(tracer, error)) < 0)
        return NULL;
    struct recorder_link *link = recorder_link_start(
        loop, children, config.delete_own_binary ? &run_as : &direct, &config, handlers, context, error);
    if (direct.third_fd)
        io_close(&direct.third_fd);
    return link;
}
