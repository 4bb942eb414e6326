#include "daemon/recorder/sources/heapprofd/app_heaps.h"

#include <string.h>

#include "common/perfetto/heap_history.h"
#include "daemon/platform/android/app_identity.h"
#include "daemon/recorder/sources/heapprofd/heap_session.h"
#include "daemon/recorder/sources/phone/phone.h"

enum {
    // Of one stack in one dump. heapprofd cannot unwind that many in a second.
    MOST_SAMPLES = 1 << 14,
    // A process that takes so many page faults is not idle.
    BUSY_FAULTS = 512,
    // The stream's events. Java's is the last, and the others come only with the native heap.
    EVENT_ALLOCATED = 0,
    EVENT_FREED = 1,
};

struct app_heap {
    struct heap_history history;
    uint64_t heard_ns; // 0 before its first dump
    bool owes_dump;    // heapprofd writes none of a heap in which nothing is live
};

struct app_process {
    struct process process;
    struct thread thread;           // a dump tells of no thread
    struct app_heap heaps[2];       // by whether it is Java's
    uint64_t first_faults, busy_ns; // the second is when it had taken BUSY_FAULTS more, or 0
    uint64_t gone_ns;               // when it was seen to have exited, or 0
    bool is_foreign;                // another user's copy of the app has the same name
    bool has_left;                  // heapprofd is no longer connected to it
};

static bool records(const struct app_heaps *heaps, bool is_java)
{
    return heaps->recorder->sources & SOURCE_BIT(is_java ? SOURCE_JAVA_HEAP : SOURCE_HEAP);
}

void app_heaps_describe(const struct app_heaps *heaps)
{
    static const Perfd__HeapEvent kinds[] = {HEAP_EVENT(ALLOCATED), HEAP_EVENT(FREED),
                                             HEAP_EVENT(ALLOCATED_IN_JAVA)};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Perfd__Event event = PERFD__EVENT__INIT;
        event.name = kinds[i] == HEAP_EVENT(FREED) ? "freed" : "allocated";
        event.unit = "bytes";
        event.heap = kinds[i];
        event.period = HEAPPROFD_INTERVAL;
        event.position = MAX(heaps->recorder->config->spec->n_events, 1) + 1;
        event.kernel = true;
        if (records(heaps, kinds[i] == HEAP_EVENT(ALLOCATED_IN_JAVA)))
            stream_add_event(heaps->recorder->stream, &event);
    }
}

static struct app_process *process_of(struct app_heaps *heaps, pid_t pid)
{
    struct app_process *process = (struct app_process *)map_get(&heaps->processes, pid);
    if (process)
        return process;
    process = NEW_WITH(struct app_process, .process.pid = pid);
    process->thread = (struct thread){.process = &process->process, .name = "[any thread]"};
    struct proc_stat stat;
    if (proc_read_stat(pid, 0, &stat)) {
        memcpy(process->process.name, stat.name, sizeof stat.name);
        process->first_faults = stat.minor_faults;
    }
    const Perfd__RecorderConfig *config = heaps->recorder->config;
    const struct app app = {config->package, config->app_uid, config->app_shares_uid};
    process->is_foreign =
        app_identify(&app, pid, false, false) == IDENTITY_FOREIGN && targets_task_lives(pid);
    map_put(&heaps->processes, pid, (uintptr_t)process);
    return process;
}

void app_heaps_expect(struct app_heaps *heaps, pid_t pid)
{
    process_of(heaps, pid);
}

// The gap tells a reader that frees may be missing. It is told at once, in case perfd is killed.
void app_heaps_fail(struct app_heaps *heaps)
{
    if (heaps->failed_ns)
        return;
    heaps->failed_ns = stream_clamp_time(heaps->recorder->stream, monotonic_ns());
    stream_add_gap(heaps->recorder->stream, heaps->recorder->sources, TRACE_NO_CPU, heaps->failed_ns,
                   heaps->failed_ns, 0, GAP_CAUSE(SOURCE_LOST));
}

static void add_samples(struct app_heaps *heaps, struct stream_sample sample, uint64_t bytes, uint64_t count)
{
    count = MIN(MIN(MAX(count, 1), bytes), MOST_SAMPLES);
    for (uint64_t i = 0; i < count; i++) {
        sample.weight = heap_sample_weight(bytes, count, i);
        stream_catch_up(heaps->recorder->stream);
        stream_add_sample(heaps->recorder->stream, &sample);
        heaps->has_news = true;
    }
}

static void add_change(struct app_heaps *heaps, const struct perfetto_heap_dump *dump,
                       struct perfetto_heap_row change, struct stream_sample sample)
{
    if (!change.allocated && !change.freed)
        return;
    const struct named_stack *stack = named_stacks_take(
        &heaps->stacks, &(struct perfetto_sample){.sequence = dump->sequence, .callstack = change.callstack});
    if (!stack) {
        NOTE_PROBLEM(heaps->recorder->notes, "some allocations are missing, since their stacks were lost");
        return;
    }
    sample.frames = stack->frames;
    sample.frame_count = stack->count;
    sample.end = stack->end;
    sample.event = dump->is_java && records(heaps, false) ? EVENT_FREED + 1 : EVENT_ALLOCATED;
    add_samples(heaps, sample, change.allocated, change.allocations);
    sample.event = EVENT_FREED;
    if (!dump->is_java)
        add_samples(heaps, sample, change.freed, 1);
}

void app_heaps_take(void *context, const struct perfetto_heap_dump *dump)
{
    struct app_heaps *heaps = context;
    // One without rows only tells of a refusal.
    if (!dump->rows.count || !records(heaps, dump->is_java))
        return;
    struct app_process *process = process_of(heaps, dump->pid);
    struct app_heap *heap = &process->heaps[dump->is_java];
    if (process->is_foreign)
        return;
    if (dump->interval > HEAPPROFD_INTERVAL)
        NOTE_PROBLEM(heaps->recorder->notes,
                     "heapprofd fell behind and took fewer samples of process %d, so the heap's figures are "
                     "less exact than their stated errors",
                     process->process.pid);
    // A dump's own time is that of its last allocation, which may be long before its frees.
    heap->heard_ns = monotonic_ns();
    const struct stream_sample sample = {stream_clamp_time(heaps->recorder->stream, heap->heard_ns),
                                         .thread = &process->thread};
    heap->owes_dump = false;
    VEC_EACH (row, &dump->rows) {
        add_change(heaps, dump, heap_history_since(&heap->history, *row), sample);
        heap->owes_dump |= row->allocated > row->freed;
    }
    heap_history_advance(&heap->history, dump);
    if ((process->has_left = dump->is_disconnected))
        heap_history_free(&heap->history);
    heaps->has_dump = true;
}

static bool is_heard(const struct app_process *process)
{
    return process->heaps[false].heard_ns || process->heaps[true].heard_ns;
}

static void check_dumps(struct app_heaps *heaps, const struct app_process *process, uint64_t due_ns)
{
    for (size_t is_java = 0; is_java < COUNT_OF(process->heaps); is_java++) {
        const struct app_heap *heap = &process->heaps[is_java];
        bool may_be_silent = process->has_left ? process->gone_ns != 0 : !heap->owes_dump;
        if (!heap->heard_ns || heap->heard_ns >= due_ns || may_be_silent)
            continue;
        NOTE_PROBLEM(
            heaps->recorder->notes,
            "heapprofd stopped telling of process %d, so its later allocations and frees are missing",
            process->process.pid);
        app_heaps_fail(heaps);
    }
}

// A ring's saves cannot wait for the end to tell. An idle process may yet begin, and has then lost nothing.
static void check_first_dump(const struct app_heaps *heaps, struct app_process *process, uint64_t due_ns)
{
    if (process->is_foreign || process->gone_ns || is_heard(process))
        return;
    struct proc_stat stat;
    if (!process->busy_ns && proc_read_stat(process->process.pid, 0, &stat) &&
        stat.minor_faults >= process->first_faults + BUSY_FAULTS)
        process->busy_ns = monotonic_ns();
    if (process->busy_ns && process->busy_ns < due_ns)
        NOTE_PROBLEM(heaps->recorder->notes, "heapprofd gave nothing of process %d while it was busy",
                     process->process.pid);
}

static void sum_up(const struct app_heaps *heaps, const struct app_process *process)
{
    for (size_t is_java = 0; is_java < COUNT_OF(process->heaps); is_java++)
        if (!process->is_foreign && records(heaps, is_java) && !process->heaps[is_java].heard_ns)
            NOTE_PROBLEM(heaps->recorder->notes,
                         "heapprofd gave nothing of the %s heap of process %d: it was idle, may not be "
                         "profiled, or is being profiled by another session",
                         is_java ? "Java" : "native", process->process.pid);
    if (process->gone_ns && process->heaps[false].owes_dump)
        NOTE(heaps->recorder->notes, "process %d exited, and what it held then counts as retained",
             process->process.pid);
}

static void free_process(struct app_process *process)
{
    for (size_t i = 0; i < COUNT_OF(process->heaps); i++)
        heap_history_free(&process->heaps[i].history);
    free(process);
}

void app_heaps_check(struct app_heaps *heaps, uint64_t due_ns)
{
    pid_list gone = {0};
    MAP_EACH (struct app_process, process, &heaps->processes) {
        if (!process->gone_ns && !targets_task_lives(process->process.pid))
            process->gone_ns = monotonic_ns();
        check_first_dump(heaps, process, due_ns);
        check_dumps(heaps, process, due_ns);
        // Without its last dump it is kept, or one that came late would be counted from 0.
        bool awaits_dump = !process->has_left && is_heard(process);
        if (process->gone_ns && process->gone_ns < due_ns && !awaits_dump && !process->is_foreign)
            VEC_PUSH(&gone, process->process.pid);
    }
    VEC_EACH (pid, &gone) {
        struct app_process *process = process_of(heaps, *pid);
        sum_up(heaps, process);
        map_remove(&heaps->processes, *pid);
        free_process(process);
    }
    VEC_FREE(&gone);
}

void app_heaps_finish(struct app_heaps *heaps, uint64_t asked_ns)
{
    app_heaps_check(heaps, asked_ns);
    MAP_EACH (struct app_process, process, &heaps->processes)
        sum_up(heaps, process);
    struct recorder *recorder = heaps->recorder;
    if (!heaps->has_dump)
        NOTE_PROBLEM(recorder->notes, "heapprofd gave no allocation of %s", recorder->config->package);
    if (heaps->failed_ns)
        stream_add_gap(recorder->stream, recorder->sources, TRACE_NO_CPU, heaps->failed_ns,
                       stream_clamp_time(recorder->stream, asked_ns), 0, GAP_CAUSE(SOURCE_LOST));
}

void app_heaps_free(struct app_heaps *heaps)
{
    MAP_EACH (struct app_process, process, &heaps->processes)
        free_process(process);
    map_free(&heaps->processes);
    named_stacks_free(&heaps->stacks);
}
