// The tracks that show what Perfetto has no packet for. A thread's messages and waits need not nest with its
// slices, so each has a track under it.
#include "client/model/time_view.h"
#include "client/report/exports/perfetto/perfetto_writer.h"

#define EVENT_TYPE(name) PERFETTO__TRACK_EVENT__TYPE__##name

enum {
    MAX_DETAILS = MAX(10, SOURCE_COUNT), // a gap has one for each source
    WAIT_FRAMES = 32,
};

enum track_kind {
    TRACK_PROCESS = 1,
    TRACK_THREAD,
    TRACK_MESSAGES,
    TRACK_WAITS,
    TRACK_COUNTER,
    TRACK_MARKS,
    TRACK_GAP,
    TRACK_ASYNC,
};

struct tracks {
    struct perfetto_writer *writer;
    const struct timeline *timeline;
};

// A text if it has one, or else a number, which is left out if it is negative.
struct detail {
    const char *name, *text;
    int64_t number;
};

struct item {
    uint64_t track, start_ns, end_ns;
    const char *name;
    struct detail details[MAX_DETAILS];
};

// Describes the track when it is first used. Returns its id.
static uint64_t use_track(struct tracks *tracks, enum track_kind kind, uint32_t number, uint64_t parent,
                          const char *name)
{
    uint64_t id = map_pair(kind, number);
    uint32_t unused = tracks->writer->tracks.map.count;
    if (id_table_intern(&tracks->writer->tracks, id, unused) != unused)
        return id;
    Perfetto__TrackDescriptor__Process process = PERFETTO__TRACK_DESCRIPTOR__PROCESS__INIT;
    Perfetto__TrackDescriptor__Thread thread = PERFETTO__TRACK_DESCRIPTOR__THREAD__INIT;
    Perfetto__TrackDescriptor__Counter counter = PERFETTO__TRACK_DESCRIPTOR__COUNTER__INIT;
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    track.uuid = id;
    track.has_parent_uuid = parent != 0;
    track.parent_uuid = parent;
    track.name = name ? perfetto_text(tracks->writer, name) : NULL;
    if (kind == TRACK_PROCESS) {
        process.pid = number;
        track.process = &process;
    } else if (kind == TRACK_THREAD) {
        thread.pid = perfetto_pid(&tracks->timeline->tasks.items[number]);
        thread.tid = tracks->timeline->tasks.items[number].tid;
        track.thread = &thread;
    } else if (kind == TRACK_COUNTER) {
        track.counter = &counter;
    }
    perfetto_send(tracks->writer, tracks->timeline->from_ns, PACKET(.track_descriptor = &track));
    return id;
}

static uint64_t thread_track(struct tracks *tracks, uint32_t task)
{
    return use_track(tracks, TRACK_THREAD, task, 0, NULL);
}

static uint64_t track_under_thread(struct tracks *tracks, enum track_kind kind, uint32_t task,
                                   const char *name)
{
    return use_track(tracks, kind, task, thread_track(tracks, task), name);
}

// 0 for no process.
static uint64_t process_track(struct tracks *tracks, uint32_t pid)
{
    return pid ? use_track(tracks, TRACK_PROCESS, pid, 0, NULL) : 0;
}

static void send_event(struct tracks *tracks, uint64_t track, uint64_t time_ns, Perfetto__TrackEvent *event)
{
    event->track_uuid = track;
    perfetto_send(tracks->writer, time_ns, PACKET(.track_event = event));
}

static void send_start(struct tracks *tracks, struct item *item, Perfetto__TrackEvent__Type type)
{
    Perfetto__DebugAnnotation annotations[MAX_DETAILS], *pointers[MAX_DETAILS];
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.type = type;
    event.name = perfetto_text(tracks->writer, item->name);
    event.debug_annotations = pointers;
    for (size_t i = 0; i < MAX_DETAILS && item->details[i].name; i++) {
        const struct detail *detail = &item->details[i];
        perfetto__debug_annotation__init(&annotations[i]);
        annotations[i].name = (char *)detail->name;
        annotations[i].string_value = detail->text ? perfetto_text(tracks->writer, detail->text) : NULL;
        annotations[i].has_int_value = !detail->text;
        annotations[i].int_value = detail->number;
        if (detail->text ? *detail->text : detail->number >= 0)
            pointers[event.n_debug_annotations++] = &annotations[i];
    }
    send_event(tracks, item->track, item->start_ns, &event);
}

static void send_end(struct tracks *tracks, uint64_t track, uint64_t time_ns)
{
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.type = EVENT_TYPE(SLICE_END);
    send_event(tracks, track, time_ns, &event);
}

// A slice, or an instant if it takes no time.
static void send_item(struct tracks *tracks, struct item item)
{
    send_start(tracks, &item, item.end_ns > item.start_ns ? EVENT_TYPE(SLICE_BEGIN) : EVENT_TYPE(INSTANT));
    if (item.end_ns > item.start_ns)
        send_end(tracks, item.track, item.end_ns);
}

static uint64_t track_of_event(struct tracks *tracks, const struct trace_event *event)
{
    if (event->kind == TRACE_KIND(SLICE_BEGIN) || event->kind == TRACE_KIND(SLICE_END)) {
        uint32_t task = perfetto_thread(tracks->writer, event->tid)->task;
        return task == NOBODY ? 0 : thread_track(tracks, task);
    }
    struct id_table *numbers = &tracks->writer->async_tracks;
    return use_track(tracks, TRACK_ASYNC, id_table_intern(numbers, event->marker.number, numbers->map.count),
                     process_track(tracks, event->marker.pid), *event->track ? event->track : NULL);
}

void perfetto_show_track_event(struct perfetto_writer *writer, const struct trace_event *event)
{
    struct tracks tracks = {writer, &writer->profile->timeline};
    struct item item = {track_of_event(&tracks, event), event->time_ns, .name = event->name};
    if (!item.track)
        return;
    uint64_t open = MAX(map_get(&writer->open_track_events, item.track), 1) - 1;
    if (trace_kind_facts(event->kind)->begins_span) {
        send_start(&tracks, &item, EVENT_TYPE(SLICE_BEGIN));
        open++;
    } else {
        for (uint64_t left = event->marker.after_loss || !open ? 0 : open - 1; open > left; open--)
            send_end(&tracks, item.track, event->time_ns);
    }
    map_put(&writer->open_track_events, item.track, open + 1);
}

// Servers and the rest of the system belong in a trace, unless a filter chose threads.
static bool wants(const struct tracks *tracks, uint32_t task, uint64_t time_ns)
{
    const struct timeline *timeline = tracks->timeline;
    return timeline->filters_threads ? timeline_selects_task(timeline, task, time_ns)
                                     : timeline_selects(timeline, time_ns);
}

static bool wants_process(const struct tracks *tracks, uint32_t pid)
{
    return !tracks->timeline->filters_threads || timeline_selects_process(tracks->timeline, pid);
}

static void write_messages(struct tracks *tracks, const turn_list *turns, bool whole)
{
    VEC_EACH (turn, turns) {
        if (!wants(tracks, turn->task, turn->start_ns))
            continue;
        struct state_times times =
            task_state_times(&tracks->timeline->tasks.items[turn->task], turn->start_ns, turn->end_ns);
        char *name = turn_label(turn);
        send_item(tracks,
                  (struct item){.track = track_under_thread(tracks, TRACK_MESSAGES, turn->task, "looper"),
                                .start_ns = turn->start_ns,
                                .end_ns = turn->end_ns,
                                .name = name,
                                .details = {{"cpu_ns", NULL, times.in[TASK_RUNNING]},
                                            {"runnable_ns", NULL, times.in[TASK_RUNNABLE]},
                                            {"blocked_ns", NULL, state_times_blocked(&times)},
                                            {"unknown_ns", NULL, times.unknown},
                                            {"may_be_merged", NULL, turn->may_be_merged},
                                            {"unfinished", NULL, whole ? -1 : 1}}});
        free(name);
    }
}

static void write_waits(struct tracks *tracks)
{
    const struct profile *profile = tracks->writer->profile;
    const struct profile_samples *samples = &profile->samples;
    for (size_t row = 0; row < samples->count; row++) {
        if (!profile->events.items[samples->event[row]].off_cpu)
            continue;
        uint32_t stack = time_view_own_stack(profile, samples->stack[row]);
        uint32_t task = samples->thread[row];
        char *name = profile_describe_stack(profile, stack, 1);
        char *frames = profile_describe_stack(profile, stack, WAIT_FRAMES);
        send_item(tracks, (struct item){.track = track_under_thread(tracks, TRACK_WAITS, task, "offcpu"),
                                        .start_ns = samples->time_ns[row],
                                        .end_ns = samples->time_ns[row] + samples->weight[row],
                                        .name = time_view_is_preempted(profile, row) ? "[preempted]" : name,
                                        .details = {{"stack", frames, 0}}});
        free(frames);
        free(name);
    }
}

static void write_counter(struct tracks *tracks, uint32_t number)
{
    const struct timeline *timeline = tracks->timeline;
    const struct counter *counter = &timeline->counters.items[number];
    if (counter->kind != COUNTER_RESOURCE || !wants_process(tracks, counter->pid))
        return;
    uint64_t parent =
        counter->task == NOBODY ? process_track(tracks, counter->pid) : thread_track(tracks, counter->task);
    const series *points = &counter->points;
    for (size_t i = series_place_at(points, timeline->from_ns);
         i < points->count && points->items[i].time_ns < timeline->to_ns; i++) {
        Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
        event.type = EVENT_TYPE(COUNTER);
        event.has_counter_value = true;
        event.counter_value = points->items[i].value;
        send_event(tracks, use_track(tracks, TRACK_COUNTER, number, parent, counter->name),
                   MAX(points->items[i].time_ns, timeline->from_ns), &event);
    }
}

// These can overlap, so each has a track. Perfetto draws tracks of one name together.
static void write_gaps(struct tracks *tracks)
{
    const struct timeline *timeline = tracks->timeline;
    VEC_EACH (gap, &timeline->gaps) {
        if (!timeline_touches(timeline, gap->start_ns, gap->end_ns))
            continue;
        struct item item = {.track =
                                use_track(tracks, TRACK_GAP, gap - timeline->gaps.items, 0, "perfd gaps"),
                            .start_ns = gap->start_ns,
                            .end_ns = MIN(gap->end_ns, timeline->to_ns),
                            .name = "events are missing"};
        for (size_t source = 0; source < SOURCE_COUNT; source++)
            item.details[source] =
                (struct detail){source_name(source), NULL, gap->sources & SOURCE_BIT(source) ? 1 : -1};
        send_item(tracks, item);
    }
}

void perfetto_write_tracks(struct perfetto_writer *writer)
{
    const struct timeline *timeline = &writer->profile->timeline;
    struct tracks tracks = {.writer = writer, .timeline = timeline};
    write_messages(&tracks, &timeline->turns, true);
    write_messages(&tracks, &timeline->unfinished_turns, false);
    write_waits(&tracks);
    for (uint32_t counter = 0; counter < timeline->counters.count; counter++)
        write_counter(&tracks, counter);
    write_gaps(&tracks);
    VEC_EACH (instant, &timeline->instants)
        if (instant->task == NOBODY && timeline_selects(timeline, instant->time_ns))
            send_item(&tracks, (struct item){.track = use_track(&tracks, TRACK_MARKS, 0, 0, "perfd marks"),
                                             .start_ns = instant->time_ns,
                                             .name = instant->name});
}
