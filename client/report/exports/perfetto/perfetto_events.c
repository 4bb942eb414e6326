// Writes the trace events that the filter selects, each to its CPU's bundle or to the supplement.
#include "client/model/trace_log.h"
#include "client/report/exports/perfetto/perfetto_writer.h"
#include "common/base/message.h"
#include "common/recording/trace_columns.h"

enum {
    EVENTS_PER_PACKET = 512,
    // Where an event waits, if not in a CPU's bundle.
    IN_SUPPLEMENT = -1,
    ALREADY_SENT = -2,
};

struct cpu_bundle {
    VEC(ProtobufCBinaryData) events;
    bool is_exact;
    uint32_t running; // as Perfetto will have it
    bool is_guessed;  // a gap, or a thread's own switch, made it idle
};

struct event_writer {
    struct perfetto_writer *writer;
    const struct timeline *timeline;
    bool has_scheduler;
    VEC(struct cpu_bundle) cpus;
    struct trace_columns rows;
    VEC(struct perfetto_thread *) threads_in_slices;
    // Of the last event that perfctl will read back.
    uint64_t last_ns;
    int32_t last_place;
};

static void flush_rows(struct event_writer *events)
{
    if (!events->rows.kinds.count)
        return;
    Perfd__Trace trace = trace_columns_finish(&events->rows, &(uint64_t){0});
    perfetto_send_part(events->writer, SUPPLEMENT(Part, part, .trace = &trace));
    trace_columns_free(&events->rows);
}

static void flush_bundle(struct event_writer *events, uint32_t cpu)
{
    struct cpu_bundle *bundle = &events->cpus.items[cpu];
    if (bundle->events.count)
        perfetto_send_as(
            events->writer, events->timeline->from_ns,
            PACKET(.ftrace_events = MESSAGE(FtraceEventBundle, ftrace_event_bundle, .cpu = cpu,
                                            .n_event = bundle->events.count, .event = bundle->events.items)),
            bundle->is_exact);
    VEC_EACH (event, &bundle->events)
        free(event->data);
    bundle->events.count = 0;
}

// Events of one time are read in the order of their packets.
static void keep_order(struct event_writer *events, uint64_t time_ns, int32_t place)
{
    bool must_follow = time_ns == events->last_ns && place != events->last_place;
    if (must_follow && events->last_place == IN_SUPPLEMENT)
        flush_rows(events);
    else if (must_follow && events->last_place != ALREADY_SENT)
        flush_bundle(events, events->last_place);
    events->last_ns = time_ns;
    events->last_place = place;
}

static void add_row(struct event_writer *events, const struct trace_event *event)
{
    keep_order(events, event->time_ns, IN_SUPPLEMENT);
    trace_columns_add(&events->rows, event);
    if (events->rows.kinds.count == EVENTS_PER_PACKET)
        flush_rows(events);
}

static struct cpu_bundle *bundle_of(struct event_writer *events, int32_t cpu)
{
    VEC_EXTEND_TO(&events->cpus, (size_t)MAX(cpu, 0));
    return &events->cpus.items[MAX(cpu, 0)];
}

// Returns whether perfctl will read the event back from there.
static bool add_to_bundle(struct event_writer *events, const struct trace_event *event, bool may_be_exact)
{
    bool is_exact;
    ProtobufCBinaryData bytes = perfetto_pack_kernel_event(events->writer, event, &is_exact);
    if (!bytes.len)
        return false;
    is_exact &= may_be_exact;
    struct cpu_bundle *bundle = bundle_of(events, event->cpu);
    if (is_exact)
        keep_order(events, event->time_ns, event->cpu);
    if (bundle->is_exact != is_exact || bundle->events.count == EVENTS_PER_PACKET)
        flush_bundle(events, bundle - events->cpus.items);
    bundle->is_exact = is_exact;
    VEC_PUSH(&bundle->events, bytes);
    return is_exact;
}

// One that was not recorded. Perfetto has no state for "unknown", which the track of gaps explains.
static void show_switch(struct event_writer *events, uint64_t time_ns, int32_t cpu, int64_t state,
                        uint32_t next)
{
    struct cpu_bundle *bundle = bundle_of(events, cpu);
    uint32_t previous = bundle->running;
    bundle->running = next;
    bundle->is_guessed = !next;
    if (previous != next)
        add_to_bundle(events,
                      &(struct trace_event){time_ns, TRACE_KIND(SWITCH), cpu, previous,
                                            .cpu_switch = {next, previous ? state : THREAD_STATE(RUNNABLE),
                                                           perfetto_thread(events->writer, next)->priority}},
                      false);
}

// Perfetto would carry each run and slice across a gap, and end a slice with another's end.
static void show_gap(struct event_writer *events, const struct trace_event *gap)
{
    bool loses_switches = events->has_scheduler
                              ? trace_is_gap_in(gap, SOURCE_SCHEDULER)
                              : trace_is_gap_in(gap, SOURCE_OFFCPU) || trace_is_gap_in(gap, SOURCE_LOOPER);
    for (size_t cpu = 0; loses_switches && cpu < events->cpus.count; cpu++)
        if (events->cpus.items[cpu].running)
            show_switch(events, gap->time_ns, (int32_t)cpu, THREAD_STATE(SLEEPING), 0);
    while (trace_is_gap_in(gap, SOURCE_MARKERS) && events->threads_in_slices.count) {
        struct perfetto_thread *thread = events->threads_in_slices.items[--events->threads_in_slices.count];
        for (thread->is_listed = false; thread->open_slices; thread->open_slices--)
            add_to_bundle(events,
                          &(struct trace_event){gap->time_ns, TRACE_KIND(SLICE_END), TRACE_NO_CPU,
                                                thread->tid, .texts = {"", ""}},
                          false);
    }
}

// Follows what Perfetto will make of the event, and shows what it needs first. Returns false to hide the
// event.
static bool follow(struct event_writer *events, const struct trace_event *event)
{
    struct perfetto_thread *thread = perfetto_thread(events->writer, event->tid);
    struct cpu_bundle *cpu = bundle_of(events, event->cpu);
    bool shows_own_switches = !events->has_scheduler && event->cpu != TRACE_NO_CPU;
    if (event->kind == TRACE_KIND(THREAD) && event->tid && *event->name) {
        thread->name = event->name;
    } else if (event->kind == TRACE_KIND(GAP)) {
        show_gap(events, event);
    } else if (event->kind == TRACE_KIND(SWITCH)) {
        if (cpu->is_guessed)
            show_switch(events, event->time_ns, event->cpu, THREAD_STATE(RUNNABLE), event->tid);
        cpu->running = event->cpu_switch.next_tid;
        cpu->is_guessed = false;
    } else if (event->kind == TRACE_KIND(SWITCH_IN) && shows_own_switches) {
        show_switch(events, event->time_ns, event->cpu, THREAD_STATE(SLEEPING), event->tid);
    } else if (event->kind == TRACE_KIND(SWITCH_OUT) && shows_own_switches) {
        if (!cpu->running || cpu->running == event->tid) {
            show_switch(events, event->time_ns, event->cpu, THREAD_STATE(RUNNABLE), event->tid);
            show_switch(events, event->time_ns, event->cpu, event->switch_out.state, 0);
        }
    } else if (event->kind == TRACE_KIND(SLICE_BEGIN)) {
        if (!thread->is_listed)
            VEC_PUSH(&events->threads_in_slices, thread);
        thread->is_listed = true;
        thread->pid = event->marker.pid;
        thread->open_slices++;
    } else if (event->kind == TRACE_KIND(SLICE_END)) {
        if (!thread->open_slices)
            return false;
        thread->open_slices--;
    }
    return true;
}

static bool is_sdk_slice(const struct trace_event *event)
{
    return (event->kind == TRACE_KIND(SLICE_BEGIN) || event->kind == TRACE_KIND(SLICE_END) ||
            event->kind == TRACE_KIND(ASYNC_BEGIN) || event->kind == TRACE_KIND(ASYNC_END)) &&
           event->marker.is_track_event;
}

static void write_event(struct event_writer *events, const struct trace_event *event)
{
    bool is_exact;
    if (event->kind == TRACE_KIND(EXPECTED_FRAME) || event->kind == TRACE_KIND(ACTUAL_FRAME)) {
        is_exact = perfetto_frame_is_exact(event);
        if (is_exact)
            keep_order(events, event->time_ns, ALREADY_SENT);
        perfetto_write_frame(events->writer, event);
    } else if (is_sdk_slice(event)) {
        is_exact = false;
        perfetto_show_track_event(events->writer, event);
    } else {
        is_exact = follow(events, event) && add_to_bundle(events, event, true);
    }
    if (!is_exact)
        add_row(events, event);
}

// The scheduler, binder, the CPUs and the frame timeline stay whole, since they explain the chosen threads.
static bool passes_thread_filter(struct event_writer *events, const struct trace_event *event)
{
    switch (event->kind) {
    case TRACE_KIND(SWITCH_IN):
    case TRACE_KIND(SWITCH_OUT):
    case TRACE_KIND(POLL_ENTER):
    case TRACE_KIND(POLL_EXIT):
    case TRACE_KIND(SLICE_BEGIN):
    case TRACE_KIND(SLICE_END):
    case TRACE_KIND(INSTANT):
        return perfetto_thread(events->writer, event->tid)->is_selected;
    case TRACE_KIND(RESOURCE):
        return perfetto_thread(events->writer, event->tid)->is_selected ||
               timeline_selects_process(events->timeline, event->tid);
    case TRACE_KIND(ASYNC_BEGIN):
    case TRACE_KIND(ASYNC_END):
    case TRACE_KIND(COUNTER):
        return timeline_selects_process(events->timeline, event->marker.pid);
    default:
        return true;
    }
}

static void write_if_selected(struct event_writer *events, struct trace_event event)
{
    if (events->timeline->filters_threads && event.kind == TRACE_KIND(THREAD))
        event.thread.scope = TARGET_SCOPE(NONE);
    if (!events->timeline->filters_threads || passes_thread_filter(events, &event))
        write_event(events, &event);
}

static bool sets_value(const struct trace_event *event)
{
    return event->kind == TRACE_KIND(FREQUENCY) || event->kind == TRACE_KIND(FREQUENCY_LIMITS) ||
           event->kind == TRACE_KIND(IDLE) || event->kind == TRACE_KIND(TEMPERATURE) ||
           event->kind == TRACE_KIND(COUNTER) || event->kind == TRACE_KIND(RESOURCE);
}

// Of the first `count` events, which are before the selected time, what still holds as that begins.
static void write_earlier_events(struct event_writer *events, size_t count)
{
    const struct profile *profile = events->writer->profile;
    uint64_t from_ns = events->timeline->from_ns;
    struct key_table values = {0};
    VEC(struct trace_event) holding = {0};
    for (source_set forgotten = 0; count--;) {
        struct trace_event event = trace_log_get(profile->trace_log, &profile->strings, count);
        bool holds = event.kind == TRACE_KIND(THREAD) || event.kind == TRACE_KIND(CPU);
        if (event.kind == TRACE_KIND(THREAD)) {
            event.thread.creator_tid = events->timeline->filters_threads ? 0 : event.thread.creator_tid;
        } else if (event.kind == TRACE_KIND(GAP)) {
            forgotten |= event.gap.sources & SOURCE_BIT(SOURCE_CPUFREQ);
            event.gap.length_ns -= (int64_t)(from_ns - event.time_ns);
            event.time_ns = from_ns;
            holds = event.gap.length_ns >= 0;
        } else if (sets_value(&event) && !(trace_kind_facts(event.kind)->source & forgotten)) {
            const uint64_t key[] = {map_pair(event.kind, event.kind == TRACE_KIND(RESOURCE) ? event.tid : 0),
                                    event.kind == TRACE_KIND(TEMPERATURE) ? 0 : event.values[0],
                                    text_key(event.name)};
            size_t known = values.keys.count;
            holds = key_table_intern(&values, key, sizeof key) == known;
            event.time_ns = from_ns;
        }
        if (holds)
            VEC_PUSH(&holding, event);
    }
    while (holding.count)
        write_if_selected(events, holding.items[--holding.count]);
    VEC_FREE(&holding);
    key_table_free(&values);
}

void perfetto_write_trace_events(struct perfetto_writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct timeline *timeline = &profile->timeline;
    const struct trace_log *log = profile->trace_log;
    struct event_writer events = {writer, timeline, trace_log_has(log, TRACE_KIND(SWITCH)),
                                  .last_place = ALREADY_SENT};
    size_t place = timeline->from_ns > profile->start_ns ? FIRST_FROM(&log->events, timeline->from_ns) : 0;
    write_earlier_events(&events, place);
    for (; place < log->events.count && !ferror(writer->out); place++) {
        struct trace_event event = trace_log_get(log, &profile->strings, place);
        if (event.kind == TRACE_KIND(GAP) && event.time_ns < timeline->to_ns &&
            timeline->to_ns <= profile->end_ns)
            event.gap.length_ns = MIN((uint64_t)event.gap.length_ns, timeline->to_ns - event.time_ns);
        // A thread may be named only later.
        if (event.kind == TRACE_KIND(THREAD) && event.time_ns >= timeline->to_ns && !event.thread.born_ns)
            event.time_ns = timeline->to_ns - 1;
        if (event.time_ns < timeline->to_ns)
            write_if_selected(&events, event);
    }
    VEC_EACH (task, &timeline->tasks)
        if (timeline->filters_threads && task->selected && task->born_ns < timeline->to_ns)
            add_row(&events,
                    &(struct trace_event){MAX(task->born_ns, timeline->from_ns), TRACE_KIND(THREAD),
                                          TRACE_NO_CPU, task->tid, .thread.scope = TARGET_SCOPE(THREAD)});
    flush_rows(&events);
    for (size_t cpu = 0; cpu < events.cpus.count; cpu++) {
        flush_bundle(&events, cpu);
        VEC_FREE(&events.cpus.items[cpu].events);
    }
    VEC_FREE(&events.cpus);
    VEC_FREE(&events.threads_in_slices);
}
