#include "client/model/sample_index.h"

#include "client/model/lookup.h"

static int compare_samples(const void *left, const void *right)
{
    const struct indexed_sample *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->row, b->row);
}

// Those of one recorder come in order.
static void sort_samples(struct indexed_sample *samples, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && compare_samples(&samples[sorted - 1], &samples[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(samples, count, sizeof *samples, compare_samples);
}

sample_list samples_by_time(const struct profile *profile, uint32_t event)
{
    sample_list list = {0};
    for (size_t row = 0; row < profile->samples.count; row++)
        if (profile->samples.event[row] == event)
            VEC_PUSH(&list, (struct indexed_sample){profile->samples.time_ns[row], row});
    sort_samples(list.items, list.count);
    return list;
}

static struct sample_index index_events(const struct profile *profile, event_set events)
{
    const struct profile_samples *samples = &profile->samples;
    size_t tasks = profile->timeline.tasks.count;
    struct sample_index index = {xcalloc(samples->count + 1, sizeof *index.samples),
                                 xcalloc(tasks + 1, sizeof *index.task_starts)};
    for (size_t row = 0; row < samples->count; row++)
        index.task_starts[samples->thread[row] + 1] += events >> samples->event[row] & 1;
    for (size_t task = 0; task < tasks; task++)
        index.task_starts[task + 1] += index.task_starts[task];

    size_t *next = xmemdup(index.task_starts, (tasks + 1) * sizeof *next);
    for (size_t row = 0; row < samples->count; row++)
        if (events & EVENT_BIT(samples->event[row]))
            index.samples[next[samples->thread[row]]++] = (struct indexed_sample){samples->time_ns[row], row};
    for (size_t task = 0; task < tasks; task++)
        sort_samples(index.samples + index.task_starts[task], next[task] - index.task_starts[task]);
    free(next);
    return index;
}

struct sample_index sample_index_build(const struct profile *profile)
{
    return index_events(profile, ALL_EVENTS);
}

struct sample_index sample_index_of_time(const struct profile *profile)
{
    event_set events = 0;
    VEC_EACH (event, &profile->events)
        events |= event_counts_bytes(event) ? 0 : EVENT_BIT(event - profile->events.items);
    return index_events(profile, events);
}

struct sample_range sample_index_range(const struct sample_index *index, uint32_t task, uint64_t from_ns,
                                       uint64_t to_ns)
{
    struct sample_range all = {index->samples + index->task_starts[task],
                               index->task_starts[task + 1] - index->task_starts[task]};
    size_t first = FIRST_FROM(&all, from_ns), end = FIRST_FROM(&all, MAX(from_ns, to_ns));
    return (struct sample_range){all.items + first, end - first};
}

void sample_index_free(struct sample_index *index)
{
    free(index->samples);
    free(index->task_starts);
}
