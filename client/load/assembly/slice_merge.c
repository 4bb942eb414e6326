// A thread's atrace slices and its track events are paired apart, so that neither ends the other's. Here they
// become one tree. A track event that crosses an end of an atrace slice fits in no tree, and becomes an async
// slice.
#include "client/load/assembly/markers.h"

// The innermost slice that began before the time and ends after it, or NULL.
static const struct slice *slice_around(const slice_list *slices, uint64_t time_ns)
{
    size_t low = 0, high = slices->items ? slices->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slices->items[middle].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t id = low ? low - 1 : NOBODY;
    while (id != NOBODY && slices->items[id].end_ns <= time_ns)
        id = slices->items[id].parent;
    return id == NOBODY ? NULL : &slices->items[id];
}

static bool crosses(const slice_list *others, const struct slice *slice)
{
    const struct slice *at_start = slice_around(others, slice->start_ns),
                       *at_end = slice_around(others, slice->end_ns);
    return (at_start && at_start->end_ns < slice->end_ns) || (at_end && at_end->start_ns > slice->start_ns);
}

struct open_slice {
    uint32_t place; // in the merged list
    uint16_t own_depth;
    bool is_track_event;
};

struct merge {
    slice_list merged;
    struct open_slice open[TIMELINE_MAX_SLICE_DEPTH];
    size_t depth;
};

// Times alone cannot tell a slice's last, empty child from its next sibling.
static bool holds(const struct merge *merge, struct open_slice outer, const struct slice *slice,
                  bool is_track_event)
{
    uint64_t end_ns = merge->merged.items[outer.place].end_ns;
    return end_ns >= slice->end_ns && (outer.is_track_event == is_track_event ? outer.own_depth < slice->depth
                                                                              : end_ns > slice->start_ns);
}

static bool append(struct merge *merge, struct slice slice, bool is_track_event)
{
    while (merge->depth && !holds(merge, merge->open[merge->depth - 1], &slice, is_track_event))
        merge->depth--;
    if (merge->depth == TIMELINE_MAX_SLICE_DEPTH)
        return false;
    merge->open[merge->depth] = (struct open_slice){merge->merged.count, slice.depth, is_track_event};
    slice.parent = merge->depth ? merge->open[merge->depth - 1].place : NOBODY;
    slice.depth = merge->depth++;
    VEC_PUSH(&merge->merged, slice);
    return true;
}

void slices_merge(struct timeline *timeline, struct task *task, const slice_list *track_events)
{
    struct merge merge = {0};
    const slice_list *own = &task->slices;
    for (size_t i = 0, j = 0; i < own->count || j < track_events->count;) {
        const struct slice *a = i < own->count ? &own->items[i] : NULL;
        const struct slice *b = j < track_events->count ? &track_events->items[j] : NULL;
        bool takes_track_event =
            !a || (b && (b->start_ns != a->start_ns ? b->start_ns < a->start_ns : b->end_ns > a->end_ns));
        const struct slice *next = takes_track_event ? &track_events->items[j++] : &own->items[i++];
        if (takes_track_event && crosses(own, next))
            VEC_PUSH(&timeline->async_slices, (struct async_slice){next->start_ns, next->end_ns, task->pid,
                                                                   next->name, task->name, next->whole});
        else
            timeline->slices_too_deep += !append(&merge, *next, takes_track_event);
    }
    VEC_FREE(&task->slices);
    task->slices = merge.merged;
}
