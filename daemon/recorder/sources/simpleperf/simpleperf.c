// The stacks of a profileable app where perfd is shell: only the phone's own simpleperf may sample those. It
// writes its file when it ends, so that is when its samples reach the stream.
#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/perf_data/event.h"
#include "daemon/platform/perf/event_names.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/driver/confinement.h"
#include "daemon/recorder/sampling/events.h"
#include "daemon/recorder/sources/simpleperf/simpleperf.h"
#include "daemon/spec/spec_sources.h"

// A phone lets an app read no kernel names, and may not let it sample the kernel.
#define DEFAULT_EVENT "cpu-clock:u"
// When its file reaches this, simpleperf ends, and is run again.
#define FILE_LIMIT "128M"
#define CHECK_INTERVAL_NS (20 * NS_PER_MS)
#define WAIT_SOURCES (SOURCE_BIT(SOURCE_OFFCPU) | SOURCE_BIT(SOURCE_LOOPER))

enum {
    // simpleperf copies this much unless told otherwise, and refuses to be told so.
    DEFAULT_STACK_BYTES = 65528,
    START_SECONDS = 40, // less than the daemon allows
    STOP_SECONDS = 120,
};

struct simpleperf {
    struct recorder *recorder;
    const Perfd__Spec *spec;
    VEC(struct event_type) events;
    struct run *run;    // NULL once it has failed for good
    bool has_sampled;   // in any run
    uint64_t paused_ns; // when the last run ended, until the next one samples; else 0
};

static void add_option(string_list *options, const char *name, char *value)
{
    VEC_PUSH(options, xstrdup(name));
    if (value)
        VEC_PUSH(options, value);
}

// Returns whether any of them lives. `options` may be NULL.
static bool add_living(string_list *options, const char *name, const uint32_t *ids, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        struct proc_stat stat;
        if (!proc_read_stat(ids[i], ids[i], &stat) || stat.state == 'Z')
            continue;
        any = true;
        if (options)
            add_option(options, name, xasprintf("%" PRIu32, ids[i]));
    }
    return any;
}

// An app is followed through its restarts, so it always counts as living.
static bool add_targets(const Perfd__Spec *spec, string_list *options)
{
    bool processes = add_living(options, "-p", spec->pids, spec->n_pids);
    return add_living(options, "-t", spec->tids, spec->n_tids) || processes || spec->app[0];
}

static uint32_t frequency_of(const Perfd__Spec *spec)
{
    return spec->frequency ? spec->frequency : DEFAULT_FREQUENCY;
}

static char *call_graph_of(const Perfd__Spec *spec)
{
    if (spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_FP)
        return xstrdup("fp");
    return spec->stack_bytes < DEFAULT_STACK_BYTES ? xasprintf("dwarf,%" PRIu32, spec->stack_bytes)
                                                   : xstrdup("dwarf");
}

static bool start_run(struct simpleperf *simpleperf, struct error *error)
{
    const Perfd__Spec *spec = simpleperf->spec;
    string_list options = {0};
    add_option(&options, "--app", xstrdup(simpleperf->recorder->config->package));
    add_option(&options, "--clockid", xstrdup("monotonic"));
    add_option(&options, "--size-limit", xstrdup(FILE_LIMIT));
    // A rate holds for the events that follow it.
    add_option(&options, spec->period ? "-c" : "-f",
               xasprintf("%" PRIu64, spec->period ? spec->period : frequency_of(spec)));
    VEC_EACH (event, &simpleperf->events)
        add_option(&options, "-e", xstrdup(event->name));
    if (spec->call_graph != PERFD__CALL_GRAPH__CALL_GRAPH_NONE)
        add_option(&options, "--call-graph", call_graph_of(spec));
    if (simpleperf->recorder->sources & WAIT_SOURCES)
        add_option(&options, "--trace-offcpu", NULL);
    simpleperf->run = add_targets(spec, &options) || FAIL(error, ERROR_NOT_FOUND, "the target has exited")
                          ? run_start(&options, error)
                          : NULL;
    string_list_free(&options);
    return simpleperf->run;
}

// Whether the app has no process, and the simpleperf that has its uid is there to look for one.
static bool looks_for_app(const Perfd__RecorderConfig *config)
{
    bool looking = false, found = false;
    pid_list pids = {0};
    proc_list_processes(&pids);
    VEC_EACH (pid, &pids) {
        char name[512];
        struct proc_status status;
        if (!proc_read_argv0(*pid, name, sizeof name))
            continue;
        name[strcspn(name, ":")] = '\0';
        found |= strcmp(name, config->package) == 0;
        looking |= strcmp(text_basename(name), "simpleperf") == 0 && proc_read_status(*pid, &status) &&
                   status.uid == config->app_uid;
    }
    VEC_FREE(&pids);
    return looking && !found;
}

// Returns false if the daemon has gone.
static bool pause_briefly(const struct run *run)
{
    poll_list waits = {0};
    VEC_PUSH(&waits, (struct pollfd){.fd = CHANNEL_OUTPUT});
    run_prepare_wait(run, &waits);
    poll(waits.items, waits.count, CHECK_INTERVAL_NS / NS_PER_MS);
    bool has_daemon = !waits.items[0].revents;
    VEC_FREE(&waits);
    return has_daemon;
}

static bool await_start(struct simpleperf *simpleperf, struct error *error)
{
    for (uint64_t limit_ns = monotonic_ns() + START_SECONDS * NS_PER_SECOND;
         monotonic_ns() < limit_ns && pause_briefly(simpleperf->run);) {
        enum run_state state = run_check(simpleperf->run);
        if (state == RUN_FAILED) {
            run_explain(simpleperf->run, error);
            return false;
        }
        simpleperf->has_sampled = state != RUN_PREPARING;
        if (simpleperf->has_sampled ||
            (simpleperf->spec->app[0] && looks_for_app(simpleperf->recorder->config)))
            return true;
    }
    return FAIL(error, ERROR_UNSUPPORTED, "simpleperf did not start within %d s", START_SECONDS);
}

static bool choose_events(struct simpleperf *simpleperf, struct error *error)
{
    const Perfd__Spec *spec = simpleperf->spec;
    size_t count = simpleperf->recorder->sources & SOURCE_BIT(SOURCE_STACKS) ? spec->n_events : 0;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        struct event_type event;
        if (!event_parse(count ? spec->events[i] : DEFAULT_EVENT, &event, error))
            return false;
        VEC_PUSH(&simpleperf->events, event);
    }
    if (!(simpleperf->recorder->sources & WAIT_SOURCES) ||
        (count <= 1 && event_is_clock(simpleperf->events.items)))
        return true;
    error_set(error, ERROR_UNSUPPORTED, "simpleperf records waits only beside cpu-clock or task-clock alone");
    return recorder_leave_out(simpleperf->recorder, WAIT_SOURCES, error);
}

static size_t running_events(const struct simpleperf *simpleperf)
{
    return simpleperf->recorder->sources & SOURCE_BIT(SOURCE_STACKS) ? simpleperf->events.count : 0;
}

static void describe_events(const struct simpleperf *simpleperf)
{
    const struct recorder *recorder = simpleperf->recorder;
    Perfd__Event event = PERFD__EVENT__INIT;
    for (; event.position < running_events(simpleperf); event.position++) {
        const struct event_type *type = &simpleperf->events.items[event.position];
        event.name = (char *)type->name;
        event.unit = (char *)type->unit;
        event.period = simpleperf->spec->period;
        event.frequency = event.period ? 0 : frequency_of(simpleperf->spec);
        event.kernel = !type->user_only;
        stream_add_event(recorder->stream, &event);
    }
    event.name = OFF_CPU_EVENT_NAME;
    event.unit = "ns";
    event.frequency = 0;
    event.period = event.kernel = event.off_cpu = true;
    if (recorder->sources & WAIT_SOURCES)
        stream_add_event(recorder->stream, &event);
}

static void give_up(struct simpleperf *simpleperf, const struct error *why)
{
    NOTE_PROBLEM(simpleperf->recorder->notes, "stacks are missing: %s", why->message);
    run_free(simpleperf->run);
    simpleperf->run = NULL;
}

static void close_driver(void *state)
{
    struct simpleperf *simpleperf = state;
    run_free(simpleperf->run);
    VEC_FREE(&simpleperf->events);
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct simpleperf *simpleperf = state;
    *simpleperf = (struct simpleperf){.recorder = recorder, .spec = recorder->config->spec};
    stream_begin(recorder->stream);
    if (choose_events(simpleperf, error) && start_run(simpleperf, error) && await_start(simpleperf, error)) {
        describe_events(simpleperf);
        NOTE(recorder->notes,
             "the stacks come from the phone's simpleperf, which slows the app more than perfd "
             "does; they reach the recording only when it ends");
        return true;
    }
    error_set(error, error->code,
              "%s is not debuggable, so only the phone's simpleperf may sample it, and %s",
              recorder->config->package, error->message);
    // Beside a trace the session is still worth having. This recorder stays, to say what it lacks.
    if (!(recorder->sources & recorder->config->required_sources) &&
        spec_sources(simpleperf->spec).wanted & (SOURCE_BIT(SOURCE_BINDER) | SOURCE_BIT(SOURCE_MARKERS))) {
        give_up(simpleperf, error);
        recorder->sources = 0;
        return true;
    }
    return false;
}

static uint64_t prepare_wait(void *state, poll_list *waits)
{
    const struct simpleperf *simpleperf = state;
    if (simpleperf->run)
        run_prepare_wait(simpleperf->run, waits);
    return monotonic_ns() + 10 * CHECK_INTERVAL_NS;
}

static void end_pause(struct simpleperf *simpleperf)
{
    if (simpleperf->paused_ns)
        NOTE(simpleperf->recorder->notes,
             "simpleperf ended, as it does when the app exits or its file is full, "
             "and took no samples for the next %" PRIu64 " ms",
             (monotonic_ns() - simpleperf->paused_ns) / NS_PER_MS);
    simpleperf->paused_ns = 0;
}

// For a run that has ended.
static bool take_file(struct simpleperf *simpleperf, enum run_state state, uint64_t end_ns)
{
    struct error error;
    if (state == RUN_FAILED)
        run_explain(simpleperf->run, &error);
    int fd = state == RUN_FAILED ? -1 : run_open_file(simpleperf->run, &error);
    bool copied =
        fd >= 0 && transcript_copy(simpleperf->recorder, fd, running_events(simpleperf), end_ns, &error);
    io_close(&fd);
    if (!copied)
        give_up(simpleperf, &error);
    run_free(simpleperf->run);
    simpleperf->run = NULL;
    return copied;
}

static bool work(void *context)
{
    struct simpleperf *simpleperf = context;
    enum run_state state = simpleperf->run ? run_check(simpleperf->run) : RUN_PREPARING;
    simpleperf->has_sampled |= state != RUN_PREPARING;
    if (state == RUN_SAMPLING)
        end_pause(simpleperf);
    // It does not say when it stopped, so a wait that it did not see end lasts until its last sample.
    if (state >= RUN_SUCCEEDED && take_file(simpleperf, state, 0) && add_targets(simpleperf->spec, NULL)) {
        struct error error;
        simpleperf->paused_ns = monotonic_ns();
        if (!start_run(simpleperf, &error))
            give_up(simpleperf, &error);
    }
    return add_targets(simpleperf->spec, NULL);
}

static bool stop(void *context)
{
    struct simpleperf *simpleperf = context;
    uint64_t end_ns = monotonic_ns();
    end_pause(simpleperf);
    enum run_state state = simpleperf->run ? run_check(simpleperf->run) : RUN_PREPARING;
    if (state == RUN_SAMPLING)
        run_interrupt(simpleperf->run);
    for (uint64_t seconds = 0;
         state == RUN_SAMPLING && seconds < STOP_SECONDS && pause_briefly(simpleperf->run);) {
        state = run_check(simpleperf->run);
        if (monotonic_ns() - end_ns < (seconds + 1) * NS_PER_SECOND)
            continue;
        // The daemon gives up on a recorder that is silent.
        stream_flush(simpleperf->recorder->stream);
        seconds++;
    }

    struct error error;
    error_set(&error, ERROR_IO, "simpleperf did not write its file within %d s", STOP_SECONDS);
    if (state == RUN_SAMPLING) {
        give_up(simpleperf, &error);
    } else if (state != RUN_PREPARING) {
        confinement_end_programs(simpleperf->recorder);
        take_file(simpleperf, state, end_ns);
    }
    run_free(simpleperf->run);
    simpleperf->run = NULL;
    return add_targets(simpleperf->spec, NULL);
}

static bool is_waiting(void *state)
{
    const struct simpleperf *simpleperf = state;
    return simpleperf->run && !simpleperf->has_sampled;
}

const struct driver simpleperf_driver = {.state_size = sizeof(struct simpleperf),
                                         .start = start,
                                         .prepare_wait = prepare_wait,
                                         .work = work,
                                         .stop = stop,
                                         .close = close_driver,
                                         .is_waiting = is_waiting};
