#include "daemon/recorder/sources/stacks/coverage.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"

enum {
    // Every thread leaves part of a period unsampled on every CPU, so a shortfall this small means nothing.
    SLACK_PERIODS = 50,
    NOTE_PERCENT = 3,
    PROBLEM_PERCENT = 15,
};

static uint64_t cpu_ns_of(const pid_list *processes)
{
    uint64_t total = 0;
    clockid_t clock;
    VEC_EACH (pid, processes)
        total += clock_getcpuclockid(*pid, &clock) == 0 ? clock_ns(clock) : 0;
    return total;
}

void coverage_begin(struct coverage *coverage, const event_list *events, const pid_list *processes,
                    bool system_wide)
{
    *coverage = (struct coverage){.events = events,
                                  .processes = processes,
                                  .system_wide = system_wide,
                                  .cpu_ns_at_start = cpu_ns_of(processes),
                                  .seen = xcalloc(events->count, sizeof *coverage->seen)};
}

// Some phones' counters open, and then count nothing.
static void judge_silence(const struct coverage *coverage, const struct sampled_event *event,
                          note_list *notes)
{
    uint64_t cpu_ns = cpu_ns_of(coverage->processes);
    cpu_ns -= MIN(cpu_ns, coverage->cpu_ns_at_start);
    if (strcmp(event->type.name, "cpu-cycles") == 0 && event->attributes.freq &&
        cpu_ns > SLACK_PERIODS * (NS_PER_SECOND / event->attributes.sample_freq))
        NOTE_PROBLEM(notes,
                     "the target ran for %" PRIu64 " ms, yet cpu-cycles counted nothing; try -e cpu-clock",
                     cpu_ns / NS_PER_MS);
}

// What one sample stands for, or 0 if that cannot be told.
static uint64_t usual_period(const struct sampled_event *event, uint64_t samples, uint64_t weight)
{
    if (samples > 0)
        return weight / samples;
    if (!event->attributes.freq)
        return event->attributes.sample_period;
    return event_is_clock(&event->type) ? NS_PER_SECOND / event->attributes.sample_freq : 0;
}

void coverage_judge(const struct coverage *coverage, size_t index, uint64_t count, note_list *notes)
{
    const struct sampled_event *event = &coverage->events->items[index];
    uint64_t weight = coverage->seen[index].weight,
             period = usual_period(event, coverage->seen[index].samples, weight);
    if (count == 0)
        judge_silence(coverage, event, notes);
    // A clock goes on counting through idle time, and through the half of the code that is left out.
    bool comparable =
        !event_is_clock(&event->type) ||
        !(coverage->system_wide || event->attributes.exclude_kernel || event->attributes.exclude_user);
    if (!comparable || period == 0 || count <= weight ||
        (count - weight) / period < coverage->lost + SLACK_PERIODS)
        return;

    double percent = 100 * (double)(count - weight - coverage->lost * period) / (double)count;
    if (percent >= NOTE_PERCENT)
        notes_add(notes, percent >= PROBLEM_PERCENT,
                  "%.0f%% of the target's %s is in no sample, by the kernel's own count: a thread that ends "
                  "within one period is never sampled (raise -F, or use -a), and a timer skips turns if it "
                  "is too fast or the machine is virtual and busy",
                  percent, event->type.name);
}

void coverage_free(struct coverage *coverage)
{
    free(coverage->seen);
}
