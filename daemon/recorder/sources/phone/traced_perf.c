// The stacks and waits of an app that perfd may not sample itself, from Perfetto's traced_perf. That streams,
// so there are no gaps and a crash loses little. But it interrupts every CPU, and is slow to take up a new
// process. So it is for long sessions at a low rate, and anything else falls back to simpleperf.
#include <string.h>
#include <unistd.h>

#include "common/perf_data/event.h"
#include "common/perf_data/replay.h"
#include "daemon/platform/android/packages.h"
#include "daemon/recorder/sources/phone/perf_session.h"
#include "daemon/recorder/sources/phone/sleepers.h"

#define ROUND_NS (200 * NS_PER_MS)
#define LOOK_INTERVAL_NS (500 * NS_PER_MS)
#define RETRY_INTERVAL_NS (2 * NS_PER_SECOND)
// A session's first stack waits for the app's files to be read.
#define FIRST_UNWINDING_LAG_NS (5 * NS_PER_SECOND)

enum {
    FIRST_SOUND_API = 35,
    // Perfetto advises at most 200 samples a second on each CPU.
    USUAL_FREQUENCY = 199,
    HIGHEST_FREQUENCY = 250,
};

struct traced_perf {
    struct recorder *recorder;
    struct request request;
    struct targets targets;
    struct sleepers sleepers;
    // The older runs on until the newer is live. Either may be NULL, and both are while the app has no
    // process.
    struct perf_session *older, *newer;
    uint64_t complete_ns; // the stream has everything up to here
    uint64_t failed_ns;   // since when time that no session covers is a gap, or 0
    uint64_t next_round_ns, next_look_ns;
};

// ---- To the stream ----

static struct sleeper *sleeper_of(struct traced_perf *perf, const struct held_sample *held)
{
    struct sleeper *sleeper = sleepers_find(&perf->sleepers, held->tid);
    if (!sleeper || sleeper->process.pid != (pid_t)held->pid)
        sleeper = sleepers_add(&perf->sleepers, held->pid, held->tid, 0);
    // A thread can take another name at any time.
    struct proc_stat process, thread;
    if (held->time_ns / NS_PER_SECOND != sleeper->sampled_ns / NS_PER_SECOND &&
        proc_read_stat(held->pid, held->tid, &thread) && strcmp(thread.name, sleeper->thread.name) != 0 &&
        proc_read_stat(held->pid, held->pid, &process)) {
        memcpy(sleeper->thread.name, thread.name, sizeof thread.name);
        memcpy(sleeper->process.name, process.name, sizeof process.name);
        sleeper->thread.entry = 0;
    }
    return sleeper;
}

static void add_gap(struct traced_perf *perf, source_set sources, uint64_t first_ns, uint64_t last_ns,
                    uint64_t events, Perfd__GapCause cause)
{
    stream_add_gap(perf->recorder->stream, sources, TRACE_NO_CPU, first_ns, last_ns, events, cause);
}

// A switch that is missing would merge two messages, with the sleep between them.
static void add_loss(struct traced_perf *perf, const struct held_sample *held)
{
    stream_add_loss(perf->recorder->stream, held->cause, held->lost, held->time_ns, held->lost_until_ns);
    if (held->is_wait && perf->recorder->sources & SOURCE_BIT(SOURCE_LOOPER))
        add_gap(perf, SOURCE_BIT(SOURCE_LOOPER), held->time_ns, held->lost_until_ns, held->lost,
                GAP_CAUSE(BUFFER_FULL));
}

static void begin_wait(struct traced_perf *perf, struct sleeper *sleeper, const struct named_stack *stack,
                       struct stream_sample wait)
{
    // Without names, the scheduler's frames only hide the call that waited.
    size_t hidden =
        stack->kernel_count < stack->count && !*named_stack_function(stack, 0) ? stack->kernel_count : 0;
    wait.frames += hidden;
    wait.frame_count -= hidden;
    kept_stack_set(&sleeper->stack, &wait);
    sleeper->told_ns = wait.time;
    sleeper->cpu = wait.cpu;
    if (perf->recorder->trigger_monitor)
        trigger_monitor_notice_wait(perf->recorder->trigger_monitor, &wait);

    struct wait_site site = {.depth = stack->count - stack->kernel_count,
                             .is_whole = stack->end == PERFD__STACK_END__STACK_END_WHOLE};
    for (size_t i = 0; i < MIN(site.depth, COUNT_OF(site.symbols)); i++)
        site.symbols[i] = named_stack_function(stack, stack->kernel_count + i);
    sleeper->is_polling = perf->recorder->sources & SOURCE_BIT(SOURCE_LOOPER) &&
                          wait_site_infer_polls(&site, sleeper->thread.tid, wait.time, 0, sleeper->polls);
    if (sleeper->is_polling)
        sleepers_add_trace(&perf->sleepers, &sleeper->polls[0]);
}

static void add_sample(struct traced_perf *perf, struct held_sample held)
{
    stream_catch_up(perf->recorder->stream);
    sleepers_reach(&perf->sleepers, held.time_ns, false);
    struct sleeper *sleeper = held.tid ? sleeper_of(perf, &held) : NULL;
    if (sleeper && held.time_ns >= sleeper->sampled_ns) {
        sleepers_wake(&perf->sleepers, sleeper, held.time_ns);
        sleeper->sampled_ns = held.time_ns;
    } else if (sleeper && held.is_wait && !held.lost) {
        held.lost = 1; // it came too late to have an end
        held.cause = PERFD__LOSS_CAUSE__LOSS_CAUSE_QUEUE_FULL;
    }
    if (held.lost)
        add_loss(perf, &held);
    if (held.lost || !held.stack || !sleeper)
        return;
    const struct stream_sample sample = {
        held.time_ns,      held.is_wait ? 0 : NS_PER_SECOND / perf->request.frequency,
        &sleeper->thread,  held.is_wait ? perf->sleepers.wait_event : 0,
        held.cpu,          held.stack->frames,
        held.stack->count, .end = held.stack->end};
    if (held.is_wait)
        begin_wait(perf, sleeper, held.stack, sample);
    else
        stream_add_sample(perf->recorder->stream, &sample);
}

// No session covers the time up to there.
static void skip_to(struct traced_perf *perf, uint64_t until_ns)
{
    if (until_ns <= perf->complete_ns)
        return;
    sleepers_end_all(&perf->sleepers, perf->complete_ns);
    if (perf->failed_ns)
        add_gap(perf, perf->recorder->sources, perf->complete_ns, until_ns, 0, GAP_CAUSE(SOURCE_LOST));
    perf->complete_ns = until_ns;
}

static void release(struct traced_perf *perf, struct perf_session *session, uint64_t until_ns)
{
    if (!session || session->from_ns > MIN(until_ns, session->until_ns))
        return;
    skip_to(perf, session->from_ns);
    if (session->from_ns > perf->failed_ns)
        perf->failed_ns = 0;
    until_ns = MIN(until_ns, session->until_ns);
    size_t kept = 0;
    VEC_EACH (held, &session->held) {
        if (held->time_ns >= until_ns)
            session->held.items[kept++] = *held;
        else if (held->lost_until_ns >= session->from_ns)
            add_sample(perf, *held);
    }
    session->held.count = kept;
    perf->complete_ns = MAX(perf->complete_ns, until_ns);
}

static void advance(struct traced_perf *perf, uint64_t until_ns)
{
    release(perf, perf->older, until_ns);
    release(perf, perf->newer, until_ns);
    skip_to(perf, until_ns);
    sleepers_reach(&perf->sleepers, perf->complete_ns, false);
    if (perf->older && perf->older->until_ns <= until_ns) {
        perf_session_free(perf->older);
        perf->older = NULL;
    }
}

// ---- Sessions ----

static bool is_running(const struct perf_session *session)
{
    return session && session->consumer;
}

static void note_failure(struct traced_perf *perf, const struct error *why)
{
    if (!perf->failed_ns)
        NOTE(perf->recorder->notes, "%s, so perfd starts it again", why->message);
    perf->failed_ns = monotonic_ns();
    perf->next_look_ns = perf->failed_ns + RETRY_INTERVAL_NS;
}

static void collect(struct traced_perf *perf, struct perf_session *session)
{
    struct error error;
    if (is_running(session) && !perf_session_collect(session, &error))
        note_failure(perf, &error);
}

// Does nothing to one that has ended.
static void stop_session(struct traced_perf *perf, struct perf_session *session, uint64_t until_ns)
{
    if (!is_running(session))
        return;
    perf_session_stop(session, until_ns);
    if (session->until_ns < until_ns)
        perf->failed_ns = monotonic_ns();
}

// No sample shows an exit. The wait of a thread that has gone is told as one last part, which a reader cuts
// at the thread's true waking.
static void tell_waits(void *state)
{
    struct traced_perf *perf = state;
    pid_list gone = {0};
    MAP_EACH (struct sleeper, sleeper, &perf->sleepers.by_tid) {
        struct thread *thread = &sleeper->thread;
        if (!thread->exited_ns && !targets_task_lives(thread->tid))
            thread->exited_ns = monotonic_ns();
        if (thread->exited_ns && thread->exited_ns <= perf->complete_ns)
            VEC_PUSH(&gone, thread->tid);
    }
    VEC_EACH (tid, &gone)
        sleepers_remove(&perf->sleepers, *tid);
    VEC_FREE(&gone);
    sleepers_reach(&perf->sleepers, perf->complete_ns, true);
}

static void follow_app(struct traced_perf *perf, uint64_t now)
{
    perf->next_look_ns = now + LOOK_INTERVAL_NS;
    pid_list pids = targets_list_processes(perf->recorder->config);
    if (is_running(perf->newer) ? perf_scope_fits(&perf->newer->scope, &pids) : !perf->newer && !pids.count) {
        perf->targets.looked_boot_ns = clock_ns(CLOCK_BOOTTIME);
        VEC_FREE(&pids);
        return;
    }
    struct error error;
    perf->older = perf->newer;
    perf->newer = NULL;
    if (!pids.count) {
        VEC_FREE(&pids);
        perf->failed_ns = 0;
    } else if (!(perf->newer = perf_session_start(&perf->request, perf_scope_make(pids), &error))) {
        note_failure(perf, &error);
    }
}

static void hand_over(struct traced_perf *perf, uint64_t now)
{
    if (!is_running(perf->newer))
        stop_session(perf, perf->older, now);
    else if (perf->newer->from_ns <= now)
        stop_session(perf, perf->older, perf->newer->from_ns);
}

static uint64_t horizon_of(const struct perf_session *newer, uint64_t now)
{
    bool is_reading_files =
        is_running(newer) && !newer->has_unwound && now < newer->scope.made_ns + FIRST_UNWINDING_LAG_NS;
    return MIN(now - UNWINDING_LAG_NS, is_reading_files ? newer->scope.made_ns : UINT64_MAX);
}

static bool work(void *state)
{
    struct traced_perf *perf = state;
    uint64_t now = monotonic_ns();
    if (now < perf->next_round_ns)
        return true;
    perf->next_round_ns = now + ROUND_NS;
    bool was_live = !perf->newer || perf->newer->from_ns != UINT64_MAX;
    collect(perf, perf->older);
    collect(perf, perf->newer);
    if (!was_live && perf->newer->from_ns != UINT64_MAX)
        targets_note_new(&perf->targets, "traced_perf", perf->recorder->notes);
    hand_over(perf, now);
    advance(perf, horizon_of(perf->newer, now));
    if (!perf->older && now >= perf->next_look_ns)
        follow_app(perf, now);
    return true;
}

// ---- The driver ----

static bool suits(const struct recorder *recorder)
{
    const Perfd__Spec *spec = recorder->config->spec;
    bool has_other_event = recorder->sources & SOURCE_BIT(SOURCE_STACKS) && spec->n_events &&
                           (spec->n_events > 1 || strcmp(spec->events[0], "cpu-clock") != 0);
    // It reads a process by sending it a signal, which is fatal without Android's C library. An app has that.
    return spec->app[0] && !spec->launch &&
           (!spec->duration_ns || spec->duration_ns > LONGEST_SINGLE_RUN_NS) && !has_other_event &&
           !spec->period && spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_DWARF &&
           (spec->frequency <= HIGHEST_FREQUENCY || !(recorder->sources & SOURCE_BIT(SOURCE_STACKS))) &&
           packages_api_level() >= FIRST_SOUND_API;
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct traced_perf *perf = state;
    *perf = (struct traced_perf){recorder, .sleepers.recorder = recorder};
    if (!suits(recorder))
        return false;
    uint32_t frequency = recorder->config->spec->frequency;
    perf->request = (struct request){
        recorder->config, recorder->sources,
        .frequency = frequency && frequency <= HIGHEST_FREQUENCY ? frequency : USUAL_FREQUENCY};
    VEC_PUSH(&perf->request.events, (struct event_type){0});
    targets_begin(&perf->targets, recorder->config);
    if (!perf->targets.known.count || !event_parse("cpu-clock", perf->request.events.items, error) ||
        !(perf->newer = perf_session_start(&perf->request,
                                           perf_scope_make(targets_list_processes(recorder->config)), error)))
        return false;
    while (perf->newer->from_ns == UINT64_MAX) {
        usleep(ROUND_NS / 4000);
        if (!perf_session_collect(perf->newer, error))
            return false;
    }
    perf->sleepers.wait_event = request_running_events(&perf->request);
    perf->complete_ns = perf->newer->from_ns;
    stream_begin(recorder->stream);
    stream_reach(recorder->stream, perf->complete_ns);
    request_describe(&perf->request, recorder->stream);
    NOTE(recorder->notes,
         "the %s come from the phone's traced_perf, which interrupts every CPU %u times a second",
         request_subject(recorder), perf->request.frequency);
    return true;
}

static uint64_t prepare_wait(void *state, poll_list *waits)
{
    (void)waits;
    return ((struct traced_perf *)state)->next_round_ns;
}

static bool stop(void *state)
{
    struct traced_perf *perf = state;
    uint64_t now = monotonic_ns();
    collect(perf, perf->newer);
    stop_session(perf, perf->older, perf->newer ? MIN(now, perf->newer->from_ns) : now);
    stop_session(perf, perf->newer, now);
    advance(perf, now);
    sleepers_end_all(&perf->sleepers, now);
    return true;
}

static void close_driver(void *state)
{
    struct traced_perf *perf = state;
    sleepers_free(&perf->sleepers);
    perf_session_free(perf->older);
    perf_session_free(perf->newer);
    targets_free(&perf->targets);
    VEC_FREE(&perf->request.events);
}

const struct driver traced_perf_driver = {
    sizeof(struct traced_perf),    start, prepare_wait, work, stop, close_driver, .settle = tell_waits,
    .fallback = &simpleperf_driver};
