#include "daemon/recorder/sources/phone/phone.h"

#include <inttypes.h>

#include "common/perf_data/event.h"
#include "daemon/platform/android/packages.h"
#include "daemon/recorder/sampling/events.h"

// When its file reaches this, simpleperf ends, and is run again.
#define FILE_LIMIT "128M"

enum {
    // simpleperf copies this much unless told otherwise, and refuses to be told so.
    DEFAULT_STACK_BYTES = 65528,
    FIRST_API_WITH_SWITCH_RECORDS = 33,
    // For the clock that simpleperf demands beside waits, where nothing needs its samples.
    IDLE_FREQUENCY = 10,
};

static bool wants_stacks(const struct request *request)
{
    return request->sources & SOURCE_BIT(SOURCE_STACKS);
}

static bool leave_kernel_out(struct request *request)
{
    bool changed = false;
    VEC_EACH (event, &request->events) {
        if (event->user_only || event->kernel_only || event_needs_kernel(event))
            continue;
        struct error ignored; // it has been parsed without the modifier
        char *name = xasprintf("%s:u", event->name);
        changed |= event_parse(name, event, &ignored);
        free(name);
    }
    return changed;
}

bool request_choose(struct request *request, struct recorder *recorder, struct error *error)
{
    const Perfd__Spec *spec = recorder->config->spec;
    *request = (struct request){.config = recorder->config,
                                .sources = recorder->sources,
                                .period = spec->period,
                                .frequency = spec->frequency ? spec->frequency : DEFAULT_FREQUENCY};
    size_t count = wants_stacks(request) ? spec->n_events : 0;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        struct event_type event;
        if (!event_parse(count ? spec->events[i] : "cpu-clock", &event, error))
            return false;
        VEC_PUSH(&request->events, event);
    }
    // From Android 16, simpleperf silently drops a sample in the kernel that has no callers.
    if (!wants_stacks(request) || spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_NONE)
        leave_kernel_out(request);
    if (!wants_stacks(request) && packages_api_level() >= FIRST_API_WITH_SWITCH_RECORDS) {
        request->period = 0;
        request->frequency = IDLE_FREQUENCY;
    }
    if (!(request->sources & WAIT_SOURCES) || (count <= 1 && event_is_clock(request->events.items)))
        return true;
    request->sources &= ~WAIT_SOURCES;
    error_set(error, ERROR_UNSUPPORTED, "simpleperf records waits only beside cpu-clock or task-clock alone");
    return recorder_leave_out(recorder, WAIT_SOURCES, error);
}

bool request_lessen(struct request *request)
{
    if (!(request->sources & WAIT_SOURCES))
        return leave_kernel_out(request);
    if (!wants_stacks(request) || request->config->required_sources & WAIT_SOURCES)
        return false;
    request->sources &= ~WAIT_SOURCES;
    return true;
}

bool request_brings_switches(const struct request *request)
{
    return request->sources & WAIT_SOURCES && packages_api_level() >= FIRST_API_WITH_SWITCH_RECORDS;
}

static void add_option(string_list *options, const char *name, char *value)
{
    VEC_PUSH(options, xstrdup(name));
    if (value)
        VEC_PUSH(options, value);
}

static void add_living(string_list *options, const char *name, const uint32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (targets_task_lives(ids[i]))
            add_option(options, name, xasprintf("%" PRIu32, ids[i]));
}

static char *call_graph_of(const Perfd__Spec *spec)
{
    if (spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_FP)
        return xstrdup("fp");
    return spec->stack_bytes < DEFAULT_STACK_BYTES ? xasprintf("dwarf,%" PRIu32, spec->stack_bytes)
                                                   : xstrdup("dwarf");
}

string_list request_options(const struct request *request)
{
    const Perfd__Spec *spec = request->config->spec;
    string_list options = {0};
    add_option(&options, "--app", xstrdup(request->config->package));
    add_option(&options, "--clockid", xstrdup("monotonic"));
    add_option(&options, "--size-limit", xstrdup(FILE_LIMIT));
    // A rate holds for the events that follow it.
    add_option(&options, request->period ? "-c" : "-f",
               xasprintf("%" PRIu64, request->period ? request->period : request->frequency));
    VEC_EACH (event, &request->events)
        add_option(&options, "-e", xstrdup(event->name));
    if (spec->call_graph != PERFD__CALL_GRAPH__CALL_GRAPH_NONE)
        add_option(&options, "--call-graph", call_graph_of(spec));
    if (request->sources & WAIT_SOURCES)
        add_option(&options, "--trace-offcpu", NULL);
    add_living(&options, "-p", spec->pids, spec->n_pids);
    add_living(&options, "-t", spec->tids, spec->n_tids);
    return options;
}

size_t request_running_events(const struct request *request)
{
    return wants_stacks(request) ? request->events.count : 0;
}

void request_describe(const struct request *request, struct stream *stream)
{
    Perfd__Event event = PERFD__EVENT__INIT;
    for (; event.position < request_running_events(request); event.position++) {
        const struct event_type *type = &request->events.items[event.position];
        event.name = (char *)type->name;
        event.unit = (char *)type->unit;
        event.period = request->period;
        event.frequency = event.period ? 0 : request->frequency;
        event.kernel = !type->user_only;
        stream_add_event(stream, &event);
    }
    event.position = MAX(request->config->spec->n_events, 1);
    event.name = OFF_CPU_EVENT_NAME;
    event.unit = "ns";
    event.frequency = 0;
    event.period = event.kernel = event.off_cpu = true;
    if (request->sources & WAIT_SOURCES)
        stream_add_event(stream, &event);
}

const char *request_subject(const struct recorder *recorder)
{
    return recorder->config->sources & SOURCE_BIT(SOURCE_STACKS) ? "stacks" : "waits";
}
