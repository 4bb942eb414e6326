// The tables of what threads did, and when.
#include "client/model/call_terms.h"
#include "client/model/counters.h"
#include "client/model/frame_terms.h"
#include "client/model/message_terms.h"
#include "client/model/slice_terms.h"
#include "client/query/tables/table.h"

static const struct task *tasks_of(const struct cells *out)
{
    return ((const struct timeline *)out->context)->tasks.items;
}

// ---- Slices ----

struct slice_writer {
    struct table_writer *writer;
    const struct task *task;
    uint32_t first_id; // of that task's slices
};

struct slice_row {
    const struct listed_slice *listed;
    uint32_t first_id;
};

static void slice_columns(struct cells *out, const void *row)
{
    const struct slice_row *numbered = row;
    const struct listed_slice *listed = out->has_row ? numbered->listed : row;
    ID_FIELD("slice_id", numbered->first_id + (listed->slice - listed->task->slices.items));
    ID_FIELD("parent_id",
             listed->slice->parent == NOBODY ? NOBODY : numbered->first_id + listed->slice->parent);
    ID_FIELD("thread_id", listed->task - tasks_of(out));
    FIELDS_OF(listed_slice_columns, listed);
    FIELD("end_ns", UNIT_TIME, listed->slice->end_ns);
}

static void add_slice(void *context, const struct listed_slice *listed)
{
    struct slice_writer *slices = context;
    if (slices->task && slices->task != listed->task)
        slices->first_id += slices->task->slices.count;
    slices->task = listed->task;
    slices->writer->add(slices->writer, &(struct slice_row){listed, slices->first_id});
}

static void fill_slices(struct table_writer *writer, const struct table_source *source)
{
    slices_visit(&source->profile->timeline, add_slice, &(struct slice_writer){.writer = writer});
}

const struct query_table slices_table = {
    "slices",
    "Threads' trace sections, named as written. One that is unfinished ends where it was last seen. cpu_ns, "
    "runnable_ns and blocked_ns leave out unknown_ns, and are NULL if that is all of it.",
    slice_columns, fill_slices, TABLE_FROM_SELECTION};

static void async_slice_columns(struct cells *out, const void *row)
{
    const struct async_slice *slice = row;
    FIELD("name", UNIT_SUBJECT, slice->name);
    FIELD("track", UNIT_WORDS, NONEMPTY(slice->track));
    FIELD("pid", UNIT_NUMBER, NONZERO(slice->pid));
    FIELD("process", UNIT_WORDS, NONEMPTY(timeline_process(out->context, slice->pid).name));
    FIELD("start_ns", UNIT_TIME, slice->start_ns);
    FIELD("end_ns", UNIT_TIME, slice->end_ns);
    FIELD("wall_ns", UNIT_NS, KNOWN_IF(slice->whole, slice->end_ns - slice->start_ns));
    FIELD("unfinished", UNIT_FLAG, !slice->whole);
}

static void fill_async_slices(struct table_writer *writer, const struct table_source *source)
{
    const struct timeline *timeline = &source->profile->timeline;
    VEC_EACH (slice, &timeline->async_slices)
        if (timeline_selects_process(timeline, slice->pid) && timeline_selects(timeline, slice->start_ns))
            writer->add(writer, slice);
}

const struct query_table async_slices_table = {"async_slices", "Sections that belong to a process.",
                                               async_slice_columns, fill_async_slices, TABLE_FROM_SELECTION};

static void instant_columns(struct cells *out, const void *row)
{
    const struct instant *instant = row;
    FIELD("name", UNIT_SUBJECT, instant->name);
    FIELD("track", UNIT_WORDS, NONEMPTY(instant->track));
    FIELD("time_ns", UNIT_TIME, instant->time_ns);
    FIELD("is_mark", UNIT_FLAG, instant->task == NOBODY);
    ID_FIELD("thread_id", instant->task);
    if (!out->has_row || instant->task != NOBODY)
        FIELDS_OF(task_columns, &tasks_of(out)[instant->task]);
}

static void fill_instants(struct table_writer *writer, const struct table_source *source)
{
    const struct timeline *timeline = &source->profile->timeline;
    // A mark can come while the session still waits for its app.
    VEC_EACH (instant, &timeline->instants)
        if (instant->task == NOBODY
                ? timeline_selects(timeline, MAX(instant->time_ns, source->profile->start_ns))
                : timeline_selects_task(timeline, instant->task, instant->time_ns))
            writer->add(writer, instant);
}

const struct query_table instants_table = {"instants", "Threads' instant markers, and perfctl's marks.",
                                           instant_columns, fill_instants, TABLE_FROM_SELECTION};

// ---- Frames, messages and calls ----

static void frame_columns(struct cells *out, const void *row)
{
    const struct drawn_frame *frame = row;
    bool has_ui = out->has_row && frame->ui_ns, has_render = out->has_row && frame->render_task != NOBODY;
    ID_FIELD("frame_id", frame - profile_drawn_frames(table_source_of(out)->profile)->list.items);
    ID_FIELD("thread_id", frame->task);
    FIELD("is_main", UNIT_FLAG, frame->group == 0);
    FIELDS_OF(listed_frame_columns, frame);
    FIELD("end_ns", UNIT_TIME, KNOWN_IF(!frame->untimed, frame->end_ns));
    FIELD("ui_start_ns", UNIT_TIME, KNOWN_IF(has_ui, frame->ui_start_ns));
    FIELD("ui_end_ns", UNIT_TIME, KNOWN_IF(has_ui, frame_ui_end_ns(frame)));
    ID_FIELD("render_thread_id", frame->render_task);
    FIELD("render_start_ns", UNIT_TIME, KNOWN_IF(has_render, frame->render_start_ns));
    FIELD("render_end_ns", UNIT_TIME, KNOWN_IF(has_render, frame->render_end_ns));
}

static void fill_frames(struct table_writer *writer, const struct table_source *source)
{
    const struct frame_set *frames = profile_drawn_frames(source->profile);
    VEC_EACH (frame, &frames->list)
        writer->add(writer, frame);
    frame_set_add_notes(frames, source->profile, source->notes);
}

const struct query_table frames_table = {"frames",
                                         "Every process's frames; is_main marks those of the report's "
                                         "headline. One is slow if its own threads made "
                                         "it late, or may have. The ui part ran on thread_id.",
                                         frame_columns, fill_frames, TABLE_FROM_SELECTION};

static void queried_message_columns(struct cells *out, const void *row)
{
    const struct message *message = row;
    const struct turn *turn = out->has_row ? message->turn : row;
    ID_FIELD("thread_id", turn->task);
    FIELDS_OF(message_columns, message);
    FIELDS_OF(known_state_columns,
              (&(struct thread_time){&tasks_of(out)[turn->task], turn->start_ns, turn->end_ns, true}));
    FIELD("end_ns", UNIT_TIME, turn->end_ns);
}

static void fill_messages(struct table_writer *writer, const struct table_source *source)
{
    const struct timeline *timeline = &source->profile->timeline;
    VEC_EACH (turn, &timeline->turns)
        if (timeline_selects_task(timeline, turn->task, turn->start_ns))
            writer->add(writer, &(struct message){.turn = turn});
}

const struct query_table messages_table = {"messages", "Loopers' whole messages, with times as in slices.",
                                           queried_message_columns, fill_messages, TABLE_FROM_SELECTION};

static void queried_call_columns(struct cells *out, const void *row)
{
    const struct binder_call *call = row;
    ID_FIELD("thread_id", call->caller);
    ID_FIELD("server_thread_id", call->server);
    FIELDS_OF(call_columns, call);
    FIELD("flags", UNIT_NUMBER, KNOWN_IF(call_was_traced(call), call->flags));
    FIELD("wall_ns", UNIT_NS, KNOWN_IF(call->outcome != CALL_UNFINISHED, call_wall_ns(call)));
    FIELD("end_ns", UNIT_TIME, call->end_ns);
}

static void fill_calls(struct table_writer *writer, const struct table_source *source)
{
    const struct timeline *timeline = &source->profile->timeline;
    VEC_EACH (call, &timeline->calls)
        if (timeline_selects_task(timeline, call->caller, call->sent_ns))
            writer->add(writer, call);
}

const struct query_table calls_table = {
    "calls", "Binder calls, by their caller. outcome is completed, oneway, failed or unfinished.",
    queried_call_columns, fill_calls, TABLE_FROM_SELECTION};

// ---- States ----

struct state_row {
    uint32_t task;
    struct state_span span;
};

static void thread_state_columns(struct cells *out, const void *row)
{
    static const char *const names[TASK_STATE_COUNT] = {"running", "runnable", "sleeping", "uninterruptible"};
    const struct state_row *state = row;
    const struct state_span *span = out->has_row ? &state->span : row;
    bool waits = out->has_row && span->state >= TASK_SLEEPING, has_waker = waits && span->waker != NOBODY;
    ID_FIELD("thread_id", state->task);
    FIELDS_OF(task_columns, &tasks_of(out)[state->task]);
    FIELD("state", UNIT_WORDS, names[span->state]);
    FIELD("start_ns", UNIT_TIME, span->start_ns);
    FIELD("end_ns", UNIT_TIME, span->end_ns);
    FIELD("wall_ns", UNIT_NS, span->end_ns - span->start_ns);
    FIELD("cpu", UNIT_NUMBER, KNOWN_IF(span->state == TASK_RUNNING, span->cpu));
    FIELD("blocked_in", UNIT_WORDS, NONEMPTY(span->kernel_function));
    FIELD("for_io", UNIT_FLAG, KNOWN_IF(span->for_io || *span->kernel_function, (bool)span->for_io));
    ID_FIELD("waker_thread_id", has_waker ? span->waker : NOBODY);
    FIELD("waker_tid", UNIT_NUMBER, KNOWN_IF(has_waker, tasks_of(out)[span->waker].tid));
    FIELD("waker", UNIT_WORDS, KNOWN_IF(has_waker, NONEMPTY(tasks_of(out)[span->waker].name)));
    FIELD("woken_by_interrupt", UNIT_FLAG,
          KNOWN_IF(has_waker || span->woken_by_interrupt, (bool)span->woken_by_interrupt));
    FIELD("waker_inferred", UNIT_FLAG, (bool)span->waker_in_doubt);
}

static void fill_thread_states(struct table_writer *writer, const struct table_source *source)
{
    const struct timeline *timeline = &source->profile->timeline;
    VEC_EACH (task, &timeline->tasks) {
        SPAN_EACH (span, &task->states, timeline->from_ns) {
            if (!task->selected || span->start_ns >= timeline->to_ns)
                break;
            struct state_row row = {task - timeline->tasks.items, *span};
            row.span.start_ns = MAX(span->start_ns, timeline->from_ns);
            row.span.end_ns = MIN(span->end_ns, timeline->to_ns);
            writer->add(writer, &row);
        }
    }
}

const struct query_table thread_states_table = {
    "thread_states",
    "When threads were running, runnable, sleeping or uninterruptible, cut to the selected time. Where a "
    "thread's state is unknown it has no row.",
    thread_state_columns, fill_thread_states, TABLE_FROM_SELECTION};

// ---- Counters ----

struct counter_row {
    const struct counter *counter;
    int64_t cpu; // whose frequency it is, or -1
    const struct point *point;
    bool is_last;
};

static void counter_columns(struct cells *out, const void *row)
{
    static const char *const kinds[] = {
        [COUNTER_MARKER] = "marker", [COUNTER_TEMPERATURE] = "temperature", [COUNTER_RESOURCE] = "resource"};
    const struct counter_row *reading = row;
    const struct counter *counter = out->has_row ? reading->counter : row;
    FIELD("name", UNIT_SUBJECT, counter->name);
    FIELD("kind", UNIT_WORDS, reading->cpu < 0 ? kinds[counter->kind] : "cpufreq");
    FIELD("pid", UNIT_NUMBER, NONZERO(counter->pid));
    FIELD("process", UNIT_WORDS,
          KNOWN_IF(counter->pid, NONEMPTY(timeline_process(out->context, counter->pid).name)));
    ID_FIELD("thread_id", counter->task);
    FIELD("tid", UNIT_NUMBER, KNOWN_IF(counter->task != NOBODY, tasks_of(out)[counter->task].tid));
    FIELD("cpu", UNIT_NUMBER, NOT_NEGATIVE(reading->cpu));
    FIELD("time_ns", UNIT_TIME, reading->point->time_ns);
    FIELD("end_ns", UNIT_TIME, KNOWN_IF(!reading->is_last, reading->point[1].time_ns));
    FIELD("value", UNIT_NUMBER, KNOWN_IF(reading->cpu < 0 || reading->point->value, reading->point->value));
}

static void add_points(struct table_writer *writer, const struct counter *counter, int64_t cpu)
{
    const struct timeline *timeline = writer->cells.context;
    const series *points = &counter->points;
    for (size_t i = series_place_at(points, timeline->from_ns);
         i < points->count && points->items[i].time_ns < timeline->to_ns; i++)
        writer->add(writer, &(struct counter_row){counter, cpu, &points->items[i], i + 1 == points->count});
}

static void fill_counters(struct table_writer *writer, const struct table_source *source)
{
    const struct timeline *timeline = &source->profile->timeline;
    VEC_EACH (counter, &timeline->counters)
        if (counter_is_selected(timeline, counter))
            add_points(writer, counter, -1);
    VEC_EACH (cpu, &timeline->cpus)
        add_points(writer, &(struct counter){.name = "khz", .task = NOBODY, .points = cpu->frequency},
                   cpu - timeline->cpus.items);
}

const struct query_table counters_table = {"counters",
                                           "Values of the kinds marker, resource, temperature and cpufreq, "
                                           "from the one that held when the selected time "
                                           "began. Each holds until end_ns, which is NULL for the last.",
                                           counter_columns, fill_counters, TABLE_FROM_SELECTION};
