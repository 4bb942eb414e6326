#include "client/analysis/explain/splitter.h"

#include <string.h>

#include "client/model/call_terms.h"
#include "client/model/gap_index.h"
#include "common/recording/process_name.h"

enum {
    LONGEST_CHAIN = 8,
    // Calls that a thread made while it served a call back to itself, to be passed on the way to its own.
    NESTED_CALLS_SEARCHED = 16,
    // A server's thread may be preempted on its way from being woken to taking the call.
    SPANS_BEFORE_RECEIPT = 8,
    // A CPU runs at the highest step that its limit allows, which may be a little under it.
    AT_LIMIT_PERCENT = 95,
};

// One thread's share of a split, and through `waiter` the chain of those that wait for it.
struct walk {
    struct splitter *splitter;
    struct split *split;
    const struct walk *waiter;
    uint32_t task, parent;
    uint64_t from_ns, to_ns;
};

// A stretch of a walk in which nothing changes.
struct step {
    uint64_t start_ns, end_ns;
    const struct state_span *span; // NULL if the state is unknown
    uint64_t unknown_since_ns;
    const struct binder_call *call;
    const struct moment *sample; // or NULL
    struct slice_meaning slices;
    struct part part;
};

static void walk_thread(const struct walk *walk);

static const struct task *task_of(const struct walk *walk)
{
    return &walk->splitter->timeline->tasks.items[walk->task];
}

static struct part blank_part(enum part_kind kind, uint32_t task)
{
    return (struct part){.cause = cause_blank(kind, task), .call = ""};
}

static uint32_t add_part(const struct walk *walk, uint32_t parent, struct part *part, uint64_t ns)
{
    walk->splitter->steps++;
    part->ns = part->longest_ns = ns;
    return split_add(walk->split, parent, part);
}

static void add_plain(const struct walk *walk, uint32_t parent, enum part_kind kind, uint32_t task,
                      uint64_t ns)
{
    struct part part = blank_part(kind, task);
    if (ns)
        add_part(walk, parent, &part, ns);
}

static bool gap_between(const struct splitter *splitter, uint64_t from_ns, uint64_t to_ns)
{
    return gap_index_meets(&splitter->gaps, from_ns, to_ns);
}

static bool has_scheduler(const struct splitter *splitter)
{
    return timeline_has(splitter->timeline, SOURCE_SCHEDULER);
}

// Nobody can ask perfd for the scheduler by name, but it comes with offcpu.
static source_set source_of_states(const struct splitter *splitter)
{
    bool needs_scheduler = timeline_has(splitter->timeline, SOURCE_OFFCPU) ||
                           splitter->sampled.profile->origin.tool == TOOL_FTRACE ||
                           splitter->sampled.profile->origin.tool == TOOL_PERFETTO;
    return SOURCE_BIT(needs_scheduler ? SOURCE_SCHEDULER : SOURCE_OFFCPU);
}

// Goes on in the thread that `walk` waits for.
static void follow(const struct walk *walk, uint32_t parent, uint32_t task, uint64_t from_ns, uint64_t to_ns)
{
    size_t length = 1;
    bool circle = walk->task == task;
    for (const struct walk *waiter = walk->waiter; waiter; waiter = waiter->waiter, length++)
        circle = circle || waiter->task == task;
    if (circle || length == LONGEST_CHAIN || walk->splitter->is_shallow)
        add_plain(walk, parent, PART_NOT_FOLLOWED, task, to_ns - from_ns);
    else
        walk_thread(&(struct walk){walk->splitter, walk->split, walk, task, parent, from_ns, to_ns});
}

// ---- Where a step ends ----

// Returns the place of the task's first span that ends after the step's start, which is `place` or later.
static size_t find_state(const struct task *task, size_t place, struct step *step)
{
    while (place < task->states.count && spans_get(&task->states, place)->end_ns <= step->start_ns)
        place++;
    step->unknown_since_ns = place ? spans_get(&task->states, place - 1)->end_ns : 0;
    if (place == task->states.count)
        return place;
    const struct state_span *span = spans_get(&task->states, place);
    step->span = span->start_ns <= step->start_ns ? span : NULL;
    step->end_ns = MIN(step->end_ns, step->span ? span->end_ns : span->start_ns);
    return place;
}

static void find_slices(const struct walk *walk, struct step *step)
{
    const struct task *task = task_of(walk);
    uint32_t slice = task_slice_at(task, step->start_ns);
    size_t next = FIRST_FROM(&task->slices, step->start_ns + 1);
    if (slice != NOBODY)
        step->end_ns = MIN(step->end_ns, task->slices.items[slice].end_ns);
    if (next < task->slices.count)
        step->end_ns = MIN(step->end_ns, task->slices.items[next].start_ns);
    step->slices = slice_names_read(&walk->splitter->slice_names, task, slice);
}

static void find_call(const struct walk *walk, struct step *step)
{
    const struct task *task = task_of(walk);
    const struct binder_call *calls = walk->splitter->timeline->calls.items;
    const uint32_t *made = task->calls_made.items;
    size_t next = 0;
    for (size_t high = task->calls_made.count; next < high;) {
        size_t middle = next + (high - next) / 2;
        if (calls[made[middle]].sent_ns <= step->start_ns)
            next = middle + 1;
        else
            high = middle;
    }
    if (next < task->calls_made.count)
        step->end_ns = MIN(step->end_ns, calls[made[next]].sent_ns);
    for (size_t back = 1; !step->call && back <= MIN(next, NESTED_CALLS_SEARCHED); back++) {
        const struct binder_call *call = &calls[made[next - back]];
        if (call->outcome != CALL_ONE_WAY && call->end_ns > step->start_ns) {
            step->call = call;
            step->end_ns = MIN(step->end_ns, call->end_ns);
        }
    }
}

// ---- Running ----

static void name_function(const struct walk *walk, struct step *step, const struct moment *sample)
{
    struct part *part = &step->part;
    step->sample = sample;
    const struct profile_function *functions = walk->splitter->sampled.profile->functions.items;
    if (sample && sample->stack->function != NOBODY) {
        part->cause.function = functions[sample->stack->function].name;
        part->cause.function_is_own = sample->stack->is_own;
        part->cause.in_call &= !sample->stack->is_own;
    }
    if (sample && sample->wait_ns && sample->stack->call != NOBODY)
        part->call = functions[sample->stack->call].name;
}

// The value at `time_ns`, which holds until `*until_ns` at most.
static uint32_t value_until(const series *points, uint64_t time_ns, uint64_t *until_ns)
{
    size_t next = FIRST_FROM(points, time_ns + 1);
    if (next < points->count)
        *until_ns = MIN(*until_ns, points->items[next].time_ns);
    return next ? points->items[next - 1].value : 0;
}

static void add_running(const struct walk *walk, struct step *step, const struct moment *sample, uint32_t cpu)
{
    const struct splitter *splitter = walk->splitter;
    struct cpu_use *cpu_use = &step->part.cpu_use;
    struct core_use *core =
        &cpu_use->cores[cpu < splitter->timeline->cpus.count ? splitter->core_classes[cpu] : CORE_UNCLASSED];
    if (cpu < splitter->timeline->cpus.count) {
        const struct timeline_cpu *clock = &splitter->timeline->cpus.items[cpu];
        uint64_t khz = value_until(&clock->frequency, step->start_ns, &step->end_ns);
        uint64_t limit = value_until(&clock->upper_limit, step->start_ns, &step->end_ns);
        core->known_ns = khz ? step->end_ns - step->start_ns : 0;
        core->khz_ns = (double)khz * (double)core->known_ns;
        if (khz && limit && limit < splitter->highest_khz[cpu] && khz * 100 >= limit * AT_LIMIT_PERCENT) {
            cpu_use->held_ns = cpu_use->lead_ns = core->known_ns;
            cpu_use->limit_khz = limit;
            cpu_use->highest_khz = splitter->highest_khz[cpu];
        }
    }
    cpu_use->cpu_count = cpu < TIMELINE_MAX_CPUS;
    cpu_use->cpus[0] = cpu;
    core->ns = cpu_use->cpu_ns[0] = step->end_ns - step->start_ns;
    step->part.cause.kind = PART_RUNNING;
    name_function(walk, step, sample);
    add_part(walk, walk->parent, &step->part, step->end_ns - step->start_ns);
}

// ---- Runnable ----

// Two sources time one switch a little differently, so ask about the middle of a wait.
static const struct moment *find_wait(const struct walk *walk, const struct step *step)
{
    return sampled_wait(&walk->splitter->sampled, walk->task,
                        step->start_ns + (step->end_ns - step->start_ns) / 2);
}

static void add_unknown(const struct walk *walk, uint32_t parent, struct part *part, uint64_t since_ns,
                        const struct step *step)
{
    const struct splitter *splitter = walk->splitter;
    bool recorded = has_scheduler(splitter) || (part->cause.task != NOBODY && task_of(walk)->states.count);
    part->cause.kind = PART_UNKNOWN;
    part->cause.missing = recorded ? 0 : source_of_states(splitter);
    part->cause.lost = recorded && gap_between(splitter, since_ns, step->end_ns);
    add_part(walk, parent, part, step->end_ns - step->start_ns);
}

static void add_rivals(const struct walk *walk, uint32_t parent, const struct step *step, uint32_t cpu)
{
    const struct timeline *timeline = walk->splitter->timeline;
    if (!has_scheduler(walk->splitter) || cpu >= timeline->cpus.count ||
        gap_between(walk->splitter, step->start_ns, step->end_ns)) {
        struct part part = blank_part(PART_UNKNOWN, NOBODY);
        add_unknown(walk, parent, &part, step->start_ns, step);
        return;
    }
    if (walk->splitter->is_shallow) {
        add_plain(walk, parent, PART_NOT_FOLLOWED, NOBODY, step->end_ns - step->start_ns);
        return;
    }
    const struct timeline_cpu *core = &timeline->cpus.items[cpu];
    uint64_t idle_ns = step->end_ns - step->start_ns, time_ns = step->start_ns;
    SPAN_EACH (run, &core->runs, time_ns) {
        if (run->start_ns >= step->end_ns)
            break;
        uint64_t ns =
            run->task == walk->task ? 0 : overlap_ns(run->start_ns, run->end_ns, time_ns, step->end_ns);
        add_plain(walk, parent, PART_BEHIND, run->task, ns);
        idle_ns -= ns;
        time_ns = MAX(time_ns, run->end_ns);
    }
    add_plain(walk, parent, PART_CPU_IDLE, NOBODY, idle_ns);
}

static void add_runnable(const struct walk *walk, struct step *step, const struct moment *sample,
                         uint32_t cpu)
{
    step->part.cause.kind = PART_RUNNABLE;
    name_function(walk, step, sample);
    step->part.call = "";
    add_rivals(walk, add_part(walk, walk->parent, &step->part, step->end_ns - step->start_ns), step, cpu);
}

static void add_runnable_span(const struct walk *walk, struct step *step, const struct state_span *span)
{
    // A preempted thread queues where it was, even if another CPU takes it in the end.
    const struct state_span *before = spans_get(
        &task_of(walk)->states, task_first_span(task_of(walk), span->start_ns - (span->start_ns > 0)));
    bool preempted = before->state == TASK_RUNNING && before->end_ns == span->start_ns;
    const struct moment *sample = find_wait(walk, step);
    uint64_t unused_ns = UINT64_MAX;
    if (!sample && preempted)
        sample = sampled_running(&walk->splitter->sampled, walk->task, span->start_ns, walk->from_ns,
                                 span->start_ns, &unused_ns);
    add_runnable(walk, step, sample, preempted ? before->cpu : span->cpu);
}

// ---- Binder ----

// When the server's thread was woken for the call. If it was busy with another, when it took this one.
static uint64_t server_woken_ns(const struct task *server, const struct binder_call *call)
{
    size_t place = MIN(task_first_span(server, call->received_ns), server->states.count);
    for (size_t back = 1; back <= MIN(place, SPANS_BEFORE_RECEIPT); back++) {
        const struct state_span *span = spans_get(&server->states, place - back);
        if (span->end_ns < call->sent_ns || span->state == TASK_UNINTERRUPTIBLE)
            break;
        if (span->state == TASK_SLEEPING)
            return span->start_ns <= call->sent_ns ? span->end_ns : call->received_ns;
    }
    return call->received_ns;
}

static void add_server(const struct walk *walk, uint32_t parent, const struct step *step)
{
    const struct binder_call *call = step->call;
    uint64_t start_ns = step->start_ns, end_ns = step->end_ns;
    if (call->server == NOBODY || !call->received_ns) {
        struct part part = blank_part(PART_QUEUED, NOBODY);
        part.cause.lost = gap_between(walk->splitter, call->sent_ns, call->end_ns);
        if (part.cause.lost || call->outcome == CALL_COMPLETED)
            part.cause.kind = PART_UNKNOWN;
        add_part(walk, parent, &part, end_ns - start_ns);
        return;
    }
    uint64_t taken_ns = server_woken_ns(&walk->splitter->timeline->tasks.items[call->server], call);
    taken_ns = MIN(MAX(taken_ns, start_ns), end_ns);
    uint64_t replied_ns = call->replied_ns ? MIN(MAX(call->replied_ns, taken_ns), end_ns) : end_ns;
    add_plain(walk, parent, PART_QUEUED, NOBODY, taken_ns - start_ns);
    follow(walk, parent, call->server, taken_ns, replied_ns);
    add_plain(walk, parent, PART_REPLY, NOBODY, end_ns - replied_ns);
}

static void add_call(const struct walk *walk, struct step *step)
{
    const struct binder_call *call = step->call;
    struct cause *cause = &step->part.cause;
    cause->kind = PART_BINDER;
    cause->peer = call->server;
    cause->peer_pid = call->server_pid;
    char *label = call_label(call);
    cause->detail = slice_names_keep(&walk->splitter->slice_names, label, strlen(label));
    free(label);
    name_function(walk, step, find_wait(walk, step));
    step->part.call = "";
    add_server(walk, add_part(walk, walk->parent, &step->part, step->end_ns - step->start_ns), step);
}

// ---- Blocked ----

static enum part_kind kind_of_wait(const struct step *step, unsigned clues)
{
    if ((step->span && step->span->for_io) || clues & CLUE_DISK)
        return PART_DISK;
    if (step->slices.lock || clues & CLUE_LOCK)
        return PART_LOCK;
    return clues & CLUE_SLEEP ? PART_SLEEP : PART_BLOCKED;
}

static uint32_t who_ended(const struct walk *walk, const struct state_span *span, enum part_kind kind)
{
    if (!span || span->waker == NOBODY)
        return NOBODY;
    return kind == PART_LOCK && kill_ended_wait(walk->splitter->timeline, walk->task, span) ? NOBODY
                                                                                            : span->waker;
}

// A reply is what wakes a thread from another process's binder pool.
static bool is_woken_by_server(const struct walk *walk, uint32_t waker)
{
    const struct task *task = waker == NOBODY ? NULL : &walk->splitter->timeline->tasks.items[waker];
    return task && task->pid != task_of(walk)->pid && process_name_is_binder_thread(task->name) &&
           !process_name_is_binder_thread(task_of(walk)->name);
}

// The stages of a pipeline may hand over their work through a timer, as Flutter's do. While the stage before
// is busy, the wait is taken to be for it. The step ends where that changes.
static uint32_t busy_producer(const struct walk *walk, struct step *step)
{
    uint32_t producer = map_get(&walk->splitter->producers, walk->task) - 1;
    if (producer == NOBODY || walk->waiter)
        return NOBODY;
    struct step own = {.start_ns = step->start_ns, .end_ns = step->end_ns};
    const struct task *task = &walk->splitter->timeline->tasks.items[producer];
    find_state(task, task_first_span(task, own.start_ns), &own);
    step->end_ns = own.end_ns;
    bool is_idle =
        !own.span || (own.span->state == TASK_SLEEPING && task_slice_at(task, step->start_ns) == NOBODY);
    return is_idle ? NOBODY : producer;
}

// A lock changes hands during a long wait, so the holder that was named may by now be in the same queue.
static bool is_fellow_waiter(const struct walk *walk, const struct cause *cause)
{
    const struct cause *first = walk->waiter ? &walk->split->parts.items[walk->parent].cause : NULL;
    return first && first->kind == PART_LOCK && cause->kind == PART_LOCK && *cause_own_place(cause) &&
           (cause_own_place(first) == cause_own_place(cause) || !*cause_place(first));
}

static void add_blocked(const struct walk *walk, struct step *step, const struct moment *sample)
{
    const struct state_span *span = step->span;
    struct cause *cause = &step->part.cause;
    unsigned clues = sample ? sample->stack->clues : 0;
    cause->kind = kind_of_wait(step, clues);
    name_function(walk, step, sample);
    if (cause->kind == PART_LOCK && step->slices.lock)
        cause->detail = step->slices.lock;
    else if (span)
        cause->detail = span->kernel_function;

    if (cause->kind == PART_LOCK || cause->kind == PART_BLOCKED) {
        cause->peer = step->slices.owner != NOBODY ? step->slices.owner : who_ended(walk, span, cause->kind);
        cause->owner_named = step->slices.owner != NOBODY;
        cause->uninterruptible = cause->kind == PART_BLOCKED && span && span->state == TASK_UNINTERRUPTIBLE;
        if (cause->kind == PART_BLOCKED && cause->peer == NOBODY && !cause->uninterruptible &&
            !*step->slices.label) {
            cause->peer = busy_producer(walk, step);
            cause->peer_inferred = cause->peer != NOBODY;
        }
        cause->woken_by_interrupt = cause->peer == NOBODY && span && span->woken_by_interrupt;
        cause->waker_in_doubt = !cause->owner_named && !cause->peer_inferred && span && span->waker_in_doubt;
        if (cause->peer == NOBODY && !has_scheduler(walk->splitter))
            cause->missing = source_of_states(walk->splitter);
        bool is_call =
            clues & CLUE_BINDER || (cause->kind == PART_BLOCKED && is_woken_by_server(walk, cause->peer));
        if (is_call && !timeline_has(walk->splitter->timeline, SOURCE_BINDER))
            cause->missing = SOURCE_BIT(SOURCE_BINDER);
    }
    uint32_t part = add_part(walk, walk->parent, &step->part, step->end_ns - step->start_ns);
    if (cause->peer != NOBODY && is_fellow_waiter(walk, cause))
        add_plain(walk, part, PART_NOT_FOLLOWED, cause->peer, step->end_ns - step->start_ns);
    else if (cause->peer != NOBODY)
        follow(walk, part, cause->peer, step->start_ns, step->end_ns);
}

// ---- The walk ----

static void add_from_samples(const struct walk *walk, struct step *step)
{
    const struct moment *sample =
        sampled_state(&walk->splitter->sampled, walk->task, step->start_ns, &step->end_ns);
    step->part.cause.inferred = sample;
    if (sample && sample->may_wait)
        name_function(walk, step, sample);
    if (!sample || sample->may_wait)
        add_unknown(walk, walk->parent, &step->part, step->unknown_since_ns, step);
    else if (sample->stack->clues & CLUE_PREEMPTED)
        add_runnable(walk, step, sample, sample->cpu);
    else if (sample->wait_ns)
        add_blocked(walk, step, sample);
    else
        add_running(walk, step, sample, sample->cpu);
}

// Adds the step, which may end sooner than was thought.
static void take_step(const struct walk *walk, struct step *step)
{
    const struct state_span *span = step->span;
    if (span && span->state == TASK_RUNNING) {
        add_running(walk, step,
                    sampled_running(&walk->splitter->sampled, walk->task, step->start_ns, walk->from_ns,
                                    walk->to_ns, &step->end_ns),
                    span->cpu);
        return;
    }
    if (span && span->state == TASK_RUNNABLE) {
        add_runnable_span(walk, step, span);
        return;
    }
    // A thread that serves a call back to itself may block on something else meanwhile.
    find_call(walk, step);
    if (step->call && !step->slices.lock && !(span && span->state == TASK_UNINTERRUPTIBLE))
        add_call(walk, step);
    else if (span || step->slices.lock)
        add_blocked(walk, step, find_wait(walk, step));
    else
        add_from_samples(walk, step);
}

static void walk_thread(const struct walk *walk)
{
    size_t place = task_first_span(task_of(walk), walk->from_ns);
    for (uint64_t time_ns = walk->from_ns; time_ns < walk->to_ns;) {
        struct step step = {
            .start_ns = time_ns, .end_ns = walk->to_ns, .part = blank_part(PART_UNKNOWN, walk->task)};
        place = find_state(task_of(walk), place, &step);
        find_slices(walk, &step);
        step.part.cause.slice = step.slices.label;
        step.part.cause.section = step.slices.section;
        step.part.cause.activity = step.slices.activity;
        if (!walk->waiter && walk->splitter->marks_calls && !*step.slices.section) {
            find_call(walk, &step);
            step.part.cause.in_call = step.call && step.call->outcome == CALL_COMPLETED;
        }
        take_step(walk, &step);
        if (!walk->waiter && walk->splitter->visit)
            walk->splitter->visit(walk->splitter->context,
                                  &(struct stretch){time_ns, step.end_ns, &step.part.cause, step.span,
                                                    step.call, step.sample, step.slices.placed});
        time_ns = step.end_ns;
    }
}

void splitter_split(struct splitter *splitter, struct split *split, uint32_t task, uint64_t from_ns,
                    uint64_t to_ns)
{
    const struct task *thread = &splitter->timeline->tasks.items[task];
    uint64_t born_ns = MIN(thread->born_ns, thread->states.count ? spans_start(&thread->states) : NEVER_NS);
    born_ns = MIN(MAX(born_ns, from_ns), to_ns);
    struct walk walk = {splitter, split, NULL, task, NOBODY, born_ns, to_ns};
    add_plain(&walk, NOBODY, PART_NOT_STARTED, task, born_ns - from_ns);
    walk_thread(&walk);
}

// Another tool's trace does not say what the hardware can do, so take the most that it was ever allowed.
static uint32_t find_highest_khz(const struct timeline_cpu *cpu)
{
    int64_t highest = cpu->highest_khz;
    VEC_EACH (limit, &cpu->upper_limit)
        highest = MAX(highest, limit->value);
    return cpu->highest_khz ? cpu->highest_khz : highest;
}

static uint32_t *find_roles(struct splitter *splitter)
{
    const task_list *tasks = &splitter->timeline->tasks;
    uint32_t *roles = xcalloc(tasks->count + 1, sizeof *roles);
    struct key_table keys = {0};
    uint32_t *firsts = xcalloc(tasks->count + 1, sizeof *firsts); // by key, plus 1
    VEC_EACH (task, tasks) {
        uint32_t id = task - tasks->items;
        roles[id] = id;
        if (task_is_main(task) || !task->pid || !*task->name)
            continue;
        // Their numbers are in hexadecimal.
        const char *name = process_name_is_binder_thread(task->name) ? "binder" : task->name;
        const uint64_t key[] = {task->pid, text_key(slice_names_stem(&splitter->slice_names, name))};
        uint32_t place = key_table_intern(&keys, key, sizeof key);
        firsts[place] = firsts[place] ? firsts[place] : id + 1;
        roles[id] = firsts[place] - 1;
    }
    key_table_free(&keys);
    free(firsts);
    return roles;
}

struct splitter *splitter_new(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    struct splitter *splitter = NEW(struct splitter);
    splitter->timeline = timeline;
    splitter->sampled = sampled_open(profile);
    splitter->slice_names.profile = profile;
    splitter->core_classes = core_classes_find(timeline);
    splitter->roles = find_roles(splitter);
    splitter->producers = producers_find(profile);
    splitter->highest_khz = xcalloc(timeline->cpus.count + 1, sizeof *splitter->highest_khz);
    for (size_t cpu = 0; cpu < timeline->cpus.count; cpu++)
        splitter->highest_khz[cpu] = find_highest_khz(&timeline->cpus.items[cpu]);

    const source_set telling =
        SOURCE_BIT(SOURCE_SCHEDULER) | SOURCE_BIT(SOURCE_OFFCPU) | SOURCE_BIT(SOURCE_BINDER);
    splitter->gaps = gap_index_build(timeline, telling);
    return splitter;
}

void splitter_free(struct splitter *splitter)
{
    sampled_close(&splitter->sampled);
    slice_names_free(&splitter->slice_names);
    VEC_FREE(&splitter->gaps);
    free(splitter->highest_khz);
    free(splitter->core_classes);
    free(splitter->roles);
    map_free(&splitter->producers);
    free(splitter);
}
