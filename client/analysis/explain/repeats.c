// Many small costs: work that is seldom slow by itself, but whose sum matters. All the work of the main
// threads is split, and its parts are summed by where they were.
#include "client/analysis/explain/repeats.h"
#include "client/model/lookup.h"
#include "client/model/platform_slices.h"
#include "common/pairing/swap.h"

enum {
    FEWEST_REPEATS = 10,
    FEWEST_COLLECTIONS = 5,
    TIMES_LISTED = 3,
};

// Shares of a thread's lifetime in the recording.
#define WAITING_SHARE 0.005
#define RUNTIME_SHARE 0.015
#define CONTENTION_SHARE 0.1
#define RUNNING_SHARE 0.25
// Shares of its work: in all, and in the one place.
#define WAITING_OF_WORK 0.03
#define WAITING_OF_PLACE 0.2
#define LISTED_SHARE 0.05

#define LEAST_CONTENTION_NS (100 * NS_PER_MS)
// Beside a stall of the same length. A wait could be moved off the thread, where work could only be made
// less.
#define WAITING_HARM 0.5
#define RUNNING_HARM 0.25
#define OUTSIDE_FRAMES_HARM 0.25

// A wait that a main thread should not have. Those for the render thread, and a game's for its next frame,
// are normal.
static bool is_needless_wait(const struct repeats *repeats, const struct cause *cause)
{
    if (cause_is_call(cause) || cause->kind == PART_DISK || cause->kind == PART_LOCK ||
        cause->uninterruptible)
        return true;
    const struct task *tasks = repeats->explanation->profile->timeline.tasks.items;
    return (cause->kind == PART_SLEEP || cause->kind == PART_BLOCKED) && *cause_own_place(cause) &&
           !(repeats->is_game && cause->peer == NOBODY) && !swap_is_slice(cause->slice) &&
           (cause->peer == NOBODY || !thread_name_is_platforms(tasks[cause->peer].name));
}

static struct cause key_of(const struct repeats *repeats, const struct cause *cause)
{
    const struct explanation *explanation = repeats->explanation;
    struct cause key = cause_blank(PART_RUNNING, explanation->splitter->roles[cause->task]);
    if (cause->activity) {
        key.activity = cause->activity;
    } else if (*cause_own_place(cause)) {
        key.function_is_own = cause->function_is_own;
        *(cause->function_is_own ? &key.function : &key.section) = cause_own_place(cause);
    } else if (cause->in_call || is_needless_wait(repeats, cause)) {
        key.kind = cause->in_call || cause_is_call(cause) ? PART_BINDER : cause->kind;
    } else {
        key.function = cause->function;
        key.slice = cause->slice;
    }
    return key;
}

struct repeat *repeat_of(struct repeats *repeats, const struct cause *cause)
{
    struct cause key = key_of(repeats, cause), shared = key;
    // A collection is one cause, whichever threads it ran on or held up.
    bool is_shared = cause->activity == ACTIVITY_GARBAGE_COLLECTION;
    shared.task = is_shared ? repeats->explanation->profile->timeline.tasks.items[cause->task].pid : key.task;
    uint32_t id = cause_intern(&repeats->keys, is_shared, &shared);
    VEC_EXTEND_TO(&repeats->list, id);
    struct repeat *repeat = &repeats->list.items[id];
    repeat->key = repeat->has_key ? repeat->key : key;
    repeat->has_key = true;
    while (repeat->joined)
        repeat = &repeats->list.items[repeat->joined - 1];
    return repeat;
}

static void count_frame(const struct repeats *repeats, struct repeat *repeat, const struct stretch *stretch)
{
    const interval_list *frames = &repeats->frames[stretch->cause->task];
    size_t next = FIRST_FROM(frames, stretch->start_ns + 1);
    uint64_t end_ns = next ? frames->items[next - 1].end_ns : 0;
    if (end_ns > stretch->start_ns &&
        (!repeat->frames.count || repeat->frames.items[repeat->frames.count - 1] != end_ns))
        VEC_PUSH(&repeat->frames, end_ns);
}

// A visit is one slice, or without one a call or a wait, or a message or a spell of work in which a function
// ran.
static uint64_t visit_id(const struct repeats *repeats, const struct repeat *repeat,
                         const struct stretch *stretch)
{
    if (repeat->key.kind == PART_BINDER && stretch->call)
        return stretch->call->sent_ns;
    if (repeat->key.kind != PART_RUNNING)
        return stretch->state ? stretch->state->start_ns : stretch->start_ns;
    bool is_slice = !*repeat->key.function && stretch->slice != NOBODY;
    if (is_slice)
        return map_pair(stretch->cause->task, stretch->slice);
    // A sample stands for the time before it too, which may be another message's.
    bool is_sampled = stretch->sample && !stretch->sample->wait_ns;
    uint64_t time_ns = is_sampled ? stretch->sample->time_ns : stretch->start_ns + 1;
    // A thread runs for a moment before and after a message too.
    const struct turn *turns = repeats->turns->items;
    size_t next = FIRST_FROM(repeats->turns, time_ns);
    if (next && turns[next - 1].start_ns >= repeats->at->start_ns)
        return turns[next - 1].start_ns;
    return next < repeats->turns->count && turns[next].start_ns < repeats->at->end_ns ? turns[next].start_ns
                                                                                      : repeats->at->start_ns;
}

// It may go on with the last one.
void repeat_add_visit(struct repeat *repeat, struct visit visit)
{
    struct visit *last = repeat->visits.count ? &repeat->visits.items[repeat->visits.count - 1] : NULL;
    if (!last || last->id != visit.id || last->interval.task != visit.interval.task) {
        repeat->has_other_threads |= last && last->interval.task != visit.interval.task;
        VEC_PUSH(&repeat->visits, visit);
        return;
    }
    last->ns += visit.ns;
    last->interval.end_ns = MAX(last->interval.end_ns, visit.interval.end_ns);
}

static void take_stretch(void *context, const struct stretch *stretch)
{
    struct repeats *repeats = context;
    const struct cause *cause = stretch->cause;
    struct repeat *repeat = repeat_of(repeats, cause);
    uint64_t ns = stretch->end_ns - stretch->start_ns, id = visit_id(repeats, repeat, stretch);
    repeat_add_visit(repeat, (struct visit){id, ns, {stretch->start_ns, stretch->end_ns, cause->task}});
    if (repeat->key.function_is_own && stretch->sample && repeats->is_main[cause->task])
        VEC_PUSH(&repeat->stacks, stretch->sample->stack - repeats->explanation->splitter->sampled.stacks);
    repeat->is_on_main |= repeats->is_main[cause->task];
    repeats->work_ns[cause->task] += ns;
    repeat->ns += ns;
    repeat->running_ns += cause->kind == PART_RUNNING || cause->kind == PART_UNKNOWN ? ns : 0;
    repeat->runnable_ns += cause->kind == PART_RUNNABLE ? ns : 0;
    repeat->lock_ns += cause->kind == PART_LOCK ? ns : 0;
    repeat->waiting_ns += repeats->is_main[cause->task] && is_needless_wait(repeats, cause) ? ns : 0;
    count_frame(repeats, repeat, stretch);
}

uint64_t task_lifetime_ns(const struct profile *profile, const struct task *task)
{
    return overlap_ns(MAX(task->born_ns, profile->start_ns), MIN(task->died_ns, profile->end_ns),
                      profile->timeline.from_ns, profile->timeline.to_ns);
}

static bool matters(const struct repeats *repeats, const struct repeat *repeat)
{
    const struct explanation *explanation = repeats->explanation;
    const struct task *task = &explanation->profile->timeline.tasks.items[repeat->key.task];
    struct task process = {.born_ns = 0, .died_ns = task->process_died_ns};
    double lifetime =
        (double)task_lifetime_ns(explanation->profile, repeats->is_main[repeat->key.task] ? task : &process);
    double ns = (double)(repeat->ns - repeat->runnable_ns), waiting = (double)repeat->waiting_ns;
    double least = FEWEST_BUDGETS * (double)explanation->frames->budget_ns;
    bool is_collection = repeat->key.activity == ACTIVITY_GARBAGE_COLLECTION;
    // Otherwise the slow spans tell it better.
    if (repeat->visits.count < (is_collection ? FEWEST_COLLECTIONS : FEWEST_REPEATS) ||
        repeat->slow_ns > repeat->ns / 2)
        return false;
    if (repeat->key.activity && (repeat->is_on_main || is_collection))
        return ns >= MAX(least, lifetime * RUNTIME_SHARE);
    bool is_contended = (double)repeat->lock_ns >= MAX(LEAST_CONTENTION_NS, lifetime * CONTENTION_SHARE);
    if (!repeat->is_on_main || (is_contended && repeat->has_other_threads))
        return is_contended;
    return (waiting >= MAX(least, lifetime * WAITING_SHARE) && waiting >= ns * WAITING_OF_PLACE &&
            waiting >= (double)repeats->work_ns[repeat->key.task] * WAITING_OF_WORK) ||
           (*cause_own_place(&repeat->key) && !repeats->is_game &&
            (double)repeat->running_ns >= MAX(LEAST_RUNNING_NS, lifetime * RUNNING_SHARE));
}

static void split_thread(struct repeats *repeats, uint32_t task, const turn_list *turns)
{
    struct explanation *explanation = repeats->explanation;
    interval_list work = work_intervals_find(explanation, task, repeats->is_main[task] ? turns : NULL,
                                             task == repeats->busiest);
    VEC_EACH (interval, &work) {
        repeats->at = interval;
        repeats->turns = turns;
        explanation->splitter->is_shallow = explanation->splitter->steps >= repeats->last_step;
        splitter_split(explanation->splitter, &repeats->split, task, interval->start_ns, interval->end_ns);
    }
    VEC_FREE(&work);
}

// The main threads first, so that theirs are the waits that are followed.
static void split_threads(struct repeats *repeats)
{
    struct explanation *explanation = repeats->explanation;
    const struct timeline *timeline = &explanation->profile->timeline;
    split_free(&repeats->split);
    turn_list *turns = xcalloc(timeline->tasks.count + 1, sizeof *turns);
    VEC_EACH (turn, &timeline->turns)
        if (repeats->is_main[turn->task])
            VEC_PUSH(&turns[turn->task], *turn);
    explanation->splitter->marks_calls = true;
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t task = 0; task < timeline->tasks.count; task++)
            if (explanation->is_examined[task] && repeats->is_main[task] == !pass)
                split_thread(repeats, task, &turns[task]);
    explanation->splitter->is_shallow = explanation->splitter->marks_calls = false;
    split_sort(&repeats->split);
    for (uint32_t task = 0; task < timeline->tasks.count; task++)
        VEC_FREE(&turns[task]);
    free(turns);
}

// Among many processes that nobody chose, only those with a looper or frames have a main thread that matters.
static void find_main_threads(struct repeats *repeats)
{
    const struct explanation *explanation = repeats->explanation;
    const struct timeline *timeline = &explanation->profile->timeline;
    bool takes_any = !explanation->several_processes || explanation->app || timeline->filters_threads;
    VEC_EACH (task, &timeline->tasks)
        repeats->is_main[task - timeline->tasks.items] =
            task_is_main(task) && (takes_any || (!timeline->selects_all && task->slices.count));
    VEC_EACH (turn, &timeline->turns)
        repeats->is_main[turn->task] |=
            !timeline->selects_all && task_is_main(&timeline->tasks.items[turn->task]);
    VEC_EACH (frame, &explanation->frames->list) {
        repeats->has_frames |= explanation->is_examined[frame->task] && frame_has_work(frame);
        repeats->is_game |= explanation->is_examined[frame->task] && frame->kind == FRAME_SWAP;
        if (frame->slice == NOBODY || !explanation->is_examined[frame->task])
            continue;
        repeats->is_main[frame->task] |= takes_any || !timeline->selects_all;
        VEC_PUSH(&repeats->frames[frame->task],
                 (struct interval){frame->ui_start_ns, frame_ui_end_ns(frame), frame->task});
    }
}

// Where nothing is slow, a thread that keeps a core busy is worth a line, though no slice marks its work.
static uint32_t find_busiest(const struct repeats *repeats)
{
    const struct explanation *explanation = repeats->explanation;
    const struct profile *profile = explanation->profile;
    if (explanation->spans.count && explanation->spans.items->slow)
        return NOBODY;
    const struct task whole = {.died_ns = NEVER_NS};
    double most = MAX(LEAST_RUNNING_NS, (double)task_lifetime_ns(profile, &whole) * RUNNING_SHARE);
    uint32_t busiest = NOBODY;
    for (uint32_t id = 0; id < profile->timeline.tasks.count; id++) {
        const struct task *task = &profile->timeline.tasks.items[id];
        if (!explanation->is_examined[id] || repeats->is_main[id] || task->slices.count)
            continue;
        double ns = (double)task_state_times(task, profile->timeline.from_ns, profile->timeline.to_ns)
                        .in[TASK_RUNNING];
        busiest = ns > most ? id : busiest;
        most = MAX(most, ns);
    }
    return busiest;
}

void repeat_free(struct repeat *repeat)
{
    VEC_FREE(&repeat->visits);
    VEC_FREE(&repeat->frames);
    VEC_FREE(&repeat->stacks);
}

static void allow_following(struct repeats *repeats)
{
    repeats->has_followed_waits = true;
    repeats->last_step = repeats->explanation->splitter->steps + repeats->explanation->step_allowance;
}

// Then waits will have to be followed, and doing so at once saves a second split.
static bool has_many_lock_waits(const struct repeats *repeats)
{
    const struct explanation *explanation = repeats->explanation;
    size_t count = 0;
    for (uint32_t task = 0; task < explanation->profile->timeline.tasks.count; task++)
        if (explanation->is_examined[task] && repeats->is_main[task])
            VEC_EACH (wait, &sampled_task(&explanation->splitter->sampled, task)->waiting)
                count += (wait->stack->clues & CLUE_LOCK) && wait->wait_ns >= NS_PER_MS;
    return count >= FEWEST_REPEATS;
}

static void count_repeats(struct repeats *repeats)
{
    struct explanation *explanation = repeats->explanation;
    if (has_many_lock_waits(repeats))
        allow_following(repeats);
    explanation->splitter->visit = take_stretch;
    explanation->splitter->context = repeats;
    split_threads(repeats);
    explanation->splitter->visit = NULL;
    VEC_EACH (span, &explanation->spans)
        if (span->slow && span->kind != SPAN_STARTUP)
            SPLIT_EACH (part, &span->split, span->split.first)
                repeat_of(repeats, &part->cause)->slow_ns += part->ns;
}

static void judge_repeats(struct repeats *repeats)
{
    repeats->any_matters = false;
    VEC_EACH (repeat, &repeats->list)
        repeats->any_matters |= repeat->matters = repeat->ns && matters(repeats, repeat);
}

// Following waits is most of the cost, so it is left until it is known to be wanted.
void repeats_follow_waits(struct repeats *repeats)
{
    if (repeats->has_followed_waits)
        return;
    allow_following(repeats);
    split_threads(repeats);
}

struct repeats *repeats_gather(struct explanation *explanation)
{
    const struct timeline *timeline = &explanation->profile->timeline;
    size_t tasks = timeline->tasks.count + 1;
    struct repeats *repeats =
        NEW_WITH(struct repeats, explanation, .split.roles = explanation->splitter->roles,
                 .is_main = xcalloc(tasks, sizeof(bool)), .frames = xcalloc(tasks, sizeof(interval_list)),
                 .work_ns = xcalloc(tasks, sizeof(uint64_t)));
    repeats->is_game = explanation->render_loops.count || explanation->messages_in_step;
    find_main_threads(repeats);
    if (timeline->selects_all && explanation->several_processes && !explanation->app)
        return repeats;
    repeats->busiest = find_busiest(repeats);
    count_repeats(repeats);
    judge_repeats(repeats);
    if (repeats_join(repeats))
        judge_repeats(repeats);
    return repeats;
}

bool repeats_cover(struct repeats *repeats, const struct cause *cause)
{
    return repeats && repeats->any_matters && repeat_of(repeats, cause)->matters;
}

// What a background thread sleeps through is no cost.
static uint64_t cost_ns(const struct repeat *repeat)
{
    return repeat->is_on_main ? repeat->ns : repeat->running_ns + repeat->lock_ns;
}

static void add_finding(struct repeats *repeats, struct repeat *repeat, enum finding_type type)
{
    enum span_kind kind = type == FINDING_TIME ? SPAN_TIME : SPAN_REPEATED;
    struct finding *finding = findings_add(repeats->explanation, type, kind);
    repeat->finding = repeats->explanation->findings.count;
    finding->ns = repeat->ns;
    finding->count = repeat->visits.count;
    finding->subject = repeat->key;
    finding->other_places = repeat->other_places;
    if (repeat->has_callees)
        finding->common_caller = repeat->key.function;
    else if (repeat->stacks.count && !repeat->other_places)
        finding->common_caller = common_caller_usual(repeats->explanation, &repeat->key, &repeat->stacks);
    struct visit longest = {0};
    VEC_EACH (visit, &repeat->visits) {
        thread_shares *threads = &finding->threads;
        if (!threads->count || threads->items[threads->count - 1].task != visit->interval.task)
            VEC_PUSH(threads, (struct thread_share){.task = visit->interval.task});
        threads->items[threads->count - 1].ns += visit->ns;
        longest = visit->ns > longest.ns ? *visit : longest;
    }
    finding->is_for_waits =
        repeat->waiting_ns &&
        (double)repeat->waiting_ns >= (double)(repeat->ns - repeat->runnable_ns) * WAITING_OF_PLACE;
    finding->frames = repeat->frames.count;
    finding->all_frames = repeats->frames[repeat->key.task].count;
    // Its rivals for a CPU are no fault of its own.
    uint64_t own_ns =
        cost_ns(repeat) - (type == FINDING_REPEATED && repeat->is_on_main ? repeat->runnable_ns : 0);
    finding->harm = (double)own_ns * RUNNING_HARM +
                    (type == FINDING_TIME ? 0
                                          : (double)repeat->waiting_ns * (WAITING_HARM - RUNNING_HARM) +
                                                (double)repeat->slow_ns * WAITING_HARM);
    // Beside an app's frames, it holds up none of them.
    if (repeats->has_frames && !repeat->frames.count)
        finding->harm *= OUTSIDE_FRAMES_HARM;
    if (type == FINDING_TIME && !*cause_place(&repeat->key) && repeat->key.kind == PART_RUNNING &&
        !repeat->key.activity)
        finding->harm = 0;
    struct interval worst = longest.interval;
    struct slow_span example = {kind,           "",           worst.task,
                                worst.start_ns, worst.end_ns, .wall_ns = worst.end_ns - worst.start_ns};
    VEC_PUSH(&example.intervals, worst);
    findings_set_example(repeats->explanation, finding, example, longest.ns);
}

// A background thread's place is listed only if it cost more than any of a main thread.
static void add_where_time_went(struct repeats *repeats)
{
    uint64_t all_ns = 0, largest_on_main_ns = 0;
    VEC_EACH (repeat, &repeats->list) {
        all_ns += repeat->is_on_main ? repeat->ns : 0;
        largest_on_main_ns = MAX(largest_on_main_ns, repeat->is_on_main ? repeat->ns : 0);
    }
    for (size_t listed = 0; listed < TIMES_LISTED; listed++) {
        struct repeat *largest = NULL;
        VEC_EACH (repeat, &repeats->list)
            if (!repeat->finding && cost_ns(repeat) > (double)all_ns * LISTED_SHARE &&
                (repeat->is_on_main || cost_ns(repeat) > largest_on_main_ns) &&
                (!largest || cost_ns(repeat) > cost_ns(largest)))
                largest = repeat;
        if (largest)
            add_finding(repeats, largest, FINDING_TIME);
    }
}

static void add_part(struct finding *finding, const struct split *split, const struct part *part)
{
    split_merge(&finding->split, split, part, NULL);
    if (part->cause.kind != PART_LOCK || part->cause.peer == NOBODY)
        return;
    size_t place = 0;
    while (place < finding->holders.count && finding->holders.items[place].task != part->cause.peer)
        place++;
    VEC_EXTEND_TO(&finding->holders, place);
    finding->holders.items[place].task = part->cause.peer;
    finding->holders.items[place].ns += part->ns;
}

void repeats_add_findings(struct repeats *repeats)
{
    struct explanation *explanation = repeats->explanation;
    VEC_EACH (repeat, &repeats->list)
        if (repeat->matters)
            add_finding(repeats, repeat, FINDING_REPEATED);
    bool has_fault = false;
    VEC_EACH (finding, &explanation->findings)
        has_fault |= finding->type != FINDING_DELAYED;
    if (!has_fault)
        add_where_time_went(repeats);
    VEC_EACH (repeat, &repeats->list)
        if (repeat->matters && (double)(repeat->ns - repeat->running_ns) > (double)repeat->ns * LISTED_SHARE)
            repeats_follow_waits(repeats);
    SPLIT_EACH (part, &repeats->split, repeats->split.parts.count ? repeats->split.first : NOBODY) {
        uint32_t finding = repeat_of(repeats, &part->cause)->finding;
        if (finding)
            add_part(&explanation->findings.items[finding - 1], &repeats->split, part);
    }

    for (size_t task = 0; task < explanation->profile->timeline.tasks.count; task++)
        VEC_FREE(&repeats->frames[task]);
    VEC_EACH (repeat, &repeats->list)
        repeat_free(repeat);
    key_table_free(&repeats->keys);
    VEC_FREE(&repeats->list);
    split_free(&repeats->split);
    free(repeats->is_main);
    free(repeats->frames);
    free(repeats->work_ns);
    free(repeats);
}
