#include "client/load/assembly/cpus.h"

#include "common/base/clock.h"

// The kernel traces one change of a cluster once for each of its CPUs.
#define SAME_CHANGE_NS NS_PER_MS

struct timeline_cpu *cpus_get(struct timeline *timeline, uint32_t number)
{
    for (uint32_t next = timeline->cpus.count; next <= number; next++)
        VEC_PUSH(&timeline->cpus, (struct timeline_cpu){.cluster = next});
    return &timeline->cpus.items[number];
}

static uint32_t khz_of(int64_t value)
{
    return (uint64_t)value <= UINT32_MAX ? value : 0;
}

// Returns whether the value is new.
static bool set_value(series *points, uint64_t time_ns, int64_t value)
{
    if (points->count && points->items[points->count - 1].time_ns == time_ns)
        points->count--;
    if (value == (points->count ? points->items[points->count - 1].value : 0))
        return false;
    VEC_PUSH(points, (struct point){time_ns, value});
    return true;
}

static bool accept_event(struct cpu_tracker *tracker, uint32_t cpu, const struct trace_event *event,
                         bool polled)
{
    VEC_EXTEND_TO(&tracker->feeds, cpu);
    struct cpu_feeds *feeds = &tracker->feeds.items[cpu];
    struct cpu_feed *feed = event->kind == TRACE_KIND(FREQUENCY) ? &feeds->frequency : &feeds->limits;
    feed->polled |= polled;
    if (polled)
        return !feed->traced;
    if (event->time_ns < tracker->gap_end_ns)
        return feed->polled;
    if (!feeds->frequency.traced && !feeds->limits.traced)
        VEC_PUSH(&tracker->traced_cpus, cpu);
    feed->traced = true;
    return true;
}

// Without polling, a value is unknown from a gap until the tracepoint next speaks.
static void take_gap(struct cpu_tracker *tracker, struct timeline *timeline, const struct trace_event *event)
{
    VEC_EACH (number, &tracker->traced_cpus) {
        struct cpu_feeds *feeds = &tracker->feeds.items[*number];
        struct timeline_cpu *cpu = cpus_get(timeline, *number);
        cpu->polled |= feeds->frequency.polled;
        if (!feeds->frequency.polled)
            set_value(&cpu->frequency, event->time_ns, 0);
        if (!feeds->limits.polled) {
            set_value(&cpu->lower_limit, event->time_ns, 0);
            set_value(&cpu->upper_limit, event->time_ns, 0);
        }
        feeds->frequency.traced = feeds->limits.traced = false;
    }
    VEC_EACH (number, &tracker->idling_cpus)
        set_value(&cpus_get(timeline, *number)->idleness, event->time_ns, CPU_IDLENESS_UNKNOWN);
    tracker->traced_cpus.count = tracker->idling_cpus.count = 0;
    tracker->gap_end_ns = MAX(tracker->gap_end_ns, event->time_ns + event->gap.length_ns);
}

static void describe(struct cpu_tracker *tracker, struct timeline_cpu *cpu, const struct trace_event *event)
{
    tracker->clusters_stated = true;
    cpu->cluster = MIN((uint64_t)event->cpu_facts.cluster, (uint64_t)event->cpu_facts.cpu);
    cpu->lowest_khz = khz_of(event->cpu_facts.lowest_khz);
    cpu->highest_khz = khz_of(event->cpu_facts.highest_khz);
    if (khz_of(event->cpu_facts.step_khz))
        VEC_PUSH(&cpu->steps_khz, khz_of(event->cpu_facts.step_khz));
}

static void take_idle(struct cpu_tracker *tracker, struct timeline_cpu *cpu, const struct trace_event *event)
{
    series *points = &cpu->idleness;
    if (event->time_ns < tracker->gap_end_ns)
        return;
    if (!points->count || points->items[points->count - 1].value == CPU_IDLENESS_UNKNOWN)
        VEC_PUSH(&tracker->idling_cpus, event->idle.cpu);
    // The kernel prints an exit unsigned.
    int32_t state = (int32_t)event->idle.state;
    set_value(points, event->time_ns, state < 0 ? CPU_AWAKE : CPU_IDLE + (int64_t)state);
}

void cpus_take(struct cpu_tracker *tracker, struct timeline *timeline, const struct trace_event *event)
{
    if (trace_is_gap_in(event, SOURCE_CPUFREQ)) {
        take_gap(tracker, timeline, event);
    } else if (event->kind == TRACE_KIND(CPU) && (uint64_t)event->cpu_facts.cpu < TIMELINE_MAX_CPUS) {
        describe(tracker, cpus_get(timeline, event->cpu_facts.cpu), event);
    } else if (event->kind == TRACE_KIND(IDLE) && (uint64_t)event->idle.cpu < TIMELINE_MAX_CPUS) {
        take_idle(tracker, cpus_get(timeline, event->idle.cpu), event);
    } else if (event->kind == TRACE_KIND(FREQUENCY) && (uint64_t)event->frequency.cpu < TIMELINE_MAX_CPUS) {
        struct timeline_cpu *cpu = cpus_get(timeline, event->frequency.cpu);
        cpu->frequency_events += !event->frequency.polled;
        if (accept_event(tracker, event->frequency.cpu, event, event->frequency.polled) &&
            set_value(&cpu->frequency, event->time_ns, khz_of(event->frequency.khz)))
            cpu->polled |= event->frequency.polled && cpu->frequency.count > 1;
    } else if (event->kind == TRACE_KIND(FREQUENCY_LIMITS) &&
               (uint64_t)event->limits.cpu < TIMELINE_MAX_CPUS) {
        struct timeline_cpu *cpu = cpus_get(timeline, event->limits.cpu);
        if (!accept_event(tracker, event->limits.cpu, event, event->limits.polled))
            return;
        set_value(&cpu->lower_limit, event->time_ns, khz_of(event->limits.lowest_khz));
        set_value(&cpu->upper_limit, event->time_ns, khz_of(event->limits.highest_khz));
    }
}

// Either may lack the first or the last change, which the trace's ends can split.
static bool change_together(const series *a, const series *b)
{
    size_t i = 0, j = 0, shared = 0;
    while (i < a->count && j < b->count) {
        const struct point *x = &a->items[i], *y = &b->items[j];
        bool same = x->value == y->value &&
                    MAX(x->time_ns, y->time_ns) - MIN(x->time_ns, y->time_ns) < SAME_CHANGE_NS;
        shared += same;
        i += same || x->time_ns <= y->time_ns;
        j += same || x->time_ns > y->time_ns;
    }
    return shared > 1 && shared + 1 >= MAX(a->count, b->count);
}

static void copy_if_empty(series *points, const series *from)
{
    if (!points->count && from->count)
        *points = (series){xmemdup(from->items, from->count * sizeof *from->items), from->count, from->count};
}

static void copy_missing(struct timeline_cpu *cpu, const struct timeline_cpu *from)
{
    cpu->polled |= !cpu->frequency.count && from->polled;
    copy_if_empty(&cpu->frequency, &from->frequency);
    copy_if_empty(&cpu->lower_limit, &from->lower_limit);
    copy_if_empty(&cpu->upper_limit, &from->upper_limit);
}

void cpus_finish(struct cpu_tracker *tracker, struct timeline *timeline)
{
    struct timeline_cpu *cpus = timeline->cpus.items;
    for (size_t i = 0; i < timeline->cpus.count; i++) {
        cpus[i].polled |= cpus[i].frequency.count && !cpus[i].frequency_events;
        if (i && !tracker->clusters_stated && change_together(&cpus[i - 1].frequency, &cpus[i].frequency))
            cpus[i].cluster = cpus[i - 1].cluster;
        cpus[i].cluster = cpus[cpus[i].cluster].cluster;
        copy_missing(&cpus[cpus[i].cluster], &cpus[i]);
    }
    VEC_EACH (cpu, &timeline->cpus)
        copy_missing(cpu, &cpus[cpu->cluster]);
    VEC_FREE(&tracker->feeds);
    VEC_FREE(&tracker->traced_cpus);
    VEC_FREE(&tracker->idling_cpus);
}
