#include "client/model/profile.h"

#include <stdio.h>

#include "client/model/frames.h"
#include "client/model/trace_log.h"
#include "common/base/clock.h"
#include "common/base/text.h"

uint64_t event_period_ns(const struct profile_event *event)
{
    return event->frequency ? NS_PER_SECOND / event->frequency : event->period;
}

static void grow_columns(struct profile_samples *samples)
{
    samples->capacity = samples->capacity * 2 + 4096;
#define GROW(column) \
    (samples->column = xreallocarray(samples->column, samples->capacity, sizeof *samples->column))
    GROW(time_ns);
    GROW(weight);
    GROW(thread);
    GROW(thread_name);
    GROW(stack);
    GROW(cpu);
    GROW(event);
    GROW(ending);
#undef GROW
}

void profile_add_sample(struct profile *profile, const struct sample *sample)
{
    struct profile_samples *samples = &profile->samples;
    if (samples->count == samples->capacity)
        grow_columns(samples);
    samples_set(samples, samples->count++, sample);
}

uint64_t profile_losses_samples(const struct profile_losses *losses)
{
    uint64_t samples = 0;
    for (size_t kind = 0; kind < LOSS_KINDS_OF_SAMPLES; kind++)
        samples += losses->count[kind];
    return samples;
}

uint64_t profile_lost_samples(const struct profile *profile, uint32_t event)
{
    uint64_t samples = 0;
    VEC_EACH (losses, &profile->losses)
        if (losses->events & EVENT_BIT(event))
            samples += profile_losses_samples(losses);
    return samples;
}

// Waits are another measure, so they do not stand in for a thread that never ran.
static uint32_t first_sampled_event(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (profile->events.items[i].taken && !profile->events.items[i].off_cpu)
            return i;
    return 0;
}

bool profile_find_event(const struct profile *profile, const char *name, uint32_t *event, struct error *error)
{
    *event = first_sampled_event(profile);
    if (!name)
        return true;
    size_t near_matches = 0;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const char *candidate = profile->events.items[i].name;
        if (!text_starts_with(candidate, name))
            continue;
        char next = candidate[strlen(name)];
        if (next == '\0' || next == ':')
            *event = i;
        if (next == '\0')
            return true;
        near_matches += next == ':';
    }
    if (near_matches == 1)
        return true;

    char *names = profile_event_names(profile, ALL_EVENTS);
    error_set(error, ERROR_NOT_FOUND, "%s has no event called '%s'; it has %s", profile->name, name,
              *names ? names : "none");
    free(names);
    return false;
}

char *profile_event_names(const struct profile *profile, event_set events)
{
    char *text = xstrdup("");
    for (size_t i = 0; i < profile->events.count; i++)
        if (events & EVENT_BIT(i))
            text_append(&text, "%s%.255s", *text ? ", " : "", profile->events.items[i].name);
    return text;
}

char *profile_describe_stack(const struct profile *profile, uint32_t stack, size_t depth)
{
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    for (size_t i = 0; i < depth && stack != EMPTY_STACK; i++, stack = profile->stacks.items[stack].caller)
        fprintf(out, "%s%s", i ? " < " : "",
                profile->functions.items[profile_function_of(profile, stack)].name);
    fclose(out);
    return text;
}

char *profile_describe_device(const struct profile_origin *origin)
{
    char cpus[32] = "";
    if (origin->cpus)
        snprintf(cpus, sizeof cpus, "%u CPU%s", origin->cpus, origin->cpus == 1 ? "" : "s");
    // Every phone is called localhost.
    const char *host = *origin->model && strcmp(origin->host, "localhost") == 0 ? "" : origin->host;
    const char *const parts[] = {host, origin->model, origin->architecture, cpus, origin->kernel};
    char *text = xstrdup("");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (*parts[i])
            text_append(&text, "%s%s%s", *text ? ", " : "", i == COUNT_OF(parts) - 1 ? "kernel " : "",
                        parts[i]);
    return text;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    const struct profile_samples *samples = &profile->samples;
    void *columns[] = {samples->time_ns, samples->weight, samples->thread, samples->stack,
                       samples->cpu,     samples->event,  samples->ending, samples->thread_name};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        free(columns[i]);
    VEC_FREE(&profile->origin.labels);
    VEC_FREE(&profile->events);
    VEC_FREE(&profile->libraries);
    VEC_FREE(&profile->functions);
    VEC_FREE(&profile->stack_frames);
    VEC_FREE(&profile->stacks);
    VEC_FREE(&profile->thread_names);
    VEC_EACH (losses, &profile->losses)
        VEC_FREE(&losses->list);
    VEC_FREE(&profile->losses);
    VEC_FREE(&profile->unsampled);
    VEC_FREE(&profile->heap.blocks);
    VEC_FREE(&profile->notes);
    frame_set_free(profile->drawn_frames);
    timeline_free(&profile->timeline);
    if (profile->trace_log)
        trace_log_free(profile->trace_log);
    free(profile->trace_log);
    key_table_free(&profile->strings);
    free(profile);
}
