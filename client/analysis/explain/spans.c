// Which stretches of a recording to explain. No time is counted twice: a message leaves out its frames, and a
// binder call is a span only where no frame, message or slice holds it.
#include "client/analysis/explain/busy_periods.h"
#include "client/analysis/explain/game_messages.h"
#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/work_intervals.h"
#include "client/model/lookup.h"
#include "client/model/render_loops.h"
#include "common/base/clock.h"

// What a person begins to notice. A real app's cold start always takes longer.
#define SLOW_STARTUP_NS (100 * NS_PER_MS)

enum {
    DEEPEST_CALL_CHAIN = 16,
};

struct thread_notes {
    interval_list covered; // by spans of the kinds before; in order, and not overlapping
    size_t covered_before; // how many of those there were when this kind's search began
    bool has_turns, draws;
    bool runs_choreographer; // and so a looper, even if no turns were recorded
    uint64_t accounted_ns;   // until when the frames so far have its time
};

struct search {
    struct explanation *explanation;
    const struct explain_options *options;
    const struct timeline *timeline;
    struct thread_notes *threads;
    struct render_loops *render_loops;
    bool has_frames;                    // that an examined thread drew
    uint64_t *message_thresholds;       // by task, while messages are searched; else NULL
    uint64_t longest[ALWAYS_EXPLAINED]; // so far, in falling order
};

static bool is_automatic(const struct search *search)
{
    return !search->options->kinds;
}

static bool is_examined(const struct search *search, uint32_t task, uint64_t time_ns)
{
    return timeline_selects_task(search->timeline, task, time_ns) && search->explanation->is_examined[task];
}

// Where there are frames, the threads that draw them are those that a person waits for.
static bool is_watched(const struct search *search, uint32_t task)
{
    return !is_automatic(search) || !search->has_frames || search->threads[task].draws;
}

// A doFrame is meant to fit between two vsyncs, on whichever thread, and whether or not it draws.
static bool is_span_watched(const struct search *search, const struct slow_span *span)
{
    return is_watched(search, span->task) || marker_is_do_frame(span->name);
}

static void add_interval(struct slow_span *span, uint32_t task, uint64_t start_ns, uint64_t end_ns)
{
    if (end_ns <= start_ns)
        return;
    VEC_PUSH(&span->intervals, ((struct interval){start_ns, end_ns, task}));
    span->wall_ns += end_ns - start_ns;
}

static void add_uncovered_intervals(const struct search *search, struct slow_span *span)
{
    const interval_list *covered = &search->threads[span->task].covered;
    uint64_t time_ns = span->start_ns;
    size_t first = FIRST_FROM(covered, time_ns);
    for (size_t i = first - MIN(first, 1); i < covered->count && covered->items[i].start_ns < span->end_ns;
         i++) {
        add_interval(span, span->task, time_ns, covered->items[i].start_ns);
        time_ns = MAX(time_ns, covered->items[i].end_ns);
    }
    add_interval(span, span->task, time_ns, span->end_ns);
}

// A frame is done when the later of its two threads is.
void spans_add_frame_intervals(struct slow_span *span, const struct drawn_frame *frame)
{
    bool renderer_ends_it = frame->render_task != NOBODY && frame->end_ns > frame_ui_end_ns(frame);
    uint64_t handed_over_ns =
        renderer_ends_it ? MIN(MAX(frame->render_start_ns, frame->start_ns), frame->end_ns) : frame->end_ns;
    add_interval(span, frame->task, frame->start_ns, handed_over_ns);
    add_interval(span, frame->render_task, handed_over_ns, frame->end_ns);
}

static bool is_among_longest(const struct search *search, uint64_t ns)
{
    return ns > search->longest[ALWAYS_EXPLAINED - 1];
}

// Takes over the span, whose intervals and `slow` are set.
static void keep(struct search *search, struct slow_span *span)
{
    struct span_count *count = &search->explanation->counts[span->kind];
    count->longest_ns = MAX(count->longest_ns, span->wall_ns);
    if (!span->wall_ns || (!span->slow && !is_among_longest(search, span->wall_ns))) {
        VEC_FREE(&span->intervals);
        return;
    }
    count->slow += span->slow;
    uint64_t ns = span->wall_ns;
    for (uint64_t *place = search->longest; place < search->longest + ALWAYS_EXPLAINED; place++) {
        uint64_t shorter = MIN(*place, ns);
        *place = MAX(*place, ns);
        ns = shorter;
    }
    VEC_PUSH(&search->explanation->spans, *span);
}

// A span on one thread.
static void consider(struct search *search, struct slow_span span)
{
    if (!is_examined(search, span.task, span.start_ns) || span.end_ns <= span.start_ns)
        return;
    struct span_count *count = &search->explanation->counts[span.kind];
    uint64_t ns = span.end_ns - span.start_ns;
    uint64_t threshold_ns =
        search->message_thresholds ? search->message_thresholds[span.task] : count->threshold_ns;
    if (!is_span_watched(search, &span)) {
        search->explanation->slow_elsewhere += span.kind == SPAN_MESSAGE && ns > threshold_ns;
        return;
    }
    count->all++;
    search->explanation->messages_in_step += ns > count->threshold_ns && ns <= threshold_ns;
    if (ns <= MIN(count->threshold_ns, count->longest_ns) && !is_among_longest(search, ns))
        return;
    add_uncovered_intervals(search, &span);
    span.slow = span.wall_ns > threshold_ns;
    keep(search, &span);
}

static void cover(struct search *search, uint32_t task, uint64_t start_ns, uint64_t end_ns)
{
    if (task != NOBODY && is_automatic(search))
        VEC_PUSH(&search->threads[task].covered, ((struct interval){start_ns, end_ns, task}));
}

// ---- Each kind ----

static bool is_slow_startup(const struct search *search, const struct startup *startup)
{
    return startup && startup_wall_ns(startup) > search->explanation->counts[SPAN_STARTUP].threshold_ns;
}

void spans_add_startup_intervals(struct slow_span *span, const struct startup *startup)
{
    struct slow_span frame = {0};
    if (startup->has_frame)
        spans_add_frame_intervals(&frame, &startup->first_frame);
    uint64_t time_ns = span->start_ns;
    VEC_EACH (interval, &frame.intervals) {
        uint64_t start_ns = MIN(MAX(interval->start_ns, time_ns), span->end_ns);
        add_interval(span, span->task, time_ns, start_ns);
        time_ns = MIN(MAX(interval->end_ns, start_ns), span->end_ns);
        add_interval(span, interval->task, start_ns, time_ns);
    }
    add_interval(span, span->task, time_ns, span->end_ns);
    VEC_FREE(&frame.intervals);
}

static void find_startups(struct search *search)
{
    const struct startup_set *startups = &search->explanation->startups;
    search->explanation->counts[SPAN_STARTUP].all = startups->list.count;
    VEC_EACH (startup, &startups->list) {
        if (startup->task == NOBODY || !search->explanation->is_examined[startup->task])
            continue;
        struct slow_span span = {.kind = SPAN_STARTUP,
                                 .name = startups->list.count > 1 ? startup->package : "",
                                 .task = startup->task,
                                 .start_ns = startup->start_ns,
                                 .end_ns = startup->end_ns,
                                 .slow = is_slow_startup(search, startup),
                                 .unfinished = startup->end == STARTUP_UNFINISHED,
                                 .inferred = startup_is_inferred(startup)};
        spans_add_startup_intervals(&span, startup);
        keep(search, &span);
    }
}

// The part of a frame that its threads answer for. One that is late may be so because its thread was busy
// when it was due to start, so that time is the frame's too, unless the frame before or a start-up has it.
static struct drawn_frame threads_part(const struct search *search, const struct drawn_frame *frame)
{
    struct drawn_frame part = *frame;
    if (!frame_kind_is_from_timeline(frame->kind))
        return part;
    part.start_ns = frame->slow && frame->deadline_ns ? MIN(frame->expected_start_ns, frame->ui_start_ns)
                                                      : frame->ui_start_ns;
    part.start_ns = MAX(part.start_ns, search->threads[frame->task].accounted_ns);
    const interval_list *covered = &search->threads[frame->task].covered;
    size_t next = first_from(covered->items, search->threads[frame->task].covered_before,
                             sizeof *covered->items, frame->ui_start_ns);
    if (next)
        part.start_ns = MAX(part.start_ns, MIN(covered->items[next - 1].end_ns, frame->ui_start_ns));
    if (frame->slice == NOBODY && frame->render_task != NOBODY)
        part.start_ns = frame->render_start_ns;
    part.end_ns = MAX(frame_work_end_ns(frame), part.start_ns);
    return part;
}

static void find_frames(struct search *search)
{
    struct explanation *explanation = search->explanation;
    explanation->counts[SPAN_FRAME].all = explanation->frames->list.count;
    VEC_EACH (frame, &explanation->frames->list) {
        if (!explanation->is_examined[frame->task])
            continue;
        cover(search, frame->task, frame->ui_start_ns, frame_ui_end_ns(frame));
        cover(search, frame->render_task, frame->render_start_ns, frame->render_end_ns);
        if (explanation->counts[SPAN_STARTUP].slow &&
            is_slow_startup(search, startup_set_at(&explanation->startups, frame->task, frame->start_ns)))
            continue;
        if (frame->thread_unknown)
            continue;
        uint64_t *accounted_ns = &search->threads[frame->task].accounted_ns;
        struct drawn_frame part = threads_part(search, frame);
        *accounted_ns = MAX(*accounted_ns,
                            frame->slow && !frame_has_work(frame) ? frame->end_ns : frame_ui_end_ns(frame));
        if (frame_was_delayed_by_others(frame))
            continue;
        struct slow_span span = {.kind = SPAN_FRAME,
                                 .name = "",
                                 .task = frame->task,
                                 .start_ns = part.start_ns,
                                 .end_ns = part.end_ns,
                                 .slow = frame->slow,
                                 .inferred = frame->inferred || !frame_has_work(frame)};
        if (span.slow || is_among_longest(search, frame_wall_ns(&part)))
            spans_add_frame_intervals(&span, &part);
        keep(search, &span);
    }
}

// Those of a thread without turns are found among its other slices.
static void find_undrawn(struct search *search)
{
    if (!is_automatic(search))
        return;
    VEC_EACH (undrawn, &search->explanation->frames->undrawn) {
        const struct task *task = &search->timeline->tasks.items[undrawn->task];
        if (!search->threads[undrawn->task].has_turns ||
            frame_wall_ns(undrawn) <= search->explanation->counts[SPAN_SLICE].threshold_ns)
            continue;
        consider(search, (struct slow_span){.kind = SPAN_SLICE,
                                            .name = task->slices.items[undrawn->slice].name,
                                            .task = undrawn->task,
                                            .start_ns = undrawn->start_ns,
                                            .end_ns = undrawn->end_ns});
    }
}

static void consider_turns(struct search *search, const turn_list *turns, bool unfinished)
{
    VEC_EACH (turn, turns) {
        consider(search, (struct slow_span){.kind = SPAN_MESSAGE,
                                            .name = turn->name,
                                            .task = turn->task,
                                            .start_ns = turn->start_ns,
                                            .end_ns = turn->end_ns,
                                            .unfinished = unfinished,
                                            .inferred = turn->name_inferred || turn->may_be_merged});
    }
}

static void find_messages(struct search *search)
{
    if (!search->options->slow_ns)
        search->message_thresholds =
            game_messages_thresholds(search->explanation->profile, search->render_loops,
                                     search->explanation->counts[SPAN_MESSAGE].threshold_ns);
    consider_turns(search, &search->timeline->turns, false);
    consider_turns(search, &search->timeline->unfinished_turns, true);
    free(search->message_thresholds);
    search->message_thresholds = NULL;
}

// A slice that has no end is a hang, or a section that the program left open. If the thread went on to draw
// frames inside one, it is the latter.
static bool leaves_slices_open(const struct task *task)
{
    uint64_t open_until_ns = 0;
    VEC_EACH (slice, &task->slices) {
        if (slice->start_ns < open_until_ns && marker_is_do_frame(slice->name))
            return true;
        open_until_ns = MAX(open_until_ns, slice->whole ? 0 : slice->end_ns);
    }
    return false;
}

// Those with the name that was asked for, or else the outermost ones of threads that have no turns.
static void find_slices(struct search *search)
{
    const char *name = search->options->slice;
    for (uint32_t i = 0; i < search->timeline->tasks.count; i++) {
        const struct task *task = &search->timeline->tasks.items[i];
        if (!search->explanation->is_examined[i] || (search->threads[i].has_turns && !name))
            continue;
        uint64_t last_end_ns = 0;
        bool only_whole = leaves_slices_open(task);
        VEC_EACH (slice, &task->slices) {
            if ((only_whole && !slice->whole) || slice->start_ns < last_end_ns ||
                (name && !marker_is_named(slice->name, name)))
                continue;
            last_end_ns = slice->end_ns;
            consider(search, (struct slow_span){.kind = SPAN_SLICE,
                                                .name = slice->name,
                                                .task = i,
                                                .start_ns = slice->start_ns,
                                                .end_ns = slice->end_ns,
                                                .unfinished = !slice->whole});
        }
    }
}

static void find_calls(struct search *search)
{
    VEC_EACH (call, &search->timeline->calls)
        if (call->outcome != CALL_ONE_WAY)
            consider(search, (struct slow_span){.kind = SPAN_CALL,
                                                .name = call->method,
                                                .task = call->caller,
                                                .start_ns = call->sent_ns,
                                                .end_ns = call->end_ns,
                                                .unfinished = call->outcome == CALL_UNFINISHED});
}

// One that is mostly frames or other spans is left to them: the scraps between those are no stall.
static void consider_busy_period(struct search *search, uint32_t task, uint64_t start_ns, uint64_t end_ns)
{
    const span_list *states = &search->timeline->tasks.items[task].states;
    const struct state_span *last = states->count ? spans_get(states, states->count - 1) : NULL;
    bool ends_asleep =
        last && last->state == TASK_SLEEPING && last->start_ns < start_ns + (end_ns - start_ns) / 2;
    const struct slow_span span = {.kind = SPAN_BUSY,
                                   .name = "",
                                   .task = task,
                                   .start_ns = start_ns,
                                   .end_ns = end_ns,
                                   .unfinished = ends_asleep,
                                   .inferred = true};
    struct slow_span rest = span;
    add_uncovered_intervals(search, &rest);
    VEC_FREE(&rest.intervals);
    if (rest.wall_ns > (end_ns - start_ns) / 2)
        consider(search, span);
}

// Frames, slices and calls do not show a main thread's long message. Only the looper source does.
static bool may_hide_messages(const struct search *search, uint32_t index)
{
    const struct task *task = &search->timeline->tasks.items[index];
    const struct thread_notes *notes = &search->threads[index];
    return task_is_main(task) && !timeline_has(search->timeline, SOURCE_LOOPER) &&
           (notes->runs_choreographer || (!notes->draws && !task->slices.count));
}

static void find_busy_periods(struct search *search)
{
    struct sampled *sampled = &search->explanation->splitter->sampled;
    const struct task *tasks = search->timeline->tasks.items;
    bool marked = explanation_has_marked_work(search->explanation);
    // Where the main thread is an event loop, long work on a plain thread is as it should be.
    struct map looping = {0};
    for (uint32_t i = 0; !marked && i < search->timeline->tasks.count; i++)
        if (tasks[i].selected && task_is_main(&tasks[i]) && busy_periods_has_polls(sampled, i))
            map_put(&looping, tasks[i].pid, 1);
    turn_list periods = {0}, stalls = {0};
    for (uint32_t i = 0; i < search->timeline->tasks.count; i++) {
        if (!search->explanation->is_examined[i])
            continue;
        if (task_is_main(&tasks[i]))
            busy_periods_of_hangs(sampled, i, &stalls);
        if ((marked && !may_hide_messages(search, i)) || search->threads[i].has_turns)
            continue;
        if (busy_periods_has_polls(sampled, i))
            busy_periods_between_polls(sampled, i, &periods);
        else if (!map_get(&looping, tasks[i].pid))
            busy_periods_of_running(sampled, i, &periods);
    }
    VEC_EACH (period, &periods)
        render_loops_split(search->render_loops, *period, &search->explanation->render_loops, &stalls);
    VEC_EACH (stall, &stalls)
        consider_busy_period(search, stall->task, stall->start_ns, stall->end_ns);
    VEC_FREE(&periods);
    VEC_FREE(&stalls);
    map_free(&looping);
}

static void find_ranges(struct search *search)
{
    const struct profile *profile = search->explanation->profile;
    uint64_t from_ns = MAX(search->timeline->from_ns, profile->start_ns);
    uint64_t to_ns = MIN(search->timeline->to_ns, profile->end_ns);
    const struct task *tasks = search->timeline->tasks.items;
    for (uint32_t task = 0; task < search->timeline->tasks.count; task++)
        consider(search, (struct slow_span){.kind = SPAN_RANGE,
                                            .name = "",
                                            .task = task,
                                            .start_ns = MAX(from_ns, tasks[task].born_ns),
                                            .end_ns = MIN(to_ns, tasks[task].died_ns)});
}

// The outer kinds first.
static const struct {
    enum span_kind kind;
    void (*find)(struct search *search);
} finders[] = {
    {SPAN_STARTUP, find_startups},  {SPAN_FRAME, find_frames}, {SPAN_SLICE, find_undrawn},
    {SPAN_MESSAGE, find_messages},  {SPAN_SLICE, find_slices}, {SPAN_CALL, find_calls},
    {SPAN_BUSY, find_busy_periods}, {SPAN_RANGE, find_ranges},
};

static void find_drawing_threads(struct search *search)
{
    struct map drawing = {0};
    const struct task *tasks = search->timeline->tasks.items;
    VEC_EACH (frame, &search->explanation->frames->list) {
        map_put(&drawing, tasks[frame->task].pid, 1);
        search->has_frames |= search->explanation->is_examined[frame->task];
        search->explanation->is_waited_for[frame->task] = true;
        if (frame->render_task != NOBODY)
            search->explanation->is_waited_for[frame->render_task] = true;
        search->threads[frame->task].runs_choreographer |=
            frame->kind == FRAME_CHOREOGRAPHER || frame->kind == FRAME_TIMELINE;
    }
    for (uint32_t i = 0; i < search->timeline->tasks.count; i++)
        search->threads[i].draws = search->threads[i].runs_choreographer ||
                                   (task_is_main(&tasks[i]) && map_get(&drawing, tasks[i].pid));
    VEC_EACH (undrawn, &search->explanation->frames->undrawn)
        search->threads[undrawn->task].runs_choreographer = true;
    map_free(&drawing);
}

// Where the server is a target too, what it does for a target's call is part of that call. A call back to the
// caller is in turn part of the first.
static void cover_served_calls(struct search *search)
{
    const struct timeline *timeline = search->timeline;
    VEC_EACH (call, &timeline->calls) {
        const struct binder_call *first = call;
        for (size_t depth = 0; first->parent != NOBODY && depth < DEEPEST_CALL_CHAIN; depth++)
            first = &timeline->calls.items[first->parent];
        if (call->outcome == CALL_COMPLETED && call->server != first->caller && call->received_ns &&
            is_examined(search, call->caller, call->sent_ns) && is_watched(search, call->caller))
            cover(search, call->server, call->received_ns, call->end_ns);
    }
}

static uint64_t threshold_ns(const struct search *search, enum span_kind kind)
{
    if (kind == SPAN_RANGE)
        return 0;
    if (search->options->slow_ns && kind != SPAN_FRAME)
        return search->options->slow_ns;
    return kind == SPAN_STARTUP ? SLOW_STARTUP_NS : search->explanation->frames->budget_ns;
}

static int compare_slowest(const void *left, const void *right)
{
    const struct slow_span *a = left, *b = right;
    return a->wall_ns != b->wall_ns     ? COMPARE(b->wall_ns, a->wall_ns)
           : a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                        : COMPARE(a->task, b->task);
}

static void drop_unremarkable(struct explanation *explanation)
{
    VEC_SORT(&explanation->spans, compare_slowest);
    size_t kept = 0;
    VEC_EACH (span, &explanation->spans) {
        if (span->slow || kept < ALWAYS_EXPLAINED)
            explanation->spans.items[kept++] = *span;
        else
            VEC_FREE(&span->intervals);
    }
    explanation->spans.count = kept;
}

void spans_find(struct explanation *explanation, const struct explain_options *options)
{
    const struct timeline *timeline = &explanation->profile->timeline;
    struct search search = {.explanation = explanation,
                            .options = options,
                            .timeline = timeline,
                            .render_loops = render_loops_open(explanation->profile),
                            .threads = xcalloc(timeline->tasks.count + 1, sizeof *search.threads)};
    find_drawing_threads(&search);
    const turn_list *lists[] = {&timeline->turns, &timeline->unfinished_turns, &timeline->render_loops};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_EACH (turn, lists[i])
            search.threads[turn->task].has_turns = true;
    VEC_EACH (loop, &timeline->render_loops)
        VEC_PUSH(&explanation->render_loops, *loop);
    cover_served_calls(&search);
    for (size_t i = 0; i < COUNT_OF(finders); i++) {
        enum span_kind kind = finders[i].kind;
        explanation->counts[kind].threshold_ns = threshold_ns(&search, kind);
        if (options->kinds ? !(options->kinds & SPAN_BIT(kind)) : kind == SPAN_RANGE)
            continue;
        size_t before = explanation->spans.count;
        finders[i].find(&search);
        for (size_t k = before; k < explanation->spans.count; k++) {
            const struct slow_span *span = &explanation->spans.items[k];
            // A start-up that is not slow must not hide a slow frame or message.
            if (span->slow || kind != SPAN_STARTUP)
                VEC_EACH (interval, &span->intervals)
                    cover(&search, interval->task, interval->start_ns, interval->end_ns);
        }
        for (size_t task = 0; task < timeline->tasks.count; task++) {
            intervals_merge(&search.threads[task].covered);
            search.threads[task].covered_before = search.threads[task].covered.count;
        }
    }
    drop_unremarkable(explanation);
    for (size_t task = 0; task < timeline->tasks.count; task++)
        VEC_FREE(&search.threads[task].covered);
    free(search.threads);
    render_loops_close(search.render_loops);
}
