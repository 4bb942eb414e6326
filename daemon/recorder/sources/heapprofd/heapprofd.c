// The sources `heap` and `java-heap` on Android, from the phone's heapprofd. That follows a process from its
// start only by its exact name, and a running session cannot be changed. So each name of the app's that turns
// up later takes another session.
#include <string.h>
#include <unistd.h>

#include "daemon/platform/android/app_identity.h"
#include "daemon/recorder/sources/heapprofd/app_heaps.h"
#include "daemon/recorder/sources/heapprofd/heap_session.h"
#include "daemon/recorder/sources/phone/phone.h"

#define ROUND_NS (250 * NS_PER_MS)
// init starts heapprofd only when a session asks for it, and a dump waits for the app's files to be read.
#define LONGEST_SILENCE_NS (5 * NS_PER_SECOND)
// The daemon waits only so long for a recorder's end.
#define LONGEST_STOP_NS (6 * NS_PER_SECOND)

struct heapprofd {
    struct app_heaps heaps;
    struct heap_session sessions[HEAPPROFD_SESSIONS];
    size_t session_count;
    string_list names; // that a session was asked for
    uint64_t next_round_ns;
};

// Adds those of the app's processes that are new.
static void find_names(struct heapprofd *profiler)
{
    const Perfd__RecorderConfig *config = profiler->heaps.recorder->config;
    const struct app app = {config->package, config->app_uid, config->app_shares_uid};
    pid_list pids = targets_list_processes(config);
    VEC_EACH (pid, &pids) {
        char name[512];
        if (app_identify(&app, *pid, false, false) != IDENTITY_MEMBER ||
            !proc_read_argv0(*pid, name, sizeof name) || !*name)
            continue;
        app_heaps_expect(&profiler->heaps, *pid);
        bool is_known = false;
        VEC_EACH (known, &profiler->names)
            is_known |= strcmp(*known, name) == 0;
        if (!is_known)
            VEC_PUSH(&profiler->names, xstrdup(name));
    }
    VEC_FREE(&pids);
}

// For the names from that place on.
static bool add_session(struct heapprofd *profiler, size_t first, struct error *error)
{
    if (profiler->session_count == HEAPPROFD_SESSIONS)
        return FAIL(error, ERROR_LIMIT, "perfd already has %d sessions of heapprofd", HEAPPROFD_SESSIONS);
    const string_list names = {.items = profiler->names.items + first,
                               .count = profiler->names.count - first};
    return heap_session_start(
        &profiler->sessions[profiler->session_count++], &names, profiler->heaps.recorder->sources,
        (struct perfetto_listener){&profiler->heaps, .heap_dump = app_heaps_take}, error);
}

static void follow_app(struct heapprofd *profiler)
{
    note_list *notes = profiler->heaps.recorder->notes;
    size_t first = profiler->names.count;
    find_names(profiler);
    struct error error;
    bool has_started = first < profiler->names.count && add_session(profiler, first, &error);
    for (size_t i = first; i < profiler->names.count; i++) {
        if (has_started)
            NOTE(notes, "the heap of %s is recorded from when perfd found it, and not from its start",
                 profiler->names.items[i]);
        else
            NOTE_PROBLEM(notes, "the heap of %s is missing: %s", profiler->names.items[i], error.message);
    }
}

static void run_sessions(struct heapprofd *profiler, bool (*step)(struct heap_session *, struct error *),
                         uint64_t deadline_ns)
{
    note_list *notes = profiler->heaps.recorder->notes;
    for (size_t i = 0; i < profiler->session_count && monotonic_ns() < deadline_ns; i++) {
        struct heap_session *session = &profiler->sessions[i];
        struct error error;
        if (session->consumer && !step(session, &error)) {
            NOTE_PROBLEM(notes, "the heap's profile ended early: %s", error.message);
            app_heaps_fail(&profiler->heaps);
        }
        VEC_EACH (counted, &perfetto_decoder_settle(session->decoder)->problems) {
            const struct perfetto_problem *problem = counted->problem;
            if (!problem->is_fault)
                continue;
            // Its remedy is for whoever writes the config.
            NOTE_PROBLEM(notes, "at least one %s %.*s", problem->noun, (int)strcspn(problem->rest, ";"),
                         problem->rest);
            app_heaps_fail(&profiler->heaps);
        }
    }
}

// An app that was launched any sooner would be missed.
static bool await_heapprofd(struct heap_session *session, struct error *error)
{
    uint64_t deadline_ns = monotonic_ns() + LONGEST_SILENCE_NS;
    while (heap_session_collect(session, error)) {
        if (session->is_live)
            return true;
        if (monotonic_ns() > deadline_ns)
            return FAIL(error, ERROR_UNSUPPORTED,
                        "heapprofd does not answer, or has refused the session; 'adb logcat -s perfetto "
                        "heapprofd' may say why");
        usleep(ROUND_NS / 10000);
    }
    return false;
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct heapprofd *profiler = state;
    profiler->heaps.recorder = recorder;
    app_heaps_describe(&profiler->heaps);
    stream_begin(recorder->stream);
    VEC_PUSH(&profiler->names, xstrdup(recorder->config->package));
    find_names(profiler);
    NOTE(recorder->notes, "allocations come from the phone's heapprofd, which tells of them each second, and "
                          "without their threads");
    return add_session(profiler, 0, error) && await_heapprofd(profiler->sessions, error);
}

static uint64_t prepare_wait(void *state, poll_list *waits)
{
    (void)waits;
    return ((struct heapprofd *)state)->next_round_ns;
}

static bool work(void *state)
{
    struct heapprofd *profiler = state;
    uint64_t now = monotonic_ns();
    if (now < profiler->next_round_ns)
        return true;
    profiler->next_round_ns = now + ROUND_NS;
    follow_app(profiler);
    if (!profiler->heaps.recorder->has_started)
        return true;
    run_sessions(profiler, heap_session_collect, UINT64_MAX);
    app_heaps_check(&profiler->heaps, now - MIN(now, LONGEST_SILENCE_NS));
    // A dump is up to a second late already, and a crash would lose it until the chunk's end.
    if (profiler->heaps.has_news)
        stream_flush(profiler->heaps.recorder->stream);
    profiler->heaps.has_news = false;
    return true;
}

static bool stop(void *state)
{
    struct heapprofd *profiler = state;
    uint64_t deadline_ns = monotonic_ns() + LONGEST_STOP_NS;
    // So that no earlier dump passes for the last.
    run_sessions(profiler, heap_session_collect, deadline_ns);
    uint64_t asked_ns = monotonic_ns();
    run_sessions(profiler, heap_session_stop, deadline_ns);
    app_heaps_finish(&profiler->heaps, asked_ns);
    return true;
}

static void close_heapprofd(void *state)
{
    struct heapprofd *profiler = state;
    for (size_t i = 0; i < profiler->session_count; i++)
        heap_session_close(&profiler->sessions[i]);
    app_heaps_free(&profiler->heaps);
    VEC_EACH (name, &profiler->names)
        free(*name);
    VEC_FREE(&profiler->names);
}

const struct driver heapprofd_driver = {
    .state_size = sizeof(struct heapprofd),
    .start = start,
    .prepare_wait = prepare_wait,
    .work = work,
    .stop = stop,
    .close = close_heapprofd,
};
