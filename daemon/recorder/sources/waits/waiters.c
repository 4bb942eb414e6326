#include "daemon/recorder/sources/waits/waits.h"

#include "common/base/clock.h"
#include "common/base/environment.h"
#include "common/pairing/poll_site.h"

enum {
    // Each holds a copy of a stack while the loader opens its files.
    MAX_WAITING_SNAPSHOTS = 64,
    // Not the kernel, but the recorder makes this copy, so it can be larger than a sample's.
    MAX_SNAPSHOT_STACK = 256 << 10,
};

// Those that the kernel's copy lacked, and that were read from memory. They are true if the wait lasted so
// long.
struct outer_frames {
    size_t count;
    uint64_t read_ns;
};

struct waiter {
    pid_t pid, tid;
    enum {
        UNKNOWN,
        ON_CPU,
        OFF_CPU
    } place;
    Perfd__ThreadState state;  // if it is off its CPU
    uint64_t since_ns;         // no record of it is missing, and its place has not changed, from this time on
    uint64_t reported_ns;      // its wait has been given to the stream up to this time
    uint32_t cpu;              // that it last ran on
    struct kept_stack stack;   // of its wait, or of the one that is about to begin
    struct outer_frames outer; // of that stack
    bool has_sample;           // which gave that stack
    struct thread_rate rate;
    bool named;                       // by a row, under its present name
    bool in_poll;                     // as inferred from its sleep
    struct poll_site poll_site;       // of the poll that it is in
    bool has_snapshot;                // in this wait
    bool may_be_gone;                 // its exit may be among records that were lost
    struct thread_snapshot *snapshot; // until the pipeline reaches it
};

struct waiters {
    const struct recorder *recorder;
    struct flood *flood;
    bool weighs_waits, infers_polls;
    struct binary *no_stack, *preempted; // each is the home of one frame, which has its name
    struct map by_tid;
    pid_list due_for_look;
    size_t waiting_snapshots;
    uint64_t gap_end_ns; // the end of the last gap
    uint64_t now_ns;     // the time of the latest record that was taken
};

struct waiters *waiters_new(const struct recorder *recorder, struct flood *flood, bool infers_polls)
{
    return NEW_WITH(struct waiters, .recorder = recorder, .flood = flood,
                    .weighs_waits = recorder->sources & SOURCE_BIT(SOURCE_OFFCPU),
                    .infers_polls = infers_polls,
                    .no_stack = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_LABEL, "[no stack]"),
                    .preempted = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_LABEL, "[preempted]"));
}

static struct waiter *find(const struct waiters *waiters, pid_t tid)
{
    return (struct waiter *)map_get(&waiters->by_tid, tid);
}

static struct waiter *add(struct waiters *waiters, pid_t pid, pid_t tid, uint64_t since_ns)
{
    struct waiter *waiter =
        NEW_WITH(struct waiter, .pid = pid, .tid = tid, .since_ns = MAX(since_ns, waiters->gap_end_ns));
    kept_stack_clear(&waiter->stack);
    map_put(&waiters->by_tid, tid, (uintptr_t)waiter);
    return waiter;
}

static void drop_snapshot(struct waiters *waiters, struct waiter *waiter)
{
    waiters->waiting_snapshots -= waiter->snapshot != NULL;
    free(waiter->snapshot);
    waiter->snapshot = NULL;
}

static void free_waiter(struct waiters *waiters, struct waiter *waiter)
{
    drop_snapshot(waiters, waiter);
    kept_stack_free(&waiter->stack);
    flood_free_rate(waiters->flood, &waiter->rate);
    free(waiter);
}

static void forget(struct waiters *waiters, struct waiter *waiter)
{
    map_remove(&waiters->by_tid, waiter->tid);
    free_waiter(waiters, waiter);
}

void waiters_free(struct waiters *waiters)
{
    if (!waiters)
        return;
    MAP_EACH (struct waiter, waiter, &waiters->by_tid)
        free_waiter(waiters, waiter);
    map_free(&waiters->by_tid);
    VEC_FREE(&waiters->due_for_look);
    binary_release(waiters->no_stack);
    binary_release(waiters->preempted);
    free(waiters);
}

// ---- What the stream is given ----

static void add_row(const struct waiters *waiters, const struct waiter *waiter, Perfd__TraceKind kind,
                    uint64_t time_ns, int32_t cpu, Perfd__ThreadState state)
{
    stream_add_trace(waiters->recorder->stream,
                     &(struct trace_event){time_ns, kind, cpu, waiter->tid, .switch_out.state = state});
}

static void add_poll(const struct waiters *waiters, const struct waiter *waiter, Perfd__TraceKind kind,
                     uint64_t time_ns, int32_t cpu, bool had_events)
{
    struct trace_event event =
        poll_row_event(kind, time_ns, cpu, waiter->tid,
                       (struct poll_row){waiters->infers_polls, waiter->poll_site, had_events});
    stream_add_trace(waiters->recorder->stream, &event);
}

static struct poll_site site_of(int descriptor, uint64_t sp)
{
    return (struct poll_site){descriptor < 0 ? 0 : (uint64_t)descriptor + 1, sp};
}

static void name(const struct waiters *waiters, struct waiter *waiter, const struct thread *thread,
                 uint64_t time_ns)
{
    waiter->named = true;
    stream_add_trace(
        waiters->recorder->stream,
        &(struct trace_event){
            time_ns, TRACE_KIND(THREAD), TRACE_NO_CPU, waiter->tid,
            .thread = {.pid = waiter->pid, .scope = TARGET_SCOPE(THREAD), .born_ns = thread->born_ns},
            .name = thread->name, .process_name = thread->process->name});
}

static void report_wait(const struct waiters *waiters, struct waiter *waiter, struct thread *thread,
                        uint64_t until_ns)
{
    if (waiter->place != OFF_CPU || until_ns <= waiter->reported_ns)
        return;
    const struct frame no_stack = {.binary = waiters->no_stack};
    bool is_preempted = waiter->state == THREAD_STATE(RUNNABLE);
    const struct kept_stack *example =
        waiter->has_sample || waiter->has_snapshot
            ? NULL
            : flood_find_example(&waiter->rate, waiter->since_ns, until_ns - waiter->since_ns, is_preempted);
    const struct kept_stack *stack = example ? example : &waiter->stack;
    size_t unproven = until_ns > waiter->outer.read_ns ? 0 : waiter->outer.count;
    const struct stream_sample wait = {.time = waiter->reported_ns,
                                       .weight = until_ns - waiter->reported_ns,
                                       .thread = thread,
                                       .cpu = waiter->cpu,
                                       .frames = stack->frames.count ? stack->frames.items : &no_stack,
                                       .frame_count = MAX(stack->frames.count - unproven, 1),
                                       .end = example && stack->end <= PERFD__STACK_END__STACK_END_JOINED
                                                  ? PERFD__STACK_END__STACK_END_BORROWED
                                              : waiter->outer.count > unproven
                                                  ? PERFD__STACK_END__STACK_END_JOINED
                                                  : stack->end};
    if (waiters->weighs_waits && thread)
        stream_add_sample(waiters->recorder->stream, &wait);
    if (waiter->has_sample && waiter->reported_ns == waiter->since_ns)
        flood_keep_example(&waiter->rate, &wait, is_preempted);
    waiter->reported_ns = until_ns;
}

static void report_all_waits(const struct waiters *waiters, const struct tasks *tasks, uint64_t until_ns)
{
    MAP_EACH (struct waiter, waiter, &waiters->by_tid)
        report_wait(waiters, waiter, tasks_known_thread(tasks, waiter->tid), until_ns);
}

// ---- Changes of place ----

static void leave_cpu(const struct waiters *waiters, struct waiter *waiter, uint64_t time_ns, int32_t cpu,
                      Perfd__ThreadState state)
{
    // A thread can be preempted on its way out of epoll, and that is no new poll.
    waiter->in_poll &= state != THREAD_STATE(RUNNABLE);
    // One that was only seen asleep, on no CPU, called epoll before its events began.
    if (waiter->in_poll && cpu != TRACE_NO_CPU)
        add_poll(waiters, waiter, TRACE_KIND(POLL_ENTER), time_ns, cpu, false);
    add_row(waiters, waiter, TRACE_KIND(SWITCH_OUT), time_ns, cpu, state);
    if (state == THREAD_STATE(RUNNABLE) && waiters->weighs_waits)
        kept_stack_add_innermost(&waiter->stack, (struct frame){.binary = waiters->preempted});
    waiter->place = OFF_CPU;
    waiter->state = state;
    waiter->since_ns = waiter->reported_ns = time_ns;
}

static void end_wait(struct waiter *waiter, int place, uint64_t time_ns)
{
    kept_stack_clear(&waiter->stack);
    waiter->outer.count = 0;
    waiter->place = place;
    waiter->since_ns = time_ns;
    waiter->in_poll = waiter->has_snapshot = waiter->has_sample = false;
}

static void enter_cpu(const struct waiters *waiters, struct waiter *waiter, uint64_t time_ns, uint32_t cpu)
{
    add_row(waiters, waiter, TRACE_KIND(SWITCH_IN), time_ns, cpu, 0);
    if (waiter->place == OFF_CPU && waiter->in_poll)
        add_poll(waiters, waiter, TRACE_KIND(POLL_EXIT), time_ns, cpu, false);
    end_wait(waiter, ON_CPU, time_ns);
    waiter->cpu = cpu;
}

// The thread has been off its CPU since it was last known. A new thread was waiting to run. Of
// any other, the rows cannot say whether it was blocked.
static void assume_wait(const struct waiters *waiters, struct waiter *waiter, const struct thread *thread)
{
    if (thread->born_ns == waiter->since_ns) {
        leave_cpu(waiters, waiter, waiter->since_ns, TRACE_NO_CPU, THREAD_STATE(RUNNABLE));
    } else {
        waiter->place = OFF_CPU;
        waiter->reported_ns = waiter->since_ns;
    }
}

// ---- The events' records ----

static bool keep_stack(const struct recorder *recorder, struct waiter *waiter, struct pipeline *pipeline,
                       struct thread *thread, const struct pending_record *pending)
{
    struct stream_sample walked = {.time = pending->record.time, .thread = thread, .cpu = pending->cpu};
    if (!pipeline_walk(pipeline, &pending->record.sample, &walked))
        return false;
    struct deep_stack whole;
    waiter->outer.count = 0;
    if (joiner_read(pipeline_joiner(pipeline), &pending->record.sample, &walked, &whole)) {
        waiter->outer = (struct outer_frames){whole.count - whole.copied, whole.read_ns};
        walked.frames = whole.frames;
        walked.frame_count = whole.count;
    }
    kept_stack_set(&waiter->stack, &walked);
    waiter->has_sample = true;
    if (recorder->trigger_monitor)
        trigger_monitor_notice_wait(recorder->trigger_monitor, &walked);
    return true;
}

static void take_poll(const struct waiters *waiters, struct waiter *waiter,
                      const struct pending_record *pending)
{
    const struct perf_record *record = &pending->record;
    if (record->type == RECORD_POLL_EXIT) {
        add_poll(waiters, waiter, TRACE_KIND(POLL_EXIT), record->time, pending->cpu, record->call.result > 0);
        waiter->poll_site = (struct poll_site){0};
        return;
    }
    waiter->poll_site = site_of(record->call.argument, record->call.sp);
    if (record->type == RECORD_SLEEP_IN_POLL)
        waiter->in_poll = true;
    else
        add_poll(waiters, waiter, TRACE_KIND(POLL_ENTER), record->time, pending->cpu, false);
}

static bool take_event(struct waiters *waiters, struct pipeline *pipeline, struct thread *thread,
                       const struct pending_record *pending)
{
    const struct perf_record *record = &pending->record;
    // Under -a a thread is seen to leave its CPU after its exit, for ever.
    if (thread->exited_ns && record->time >= thread->exited_ns)
        return true;
    struct waiter *waiter = find(waiters, record->tid);
    if (!waiter)
        waiter = add(waiters, record->pid, record->tid, thread->born_ns ? thread->born_ns : record->time);
    if (record->time < waiters->gap_end_ns)
        return true;
    waiter->since_ns = MIN(waiter->since_ns, record->time);
    if (!waiter->named)
        name(waiters, waiter, thread, waiter->since_ns);

    if (record->type == PERF_RECORD_SWITCH && !record->switched.out) {
        if (waiter->place == UNKNOWN)
            assume_wait(waiters, waiter, thread);
        report_wait(waiters, waiter, thread, record->time);
        enter_cpu(waiters, waiter, record->time, pending->cpu);
        return true;
    }
    // Only a running thread makes any other record.
    if (waiter->place != ON_CPU)
        enter_cpu(waiters, waiter, waiter->place == UNKNOWN ? waiter->since_ns : record->time, pending->cpu);

    if (record->type == PERF_RECORD_SAMPLE)
        return keep_stack(waiters->recorder, waiter, pipeline, thread, pending);
    if (record->type == PERF_RECORD_SWITCH)
        flood_count(waiters->flood, &waiter->rate, waiter->tid, record->time);
    if (record->type == PERF_RECORD_SWITCH)
        leave_cpu(waiters, waiter, record->time, pending->cpu,
                  record->switched.preempted ? THREAD_STATE(RUNNABLE) : THREAD_STATE(SLEEPING));
    else
        take_poll(waiters, waiter, pending);
    return true;
}

// ---- Snapshots ----

static bool needs_look(const struct waiters *waiters, const struct waiter *waiter)
{
    bool lacks_stack =
        waiters->weighs_waits && waiter->place == OFF_CPU && !waiter->stack.frames.count &&
        (!waiters->flood->is_on || waiter->since_ns + SHORTEST_LONG_WAIT_NS / 4 < monotonic_ns());
    return !waiter->snapshot &&
           (waiter->place == UNKNOWN || waiter->may_be_gone || (lacks_stack && !waiter->has_snapshot));
}

void waiters_plan_looks(struct waiters *waiters)
{
    if (waiters->due_for_look.count)
        return;
    MAP_EACH (struct waiter, waiter, &waiters->by_tid)
        if (needs_look(waiters, waiter))
            VEC_PUSH(&waiters->due_for_look, waiter->tid);
}

bool waiters_can_look(const struct waiters *waiters)
{
    return waiters->due_for_look.count && waiters->waiting_snapshots < MAX_WAITING_SNAPSHOTS;
}

bool waiters_look(struct waiters *waiters, struct pending_record *snapshot)
{
    const Perfd__Spec *spec = waiters->recorder->config->spec;
    bool copies_stack = waiters->weighs_waits && spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_DWARF;
    while (waiters_can_look(waiters)) {
        struct waiter *waiter = find(waiters, waiters->due_for_look.items[--waiters->due_for_look.count]);
        if (!waiter || !needs_look(waiters, waiter))
            continue;
        waiter->snapshot =
            thread_snapshot_take(waiter->pid, waiter->tid, copies_stack ? MAX_SNAPSHOT_STACK : 0);
        waiters->waiting_snapshots++;
        *snapshot = (struct pending_record){.record = {.type = RECORD_THREAD_SNAPSHOT,
                                                       .pid = waiter->pid,
                                                       .tid = waiter->tid,
                                                       .time = monotonic_ns()}};
        return true;
    }
    return false;
}

// Returns false to wait for the loader.
static bool apply_snapshot(const struct waiters *waiters, struct waiter *waiter, struct pipeline *pipeline)
{
    const struct thread_snapshot *snapshot = waiter->snapshot;
    struct stream_sample walked = {.time = snapshot->began_ns,
                                   .thread =
                                       tasks_find_thread(pipeline_tasks(pipeline), waiter->pid, waiter->tid)};
    if (!walked.thread)
        return false;
    if (!waiter->named)
        name(waiters, waiter, walked.thread, waiter->since_ns);
    if (snapshot->state == SEEN_RUNNABLE || waiter->place == ON_CPU || waiter->since_ns > snapshot->began_ns)
        return true;

    if (waiters->weighs_waits && snapshot->pc && !waiter->stack.frames.count) {
        if (!snapshot_stack_walk(pipeline, snapshot, &walked))
            return false;
        kept_stack_set(&waiter->stack, &walked);
    }
    if (waiters->weighs_waits && snapshot->refused)
        NOTE(waiters->recorder->notes,
             "permission to read the stacks of threads that were already blocked was "
             "refused, so their time has no stack; %s",
             advice_on_rights());
    waiter->has_snapshot = true;
    if (waiter->place == UNKNOWN) {
        waiter->in_poll = waiters->infers_polls && snapshot->in_epoll;
        waiter->poll_site = site_of(snapshot->in_epoll ? snapshot->descriptor : -1, snapshot->sp);
        leave_cpu(waiters, waiter, waiter->since_ns, TRACE_NO_CPU,
                  snapshot->state == SEEN_SLEEPING ? THREAD_STATE(SLEEPING) : THREAD_STATE(UNINTERRUPTIBLE));
    }
    return true;
}

static bool take_snapshot(struct waiters *waiters, struct pipeline *pipeline,
                          const struct perf_record *record)
{
    struct waiter *waiter = find(waiters, record->tid);
    // The id may be a newer thread's, with a snapshot of its own.
    if (!waiter || !waiter->snapshot || waiter->snapshot->began_ns > record->time)
        return true;
    if (waiter->snapshot->state == SEEN_GONE) {
        forget(waiters, waiter);
        return true;
    }
    if (!apply_snapshot(waiters, waiter, pipeline))
        return false;
    waiter->may_be_gone = false;
    drop_snapshot(waiters, waiter);
    return true;
}

// ---- Threads that come and go, and gaps ----

static void adopt(struct waiters *waiters, const struct perf_record *record)
{
    pid_list tids = {0};
    if (record->tid == ALL_THREADS)
        proc_list_threads(record->pid, &tids);
    else
        VEC_PUSH(&tids, record->tid);
    // The last is looked at first, and the main thread matters most.
    for (size_t i = tids.count; i-- > 0;)
        if (!find(waiters, tids.items[i]))
            VEC_PUSH(&waiters->due_for_look, add(waiters, record->pid, tids.items[i], record->time)->tid);
    VEC_FREE(&tids);
}

static void take_task_record(struct waiters *waiters, const struct tasks *tasks,
                             const struct perf_record *record)
{
    struct waiter *waiter = find(waiters, record->tid);
    // A command has its events from its exec on.
    if (!waiter && record->type == PERF_RECORD_COMM && record->rename.by_exec &&
        waiters->recorder->config->spec->command[0])
        waiter = add(waiters, record->pid, record->tid, record->time);
    if (!waiter)
        return;
    if (record->type == PERF_RECORD_COMM)
        name(waiters, waiter, tasks_known_thread(tasks, record->tid), record->time);
    if (record->type == PERF_RECORD_EXIT && waiter->named) {
        if (waiter->place == UNKNOWN && waiter->since_ns < record->time)
            add_row(waiters, waiter, TRACE_KIND(SWITCH_IN), waiter->since_ns, TRACE_NO_CPU, 0);
        add_row(waiters, waiter, TRACE_KIND(SWITCH_OUT), record->time, TRACE_NO_CPU, THREAD_STATE(DEAD));
    }
    if (record->type == PERF_RECORD_EXIT)
        forget(waiters, waiter);
}

// Known from its birth, a thread is found again even if all its own records fall in a gap.
static void take_fork(struct waiters *waiters, const struct perf_record *fork)
{
    struct waiter *previous = find(waiters, fork->tid);
    if (previous)
        forget(waiters, previous);
    if (find(waiters, fork->parent.tid) && waiters->recorder->config->spec->n_tids == 0)
        add(waiters, fork->pid, fork->tid, fork->time);
}

void waiters_begin(struct waiters *waiters, uint64_t time_ns)
{
    waiters->gap_end_ns = MAX(waiters->gap_end_ns, time_ns);
    MAP_EACH (struct waiter, waiter, &waiters->by_tid)
        end_wait(waiter, UNKNOWN, MAX(waiters->gap_end_ns, MAX(waiter->since_ns, waiter->reported_ns)));
}

static void take_gap(struct waiters *waiters, const struct tasks *tasks, const struct pending_record *gap)
{
    report_all_waits(waiters, tasks, gap->record.time);
    stream_add_gap(waiters->recorder->stream, waiters->recorder->sources, TRACE_NO_CPU, gap->record.time,
                   gap->until_ns, gap->record.lost, GAP_CAUSE(BUFFER_FULL));
    waiters_begin(waiters, gap->until_ns);
}

static void doubt_all(const struct waiters *waiters)
{
    MAP_EACH (struct waiter, waiter, &waiters->by_tid)
        waiter->may_be_gone = true;
}

bool waiters_take(struct waiters *waiters, struct pipeline *pipeline, struct thread *thread,
                  const struct pending_record *pending)
{
    const struct perf_record *record = &pending->record;
    if (thread || record->type == RECORD_REPORT_ONGOING)
        waiters->now_ns = MAX(waiters->now_ns, record->time);
    if (thread)
        return take_event(waiters, pipeline, thread, pending);
    switch (record->type) {
    case RECORD_THREAD_SNAPSHOT:
        return take_snapshot(waiters, pipeline, record);
    case RECORD_REPORT_ONGOING:
        report_all_waits(waiters, pipeline_tasks(pipeline), record->time);
        break;
    case RECORD_GAP:
        take_gap(waiters, pipeline_tasks(pipeline), pending);
        break;
    case RECORD_ADOPTION:
        adopt(waiters, record);
        break;
    case PERF_RECORD_FORK:
        take_fork(waiters, record);
        break;
    case PERF_RECORD_LOST:
        doubt_all(waiters);
        break;
    default:
        take_task_record(waiters, pipeline_tasks(pipeline), record);
    }
    return true;
}

void waiters_restate(struct waiters *waiters, const struct tasks *tasks)
{
    MAP_EACH (struct waiter, waiter, &waiters->by_tid) {
        const struct thread *thread = tasks_known_thread(tasks, waiter->tid);
        if (!thread || !waiter->named)
            continue;
        uint64_t time_ns = MAX(waiters->now_ns, waiter->since_ns);
        name(waiters, waiter, thread, time_ns);
        if (waiter->place == OFF_CPU)
            add_row(waiters, waiter, TRACE_KIND(SWITCH_OUT), time_ns, TRACE_NO_CPU, waiter->state);
    }
}
