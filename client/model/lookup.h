// What a timeline says of one moment, or of one range. Each is a binary search, and then a walk over what is
// in the range. A range leaves out its end.
#pragma once

#include "client/model/timeline.h"

static inline uint64_t overlap_ns(uint64_t start_ns, uint64_t end_ns, uint64_t from_ns, uint64_t to_ns)
{
    return MIN(end_ns, to_ns) > MAX(start_ns, from_ns) ? MIN(end_ns, to_ns) - MAX(start_ns, from_ns) : 0;
}

// Whether the filter selects this time. What lasts a while is selected by its start.
static inline bool timeline_selects(const struct timeline *timeline, uint64_t time_ns)
{
    return time_ns >= timeline->from_ns && time_ns < timeline->to_ns;
}

// Whether any of a stretch is in the time that the filter selects. Ending just where that begins is enough.
static inline bool timeline_touches(const struct timeline *timeline, uint64_t start_ns, uint64_t end_ns)
{
    return end_ns >= timeline->from_ns && start_ns < timeline->to_ns;
}

// Whether the filter selects a turn, slice or call of this task, which may be NOBODY.
static inline bool timeline_selects_task(const struct timeline *timeline, uint32_t task, uint64_t time_ns)
{
    return task != NOBODY && timeline->tasks.items[task].selected && timeline_selects(timeline, time_ns);
}

static inline bool timeline_has(const struct timeline *timeline, enum source source)
{
    return timeline->sources & SOURCE_BIT(source);
}

// One that the timeline does not know has an empty name.
struct process timeline_process(const struct timeline *timeline, uint32_t pid);

static inline bool timeline_selects_process(const struct timeline *timeline, uint32_t pid)
{
    return timeline_process(timeline, pid).selected;
}

static inline bool task_is_main(const struct task *task)
{
    return task->pid == task->tid;
}

// The place of the first item that starts at or after `time_ns`, or the list's count. For any list in order
// of start whose items begin with that time: slices, turns, calls, points, instants and gaps.
#define FIRST_FROM(list, time_ns) first_from((list)->items, (list)->count, sizeof *(list)->items, time_ns)
size_t first_from(const void *items, size_t count, size_t item_size, uint64_t time_ns);

// For VEC_SORT: puts such a list in order, or a list of bare times.
int compare_times(const void *left, const void *right);

// The place of the task's first span that ends after `time_ns`, or their count.
size_t task_first_span(const struct task *task, uint64_t time_ns);

// The innermost slice that is open then, or NOBODY.
uint32_t task_slice_at(const struct task *task, uint64_t time_ns);

// The parts add up to the range.
struct state_times {
    uint64_t in[TASK_STATE_COUNT];
    uint64_t unknown;
};

struct state_times task_state_times(const struct task *task, uint64_t from_ns, uint64_t to_ns);

static inline uint64_t state_times_blocked(const struct state_times *times)
{
    return times->in[TASK_SLEEPING] + times->in[TASK_UNINTERRUPTIBLE];
}

void state_times_add(struct state_times *sum, const struct state_times *times);

// A series' values in a range, counting the one that held at its start.
struct series_range {
    int64_t first, last, min, max;
    size_t points; // in the range itself
};

// Returns false if it has no value there.
bool series_range(const series *points, uint64_t from_ns, uint64_t to_ns, struct series_range *range);

// The place of the point that holds at that time; 0 before the first.
static inline size_t series_place_at(const series *points, uint64_t time_ns)
{
    size_t after = FIRST_FROM(points, time_ns + 1);
    return after - (after > 0);
}

// 0 before the first point.
int64_t series_at(const series *points, uint64_t time_ns);

// Calls `visit` for each stretch of the range in which the value stays the same. It is 0 before the first
// point.
typedef void stretch_visitor(void *context, int64_t value, uint64_t ns);
void series_walk(const series *points, uint64_t from_ns, uint64_t to_ns, stretch_visitor *visit,
                 void *context);

// For people: its name, and whether that is inferred. The caller frees it.
char *turn_label(const struct turn *turn);

// For people: "name (tid)". The caller frees it.
char *task_label(const struct task *task);
