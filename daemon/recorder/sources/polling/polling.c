// The recorder of what has no events and must be read again and again: frequencies, temperatures, resources,
// and who the targets are.
#include "daemon/recorder/sources/polling/polling.h"
#include "common/base/clock.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/linux/thermal.h"

// A round that costs much, as over a thousand threads, comes less often: each takes at most this share of a
// core.
#define MAX_SHARE_INVERSE 300

enum round_kind {
    ROUND_FREQUENCIES,
    ROUND_TEMPERATURES,
    ROUND_PROCESSES,
    ROUND_THREADS,
    ROUND_COUNT
};

struct round {
    uint64_t interval_ns; // 0 if it is not wanted
    uint64_t due_ns;
};

struct polling {
    struct recorder *recorder;
    struct round rounds[ROUND_COUNT];
    struct frequencies frequencies;
    thermal_zone_list zones;
    struct task_scanner scanner;
    struct oom_kills oom_kills;
    bool infers_kills, target_lives;
};

static void poll_temperatures(thermal_zone_list *zones, struct stream *stream, bool restate)
{
    VEC_EACH (zone, zones) {
        int64_t last = zone->millicelsius;
        if (thermal_read_zone(zone) && (restate || zone->millicelsius != last))
            stream_add_trace(stream, &(struct trace_event){
                                         monotonic_ns(), TRACE_KIND(TEMPERATURE), TRACE_NO_CPU,
                                         .temperature.millicelsius = zone->millicelsius, .name = zone->name});
    }
}

static void tell_triggers(const struct recorder *recorder, struct scanned_task *target)
{
    struct trigger_monitor *monitor = recorder->trigger_monitor;
    // A new segment forgets the process's name, which can then no longer be read.
    const char *name = target->process_name && *target->process_name ? target->process_name : target->name;
    if (target->held_bytes && recorder->has_started)
        trigger_monitor_notice_memory(monitor, target->pid, name, target->held_bytes,
                                      &target->memory_rules_met);
    if (target->has_ended && target->is_main)
        trigger_monitor_notice_death(monitor, target->tid, name);
}

static void poll_processes(struct polling *polling)
{
    struct recorder *recorder = polling->recorder;
    // A zombie's last counts can still be read, so they come before the look that forgets it.
    bool reads_resources = recorder->sources & SOURCE_BIT(SOURCE_RESOURCES);
    if (reads_resources)
        resources_read_processes(&polling->scanner, recorder->notes);
    polling->target_lives = task_scanner_scan(&polling->scanner) || !recorder->config->ends_with_target;
    if (polling->infers_kills)
        oom_kills_infer(&polling->oom_kills, &polling->scanner);
    VEC_EACH (target, &polling->scanner.targets)
        if (recorder->trigger_monitor)
            tell_triggers(recorder, target);
    if (reads_resources)
        resources_follow_scan(&polling->scanner, recorder->notes);
}

static void do_round(struct polling *polling, enum round_kind kind, bool restate)
{
    struct recorder *recorder = polling->recorder;
    if (kind == ROUND_FREQUENCIES) {
        frequencies_poll(&polling->frequencies, recorder->stream, restate);
    } else if (kind == ROUND_TEMPERATURES) {
        poll_temperatures(&polling->zones, recorder->stream, restate);
    } else if (kind == ROUND_PROCESSES) {
        poll_processes(polling);
    } else {
        task_scanner_list_threads(&polling->scanner);
        resources_read_threads(&polling->scanner);
    }
}

static void do_rounds(struct polling *polling, uint64_t due_by_ns, bool restate)
{
    for (enum round_kind kind = 0; kind < ROUND_COUNT; kind++) {
        struct round *round = &polling->rounds[kind];
        if (!round->interval_ns || round->due_ns > due_by_ns)
            continue;
        uint64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        do_round(polling, kind, restate);
        spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - spent_ns;
        round->due_ns = monotonic_ns() +
                        MIN(MAX(round->interval_ns, spent_ns * MAX_SHARE_INVERSE), 10 * round->interval_ns);
    }
}

static void close_polling(void *state)
{
    struct polling *polling = state;
    frequencies_close(&polling->frequencies);
    thermal_close_zones(&polling->zones);
    task_scanner_close(&polling->scanner);
}

static bool open_cpufreq(struct polling *polling, struct error *error)
{
    struct recorder *recorder = polling->recorder;
    if (!(recorder->sources & SOURCE_BIT(SOURCE_CPUFREQ)))
        return true;
    if (!frequencies_open(&polling->frequencies, error))
        return recorder_leave_out(recorder, SOURCE_BIT(SOURCE_CPUFREQ), error);
    // Some drivers never fire the tracepoint, so polling goes on beside it.
    polling->rounds[ROUND_FREQUENCIES].interval_ns =
        (recorder->config->frequency_is_traced ? 250 : 50) * NS_PER_MS;
    polling->zones = thermal_open_zones();
    polling->rounds[ROUND_TEMPERATURES].interval_ns = polling->zones.count ? NS_PER_SECOND : 0;
    return true;
}

static bool open_task_scanner(struct polling *polling, struct error *error)
{
    const struct recorder *recorder = polling->recorder;
    bool reads_resources = recorder->sources & SOURCE_BIT(SOURCE_RESOURCES);
    // Android's kills are nearly all lmkd's, which the count lacks, and not every domain may read it.
    polling->infers_kills = reads_resources && !recorder->config->kills_are_traced && !android_is_present();
    if (!reads_resources && !recorder->config->names_targets && !recorder->config->ends_with_target)
        return true;
    polling->rounds[ROUND_PROCESSES].interval_ns = 100 * NS_PER_MS;
    polling->rounds[ROUND_THREADS].interval_ns = reads_resources ? 250 * NS_PER_MS : 0;
    return task_scanner_open(&polling->scanner, recorder, error);
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct polling *polling = state;
    polling->recorder = recorder;
    polling->target_lives = true;
    stream_begin(recorder->stream);
    if (!open_cpufreq(polling, error) || !open_task_scanner(polling, error))
        return false;
    do_rounds(polling, UINT64_MAX, true);
    return true;
}

static uint64_t prepare_wait(void *state, poll_list *waits)
{
    (void)waits;
    const struct polling *polling = state;
    uint64_t wake_ns = UINT64_MAX;
    for (size_t i = 0; i < ROUND_COUNT; i++)
        if (polling->rounds[i].interval_ns)
            wake_ns = MIN(wake_ns, polling->rounds[i].due_ns);
    return wake_ns;
}

static bool work(void *state)
{
    struct polling *polling = state;
    do_rounds(polling, monotonic_ns(), false);
    return polling->target_lives;
}

static bool stop(void *state)
{
    struct polling *polling = state;
    do_rounds(polling, UINT64_MAX, false);
    return polling->target_lives;
}

// With other recorders on the app, they are the first to know.
static bool is_waiting(void *state)
{
    const struct polling *polling = state;
    return polling->recorder->config->ends_with_target && task_scanner_may_return(&polling->scanner) &&
           !polling->scanner.has_found;
}

static void restate(void *state)
{
    struct polling *polling = state;
    if (polling->scanner.spec)
        task_scanner_restate(&polling->scanner);
    do_rounds(polling, UINT64_MAX, true);
}

const struct driver polling_driver = {
    sizeof(struct polling), start, prepare_wait, work, stop, close_polling, .is_waiting = is_waiting,
    .restate = restate};
