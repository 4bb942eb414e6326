#include "client/formats/perfetto/perfetto_samples.h"

#include "client/text/layout.h"
#include "common/base/text.h"

// So that sums cannot overflow.
#define MAX_WEIGHT (UINT64_C(1) << 40)

struct held_sample {
    uint64_t time_ns, count;
    uint32_t sampler, cpu, pid, tid;
    uint32_t stack; // NO_STACK if it only tells the count
    enum stack_ending ending;
};

// One data source, which has a counter on each CPU.
struct sampler {
    uint32_t event;
    uint64_t frequency, period;
    bool has_all_samples; // even those of other processes, so that counts can be subtracted
    bool has_lost_counts;
    struct profile_losses losses;
};

struct thread_birth {
    uint32_t tid;
    uint64_t time_ns;
};

// NULL if there are too many events.
static struct sampler *sampler_of(struct perfetto_samples *samples, const struct perfetto_sample *sample)
{
    const struct perfetto_timebase *timebase = sample->timebase;
    char name[sizeof timebase->name];
    uint32_t event;
    if (!builder_event(samples->builder,
                       (struct profile_event){text_repair_utf8(memcpy(name, timebase->name, sizeof name)),
                                              timebase->unit, .position = samples->samplers.count,
                                              .frequency = MIN(timebase->frequency, NS_PER_SECOND),
                                              .period = MIN(timebase->period, MAX_WEIGHT),
                                              .kernel = timebase->counts_kernel},
                       &event))
        return NULL;
    uint32_t id = id_table_intern(&samples->sampler_ids, map_pair(sample->sequence->id, event),
                                  samples->samplers.count);
    if (id == samples->samplers.count)
        VEC_PUSH(&samples->samplers,
                 (struct sampler){event, .frequency = MIN(timebase->frequency, NS_PER_SECOND),
                                  .period = MIN(timebase->period, MAX_WEIGHT),
                                  .losses.events = EVENT_BIT(event)});
    return &samples->samplers.items[id];
}

void perfetto_samples_add(struct perfetto_samples *samples, const struct perfetto_sample *sample)
{
    struct sampler *sampler = sampler_of(samples, sample);
    if (!sampler) {
        samples->without_event++;
        return;
    }
    struct held_sample held = {sample->time_ns, sample->count, sampler - samples->samplers.items,
                               sample->cpu,     sample->pid,   sample->tid,
                               NO_STACK,        ENDING_WHOLE};
    if (sample->fate == SAMPLE_RING_FULL) {
        sampler->has_lost_counts |= sample->lost != 0;
        builder_count_loss(samples->builder, &sampler->losses, LOST_RING_FULL, MIN(sample->lost, UINT32_MAX),
                           0, sample->time_ns);
        return;
    }
    if (sample->fate == SAMPLE_TAKEN) {
        held.stack = perfetto_stacks_add(samples->stacks, sample->sequence, sample->callstack, &held.ending);
        if (sample->unwinding_failed && held.ending != ENDING_TOO_DEEP)
            held.ending = sample->is_too_deep ? ENDING_TOO_DEEP : ENDING_PERFETTO;
        samples->without_stack += held.stack == NO_STACK;
    } else if (sample->fate == SAMPLE_OF_OTHER_PROCESS) {
        sampler->has_all_samples = true;
    } else {
        builder_count_loss(samples->builder, &sampler->losses,
                           sample->fate == SAMPLE_QUEUE_FULL ? LOST_QUEUE_FULL : LOST_UNREAD_PROCESS, 1,
                           sample->time_ns, sample->time_ns);
    }
    VEC_PUSH(&samples->held, held);
}

void perfetto_samples_describe(struct perfetto_samples *samples, const struct trace_event *event)
{
    if (event->thread.born_ns)
        VEC_PUSH(&samples->births, (struct thread_birth){event->tid, event->thread.born_ns});
    if (event->process_name && *event->process_name)
        map_put(&samples->process_names, event->tid,
                (uintptr_t)builder_text(samples->builder, event->process_name));
}

static int compare_births(const void *left, const void *right)
{
    const struct thread_birth *a = left, *b = right;
    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->time_ns, b->time_ns);
}

// Tells apart the threads that had one id. 0 is before the trace.
static uint64_t birth_of(const struct perfetto_samples *samples, const struct held_sample *sample)
{
    const struct thread_birth *births = samples->births.items, latest = {sample->tid, sample->time_ns};
    size_t low = 0;
    for (size_t high = samples->births.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_births(&births[middle], &latest) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && births[low - 1].tid == sample->tid ? births[low - 1].time_ns : 0;
}

static uint64_t counter_of(const struct held_sample *sample)
{
    return map_pair(sample->sampler, sample->cpu);
}

static int compare_samples(const void *left, const void *right)
{
    const struct held_sample *a = left, *b = right;
    return counter_of(a) != counter_of(b) ? COMPARE(counter_of(a), counter_of(b))
           : a->count != b->count         ? COMPARE(a->count, b->count)
                                          : COMPARE(a->time_ns, b->time_ns);
}

// 0 if it varies. The kernel turns a clock's frequency into a period, and adjusts any other event's as it
// goes.
static uint64_t fixed_weight(const struct sampler *sampler, const struct profile_event *event)
{
    return sampler->frequency && event_counts_time(event) ? NS_PER_SECOND / sampler->frequency
                                                          : sampler->period;
}

// A count covers every process on its CPU, so a difference is one sample's only if none between is missing.
static event_set find_unweighable(const struct perfetto_samples *samples)
{
    event_set events = 0;
    VEC_EACH (sampler, &samples->samplers)
        if (!fixed_weight(sampler, &builder_profile(samples->builder)->events.items[sampler->event]) &&
            (!sampler->has_all_samples || sampler->has_lost_counts))
            events |= EVENT_BIT(sampler->event);
    return events;
}

// A CPU's first sample has nothing before it, and is taken to weigh as its second.
static uint64_t counted_weight(const struct perfetto_samples *samples, const struct held_sample *sample)
{
    const struct held_sample *first = samples->held.items, *last = first + samples->held.count - 1;
    if (sample > first && counter_of(sample - 1) == counter_of(sample))
        return sample->count - sample[-1].count;
    return sample < last && counter_of(sample + 1) == counter_of(sample) ? sample[1].count - sample->count
                                                                         : 1;
}

static void build(struct perfetto_samples *samples, const struct held_sample *held, event_set unweighable)
{
    struct builder *builder = samples->builder;
    const struct sampler *sampler = &samples->samplers.items[held->sampler];
    uint64_t weight = unweighable & EVENT_BIT(sampler->event)
                          ? 1
                          : fixed_weight(sampler, &builder_profile(builder)->events.items[sampler->event]);
    const char *process_name = (const char *)map_get(&samples->process_names, held->pid),
               *name = held->tid ? "" : "swapper";
    uint32_t thread = builder_thread(
        builder, (struct task){held->pid, held->tid, name, name, .born_ns = birth_of(samples, held)});
    builder_sample(
        builder, &(struct sample){
                     held->time_ns, weight ? weight : MIN(counted_weight(samples, held), MAX_WEIGHT), thread,
                     perfetto_stacks_name(samples->stacks, held->stack, process_name ? process_name : ""),
                     held->cpu, sampler->event, .ending = held->ending});
}

void perfetto_samples_finish(struct perfetto_samples *samples)
{
    struct builder *builder = samples->builder;
    struct profile *profile = builder_profile(builder);
    event_set unweighable = find_unweighable(samples);
    VEC_SORT(&samples->births, compare_births);
    VEC_SORT(&samples->held, compare_samples);
    VEC_EACH (held, &samples->held)
        if (held->stack != NO_STACK)
            build(samples, held, unweighable);
    VEC_EACH (sampler, &samples->samplers)
        builder_losses(builder, &sampler->losses);
    for (size_t id = 0; id < profile->events.count; id++) {
        if (!(unweighable & EVENT_BIT(id)))
            continue;
        profile->events.items[id].unit = "samples";
        builder_note(builder, NOTE_PLAIN,
                     "the trace does not say how much of %s each sample stands for, so each counts as one; a "
                     "timebase with a period does",
                     profile->events.items[id].name);
    }
    if (samples->without_stack)
        builder_note(builder, NOTE_PROBLEM,
                     "%s sample%s had to be left out, for frames that the trace has lost",
                     format_count(samples->without_stack).text, plural(samples->without_stack));
    if (samples->without_event)
        builder_note(builder, NOTE_PROBLEM, "%s sample%s had to be left out, past the limit of %d events",
                     format_count(samples->without_event).text, plural(samples->without_event),
                     PROFILE_MAX_EVENTS);
    VEC_FREE(&samples->held);
    VEC_FREE(&samples->samplers);
    id_table_free(&samples->sampler_ids);
    VEC_FREE(&samples->births);
    map_free(&samples->process_names);
}
