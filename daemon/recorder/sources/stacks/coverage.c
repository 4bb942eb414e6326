#include "daemon/recorder/sources/stacks/coverage.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"

enum {
    SILENT_PERIODS = 50,
    // A reading takes a system call for each thread and CPU. The pause after one is this many times as long.
    PAUSE_PER_READING = 1000,
};

static uint64_t cpu_ns_of(const pid_list *processes)
{
    uint64_t total = 0;
    clockid_t clock;
    VEC_EACH (pid, processes)
        total += clock_getcpuclockid(*pid, &clock) == 0 ? clock_ns(clock) : 0;
    return total;
}

void coverage_begin(struct coverage *coverage, const struct sampler *sampler)
{
    *coverage = (struct coverage){.sampler = sampler,
                                  .cpu_ns_at_start = cpu_ns_of(&sampler->target.processes),
                                  .read_ns = monotonic_ns(),
                                  .events = xcalloc(sampler->events.count, sizeof *coverage->events)};
}

void coverage_add_exit(const struct coverage *coverage, pid_t tid)
{
    const struct recorder *recorder = coverage->sampler->recorder;
    struct thread *thread = tasks_known_thread(pipeline_tasks(coverage->sampler->pipeline), tid);
    // The threads that a zygote's events report on may be another app's.
    if (thread && !recorder->config->spec->system_wide && !recorder->config->spec->app[0])
        stream_add_thread(recorder->stream, thread);
}

// A clock goes on counting through idle time, and through the half of the code that its name leaves out.
static bool is_comparable(const struct sampler *sampler, const struct event_type *type)
{
    return !event_is_clock(type) ||
           !(sampler->recorder->config->spec->system_wide || type->user_only || type->kernel_only);
}

static void state_differences(struct coverage *coverage)
{
    const struct sampler *sampler = coverage->sampler;
    if (coverage->is_abandoned)
        return;
    coverage->is_abandoned = sampler->follower->has_seen_others;
    uint64_t now = monotonic_ns();
    for (size_t event = 0; event < sampler->events.count; event++) {
        if (!is_comparable(sampler, &sampler->events.items[event].type))
            continue;
        int64_t difference =
            (int64_t)(attachments_count(sampler->attachments, event) - coverage->events[event].sampled);
        Perfd__Unsampled unsampled = PERFD__UNSAMPLED__INIT;
        unsampled.event = event;
        unsampled.shared = coverage->is_abandoned;
        unsampled.weight = unsampled.shared ? 0 : difference - coverage->events[event].stated;
        unsampled.first_ns = coverage->read_ns;
        unsampled.last_ns = now;
        stream_add_unsampled(sampler->recorder->stream, &unsampled);
        coverage->events[event].stated = difference;
    }
    coverage->read_ns = now;
}

void coverage_update(struct coverage *coverage)
{
    uint64_t now = monotonic_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (now < coverage->next_reading_ns)
        return;
    state_differences(coverage);
    coverage->next_reading_ns = now + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * PAUSE_PER_READING;
}

void coverage_judge_silence(const struct coverage *coverage, size_t index, uint64_t count, note_list *notes)
{
    const struct sampled_event *event = &coverage->sampler->events.items[index];
    if (count > 0 || strcmp(event->type.name, "cpu-cycles") != 0 || !event->frequency)
        return;
    uint64_t cpu_ns = cpu_ns_of(&coverage->sampler->target.processes);
    cpu_ns -= MIN(cpu_ns, coverage->cpu_ns_at_start);
    if (cpu_ns > SILENT_PERIODS * (NS_PER_SECOND / event->frequency))
        NOTE_PROBLEM(notes,
                     "the target ran for %" PRIu64 " ms, yet cpu-cycles counted nothing; try -e cpu-clock",
                     cpu_ns / NS_PER_MS);
}

void coverage_finish(struct coverage *coverage)
{
    const struct sampler *sampler = coverage->sampler;
    state_differences(coverage);
    for (size_t event = 0; event < sampler->events.count; event++)
        if (!coverage->events[event].sampled)
            coverage_judge_silence(coverage, event, attachments_count(sampler->attachments, event),
                                   sampler->recorder->notes);
}

void coverage_free(struct coverage *coverage)
{
    free(coverage->events);
}
