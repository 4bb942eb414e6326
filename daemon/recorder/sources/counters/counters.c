// A Spec's `counting`: counts events on a target, and gives the stream what they added at each reading.
//
// Counters are inherited, so new threads count from their birth. The kernel adds an inherited counter to its
// parent's, so for counts by thread each thread gets its own instead, when a look through /proc finds it.
#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "daemon/platform/linux/cpus.h"
#include "daemon/recorder/driver/task_scanner.h"
#include "daemon/recorder/sources/counters/counters.h"
#include "daemon/recorder/targets/target.h"

#define LOOK_INTERVAL_NS (25 * NS_PER_MS)
#define YOUNG_NS (2 * NS_PER_SECOND)
// Each chunk is synced to disk, so readings that come faster share one.
#define FLUSH_INTERVAL_NS (90 * NS_PER_MS)

enum {
    MAX_ATTEMPTS = 8
};

// A thread, or the whole system.
struct counted {
    pid_t pid, tid;
    uint64_t found_ns;
    char name[TASK_NAME_SIZE];
    VEC(struct counter_set *) sets; // one, or one for each CPU
};

struct counters {
    struct recorder *recorder;
    const Perfd__Counting *counting;
    char target_name[256];
    counted_event_list events;
    cpu_list cpus; // ANY_CPU alone, if they need not be told apart
    bool counts_cpus, running;
    struct task_scanner scanner;
    struct lifetime lifetime;
    VEC(struct counted) counted;
    struct map known_tids, known_pids;
    uint64_t started_ns, next_look_ns, next_reading_ns, next_flush_ns;
};

// ---- Opening ----

static bool explain(const struct counters *counters, const struct counted_event *failed, struct error *error)
{
    if (errno == EINVAL && !failed->leads)
        return FAIL(
            error, ERROR_UNSUPPORTED,
            "%s cannot join its group: the processor has too few counters for it, or its events are of "
            "different processors; make the group smaller",
            failed->type.name);
    perf_event_explain_count(error, failed->type.name, counters->target_name);
    return false;
}

// Returns false if the thread has gone.
static bool refresh_name(struct counted *counted)
{
    struct proc_stat stat;
    bool lives = proc_read_stat(counted->pid, counted->tid, &stat);
    if (lives)
        memcpy(counted->name, stat.name, sizeof counted->name);
    return lives;
}

// A thread has its creator's name until it execs or names itself, and may be gone by the next reading.
static void refresh_young_names(struct counters *counters, uint64_t now)
{
    VEC_EACH (counted, &counters->counted)
        if (counters->counting->per_thread && now < counted->found_ns + YOUNG_NS &&
            (counted->found_ns > counters->started_ns || counters->recorder->config->spec->command[0]))
            refresh_name(counted);
}

// A thread that has gone, and a CPU that is offline, have nothing to count.
static bool count_thread(struct counters *counters, struct counter_site site, struct error *error)
{
    VEC_PUSH(&counters->counted,
             (struct counted){.pid = site.pid, .tid = site.tid, .found_ns = monotonic_ns()});
    map_put(&counters->known_tids, site.tid, true);
    struct counted *counted = &counters->counted.items[counters->counted.count - 1];
    VEC_EACH (cpu, &counters->cpus) {
        const struct counted_event *failed;
        site.cpu = *cpu;
        struct counter_set *set = counter_set_open(&counters->events, site, &failed);
        if (!set && errno != ESRCH && errno != ENODEV)
            return explain(counters, failed, error);
        if (set)
            VEC_PUSH(&counted->sets, set);
        if (set && counters->running)
            counter_set_run(set, true);
    }
    refresh_name(counted);
    return true;
}

static void list_threads(const struct scanned_task *target, pid_list *tids)
{
    if (target->whole_process)
        proc_list_threads(target->pid, tids);
    else
        VEC_PUSH(tids, target->tid);
}

static bool count_new_threads(struct counters *counters, const struct scanned_task *target,
                              struct error *error)
{
    bool opened = true;
    pid_list tids = {0};
    list_threads(target, &tids);
    struct counter_site site = {
        .pid = target->pid,
        .inherited = target->whole_process && !counters->counting->per_thread,
        .from_exec = !counters->running && counters->recorder->config->spec->command[0],
    };
    for (size_t i = 0; opened && i < tids.count; i++)
        if (!map_get(&counters->known_tids, site.tid = tids.items[i]))
            opened = count_thread(counters, site, error);
    VEC_FREE(&tids);
    return opened;
}

static bool has_new_threads(const struct counters *counters, const struct scanned_task *target)
{
    bool found = false;
    pid_list tids = {0};
    list_threads(target, &tids);
    VEC_EACH (tid, &tids)
        found |= !map_get(&counters->known_tids, *tid);
    VEC_FREE(&tids);
    return found;
}

static void close_counted(struct counters *counters, struct counted *counted)
{
    map_remove(&counters->known_tids, counted->tid);
    VEC_EACH (set, &counted->sets)
        counter_set_close(*set);
    VEC_FREE(&counted->sets);
}

// A thread that begins meanwhile may or may not have inherited counters, and opening its own could count it
// twice. So the process is opened afresh.
static bool count_inheriting(struct counters *counters, const struct scanned_task *target,
                             struct error *error)
{
    size_t before = counters->counted.count;
    for (int attempt = 1; count_new_threads(counters, target, error); attempt++) {
        if (!has_new_threads(counters, target))
            return true;
        if (attempt == MAX_ATTEMPTS) {
            NOTE(counters->recorder->notes,
                 "process %d kept creating threads while its counters were opened, so some may be missed",
                 target->pid);
            return true;
        }
        while (counters->counted.count > before)
            close_counted(counters, &counters->counted.items[--counters->counted.count]);
    }
    return false;
}

// A process that began during the session has inherited its counters, unless the zygote made it.
static bool needs_own_counters(struct counters *counters, const struct scanned_task *target)
{
    // Its pid may be used again.
    if (target->has_ended)
        map_remove(&counters->known_pids, target->tid);
    if (target->has_ended || map_get(&counters->known_pids, target->tid))
        return false;
    map_put(&counters->known_pids, target->tid, true);
    struct proc_stat stat;
    return !target->counts_from_zero ||
           (counters->scanner.app.package && proc_read_stat(target->pid, target->pid, &stat) &&
            !map_get(&counters->known_pids, stat.parent));
}

static bool count_new_tasks(struct counters *counters, struct error *error)
{
    if (counters->counts_cpus)
        return counters->running ||
               count_thread(counters, (struct counter_site){.pid = ALL_PROCESSES, .tid = ALL_PROCESSES},
                            error);
    size_t before = counters->counted.count;
    VEC_EACH (target, &counters->scanner.targets)
        if (counters->counting->per_thread
                ? !count_new_threads(counters, target, error)
                : needs_own_counters(counters, target) && !count_inheriting(counters, target, error))
            return false;
    if (counters->running && counters->counted.count > before)
        NOTE(counters->recorder->notes,
             "%s that began during the count were found by looking every %d ms, so their first moments are "
             "missed, and so are any that ended sooner",
             counters->counting->per_thread ? "threads" : "processes", (int)(LOOK_INTERVAL_NS / NS_PER_MS));
    return true;
}

// Returns whether the CPU was not being counted, and now is.
static bool revive_cpu(struct counters *counters, struct counted *system, int cpu)
{
    VEC_EACH (set, &system->sets)
        if ((*set)->site.cpu == cpu)
            return counter_set_revive(*set);
    const struct counted_event *failed;
    struct counter_set *set = counter_set_open(
        &counters->events, (struct counter_site){.pid = ALL_PROCESSES, .tid = ALL_PROCESSES, .cpu = cpu},
        &failed);
    if (!set)
        return false;
    VEC_PUSH(&system->sets, set);
    counter_set_run(set, true);
    return true;
}

static void revive_cpus(struct counters *counters)
{
    VEC_EACH (cpu, &counters->cpus)
        if (counters->counts_cpus && revive_cpu(counters, counters->counted.items, *cpu))
            NOTE_PROBLEM(counters->recorder->notes,
                         "CPU %d came online during the count, and up to a second on it was missed each time",
                         *cpu);
}

// ---- Reading ----

static void read_counted(const struct counters *counters, struct counted *counted, uint64_t now)
{
    bool by_thread = counters->counting->per_thread;
    VEC_EACH (set, &counted->sets) {
        const struct counter_value *value = counter_set_read(*set);
        for (size_t event = 0; event < counters->events.count; event++, value++)
            if (value->count || value->enabled_ns)
                stream_add_trace(
                    counters->recorder->stream,
                    &(struct trace_event){now, TRACE_KIND(COUNT),
                                          counters->counting->per_core ? (*set)->site.cpu : TRACE_NO_CPU,
                                          by_thread ? counted->tid : 0,
                                          .count = {.event = event,
                                                    .count = value->count,
                                                    .enabled_ns = value->enabled_ns,
                                                    .running_ns = value->running_ns,
                                                    .pid = by_thread ? counted->pid : 0},
                                          .name = by_thread ? counted->name : NULL});
    }
}

static void take_reading(struct counters *counters, bool target_has_exited)
{
    uint64_t now = monotonic_ns();
    size_t kept = 0;
    VEC_EACH (counted, &counters->counted) {
        bool lives = !counters->counting->per_thread || refresh_name(counted);
        read_counted(counters, counted, now);
        if (lives)
            counters->counted.items[kept++] = *counted;
        else
            close_counted(counters, counted);
    }
    counters->counted.count = kept;

    const struct lifetime *lifetime = &counters->lifetime;
    lifetime_update(&counters->lifetime);
    uint64_t from_ns = lifetime->exec_ns         ? lifetime->exec_ns
                       : lifetime->buffers.count ? now
                                                 : counters->started_ns;
    uint64_t to_ns = target_has_exited && lifetime->last_exit_ns ? lifetime->last_exit_ns : now;
    stream_add_trace(counters->recorder->stream,
                     &(struct trace_event){now, TRACE_KIND(READING), TRACE_NO_CPU,
                                           .reading.elapsed_ns = to_ns - MIN(from_ns, to_ns)});
}

static void run_all(struct counters *counters, bool run)
{
    counters->running = run;
    VEC_EACH (counted, &counters->counted)
        VEC_EACH (set, &counted->sets)
            counter_set_run(*set, run);
}

// ---- The driver ----

static void describe_events(void *state)
{
    const struct counters *counters = state;
    VEC_EACH (event, &counters->events)
        stream_add_trace(counters->recorder->stream,
                         &(struct trace_event){monotonic_ns(), TRACE_KIND(COUNTED_EVENT), TRACE_NO_CPU,
                                               .counted_event = {.number = event - counters->events.items,
                                                                 .group = event->group,
                                                                 .unavailable = event->unavailable},
                                               .name = event->type.name, .unit = event->type.unit});
}

// A thread's set for one CPU has a descriptor more, for its presence there.
static size_t descriptors_per_thread(const struct counters *counters)
{
    size_t per_set = counters->counting->per_core;
    VEC_EACH (event, &counters->events)
        per_set += !event->unavailable;
    return per_set * counters->cpus.count;
}

static bool prepare_for_target(struct counters *counters, struct error *error)
{
    const Perfd__Spec *spec = counters->recorder->config->spec;
    note_list *notes = counters->recorder->notes;
    struct target target = {0};
    bool resolved = target_resolve(&target, spec, notes, error);
    target_describe(&target, spec, counters->target_name, sizeof counters->target_name);
    bool prepared = resolved &&
                    counted_events_prepare(&counters->events, spec, counters->target_name, notes, error) &&
                    target_check_descriptors(&target, spec, descriptors_per_thread(counters), 0, error);
    target_free(&target);
    return prepared;
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct counters *counters = state;
    const Perfd__Spec *spec = recorder->config->spec;
    const Perfd__Counting *counting = spec->counting;
    *counters =
        (struct counters){recorder, counting, .counts_cpus = spec->system_wide && !counting->per_thread};
    if (counters->counts_cpus || counting->per_core)
        counters->cpus = cpus_present();
    else
        VEC_PUSH(&counters->cpus, ANY_CPU);

    stream_begin(recorder->stream);
    if (!prepare_for_target(counters, error) ||
        (!counters->counts_cpus && !task_scanner_open(&counters->scanner, recorder, error)) ||
        !count_new_tasks(counters, error) ||
        (spec->command[0] && !lifetime_watch(&counters->lifetime, spec->pids[0], recorder->notes, error)))
        return false;
    describe_events(counters);
    run_all(counters, true);
    counters->started_ns = monotonic_ns();
    counters->next_reading_ns =
        counting->interval_ns ? counters->started_ns + counting->interval_ns : UINT64_MAX;
    counters->next_look_ns = counters->counts_cpus ? UINT64_MAX : 0;
    return true;
}

static void close_counters(void *state)
{
    struct counters *counters = state;
    VEC_EACH (counted, &counters->counted)
        close_counted(counters, counted);
    VEC_FREE(&counters->counted);
    VEC_FREE(&counters->events);
    VEC_FREE(&counters->cpus);
    map_free(&counters->known_tids);
    map_free(&counters->known_pids);
    task_scanner_close(&counters->scanner);
    lifetime_close(&counters->lifetime);
}

static uint64_t prepare_wait(void *state, poll_list *waits)
{
    (void)waits;
    const struct counters *counters = state;
    return MIN(counters->next_look_ns, counters->next_reading_ns);
}

static bool work(void *state)
{
    struct counters *counters = state;
    uint64_t now = monotonic_ns(), interval_ns = counters->counting->interval_ns;
    if (now >= counters->next_look_ns) {
        counters->next_look_ns = now + LOOK_INTERVAL_NS;
        lifetime_update(&counters->lifetime);
        if (!task_scanner_scan(&counters->scanner))
            return false;
        struct error error;
        if (!count_new_tasks(counters, &error))
            NOTE_PROBLEM(counters->recorder->notes, "a new thread is left out: %s", error.message);
        refresh_young_names(counters, now);
    }
    if (now < counters->next_reading_ns)
        return true;
    take_reading(counters, false);
    counters->next_reading_ns += ((now - counters->next_reading_ns) / interval_ns + 1) * interval_ns;
    if (now >= counters->next_flush_ns) {
        counters->next_flush_ns = now + FLUSH_INTERVAL_NS;
        stream_flush(counters->recorder->stream);
    }
    return true;
}

// Without intervals there is a reading for each chunk, so that a crash loses little.
static void settle(void *state)
{
    struct counters *counters = state;
    revive_cpus(counters);
    if (!counters->counting->interval_ns)
        take_reading(counters, false);
}

static bool is_waiting(void *state)
{
    const struct counters *counters = state;
    return counters->scanner.app.package && !counters->scanner.has_found;
}

static bool stop(void *state)
{
    struct counters *counters = state;
    revive_cpus(counters);
    run_all(counters, false);
    bool target_lives = counters->counts_cpus || task_scanner_scan(&counters->scanner);
    take_reading(counters, !target_lives);
    return target_lives;
}

const struct driver counters_driver = {
    sizeof(struct counters),    start, prepare_wait, work, stop, close_counters, is_waiting, settle,
    .restate = describe_events,
};
