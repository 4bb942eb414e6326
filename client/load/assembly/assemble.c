#include "client/load/assembly/assemble.h"

#include "client/load/assembly/cpus.h"
#include "client/load/assembly/markers.h"
#include "client/load/assembly/states.h"
#include "client/load/assembly/task_table.h"
#include "client/load/assembly/wait_ends.h"
#include "client/load/assembly/wakers.h"
#include "client/model/lookup.h"
#include "client/model/render_loops.h"
#include "common/pairing/looper.h"
#include "common/recording/memory_kill.h"

// A thread's own switch records come with these.
#define OWN_SWITCH_SOURCES (SOURCE_BIT(SOURCE_OFFCPU) | SOURCE_BIT(SOURCE_LOOPER))

struct assembly {
    struct timeline *timeline;
    const struct trace_log *log;
    struct task_table tasks;
    struct state_tracker scheduler, own;
    bool scheduler_begun;
    bool waits_end_late;
    struct open_polls polls; // only then
    struct marker_tracker markers;
    struct cpu_tracker cpus;
    struct binder_pairing *binder;
    struct looper_pairing *looper;
};

static void add_call(void *context, const struct paired_call *call)
{
    struct assembly *assembly = context;
    struct timeline *timeline = assembly->timeline;
    VEC_EXTEND_TO(&timeline->calls, call->number);
    uint32_t server =
        call->server_tid ? task_table_find(&assembly->tasks, call->server_tid, call->received_ns) : NOBODY;
    task_table_infer_pid(&assembly->tasks, server, call->server_pid);
    timeline->calls.items[call->number] = (struct binder_call){
        .sent_ns = call->sent_ns,
        .received_ns = call->received_ns,
        .replied_ns = call->replied_ns,
        .end_ns = call->end_ns,
        .lock_wait_ns = call->lock_wait_ns,
        .caller = task_table_find(&assembly->tasks, call->caller_tid, call->sent_ns),
        .server = server,
        .server_pid = call->server_pid,
        .parent = call->parent == NO_CALL ? NOBODY : call->parent,
        .code = call->code,
        .flags = call->flags,
        .bytes = call->bytes,
        .reply_bytes = call->reply_bytes,
        .method = "",
        .outcome = call->outcome,
        .failure = call->failure,
    };
}

static void add_lock_wait(void *context, uint32_t tid, uint64_t start_ns, uint64_t end_ns)
{
    struct assembly *assembly = context;
    uint32_t task = task_table_find(&assembly->tasks, tid, start_ns);
    VEC_PUSH(&assembly->timeline->lock_waits, (struct lock_wait){start_ns, end_ns, task});
}

static void add_turn(void *context, const struct paired_turn *turn)
{
    struct assembly *assembly = context;
    turn_list *list = turn->whole ? &assembly->timeline->turns : &assembly->timeline->unfinished_turns;
    uint32_t task = task_table_find(&assembly->tasks, turn->tid, turn->start_ns);
    VEC_PUSH(list, (struct turn){turn->start_ns, turn->end_ns, task, "", false, turn->may_be_merged});
}

// Cuts all that the task had begun.
static void forget_task(void *context, uint32_t task, uint64_t time_ns)
{
    struct assembly *assembly = context;
    uint32_t tid = assembly->timeline->tasks.items[task].tid;
    states_forget(&assembly->scheduler, task, time_ns);
    states_forget(&assembly->own, task, time_ns);
    markers_forget(&assembly->markers, assembly->timeline, task, time_ns);
    binder_pairing_forget(assembly->binder, tid, time_ns);
    looper_pairing_forget(assembly->looper, tid);
}

static void end_life(struct assembly *assembly, uint32_t task, uint64_t time_ns)
{
    if (task == NOBODY)
        return;
    forget_task(assembly, task, time_ns);
    assembly->timeline->tasks.items[task].died_ns = time_ns;
}

// An exec gives a thread its dead leader's id, so it acts on its CPU under another id than it came with.
// Samples and the process's counts go on under that id, and so does the leader's task.
static void follow_exec(struct assembly *assembly, const struct state_tracker *tracker,
                        const struct trace_event *event)
{
    uint32_t running = states_running_on(tracker, event->cpu);
    if (running == NOBODY || !task_table_revive_leader(&assembly->tasks, running, event->tid))
        return;
    end_life(assembly, running, event->time_ns);
    assembly->timeline->tasks.items[running].ended_by_exec = true;
}

static void take_switch(struct assembly *assembly, const struct trace_event *event)
{
    uint64_t now_ns = event->time_ns;
    follow_exec(assembly, &assembly->scheduler, event);
    uint32_t previous = task_table_get_living(&assembly->tasks, event->tid, now_ns);
    states_switch_out(&assembly->scheduler, previous, now_ns, event->cpu_switch.state);
    if (event->cpu_switch.state == THREAD_STATE(DEAD))
        end_life(assembly, previous, now_ns);
    uint32_t next = task_table_get_living(&assembly->tasks, event->cpu_switch.next_tid, now_ns);
    states_vacate(&assembly->scheduler, event->cpu);
    states_switch_in(&assembly->scheduler, next, now_ns, event->cpu);
    assembly->scheduler_begun = true;
    open_polls_resume(&assembly->polls, assembly->looper, event->cpu_switch.next_tid, now_ns);
}

// A switch on no CPU only restates that the thread is not running.
static void take_own_switch(struct assembly *assembly, const struct trace_event *event)
{
    // The scheduler knows best when a thread ended, since a thread runs on after its perf events are gone.
    bool decides_death = !trace_log_has(assembly->log, TRACE_KIND(SWITCH));
    bool dies = event->kind == TRACE_KIND(SWITCH_OUT) && event->switch_out.state == THREAD_STATE(DEAD);
    follow_exec(assembly, &assembly->own, event);
    uint32_t task = dies ? task_table_get(&assembly->tasks, event->tid, event->time_ns)
                         : task_table_get_living(&assembly->tasks, event->tid, event->time_ns);
    if (task != NOBODY) {
        assembly->timeline->tasks.items[task].target = true;
        assembly->tasks.lives.items[task].has_exited = dies;
        assembly->tasks.lives.items[task].last_ns = event->time_ns;
    }
    if (event->kind == TRACE_KIND(SWITCH_IN))
        states_switch_in(&assembly->own, task, event->time_ns, event->cpu);
    else if (event->cpu != TRACE_NO_CPU || dies || !states_known(&assembly->own, task))
        states_switch_out(&assembly->own, task, event->time_ns, event->switch_out.state);
    if (event->kind == TRACE_KIND(SWITCH_IN))
        open_polls_resume(&assembly->polls, assembly->looper, event->tid, event->time_ns);
    // The scheduler misses a death in a gap, or before its events are on.
    if (dies)
        looper_pairing_forget(assembly->looper, event->tid);
    if (dies && decides_death)
        end_life(assembly, task, event->time_ns);
}

// Switches tell of a death sooner, and by the time of this row the id may be another's.
static void take_end(struct assembly *assembly, const struct trace_event *event)
{
    if (!event->tid || trace_log_has(assembly->log, TRACE_KIND(SWITCH)) ||
        trace_log_has(assembly->log, TRACE_KIND(SWITCH_OUT)))
        return;
    uint32_t task = task_table_get(&assembly->tasks, event->tid, event->time_ns);
    end_life(assembly, task, event->time_ns);
    assembly->tasks.lives.items[task].id_is_free = true;
    assembly->tasks.lives.items[task].process_has_ended = event->ended.whole_process;
}

// The one that follows the threads at that time. A ring's crash copy has the target's wake-ups in a gap.
static struct state_tracker *tracker_at(struct assembly *assembly, uint64_t time_ns)
{
    return trace_log_has(assembly->log, TRACE_KIND(SWITCH)) && time_ns >= assembly->scheduler.gap_end_ns
               ? &assembly->scheduler
               : &assembly->own;
}

static void take_wake(struct assembly *assembly, const struct trace_event *event)
{
    uint32_t waker = task_table_get(&assembly->tasks, event->tid, event->time_ns);
    uint32_t woken = task_table_get_living(&assembly->tasks, event->wake.tid, event->time_ns);
    // The idle thread wakes nobody of its own accord.
    bool by_interrupt = event->wake.by_interrupt || waker == NOBODY;
    struct state_tracker *tracker = tracker_at(assembly, event->time_ns);
    if (tracker == &assembly->scheduler ||
        (woken < tracker->tracks.count && tracker->tracks.items[woken].switched))
        states_wake(tracker, woken, event->time_ns, waker, by_interrupt,
                    event->wake.context_unknown ? event->cpu : TRACE_NO_CPU);
}

static void take_gap(struct assembly *assembly, const struct trace_event *event)
{
    struct gap gap = {
        .start_ns = event->time_ns,
        .end_ns = event->time_ns + event->gap.length_ns,
        .events = MIN((uint64_t)event->gap.events, UINT32_MAX),
        .sources = event->gap.sources & (SOURCE_BIT(SOURCE_COUNT) - 1),
        .cause =
            (uint64_t)event->gap.cause <= GAP_CAUSE(IN_MEMORY) ? event->gap.cause : GAP_CAUSE(BUFFER_FULL),
    };
    VEC_PUSH(&assembly->timeline->gaps, gap);
    if (gap.sources & SOURCE_BIT(SOURCE_SCHEDULER))
        states_gap(&assembly->scheduler, gap.start_ns, gap.end_ns);
    if (gap.sources & OWN_SWITCH_SOURCES)
        states_gap(&assembly->own, gap.start_ns, gap.end_ns);
}

static void take_frame(struct assembly *assembly, const struct trace_event *event)
{
    uint32_t task = task_table_get(&assembly->tasks, event->tid, event->time_ns);
    if (task == NOBODY)
        return;
    task_table_infer_pid(&assembly->tasks, task, event->tid);
    bool whole = (uint64_t)event->frame.length_ns <= TRACE_MAX_NS - event->time_ns;
    bool is_known = (uint64_t)event->frame.present <= FRAME_PRESENT(UNKNOWN);
    timeline_frame_list *list = event->kind == TRACE_KIND(ACTUAL_FRAME)
                                    ? &assembly->timeline->actual_frames
                                    : &assembly->timeline->expected_frames;
    VEC_PUSH(list, (struct timeline_frame){
                       .start_ns = event->time_ns,
                       .end_ns = event->time_ns + (whole ? event->frame.length_ns : 0),
                       .vsync_id = event->frame.vsync_id,
                       .display_vsync_id = event->frame.display_vsync_id,
                       .layer = event->layer,
                       .pid = event->tid,
                       .task = task,
                       .flags = event->frame.flags,
                       .jank = event->frame.jank,
                       .present = is_known ? event->frame.present : FRAME_PRESENT(UNKNOWN),
                       .whole = whole,
                   });
}

static void take_kill(struct assembly *assembly, const struct trace_event *event)
{
    uint32_t task = task_table_get(&assembly->tasks, event->tid, event->time_ns);
    if (task == NOBODY)
        return;
    // The kernel may name any of the process's threads.
    if (strcmp(event->killer, KILLER_KERNEL) != 0)
        task_table_infer_pid(&assembly->tasks, task, event->tid);
    VEC_PUSH(&assembly->timeline->memory_kills,
             (struct memory_kill){event->time_ns, task, event->killer, (int32_t)event->killed.oom_score_adj,
                                  event->killed.has_score, event->killed.inferred});
}

// For an event that the thread itself caused. Returns its task.
static uint32_t take_action(struct assembly *assembly, const struct trace_event *event)
{
    Perfd__TraceKind kind = event->kind;
    // Any thread may write a track event for another, and give it any time.
    if ((kind == TRACE_KIND(SLICE_BEGIN) || kind == TRACE_KIND(SLICE_END) || kind == TRACE_KIND(INSTANT)) &&
        event->marker.is_track_event) {
        uint32_t owner = task_table_get(&assembly->tasks, event->tid, event->time_ns);
        task_table_infer_pid(&assembly->tasks, owner, event->marker.pid);
        return owner;
    }
    follow_exec(assembly, &assembly->scheduler, event);
    uint32_t task = task_table_get_living(&assembly->tasks, event->tid, event->time_ns);
    bool poll = kind == TRACE_KIND(POLL_ENTER) || kind == TRACE_KIND(POLL_EXIT);
    // An inferred poll comes with the switch that it was inferred from.
    if (poll && event->poll.inferred)
        return task;
    if (assembly->scheduler_begun)
        states_seen_running(&assembly->scheduler, task, event->time_ns, event->cpu);
    if (poll && (trace_log_has(assembly->log, TRACE_KIND(SWITCH_IN)) ||
                 trace_log_has(assembly->log, TRACE_KIND(SWITCH_OUT))))
        states_seen_running(&assembly->own, task, event->time_ns, event->cpu);

    if (kind == TRACE_KIND(SLICE_BEGIN) || kind == TRACE_KIND(INSTANT))
        task_table_infer_pid(&assembly->tasks, task, event->marker.pid);
    if (kind == TRACE_KIND(BINDER_SEND) && event->binder_send.to_tid)
        task_table_infer_pid(&assembly->tasks,
                             task_table_get(&assembly->tasks, event->binder_send.to_tid, event->time_ns),
                             event->binder_send.to_pid);
    return task;
}

static void take(struct assembly *assembly, const struct trace_event *event)
{
    struct trace_event kill;
    if (memory_kill_read(event, &kill))
        take_kill(assembly, &kill);
    uint32_t task = NOBODY;
    switch (event->kind) {
    case TRACE_KIND(THREAD):
        task_table_describe(&assembly->tasks, event);
        return;
    case TRACE_KIND(SWITCH):
        take_switch(assembly, event);
        return;
    case TRACE_KIND(SWITCH_IN):
    case TRACE_KIND(SWITCH_OUT):
        take_own_switch(assembly, event);
        return;
    case TRACE_KIND(ENDED):
        take_end(assembly, event);
        return;
    case TRACE_KIND(WAKE):
        take_wake(assembly, event);
        return;
    case TRACE_KIND(BLOCKED_REASON):
        task = task_table_get(&assembly->tasks, event->blocked.tid, event->time_ns);
        states_blocked_reason(tracker_at(assembly, event->time_ns), task, event->blocked.for_io,
                              event->kernel_function);
        return;
    case TRACE_KIND(LAUNCH):
        assembly->timeline->launch = (struct launch){event->time_ns, event->launch.total_ms,
                                                     event->launch.wait_ms, event->launch_state};
        return;
    case TRACE_KIND(EXPECTED_FRAME):
    case TRACE_KIND(ACTUAL_FRAME):
        take_frame(assembly, event);
        return;
    case TRACE_KIND(GAP):
        take_gap(assembly, event);
        break;
    case TRACE_KIND(RESOURCE): {
        const struct trace_resource_facts *facts = trace_resource_facts(event->resource.which);
        task = task_table_get(&assembly->tasks, event->tid, event->time_ns);
        if (facts && !facts->of_thread)
            task_table_infer_pid(&assembly->tasks, task, event->tid);
        break;
    }
    default:
        if (trace_kind_facts(event->kind)->by_thread && (task = take_action(assembly, event)) == NOBODY)
            return;
    }
    markers_take(&assembly->markers, assembly->timeline, task, event);
    cpus_take(&assembly->cpus, assembly->timeline, event);
    binder_pairing_take(assembly->binder, event);
    if (!assembly->waits_end_late || open_polls_take(&assembly->polls, event))
        looper_pairing_take(assembly->looper, event);
}

// When the last of `sources` stopped being recorded.
static uint64_t end_of(const struct trace_log *log, source_set sources, uint64_t recording_end_ns)
{
    uint64_t end_ns = 0;
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        end_ns = MAX(end_ns, sources & SOURCE_BIT(source) ? log->source_end_ns[source] : 0);
    return end_ns ? MIN(end_ns, recording_end_ns) : recording_end_ns;
}

void timeline_assemble(struct profile *profile, struct trace_log *log, const task_list *sampled)
{
    struct timeline *timeline = &profile->timeline;
    uint64_t end_ns = profile->end_ns = MAX(profile->end_ns, trace_log_clamp_time(log, log->latest_ns));
    timeline->sources = log->sources;

    struct assembly assembly = {.timeline = timeline, .log = log};
    assembly.tasks = (struct task_table){.timeline = timeline,
                                         .all_are_targets = !log->has_targets,
                                         .on_reuse = forget_task,
                                         .context = &assembly};
    assembly.binder = binder_pairing_new((struct binder_listener){add_call, add_lock_wait, &assembly});
    assembly.looper = looper_pairing_new(add_turn, &assembly);
    uint64_t scheduler_end_ns = end_of(log, SOURCE_BIT(SOURCE_SCHEDULER), end_ns);
    assembly.waits_end_late = log->has_crash_copies || (trace_log_has(log, TRACE_KIND(SWITCH)) &&
                                                        !trace_log_has(log, TRACE_KIND(SWITCH_IN)));
    trace_log_sort(log);
    if (!profile->trace_log)
        trace_log_turn_round(log);
    for (size_t place = 0, count = log->events.count; place < count; place++) {
        struct trace_event event = profile->trace_log ? trace_log_get(log, &profile->strings, place)
                                                      : trace_log_pop(log, &profile->strings);
        if (event.time_ns > scheduler_end_ns)
            states_gap(&assembly.scheduler, scheduler_end_ns, UINT64_MAX);
        take(&assembly, &event);
    }
    if (profile->trace_log) {
        *profile->trace_log = *log;
        log->events.items = NULL;
        log->bytes.items = NULL;
    }
    trace_log_free(log);

    states_gap(&assembly.scheduler, scheduler_end_ns, UINT64_MAX);
    states_gap(&assembly.own, end_of(log, OWN_SWITCH_SOURCES, end_ns), UINT64_MAX);
    binder_pairing_finish(assembly.binder, end_of(log, SOURCE_BIT(SOURCE_BINDER), end_ns));
    looper_pairing_finish(assembly.looper, end_of(log, SOURCE_BIT(SOURCE_LOOPER), end_ns));
    task_table_finish(&assembly.tasks, profile, sampled);
    markers_finish(&assembly.markers, timeline, end_of(log, SOURCE_BIT(SOURCE_MARKERS), end_ns));
    states_finish(&assembly.scheduler, &assembly.own, timeline);
    open_polls_free(&assembly.polls);
    if (assembly.waits_end_late)
        wait_ends_correct(profile);
    wakers_settle(timeline);
    cpus_finish(&assembly.cpus, timeline);

    VEC_SORT(&timeline->lock_waits, compare_times);
    for (uint32_t i = 0; i < timeline->calls.count; i++) {
        struct task *caller = &timeline->tasks.items[timeline->calls.items[i].caller];
        VEC_PUSH(&caller->calls_made, i);
    }
    methods_name_calls(profile);
    render_loops_leave_turns(profile);
    turn_names_assign(profile);
}
