#include "client/load/assembly/markers.h"

#include "client/model/lookup.h"

static uint32_t stack_id(uint32_t task, bool is_track_event)
{
    return task * 2 + is_track_event;
}

static struct slice_stack *stack_of(struct marker_tracker *tracker, uint32_t id)
{
    while (tracker->stacks.count <= id)
        VEC_PUSH(&tracker->stacks, (struct slice_stack){.innermost = NOBODY});
    return &tracker->stacks.items[id];
}

static slice_list *slices_of(struct marker_tracker *tracker, struct timeline *timeline, uint32_t id)
{
    return id % 2 ? &stack_of(tracker, id)->track_events : &timeline->tasks.items[id / 2].slices;
}

static void begin_slice(struct marker_tracker *tracker, struct timeline *timeline, uint32_t id,
                        const struct trace_event *event)
{
    struct slice_stack *stack = stack_of(tracker, id);
    slice_list *slices = slices_of(tracker, timeline, id);
    uint32_t parent = stack->innermost, depth = parent == NOBODY ? 0 : slices->items[parent].depth + 1;
    if (depth == TIMELINE_MAX_SLICE_DEPTH) {
        stack->too_deep++;
        timeline->slices_too_deep++;
        return;
    }
    VEC_PUSH(slices, (struct slice){event->time_ns, event->time_ns, event->name, parent, depth, false});
    if (event->time_ns < tracker->gap_end_ns)
        return;
    stack->innermost = slices->count - 1;
    if (!stack->listed)
        VEC_PUSH(&tracker->open_stacks, id);
    stack->listed = true;
}

static void end_slice(struct marker_tracker *tracker, struct timeline *timeline, uint32_t id,
                      uint64_t time_ns, bool whole)
{
    struct slice_stack *stack = stack_of(tracker, id);
    if (stack->too_deep) {
        stack->too_deep--;
    } else if (stack->innermost != NOBODY) {
        struct slice *slice = &slices_of(tracker, timeline, id)->items[stack->innermost];
        slice->end_ns = MAX(time_ns, slice->start_ns);
        slice->whole = whole;
        stack->innermost = slice->parent;
    }
}

static void cut_stack(struct marker_tracker *tracker, struct timeline *timeline, uint32_t id,
                      uint64_t time_ns)
{
    struct slice_stack *stack = stack_of(tracker, id);
    for (stack->too_deep = 0; stack->innermost != NOBODY;)
        end_slice(tracker, timeline, id, time_ns, false);
}

void markers_forget(struct marker_tracker *tracker, struct timeline *timeline, uint32_t task,
                    uint64_t time_ns)
{
    cut_stack(tracker, timeline, stack_id(task, false), time_ns);
    cut_stack(tracker, timeline, stack_id(task, true), time_ns);
}

static uint32_t *latest_async(struct marker_tracker *tracker, const struct trace_event *event)
{
    bool has_track = *event->track;
    const uint64_t key[] = {event->marker.number, event->marker.pid, has_track,
                            text_key(has_track ? event->track : event->name)};
    uint32_t id =
        key_table_intern(&tracker->async_keys, key, event->marker.is_track_event ? sizeof *key : sizeof key);
    if (id == tracker->async_by_key.count)
        VEC_PUSH(&tracker->async_by_key, NOBODY);
    return &tracker->async_by_key.items[id];
}

#define STILL_OPEN UINT64_MAX

// A second beginning with the same name and cookie cuts the first, since nothing tells their ends apart.
// Track events nest instead.
static void take_async(struct marker_tracker *tracker, struct timeline *timeline,
                       const struct trace_event *event)
{
    uint32_t *latest = latest_async(tracker, event);
    bool ends = event->kind == TRACE_KIND(ASYNC_END), nests = event->marker.is_track_event;
    while ((ends || !nests) && *latest != NOBODY &&
           timeline->async_slices.items[*latest].end_ns == STILL_OPEN) {
        timeline->async_slices.items[*latest].end_ns = event->time_ns;
        timeline->async_slices.items[*latest].whole = ends && !event->marker.after_loss;
        *latest = tracker->async_parents.items[*latest];
        if (!event->marker.after_loss)
            break;
    }
    if (ends)
        return;
    VEC_EXTEND_TO(&tracker->async_parents, timeline->async_slices.count);
    tracker->async_parents.items[timeline->async_slices.count] = nests ? *latest : NOBODY;
    *latest = timeline->async_slices.count;
    uint64_t end_ns = event->time_ns < tracker->gap_end_ns ? event->time_ns : STILL_OPEN;
    VEC_PUSH(&timeline->async_slices, (struct async_slice){event->time_ns, end_ns, event->marker.pid,
                                                           event->name, event->track, false});
}

static void cut_all(struct marker_tracker *tracker, struct timeline *timeline, uint64_t time_ns)
{
    VEC_EACH (id, &tracker->open_stacks) {
        cut_stack(tracker, timeline, *id, time_ns);
        tracker->stacks.items[*id].listed = false;
    }
    tracker->open_stacks.count = 0;
    for (; tracker->first_open_async < timeline->async_slices.count; tracker->first_open_async++) {
        struct async_slice *slice = &timeline->async_slices.items[tracker->first_open_async];
        slice->end_ns = slice->end_ns == STILL_OPEN ? MAX(time_ns, slice->start_ns) : slice->end_ns;
    }
}

static void add_point(struct marker_tracker *tracker, struct timeline *timeline, struct counter counter,
                      struct point point)
{
    const uint64_t key[] = {map_pair(counter.kind, counter.leader), map_pair(counter.pid, counter.task),
                            text_key(counter.name)};
    uint32_t id = key_table_intern(&tracker->counter_keys, key, sizeof key);
    if (id == timeline->counters.count)
        VEC_PUSH(&timeline->counters, counter);
    series *points = &timeline->counters.items[id].points;
    VEC_PUSH(points, point);
}

static void take_resource(struct marker_tracker *tracker, struct timeline *timeline, uint32_t task,
                          const struct trace_event *event)
{
    const struct trace_resource_facts *facts = trace_resource_facts(event->resource.which);
    if (!facts)
        return;
    bool of_thread = facts->of_thread;
    add_point(tracker, timeline,
              (struct counter){COUNTER_RESOURCE,
                               event->resource.which,
                               facts->name,
                               of_thread ? 0 : event->tid,
                               of_thread ? task : NOBODY,
                               {0},
                               of_thread ? NOBODY : task},
              (struct point){event->time_ns, MAX(event->resource.value, 0)});
}

void markers_take(struct marker_tracker *tracker, struct timeline *timeline, uint32_t task,
                  const struct trace_event *event)
{
    Perfd__TraceKind kind = event->kind;
    if (kind == TRACE_KIND(SLICE_BEGIN) && task != NOBODY) {
        begin_slice(tracker, timeline, stack_id(task, event->marker.is_track_event), event);
    } else if (kind == TRACE_KIND(SLICE_END) && task != NOBODY && event->marker.after_loss) {
        cut_stack(tracker, timeline, stack_id(task, event->marker.is_track_event), event->time_ns);
    } else if (kind == TRACE_KIND(SLICE_END) && task != NOBODY) {
        end_slice(tracker, timeline, stack_id(task, event->marker.is_track_event), event->time_ns, true);
    } else if (kind == TRACE_KIND(ASYNC_BEGIN) || kind == TRACE_KIND(ASYNC_END)) {
        take_async(tracker, timeline, event);
    } else if (kind == TRACE_KIND(MARK) || (kind == TRACE_KIND(INSTANT) && task != NOBODY)) {
        VEC_PUSH(&timeline->instants,
                 (struct instant){event->time_ns, kind == TRACE_KIND(MARK) ? NOBODY : task, event->name,
                                  event->track});
    } else if (kind == TRACE_KIND(COUNTER)) {
        add_point(tracker, timeline,
                  (struct counter){COUNTER_MARKER, 0, event->name, event->marker.pid, NOBODY, {0}, NOBODY},
                  (struct point){event->time_ns, event->marker.number});
    } else if (kind == TRACE_KIND(TEMPERATURE)) {
        add_point(tracker, timeline,
                  (struct counter){COUNTER_TEMPERATURE, 0, event->name, 0, NOBODY, {0}, NOBODY},
                  (struct point){event->time_ns, event->temperature.millicelsius});
    } else if (kind == TRACE_KIND(RESOURCE) && task != NOBODY) {
        take_resource(tracker, timeline, task, event);
    } else if (trace_is_gap_in(event, SOURCE_MARKERS)) {
        cut_all(tracker, timeline, event->time_ns);
        tracker->gap_end_ns = MAX(tracker->gap_end_ns, event->time_ns + event->gap.length_ns);
    }
}

void markers_finish(struct marker_tracker *tracker, struct timeline *timeline, uint64_t end_ns)
{
    cut_all(tracker, timeline, end_ns);
    size_t ordered = timeline->async_slices.count;
    VEC_EACH (stack, &tracker->stacks) {
        if (stack->track_events.count)
            slices_merge(timeline, &timeline->tasks.items[(stack - tracker->stacks.items) / 2],
                         &stack->track_events);
        VEC_FREE(&stack->track_events);
    }
    if (timeline->async_slices.count > ordered)
        VEC_SORT(&timeline->async_slices, compare_times);
    VEC_EACH (counter, &timeline->counters)
        if (counter->task != NOBODY)
            counter->pid = timeline->tasks.items[counter->task].pid;
    VEC_FREE(&tracker->stacks);
    VEC_FREE(&tracker->open_stacks);
    VEC_FREE(&tracker->async_parents);
    VEC_FREE(&tracker->async_by_key);
    key_table_free(&tracker->async_keys);
    key_table_free(&tracker->counter_keys);
}
