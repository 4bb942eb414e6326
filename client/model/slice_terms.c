#include "client/model/slice_terms.h"

static void visit_task(const struct timeline *timeline, const struct task *task, slice_visitor *visit,
                       void *context)
{
    const struct slice *slices = task->slices.items;
    uint64_t *children_ns = xcalloc(task->slices.count, sizeof *children_ns);
    VEC_EACH (slice, &task->slices)
        if (slice->parent != NOBODY)
            children_ns[slice->parent] += slice->end_ns - slice->start_ns;
    VEC_EACH (slice, &task->slices) {
        uint64_t self_ns = slice->whole ? slice->end_ns - slice->start_ns - children_ns[slice - slices] : 0;
        if (timeline_selects(timeline, slice->start_ns))
            visit(context, &(struct listed_slice){task, slice, self_ns});
    }
    free(children_ns);
}

void slices_visit(const struct timeline *timeline, slice_visitor *visit, void *context)
{
    VEC_EACH (task, &timeline->tasks)
        if (task->selected && task->slices.count)
            visit_task(timeline, task, visit, context);
}

// The states are looked up at most once, and only for a column that is wanted.
struct lazy_times {
    const struct thread_time *time;
    bool are_found;
    struct state_times times;
};

static bool find_times(struct lazy_times *lazy)
{
    const struct thread_time *time = lazy->time;
    if (time->whole && !lazy->are_found)
        lazy->times = task_state_times(time->task, time->from_ns, time->to_ns);
    lazy->are_found = true;
    return time->whole;
}

static bool has_states(struct lazy_times *lazy)
{
    const struct thread_time *time = lazy->time;
    return find_times(lazy) && time->task->states.count &&
           lazy->times.unknown < MAX(time->to_ns - time->from_ns, 1);
}

void known_state_columns(struct cells *out, const void *row)
{
    struct lazy_times lazy = {.time = row};
    FIELD("cpu_ns", UNIT_NS, KNOWN_IF(has_states(&lazy), lazy.times.in[TASK_RUNNING]));
    FIELD("runnable_ns", UNIT_NS, KNOWN_IF(has_states(&lazy), lazy.times.in[TASK_RUNNABLE]));
    FIELD("blocked_ns", UNIT_NS, KNOWN_IF(has_states(&lazy), state_times_blocked(&lazy.times)));
    FIELD("unknown_ns", UNIT_NS, KNOWN_IF(find_times(&lazy), lazy.times.unknown));
}

void listed_slice_columns(struct cells *out, const void *row)
{
    const struct listed_slice *listed = row;
    const struct slice *slice = out->has_row ? listed->slice : row;
    FIELD("name", UNIT_SUBJECT, slice->name);
    FIELDS_OF(task_columns, listed->task);
    FIELD("start_ns", UNIT_TIME, slice->start_ns);
    FIELD("wall_ns", UNIT_NS, KNOWN_IF(slice->whole, slice->end_ns - slice->start_ns));
    FIELD("self_ns", UNIT_NS, KNOWN_IF(slice->whole, listed->self_ns));
    FIELDS_OF(known_state_columns,
              (&(struct thread_time){listed->task, slice->start_ns, slice->end_ns, slice->whole}));
    FIELD("depth", UNIT_COUNT, slice->depth);
    FIELD("unfinished", UNIT_FLAG, !slice->whole);
}
