// The stacks and waits of an app that only the phone's own simpleperf may sample. It writes its file when it
// ends, so it is run again and again, which bounds what a crash loses and lets it feed a ring.
//
// Runs cannot overlap, because each works in the same perf.data in the app's folder. So between two is a gap.
#include <fcntl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/driver/confinement.h"
#include "daemon/recorder/sources/phone/phone.h"
#include "daemon/spec/spec_sources.h"

#define CHECK_INTERVAL_NS (20 * NS_PER_MS)
#define SHORTEST_RUN_NS (5 * NS_PER_SECOND)
#define LONGEST_RUN_NS (15 * NS_PER_SECOND)

enum {
    START_SECONDS = 40, // less than the daemon allows
    STOP_SECONDS = 120,
    // Where simpleperf is slow to end and to start, runs are this many times as long as the gaps.
    RUN_PER_GAP = 5,
    MAX_FAILURES_IN_A_ROW = 3,
};

struct simpleperf {
    struct recorder *recorder;
    struct request request;
    struct targets targets;
    struct transcript *transcript;
    int claim;
    uint64_t found_ns;  // when the session's duration began to count, or 0
    uint64_t paused_ns; // since when a target that has a process is not sampled, or 0
    uint64_t run_ns;    // how long the present run is to sample
    unsigned failures;

    struct run *run;                               // NULL once it has failed for good
    uint64_t spawned_ns, began_ns, interrupted_ns; // of that run; 0 until then
    bool has_sampled;                              // in any run
};

// Another session's runs would overlap these. Each holds a lock on one byte of the folder, at the app's uid.
static bool claim_app(struct simpleperf *simpleperf, struct error *error)
{
    struct flock own = {.l_type = F_RDLCK, .l_start = simpleperf->recorder->config->app_uid, .l_len = 1};
    struct flock other = own;
    other.l_type = F_WRLCK;
    simpleperf->claim = open(RUN_FOLDER, O_RDONLY | O_CLOEXEC);
    if (fcntl(simpleperf->claim, F_SETLK, &own) < 0 || fcntl(simpleperf->claim, F_GETLK, &other) < 0 ||
        other.l_type == F_UNLCK)
        return true;
    io_close(&simpleperf->claim);
    return FAIL(error, ERROR_BUSY, "another session is running it on this app; stop that one");
}

static void end_run(struct simpleperf *simpleperf)
{
    run_free(simpleperf->run);
    simpleperf->run = NULL;
    simpleperf->began_ns = simpleperf->interrupted_ns = 0;
}

static bool start_run(struct simpleperf *simpleperf, struct error *error)
{
    end_run(simpleperf);
    // Without a living target among its options, simpleperf would take the whole app.
    string_list options = request_options(&simpleperf->request);
    if (targets_live(&simpleperf->targets) || FAIL(error, ERROR_NOT_FOUND, "the target has exited"))
        simpleperf->run = run_start(&options, error);
    simpleperf->spawned_ns = monotonic_ns();
    string_list_free(&options);
    return simpleperf->run;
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

static void end_pause(struct simpleperf *simpleperf, uint64_t now)
{
    if (simpleperf->paused_ns && simpleperf->paused_ns < now)
        stream_add_gap(simpleperf->recorder->stream, simpleperf->recorder->sources, TRACE_NO_CPU,
                       simpleperf->paused_ns, now, 0, GAP_CAUSE(BETWEEN_RUNS));
    simpleperf->paused_ns = 0;
}

static void begin_sampling(struct simpleperf *simpleperf)
{
    uint64_t now = simpleperf->began_ns = monotonic_ns(), paused_ns = simpleperf->paused_ns;
    simpleperf->has_sampled = true;
    simpleperf->run_ns =
        MIN(MAX(paused_ns ? (now - paused_ns) * RUN_PER_GAP : 0, SHORTEST_RUN_NS), LONGEST_RUN_NS);
    end_pause(simpleperf, now);
    transcript_resume(simpleperf->transcript, &simpleperf->targets, paused_ns ? now : 0);
    targets_note_new(&simpleperf->targets, "simpleperf", simpleperf->recorder->notes);
    stream_reach(simpleperf->recorder->stream, now);
}

// A run that is late has failed too. `error` is set for RUN_FAILED.
static enum run_state check_run(struct simpleperf *simpleperf, struct error *error)
{
    enum run_state state = run_check(simpleperf->run);
    uint64_t now = monotonic_ns();
    if (state == RUN_FAILED) {
        run_explain(simpleperf->run, error);
    } else if (state == RUN_PREPARING && now > simpleperf->spawned_ns + START_SECONDS * NS_PER_SECOND) {
        error_set(error, ERROR_UNSUPPORTED, "simpleperf did not start within %d s", START_SECONDS);
        return RUN_FAILED;
    } else if (state == RUN_SAMPLING && simpleperf->interrupted_ns &&
               now > simpleperf->interrupted_ns + STOP_SECONDS * NS_PER_SECOND) {
        error_set(error, ERROR_IO, "simpleperf did not write its file within %d s", STOP_SECONDS);
        return RUN_FAILED;
    } else if (state >= RUN_SAMPLING && !simpleperf->began_ns) {
        begin_sampling(simpleperf);
    }
    return state;
}

static bool await_start(struct simpleperf *simpleperf, struct error *error)
{
    while (pause_briefly(simpleperf->run)) {
        enum run_state state = check_run(simpleperf, error);
        if (state != RUN_PREPARING)
            return state != RUN_FAILED;
    }
    return FAIL(error, ERROR_IO, "perfd has gone");
}

// Only trying tells whether this phone lets simpleperf sample the kernel, as waits also need.
static bool start_first_run(struct simpleperf *simpleperf, struct error *error)
{
    struct error later;
    for (struct error *why = error; start_run(simpleperf, why); why = &later) {
        if (await_start(simpleperf, why))
            return why == error || !(simpleperf->recorder->sources & ~simpleperf->request.sources) ||
                   recorder_leave_out(simpleperf->recorder, WAIT_SOURCES, error);
        if (run_check(simpleperf->run) != RUN_FAILED || !request_lessen(&simpleperf->request))
            break;
    }
    return false;
}

static void note_missing(const struct recorder *recorder, bool is_problem, const struct error *why)
{
    notes_add(recorder->notes, is_problem, "%s%s are missing: %s", is_problem ? "" : "one run's ",
              request_subject(recorder), why->message);
}

static void give_up(struct simpleperf *simpleperf, const struct error *why)
{
    note_missing(simpleperf->recorder, true, why);
    simpleperf->paused_ns = 0;
    end_run(simpleperf);
    io_close(&simpleperf->claim);
}

static void close_driver(void *state)
{
    struct simpleperf *simpleperf = state;
    end_run(simpleperf);
    io_close(&simpleperf->claim);
    transcript_free(simpleperf->transcript);
    targets_free(&simpleperf->targets);
    VEC_FREE(&simpleperf->request.events);
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct simpleperf *simpleperf = state;
    *simpleperf =
        (struct simpleperf){.recorder = recorder, .transcript = transcript_new(recorder), .claim = -1};
    stream_begin(recorder->stream);
    stream_reach(recorder->stream, monotonic_ns());
    targets_begin(&simpleperf->targets, recorder->config);
    if (claim_app(simpleperf, error) && request_choose(&simpleperf->request, recorder, error) &&
        start_first_run(simpleperf, error)) {
        request_describe(&simpleperf->request, recorder->stream);
        recorder->has_switches = request_brings_switches(&simpleperf->request);
        NOTE(recorder->notes,
             "the %s come from the phone's simpleperf, which slows the app more than perfd does; they reach "
             "the recording as each of its runs ends, so a running or interrupted session lacks the last of "
             "them",
             request_subject(recorder));
        return true;
    }
    error_set(error, error->code, "only the phone's simpleperf may record the %s of %s, and %s",
              request_subject(recorder), recorder->config->package, error->message);
    // Beside a trace the session is still worth having. This recorder stays, to say what it lacks.
    if (!(recorder->sources & recorder->config->required_sources) &&
        spec_sources(recorder->config->spec).wanted &
            (SOURCE_BIT(SOURCE_BINDER) | SOURCE_BIT(SOURCE_MARKERS))) {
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
    // Its exit is only seen by looking, and each moment until then widens the gap.
    return monotonic_ns() + (simpleperf->interrupted_ns ? 1 : 10) * CHECK_INTERVAL_NS;
}

static void interrupt(struct simpleperf *simpleperf, uint64_t now)
{
    if (simpleperf->interrupted_ns)
        return;
    simpleperf->interrupted_ns = now;
    run_interrupt(simpleperf->run);
}

static bool is_due(const struct simpleperf *simpleperf, uint64_t now)
{
    const struct recorder *recorder = simpleperf->recorder;
    // A save waits for it.
    if (recorder->asked_for_ns > simpleperf->began_ns)
        return now >= recorder->asked_for_ns;
    // A gap would hide some of the steps.
    if (recorder->config->spec->drive[0])
        return false;
    // A gap is not worth having so near the session's end.
    uint64_t duration_ns = recorder->config->spec->duration_ns;
    return (!duration_ns || duration_ns > LONGEST_SINGLE_RUN_NS) && simpleperf->found_ns &&
           now >= simpleperf->began_ns + simpleperf->run_ns &&
           (!duration_ns || duration_ns > now - simpleperf->found_ns + SHORTEST_RUN_NS + NS_PER_SECOND);
}

// For a run that has succeeded.
static bool take_file(struct simpleperf *simpleperf, struct error *error)
{
    // A run that ended by itself does not say when, so it counts as sampling until its last sample.
    uint64_t end_ns = MAX(simpleperf->began_ns, simpleperf->interrupted_ns);
    int fd = run_open_file(simpleperf->run, error);
    bool copied = fd >= 0 && transcript_copy(simpleperf->transcript, fd,
                                             request_running_events(&simpleperf->request), &end_ns, error);
    io_close(&fd);
    if (copied && (simpleperf->interrupted_ns || targets_have_process(&simpleperf->targets)))
        simpleperf->paused_ns = end_ns;
    return copied;
}

// A run that cannot start because its target has gone has lost nothing.
static bool failure_matters(const struct simpleperf *simpleperf)
{
    return simpleperf->began_ns || targets_live(&simpleperf->targets);
}

// One failure may be only the app's exit at a bad moment.
static void run_again(struct simpleperf *simpleperf, const struct error *failure)
{
    struct error error;
    bool lives = targets_live(&simpleperf->targets);
    simpleperf->failures = failure ? simpleperf->failures + 1 : 0;
    if (failure && failure_matters(simpleperf)) {
        // In a ring, a problem would stay in every later save. The gap is one for as long as it matters.
        note_missing(simpleperf->recorder, !simpleperf->recorder->config->spec->ring_ns, failure);
        transcript_resume(simpleperf->transcript, &simpleperf->targets, 0);
        if (!simpleperf->paused_ns)
            simpleperf->paused_ns = simpleperf->began_ns ? simpleperf->began_ns : monotonic_ns();
    }
    if (!lives)
        end_run(simpleperf);
    else if (failure && simpleperf->failures == MAX_FAILURES_IN_A_ROW)
        give_up(simpleperf, failure);
    else if (!start_run(simpleperf, &error) && targets_live(&simpleperf->targets))
        give_up(simpleperf, &error);
}

static bool work(void *context)
{
    struct simpleperf *simpleperf = context;
    struct error error;
    enum run_state state = simpleperf->run ? check_run(simpleperf, &error) : RUN_WAITING;
    uint64_t now = monotonic_ns();
    if (!simpleperf->found_ns && simpleperf->has_sampled && simpleperf->recorder->has_started)
        simpleperf->found_ns = now;
    if (state == RUN_WAITING) {
        end_pause(simpleperf, now);
        if (simpleperf->run)
            targets_look(&simpleperf->targets);
        stream_reach(simpleperf->recorder->stream, now);
    } else if (state == RUN_SAMPLING && !simpleperf->interrupted_ns && is_due(simpleperf, now)) {
        targets_count_turns(&simpleperf->targets);
        interrupt(simpleperf, monotonic_ns());
    } else if (state >= RUN_SUCCEEDED) {
        run_again(simpleperf, state == RUN_SUCCEEDED && take_file(simpleperf, &error) ? NULL : &error);
    }
    return targets_live(&simpleperf->targets);
}

static bool stop(void *context)
{
    struct simpleperf *simpleperf = context;
    struct error error;
    enum run_state state = simpleperf->run ? check_run(simpleperf, &error) : RUN_WAITING;
    uint64_t end_ns = monotonic_ns();
    if (state == RUN_SAMPLING)
        interrupt(simpleperf, end_ns);
    for (uint64_t flushed_ns = end_ns; state == RUN_SAMPLING && pause_briefly(simpleperf->run);) {
        state = check_run(simpleperf, &error);
        if (monotonic_ns() < flushed_ns + NS_PER_SECOND)
            continue;
        // The daemon gives up on a recorder that is silent.
        stream_flush(simpleperf->recorder->stream);
        flushed_ns = monotonic_ns();
    }

    if (state == RUN_SUCCEEDED)
        confinement_end_programs(simpleperf->recorder);
    if ((state == RUN_FAILED && failure_matters(simpleperf)) ||
        (state == RUN_SUCCEEDED && !take_file(simpleperf, &error)))
        give_up(simpleperf, &error);
    end_pause(simpleperf, end_ns);
    end_run(simpleperf);
    io_close(&simpleperf->claim);
    return targets_live(&simpleperf->targets);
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
