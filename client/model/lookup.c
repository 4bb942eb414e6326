#include "client/model/lookup.h"

size_t first_from(const void *items, size_t count, size_t item_size, uint64_t time_ns)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const void *item = (const char *)items + middle * item_size;
        if (*(const uint64_t *)item < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_with_process(const void *pid, const void *process)
{
    return COMPARE(*(const uint32_t *)pid, ((const struct process *)process)->pid);
}

struct process timeline_process(const struct timeline *timeline, uint32_t pid)
{
    const struct process *found = timeline->processes.count
                                      ? bsearch(&pid, timeline->processes.items, timeline->processes.count,
                                                sizeof *found, compare_with_process)
                                      : NULL;
    return found ? *found : (struct process){pid, "", .selected = timeline->selects_all};
}

size_t task_first_span(const struct task *task, uint64_t time_ns)
{
    return spans_from(&task->states, time_ns).place;
}

uint32_t task_slice_at(const struct task *task, uint64_t time_ns)
{
    size_t after = FIRST_FROM(&task->slices, time_ns + 1);
    uint32_t slice = after ? after - 1 : NOBODY;
    while (slice != NOBODY && task->slices.items[slice].end_ns <= time_ns)
        slice = task->slices.items[slice].parent;
    return slice;
}

struct state_times task_state_times(const struct task *task, uint64_t from_ns, uint64_t to_ns)
{
    struct state_times times = {.unknown = MAX(to_ns, from_ns) - from_ns};
    SPAN_EACH (span, &task->states, from_ns) {
        if (span->start_ns >= to_ns)
            break;
        uint64_t ns = overlap_ns(span->start_ns, span->end_ns, from_ns, to_ns);
        times.in[span->state] += ns;
        times.unknown -= ns;
    }
    return times;
}

void state_times_add(struct state_times *sum, const struct state_times *times)
{
    for (size_t state = 0; state < TASK_STATE_COUNT; state++)
        sum->in[state] += times->in[state];
    sum->unknown += times->unknown;
}

bool series_range(const series *points, uint64_t from_ns, uint64_t to_ns, struct series_range *range)
{
    size_t inside = FIRST_FROM(points, from_ns), first = inside - (inside > 0),
           end = FIRST_FROM(points, to_ns);
    if (first >= end)
        return false;
    int64_t value = points->items[first].value;
    *range = (struct series_range){value, points->items[end - 1].value, value, value, end - inside};
    for (size_t i = first; i < end; i++) {
        range->min = MIN(range->min, points->items[i].value);
        range->max = MAX(range->max, points->items[i].value);
    }
    return true;
}

int64_t series_at(const series *points, uint64_t time_ns)
{
    size_t after = FIRST_FROM(points, time_ns + 1);
    return after ? points->items[after - 1].value : 0;
}

void series_walk(const series *points, uint64_t from_ns, uint64_t to_ns, stretch_visitor *visit,
                 void *context)
{
    for (size_t next = FIRST_FROM(points, from_ns + 1); from_ns < to_ns; next++) {
        uint64_t until_ns = next < points->count ? MIN(points->items[next].time_ns, to_ns) : to_ns;
        if (until_ns > from_ns)
            visit(context, next ? points->items[next - 1].value : 0, until_ns - from_ns);
        from_ns = until_ns;
    }
}

char *turn_label(const struct turn *turn)
{
    return xasprintf("%s%s", *turn->name ? turn->name : "[unnamed]",
                     turn->name_inferred ? " (inferred)" : "");
}

char *task_label(const struct task *task)
{
    return xasprintf("%s (%u)", *task->name ? task->name : "thread", task->tid);
}
