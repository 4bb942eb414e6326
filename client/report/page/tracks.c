// The page's timeline. It has all of the selected threads, and of those that served their calls; of other
// threads, only when they were on a CPU.
#include "client/model/call_terms.h"
#include "client/model/frame_terms.h"
#include "client/model/lookup.h"
#include "client/report/page/tables.h"

struct tracks {
    struct bundle *bundle;
    const struct timeline *timeline;
    uint64_t origin_ns;
    bool *shown_tasks, *shown_calls;
    struct map shown_pids;
};

static int64_t when(const struct tracks *tracks, uint64_t time_ns)
{
    return (int64_t)(time_ns - tracks->origin_ns);
}

// The values of the columns "start end".
#define TIMES(tracks, span) when(tracks, (span)->start_ns), when(tracks, (span)->end_ns)

#define IN_VIEW(tracks, span) timeline_touches((tracks)->timeline, (span)->start_ns, (span)->end_ns)

static int64_t who(uint32_t task)
{
    return task == NOBODY ? -1 : (int64_t)task;
}

// A call is shown if a selected thread made or served it, or if it was made to serve one that is shown.
static void choose_shown(struct tracks *tracks)
{
    const struct timeline *timeline = tracks->timeline;
    for (size_t id = 0; id < timeline->calls.count; id++) {
        const struct binder_call *call = &timeline->calls.items[id];
        bool wanted = timeline_selects_task(timeline, call->caller, call->sent_ns) ||
                      timeline_selects_task(timeline, call->server, call->sent_ns) ||
                      (call->parent != NOBODY && tracks->shown_calls[call->parent]);
        if (!wanted || call->caller == NOBODY)
            continue;
        tracks->shown_calls[id] = tracks->shown_tasks[call->caller] = true;
        if (call->server != NOBODY)
            tracks->shown_tasks[call->server] = true;
    }
    for (size_t id = 0; id < timeline->tasks.count; id++) {
        const struct task *task = &timeline->tasks.items[id];
        tracks->shown_tasks[id] |= task->selected;
        if (task->selected)
            map_put(&tracks->shown_pids, task->pid, true);
    }
}

static void add_threads(const struct tracks *tracks)
{
    json_t *threads = json_array();
    VEC_EACH (task, &tracks->timeline->tasks)
        json_array_append_new(threads,
                              json_pack("{s:I,s:I,s:o,s:o,s:b}", "pid", (json_int_t)task->pid, "tid",
                                        (json_int_t)task->tid, "name", bundle_string(task->name), "process",
                                        bundle_string(task->process_name), "selected", task->selected));
    bundle_set(tracks->bundle, "threads", threads);
}

static void add_states_and_slices(const struct tracks *tracks)
{
    struct bundle *bundle = tracks->bundle;
    struct bundle_table states = {.name = "states", .columns = "thread start end state cpu waker where"};
    struct bundle_table slices = {.name = "slices", .columns = "thread start end name depth whole"};
    for (uint32_t id = 0; id < tracks->timeline->tasks.count; id++) {
        const struct task *task = &tracks->timeline->tasks.items[id];
        if (!tracks->shown_tasks[id])
            continue;
        SPAN_EACH (span, &task->states, 0)
            if (IN_VIEW(tracks, span))
                BUNDLE_ROW(&states, id, TIMES(tracks, span), span->state, span->cpu,
                           span->state >= TASK_SLEEPING ? who(span->waker) : -1,
                           bundle_text(bundle, span->kernel_function));
        VEC_EACH (slice, &task->slices)
            if (IN_VIEW(tracks, slice))
                BUNDLE_ROW(&slices, id, TIMES(tracks, slice), bundle_text(bundle, slice->name), slice->depth,
                           slice->whole);
    }
    bundle_add_table(bundle, &states);
    bundle_add_table(bundle, &slices);
}

static void add_messages(const struct tracks *tracks)
{
    struct bundle_table table = {.name = "messages",
                                 .columns = "thread start end name inferred merged whole"};
    const turn_list *lists[] = {&tracks->timeline->turns, &tracks->timeline->unfinished_turns};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_EACH (turn, lists[i])
            if (tracks->shown_tasks[turn->task] && IN_VIEW(tracks, turn))
                BUNDLE_ROW(&table, turn->task, TIMES(tracks, turn), bundle_text(tracks->bundle, turn->name),
                           turn->name_inferred, turn->may_be_merged, i == 0);
    bundle_add_table(tracks->bundle, &table);
}

static uint32_t name_call(const struct tracks *tracks, const struct binder_call *call)
{
    const char *server =
        call->server == NOBODY ? "" : tracks->timeline->tasks.items[call->server].process_name;
    char *name = *call->method || !call_was_traced(call) ? call_label(call)
                 : *server                               ? xasprintf("call %u to %s", call->code, server)
                           : xasprintf("call %u to process %u", call->code, call->server_pid);
    uint32_t text = bundle_text(tracks->bundle, name);
    free(name);
    return text;
}

// A time that was not seen becomes the one before it.
static void add_calls(const struct tracks *tracks)
{
    struct bundle_table table = {.name = "calls",
                                 .columns = "thread start end name server received replied outcome"};
    for (size_t id = 0; id < tracks->timeline->calls.count; id++) {
        const struct binder_call *call = &tracks->timeline->calls.items[id];
        uint64_t received_ns = MAX(call->received_ns, call->sent_ns);
        if (tracks->shown_calls[id])
            BUNDLE_ROW(&table, call->caller, when(tracks, call->sent_ns),
                       when(tracks, MAX(call->end_ns, call->sent_ns)), name_call(tracks, call),
                       who(call->server), when(tracks, received_ns),
                       when(tracks, MAX(call->replied_ns, received_ns)), call->outcome);
    }
    bundle_add_table(tracks->bundle, &table);
}

// As in `explain`, a frame is the render thread's from when that starts on it, if that is the last to finish.
static uint64_t handed_over_ns(const struct drawn_frame *frame, uint64_t done_ns)
{
    bool renderer_ends_it = frame->render_task != NOBODY && done_ns > frame_ui_end_ns(frame);
    return renderer_ends_it ? MIN(MAX(frame->render_start_ns, frame->start_ns), done_ns) : done_ns;
}

static void add_frames(const struct tracks *tracks, const struct frame_set *frames)
{
    struct bundle_table table = {.name = "frames",
                                 .columns = "thread start end handedOver done renderer budget group late "
                                            "judgement expected deadline cause jank"};
    VEC_EACH (frame, &frames->list) {
        char *judgement = frame_kind_is_from_timeline(frame->kind) ? frame_judgement(frame) : xstrdup("");
        char *jank = frame->cause ? jank_describe(frame->jank) : xstrdup("");
        uint64_t done_ns = MIN(MAX(frame_work_end_ns(frame), frame->start_ns), frame->end_ns);
        bool expected = frame->expected_start_ns && frame->deadline_ns;
        BUNDLE_ROW(&table, frame->task, TIMES(tracks, frame), when(tracks, handed_over_ns(frame, done_ns)),
                   when(tracks, done_ns), who(frame->render_task), frame->budget_ns, frame->group,
                   frame->slow || frame->cause == JANK_CAUSE_APP_GPU, bundle_text(tracks->bundle, judgement),
                   expected ? when(tracks, frame->expected_start_ns) : 0,
                   expected ? when(tracks, frame->deadline_ns) : 0, frame->cause,
                   bundle_text(tracks->bundle, jank));
        free(judgement);
        free(jank);
    }
    bundle_add_table(tracks->bundle, &table);
}

static void add_runs_and_gaps(const struct tracks *tracks)
{
    const struct timeline *timeline = tracks->timeline;
    struct bundle_table runs = {.name = "runs", .columns = "cpu start end thread"};
    struct bundle_table gaps = {.name = "gaps", .columns = "start end"};
    for (size_t cpu = 0; cpu < timeline->cpus.count; cpu++)
        SPAN_EACH (run, &timeline->cpus.items[cpu].runs, 0)
            if (run->task != NOBODY && IN_VIEW(tracks, run))
                BUNDLE_ROW(&runs, cpu, TIMES(tracks, run), run->task);
    VEC_EACH (gap, &timeline->gaps)
        if (IN_VIEW(tracks, gap))
            BUNDLE_ROW(&gaps, TIMES(tracks, gap));
    bundle_add_table(tracks->bundle, &runs);
    bundle_add_table(tracks->bundle, &gaps);
}

static void add_markers(const struct tracks *tracks)
{
    struct bundle *bundle = tracks->bundle;
    struct bundle_table asyncs = {.name = "asyncs", .columns = "pid start end name track"};
    struct bundle_table instants = {.name = "instants", .columns = "thread start end name"};
    VEC_EACH (slice, &tracks->timeline->async_slices)
        if (map_get(&tracks->shown_pids, slice->pid) && IN_VIEW(tracks, slice))
            BUNDLE_ROW(&asyncs, slice->pid, TIMES(tracks, slice), bundle_text(bundle, slice->name),
                       bundle_text(bundle, slice->track));
    VEC_EACH (instant, &tracks->timeline->instants)
        if ((instant->task == NOBODY || tracks->shown_tasks[instant->task]) &&
            timeline_selects(tracks->timeline, instant->time_ns))
            BUNDLE_ROW(&instants, who(instant->task), when(tracks, instant->time_ns),
                       when(tracks, instant->time_ns), bundle_text(bundle, instant->name));
    bundle_add_table(bundle, &asyncs);
    bundle_add_table(bundle, &instants);
}

void page_add_tracks(struct bundle *bundle, const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    struct tracks tracks = {bundle, timeline, profile->start_ns,
                            .shown_tasks = xcalloc(timeline->tasks.count, sizeof(bool)),
                            .shown_calls = xcalloc(timeline->calls.count, sizeof(bool))};
    choose_shown(&tracks);
    add_threads(&tracks);
    add_states_and_slices(&tracks);
    add_messages(&tracks);
    add_calls(&tracks);
    add_frames(&tracks, profile_drawn_frames(profile));
    add_runs_and_gaps(&tracks);
    add_markers(&tracks);
    page_add_series(bundle, profile, &tracks.shown_pids);
    map_free(&tracks.shown_pids);
    free(tracks.shown_tasks);
    free(tracks.shown_calls);
}
