#include "client/analysis/residency.h"

#include "client/model/lookup.h"
#include "client/model/time_view.h"

static int compare_states(const void *left, const void *right)
{
    return COMPARE(((const struct frequency_time *)left)->khz, ((const struct frequency_time *)right)->khz);
}

// Sorts the states, adds up those of one frequency, and takes the average.
static void settle(struct residency *residency)
{
    VEC_SORT(&residency->states, compare_states);
    struct frequency_time *states = residency->states.items;
    size_t count = 0;
    residency->average_khz = 0;
    VEC_EACH (state, &residency->states) {
        residency->average_khz += state->khz * ((double)state->ns / (double)residency->known_ns);
        if (count && states[count - 1].khz == state->khz)
            states[count - 1].ns += state->ns;
        else
            states[count++] = *state;
    }
    residency->states.count = count;
}

static void add_time(void *context, int64_t khz, uint64_t ns)
{
    struct residency *residency = context;
    if (!khz || !ns) {
        residency->unknown_ns += ns;
        return;
    }
    // The list stays near the number of distinct frequencies, however many stretches there are.
    if (residency->states.count == residency->states.capacity) {
        settle(residency);
        VEC_RESERVE(&residency->states, residency->states.count);
    }
    residency->known_ns += ns;
    VEC_PUSH(&residency->states, (struct frequency_time){khz, ns});
}

struct residency residency_of_cpu(const struct profile *profile, uint32_t cpu)
{
    const struct timeline *timeline = &profile->timeline;
    struct residency residency = {0};
    series_walk(&timeline->cpus.items[cpu].frequency, timeline->from_ns,
                MIN(timeline->to_ns, profile->end_ns), add_time, &residency);
    settle(&residency);
    return residency;
}

static struct residency *on_cpu(struct placement *placement, uint32_t cpu)
{
    VEC_EXTEND_TO(&placement->cpus, cpu);
    return &placement->cpus.items[cpu];
}

static void place_runs(const struct timeline *timeline, struct placement *placement)
{
    for (uint32_t number = 0; number < timeline->cpus.count; number++) {
        const struct timeline_cpu *cpu = &timeline->cpus.items[number];
        SPAN_EACH (run, &cpu->runs, timeline->from_ns)
            if (timeline->tasks.items[run->task].selected)
                series_walk(&cpu->frequency, MAX(run->start_ns, timeline->from_ns),
                            MIN(run->end_ns, timeline->to_ns), add_time, on_cpu(placement, number));
    }
}

static void place_samples(const struct profile *profile, struct placement *placement)
{
    const struct profile_samples *samples = &profile->samples;
    const struct timeline *timeline = &profile->timeline;
    uint32_t event;
    if (!time_view_cpu_event(profile, &event))
        return;
    for (size_t row = 0; row < samples->count; row++) {
        uint32_t cpu = samples->cpu[row];
        if (samples->event[row] != event || cpu >= TIMELINE_MAX_CPUS)
            continue;
        const series *khz = cpu < timeline->cpus.count ? &timeline->cpus.items[cpu].frequency : &(series){0};
        add_time(on_cpu(placement, cpu), series_at(khz, samples->time_ns[row]),
                 time_view_sample_ns(profile, row));
    }
    placement->from_samples = placement->cpus.count > 0;
}

struct placement placement_find(const struct profile *profile)
{
    struct placement placement = {0};
    place_runs(&profile->timeline, &placement);
    if (!placement.cpus.count)
        place_samples(profile, &placement);
    VEC_EACH (cpu, &placement.cpus) {
        settle(cpu);
        placement.all.unknown_ns += cpu->unknown_ns;
        VEC_EACH (state, &cpu->states)
            add_time(&placement.all, state->khz, state->ns);
    }
    settle(&placement.all);
    return placement;
}

void placement_free(struct placement *placement)
{
    VEC_EACH (cpu, &placement->cpus)
        VEC_FREE(&cpu->states);
    VEC_FREE(&placement->cpus);
    VEC_FREE(&placement->all.states);
}
