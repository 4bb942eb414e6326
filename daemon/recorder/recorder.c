#include "daemon/recorder/recorder.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/error_message.h"
#include "common/base/message.h"
#include "daemon/platform/helper.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/code/mapped_file.h"
#include "daemon/recorder/driver/confinement.h"
#include "daemon/recorder/driver/driver.h"
#include "daemon/spec/spec_sources.h"

// Under a second, so that a crash costs at most that and the time to name a chunk.
#define CHUNK_INTERVAL_NS (900 * NS_PER_MS)
// How often a source that is late for the end of a ring's chunk is asked whether it has come to it.
#define LATE_SOURCE_INTERVAL_NS (50 * NS_PER_MS)

#define DRIVER_ROW(id, name, ...) {#name, &name##_driver},

static const struct driver *find_driver(const char *name, struct error *error)
{
    static const struct {
        const char *name;
        const struct driver *driver;
    } drivers[] = {{"phone", &traced_perf_driver}, SOURCE_TABLE(DRIVER_ROW)};
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strcmp(drivers[i].name, name) == 0)
            return drivers[i].driver;
    error_set(error, ERROR_BAD_MESSAGE, "the recorder has no driver called '%s'", name);
    return NULL;
}

bool recorder_leave_out(struct recorder *recorder, source_set sources, const struct error *why)
{
    sources &= recorder->sources;
    if ((sources & recorder->config->required_sources) ||
        (sources == recorder->sources && !recorder->config->names_targets))
        return false;
    recorder->sources &= ~sources;
    if (sources) {
        char *note = source_describe_left_out(sources, why);
        NOTE(recorder->notes, "%s", note);
        free(note);
        Perfd__Error error = error_to_message(why);
        Perfd__RecorderRefusal refusal = PERFD__RECORDER_REFUSAL__INIT;
        refusal.sources = sources;
        refusal.error = &error;
        VEC_PUSH(&recorder->refusals, message_copy(&refusal.base));
    }
    return true;
}

// A ring's chunks also end where its segments do, and where a save does.
static void plan_cut(struct recorder *recorder, uint64_t reached_ns)
{
    const Perfd__Spec *spec = recorder->config->spec;
    recorder->cut_ns = spec->ring_ns ? (reached_ns / spec->segment_ns + 1) * spec->segment_ns : UINT64_MAX;
    if (recorder->asked_for_ns > reached_ns)
        recorder->cut_ns = MIN(recorder->cut_ns, recorder->asked_for_ns);
}

static void end_chunk(struct recorder *recorder)
{
    uint64_t reached_ns = stream_now(recorder->stream);
    stream_flush(recorder->stream);
    plan_cut(recorder, reached_ns);
}

void recorder_reach(struct recorder *recorder, uint64_t time_ns)
{
    stream_reach(recorder->stream, time_ns);
    if (time_ns >= recorder->cut_ns)
        end_chunk(recorder);
}

// Returns false if it is to stop.
static bool take_command(struct recorder *recorder)
{
    Perfd__RecorderCommand *command = channel_read_command();
    bool goes_on = command && !command->stopped_ns;
    if (command && command->started_ns) {
        recorder->has_started = true;
        stream_keep_from(recorder->stream, command->started_ns);
        stream_set_own_switches(recorder->stream, command->session_has_switches);
        if (recorder->trigger_monitor)
            trigger_monitor_notice_start(recorder->trigger_monitor, command->session_sources);
    } else if (command && command->stopped_ns) {
        stream_keep_until(recorder->stream, command->stopped_ns);
    } else if (command && command->swaps) {
        if (recorder->trigger_monitor)
            trigger_monitor_notice_swaps(recorder->trigger_monitor, command->swaps);
    } else if (command) {
        recorder->asked_for_ns = command->flush_at_ns;
        recorder->cut_ns = MIN(recorder->cut_ns, recorder->asked_for_ns);
    }
    message_free(command);
    return goes_on;
}

// Returns whether the daemon has said something. The clock is read first: if it has said nothing after that,
// the session had not started then.
static bool leave_out_set_up(struct recorder *recorder)
{
    uint64_t now = monotonic_ns();
    bool has_input = poll(&(struct pollfd){.fd = CHANNEL_INPUT, .events = POLLIN}, 1, 0) > 0;
    if (!has_input)
        stream_keep_from(recorder->stream, now);
    return has_input;
}

// Returns false when the daemon says stop.
static bool wait_for_work(const struct driver *driver, void *state, struct recorder *recorder,
                          poll_list *waits, uint64_t until_ns)
{
    waits->count = 0;
    VEC_PUSH(waits, (struct pollfd){.fd = CHANNEL_INPUT, .events = POLLIN});
    uint64_t wake_ns = driver->prepare_wait(state, waits), now = monotonic_ns();
    bool is_late = recorder->cut_ns <= now && stream_now(recorder->stream) + LATE_SOURCE_INTERVAL_NS < now;
    wake_ns = MIN(MIN(wake_ns, until_ns),
                  is_late ? now + LATE_SOURCE_INTERVAL_NS : MAX(recorder->cut_ns, now + NS_PER_MS));
    uint64_t left_ns = wake_ns - MIN(wake_ns, now);
    struct timespec left = {(time_t)(left_ns / NS_PER_SECOND), (long)(left_ns % NS_PER_SECOND)};
    ppoll(waits->items, waits->count, &left, NULL);
    bool has_input = recorder->has_started ? waits->items[0].revents : leave_out_set_up(recorder);
    return !has_input || take_command(recorder);
}

static void record(const struct driver *driver, void *state, struct recorder *recorder)
{
    struct stream *stream = recorder->stream;
    // Only this thread, and only now that it has started. Before the daemon is woken, which could take its
    // CPU while the buffers fill.
    recorder->is_real_time =
        driver->real_time &&
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0;
    VEC_EACH (note, recorder->notes)
        CHANNEL_REPORT(NOTE, .note = note->text);
    bool waiting = driver->is_waiting && driver->is_waiting(state);
    Perfd__RecorderReady ready = PERFD__RECORDER_READY__INIT;
    ready.waiting = waiting;
    ready.sources = recorder->sources;
    ready.has_switches = recorder->has_switches;
    SET_REPEATED(&ready, refusals, &recorder->refusals);
    CHANNEL_REPORT(READY, .ready = &ready);
    stream_let_write(stream, recorder->sources);
    confinement_narrow(driver, recorder);

    poll_list waits = {0};
    uint64_t next_chunk_ns = monotonic_ns() + CHUNK_INTERVAL_NS;
    uint64_t next_look_ns = UINT64_MAX;
    plan_cut(recorder, stream_now(stream));
    while (wait_for_work(driver, state, recorder, &waits, MIN(next_chunk_ns, next_look_ns)) &&
           driver->work(state)) {
        if (recorder->trigger_monitor)
            next_look_ns = trigger_monitor_work(recorder->trigger_monitor);
        if (waiting && !(waiting = driver->is_waiting(state)))
            stream_announce_app(stream);
        if (monotonic_ns() >= next_chunk_ns || stream_now(stream) >= recorder->cut_ns) {
            if (driver->settle)
                driver->settle(state);
            end_chunk(recorder);
            next_chunk_ns = monotonic_ns() + CHUNK_INTERVAL_NS;
        }
        if (stream_take_new_segment(stream) && driver->restate)
            driver->restate(state);
    }
    VEC_FREE(&waits);

    uint64_t stopped_ns = monotonic_ns();
    bool target_lives = driver->stop(state);
    if (recorder->trigger_monitor)
        trigger_monitor_finish(recorder->trigger_monitor);
    stream_finish(stream);
    channel_report_end(!target_lives, stopped_ns);
}

static bool run_driver(const struct driver *driver, struct recorder *recorder, struct error *error)
{
    void *state = xcalloc(1, driver->state_size);
    bool started = driver->start(state, recorder, error);
    if (started)
        record(driver, state, recorder);
    driver->close(state);
    free(state);
    return started || (driver->fallback && run_driver(driver->fallback, recorder, error));
}

int recorder_main(const char *own_path)
{
    helper_prepare("perfd-recorder");
    mapped_file_survive_truncation();
    struct error error;
    note_list notes = {0};
    Perfd__RecorderConfig *config = channel_read_config(&error);
    if (config && config->delete_own_binary)
        unlink(own_path);
    const struct driver *driver = config ? find_driver(config->driver, &error) : NULL;
    struct stream *stream = driver && confinement_begin(driver, config, &notes, &error)
                                ? stream_open(config, &notes, &error)
                                : NULL;
    struct recorder recorder = {config, stream, &notes, config ? config->sources : 0, .cut_ns = UINT64_MAX};
    if (stream && config->spec->ring_ns)
        recorder.trigger_monitor = trigger_monitor_new(config, stream);
    bool has_run = stream && run_driver(driver, &recorder, &error);
    if (!has_run)
        channel_report_error(&error);

    stream_close(stream);
    trigger_monitor_free(recorder.trigger_monitor);
    FREE_MESSAGES(&recorder.refusals);
    message_free(config);
    notes_free(&notes);
    return has_run ? EXIT_SUCCESS : EXIT_FAILURE;
}
