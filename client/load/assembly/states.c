#include "client/load/assembly/states.h"

#include "client/load/assembly/cpus.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"

// The longest that a thread is taken to need between deciding to sleep and leaving its CPU.
#define FALLING_ASLEEP_NS NS_PER_MS

// NULL if nothing can be learnt of the task now.
static struct state_track *track_of(struct state_tracker *tracker, uint32_t task, uint64_t time_ns)
{
    if (task == NOBODY || time_ns < tracker->gap_end_ns)
        return NULL;
    VEC_EXTEND_TO(&tracker->tracks, task);
    struct state_track *track = &tracker->tracks.items[task];
    if (!track->listed)
        VEC_PUSH(&tracker->known_tasks, task);
    track->listed = true;
    return track;
}

bool states_known(const struct state_tracker *tracker, uint32_t task)
{
    return task < tracker->tracks.count && tracker->tracks.items[task].known;
}

static bool is_blocked(const struct state_span *span)
{
    return span->state == TASK_SLEEPING || span->state == TASK_UNINTERRUPTIBLE;
}

static void list_last(struct state_track *track)
{
    if (track->last.end_ns)
        spans_add(&track->spans, &track->last);
}

static void close_span(struct state_track *track, uint64_t time_ns)
{
    track->open.end_ns = time_ns;
    if (track->known && time_ns > track->open.start_ns) {
        list_last(track);
        track->last = track->open;
    }
    track->known = false;
}

static void open_span(struct state_track *track, uint64_t time_ns, enum task_state state, int32_t cpu)
{
    track->open = (struct state_span){
        .start_ns = time_ns, .waker = NOBODY, .cpu = MAX(cpu, 0), .state = state, .kernel_function = ""};
    track->known = true;
}

void states_switch_in(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, int32_t cpu)
{
    if (cpu != TRACE_NO_CPU) {
        while (tracker->last_to_enter.count <= (size_t)cpu)
            VEC_PUSH(&tracker->last_to_enter, NOBODY);
        tracker->last_to_enter.items[cpu] = task;
    }
    struct state_track *track = track_of(tracker, task, time_ns);
    if (!track)
        return;
    // If it was running, it stopped unseen, at an unknown time.
    track->known &= track->open.state != TASK_RUNNING;
    // A thread that is woken as it falls asleep still leaves its CPU as a sleeper, and has no other wake-up.
    if (is_blocked(&track->open) && track->early_wake_ns &&
        track->open.start_ns - track->early_wake_ns < FALLING_ASLEEP_NS)
        track->open.state = TASK_RUNNABLE;
    track->early_wake_ns = 0;
    if (track->open.state == TASK_RUNNABLE)
        track->open.cpu = MAX(cpu, 0);
    close_span(track, time_ns);
    open_span(track, time_ns, TASK_RUNNING, cpu);
    track->switched = true;
}

void states_switch_out(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, int64_t state)
{
    struct state_track *track = track_of(tracker, task, time_ns);
    if (!track)
        return;
    track->known &= track->open.state == TASK_RUNNING;
    close_span(track, time_ns);
    track->switched = true;
    if (state != THREAD_STATE(DEAD))
        open_span(track, time_ns,
                  state == THREAD_STATE(RUNNABLE)          ? TASK_RUNNABLE
                  : state == THREAD_STATE(UNINTERRUPTIBLE) ? TASK_UNINTERRUPTIBLE
                                                           : TASK_SLEEPING,
                  track->open.cpu);
}

uint32_t states_running_on(const struct state_tracker *tracker, int32_t cpu)
{
    uint32_t task = (size_t)cpu < tracker->last_to_enter.count ? tracker->last_to_enter.items[cpu] : NOBODY;
    if (!states_known(tracker, task))
        return NOBODY;
    const struct state_span *span = &tracker->tracks.items[task].open;
    return span->state == TASK_RUNNING && span->cpu == cpu ? task : NOBODY;
}

void states_vacate(struct state_tracker *tracker, int32_t cpu)
{
    uint32_t task = states_running_on(tracker, cpu);
    if (task != NOBODY)
        tracker->tracks.items[task].known = false;
}

void states_seen_running(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, int32_t cpu)
{
    struct state_track *track = cpu == TRACE_NO_CPU ? NULL : track_of(tracker, task, time_ns);
    if (track && !track->known)
        open_span(track, time_ns, TASK_RUNNING, cpu);
}

void states_wake(struct state_tracker *tracker, uint32_t task, uint64_t time_ns, uint32_t waker,
                 bool by_interrupt, int32_t doubted_cpu)
{
    struct state_track *track = track_of(tracker, task, time_ns);
    if (track && track->known && track->open.state == TASK_RUNNING)
        track->early_wake_ns = time_ns;
    // The kernel traces one wake-up twice.
    if (!track || (track->known && !is_blocked(&track->open)))
        return;
    track->open.woken_by_interrupt = by_interrupt;
    track->open.waker = by_interrupt ? NOBODY : waker;
    // A thread's timer fires on the CPU where it was set.
    track->open.waker_in_doubt =
        !by_interrupt && track->open.state == TASK_SLEEPING && track->open.cpu == doubted_cpu;
    close_span(track, time_ns);
    open_span(track, time_ns, TASK_RUNNABLE, track->open.cpu);
}

void states_blocked_reason(struct state_tracker *tracker, uint32_t task, bool for_io, const char *function)
{
    if (!states_known(tracker, task))
        return;
    // Kernels differ on whether this comes before the wake-up or after it.
    struct state_track *track = &tracker->tracks.items[task];
    struct state_span *span = &track->open;
    if (!is_blocked(span) && track->last.end_ns && track->last.end_ns == span->start_ns)
        span = &track->last;
    if (is_blocked(span)) {
        span->for_io = for_io;
        span->kernel_function = function;
    }
}

void states_forget(struct state_tracker *tracker, uint32_t task, uint64_t time_ns)
{
    if (task < tracker->tracks.count)
        close_span(&tracker->tracks.items[task], time_ns);
}

void states_gap(struct state_tracker *tracker, uint64_t start_ns, uint64_t end_ns)
{
    VEC_EACH (task, &tracker->known_tasks) {
        states_forget(tracker, *task, start_ns);
        tracker->tracks.items[*task].listed = false;
    }
    tracker->known_tasks.count = 0;
    tracker->gap_end_ns = MAX(tracker->gap_end_ns, end_ns);
}

// Takes over both lists.
static span_list fill_in(span_list first, span_list second)
{
    if (!first.count || !second.count) {
        spans_free(first.count ? &second : &first);
        return first.count ? first : second;
    }
    span_list merged = {0};
    struct span_cursor firsts = spans_from(&first, 0), seconds = spans_from(&second, 0);
    struct state_span span, filler;
    bool has_filler = spans_next(&seconds, &filler);
    for (bool has_span = true; has_span;) {
        has_span = spans_next(&firsts, &span);
        uint64_t hole_end_ns = has_span ? span.start_ns : UINT64_MAX;
        for (; has_filler; has_filler = spans_next(&seconds, &filler)) {
            struct state_span part = filler;
            part.start_ns = MAX(part.start_ns, merged.end_ns);
            part.end_ns = MIN(part.end_ns, hole_end_ns);
            if (part.start_ns < part.end_ns)
                spans_add(&merged, &part);
            if (filler.end_ns > hole_end_ns)
                break;
        }
        if (has_span)
            spans_add(&merged, &span);
    }
    spans_free(&first);
    spans_free(&second);
    return merged;
}

static struct state_track take_track(const struct state_tracker *tracker, uint32_t task)
{
    struct state_track track =
        task < tracker->tracks.count ? tracker->tracks.items[task] : (struct state_track){0};
    list_last(&track);
    return track;
}

// A task's next run.
struct run_head {
    struct state_span run;
    struct span_cursor rest;
};

static bool find_run(struct run_head *head)
{
    uint32_t task = head->run.task;
    bool found;
    while ((found = spans_next(&head->rest, &head->run)) && head->run.state != TASK_RUNNING)
        ;
    head->run.task = task;
    return found;
}

static bool is_earlier(const struct run_head *a, const struct run_head *b)
{
    return a->run.start_ns != b->run.start_ns ? a->run.start_ns < b->run.start_ns : a->run.task < b->run.task;
}

static void sift_down(struct run_head **heap, size_t count, size_t place)
{
    struct run_head *head = heap[place];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], head))
            break;
        heap[place] = heap[child];
    }
    heap[place] = head;
}

// Merges the tasks' lists through a heap, so that the runs are never all unpacked.
static void list_runs(struct timeline *timeline)
{
    struct run_head *heads = xcalloc(timeline->tasks.count + 1, sizeof *heads);
    VEC(struct run_head *) heap = {0};
    for (uint32_t id = 0; id < timeline->tasks.count; id++) {
        heads[id] =
            (struct run_head){.run.task = id, .rest = spans_from(&timeline->tasks.items[id].states, 0)};
        if (find_run(&heads[id]))
            VEC_PUSH(&heap, &heads[id]);
    }
    for (size_t place = heap.count / 2; place-- > 0;)
        sift_down(heap.items, heap.count, place);
    while (heap.count) {
        spans_add(&cpus_get(timeline, heap.items[0]->run.cpu)->runs, &heap.items[0]->run);
        if (!find_run(heap.items[0]))
            heap.items[0] = heap.items[--heap.count];
        sift_down(heap.items, heap.count, 0);
    }
    VEC_FREE(&heap);
    free(heads);
}

static void tracker_free(struct state_tracker *tracker)
{
    VEC_FREE(&tracker->tracks);
    VEC_FREE(&tracker->known_tasks);
    VEC_FREE(&tracker->last_to_enter);
}

void states_finish(struct state_tracker *scheduler, struct state_tracker *own, struct timeline *timeline)
{
    for (uint32_t id = 0; id < timeline->tasks.count; id++) {
        struct state_track own_track = take_track(own, id);
        // Polls can come from the kernel's trace, for a thread whose own switches were not recorded.
        if (!own_track.switched && timeline_has(timeline, SOURCE_SCHEDULER))
            spans_free(&own_track.spans);
        struct task *task = &timeline->tasks.items[id];
        task->states = fill_in(take_track(scheduler, id).spans, own_track.spans);
        SPAN_EACH (span, &task->states, 0)
            cpus_get(timeline, span->cpu);
    }
    list_runs(timeline);
    tracker_free(scheduler);
    tracker_free(own);
}
