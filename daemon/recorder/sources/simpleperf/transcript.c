#include "daemon/recorder/sources/simpleperf/simpleperf.h"

#include <stdio.h>
#include <string.h>

#include "common/perf_data/replay.h"
#include "daemon/recorder/sampling/kept_stack.h"

// A thread as the stream wants it.
struct task {
    struct thread thread;
    struct process process;
    bool is_polling;
    struct trace_event polls[2]; // of that poll: its call, and its return

    // The wait that it was in when the last run ended.
    bool is_asleep;
    struct kept_stack stack;
    uint32_t cpu;
    uint64_t told_ns; // the stream has that wait up to here; 0 unless it is carried into the present run
};

struct transcript {
    struct recorder *recorder;
    struct binary *preempted;
    struct map tasks; // by tid
    uint64_t from_ns; // what the file has from before is in a gap
    bool has_switches;

    // Of the present file.
    struct replay *replay;
    size_t running_events;
    VEC(struct binary *) binaries; // by the code's number; NULL until it is in a stack
    struct frame frames[REPLAY_MAX_FRAMES];
};

static bool is_hidden_kernel(const struct perf_code *code)
{
    return code->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL && !code->symbols.symbols.count;
}

static struct binary *binary_of(struct transcript *transcript, const struct perf_code *code)
{
    while (transcript->binaries.count <= code->number)
        VEC_PUSH(&transcript->binaries, NULL);
    struct binary **binary = &transcript->binaries.items[code->number];
    if (!*binary) {
        *binary = binary_new(code->kind, code->label);
        (*binary)->given = given_names_new(&code->symbols, code->build_id, perf_code_build_id_size(code));
        (*binary)->given->address_bias = perf_code_bias(code);
        if (is_hidden_kernel(code))
            (*binary)->problem = xstrdup("Android hides the kernel's names from simpleperf");
    }
    return *binary;
}

// simpleperf gives an app's main thread the process's whole name. As ART does, keep its end.
static void copy_name(char name[TASK_NAME_SIZE], const char *whole)
{
    size_t length = strlen(whole);
    snprintf(name, TASK_NAME_SIZE, "%s", whole + length - MIN(length, TASK_NAME_SIZE - 1));
}

static void free_task(struct task *task)
{
    if (task)
        kept_stack_free(&task->stack);
    free(task);
}

static struct task *task_of(struct transcript *transcript, struct perf_thread *seen)
{
    struct task *task = (struct task *)map_get(&transcript->tasks, seen->tid);
    if (task && seen->mark)
        return task;
    // Only the run that saw a thread's birth knows it.
    if (!task || task->process.pid != (pid_t)seen->pid ||
        (seen->born_ns && seen->born_ns != task->thread.born_ns)) {
        free_task(task);
        task = NEW_WITH(struct task, .thread.born_ns = seen->born_ns, .process.pid = seen->pid);
        map_put(&transcript->tasks, seen->tid, (uintptr_t)task);
    }
    task->thread =
        (struct thread){.tid = seen->tid, .process = &task->process, .born_ns = task->thread.born_ns};
    copy_name(task->process.name, seen->process->name);
    copy_name(task->thread.name, seen->name);
    seen->mark = true;
    return task;
}

static void tell_carried_wait(struct transcript *transcript, struct task *task, uint64_t until_ns)
{
    if (!task->told_ns || until_ns <= task->told_ns)
        return;
    stream_add_sample(transcript->recorder->stream,
                      &(struct stream_sample){.time = task->told_ns,
                                              .weight = until_ns - task->told_ns,
                                              .thread = &task->thread,
                                              .event = transcript->running_events,
                                              .cpu = task->cpu,
                                              .frames = task->stack.frames.items,
                                              .frame_count = task->stack.frames.count,
                                              .end = task->stack.end});
    task->told_ns = until_ns;
}

// A ring's chunk has the part of each carried wait that it covers.
static void reach(struct transcript *transcript, uint64_t time_ns, bool is_end)
{
    if (is_end || time_ns >= transcript->recorder->cut_ns)
        MAP_EACH (struct task, task, &transcript->tasks)
            tell_carried_wait(transcript, task, time_ns);
    recorder_reach(transcript->recorder, time_ns);
}

static void add_trace(const struct transcript *transcript, const struct trace_event *event)
{
    if (event->time_ns >= transcript->from_ns)
        stream_add_trace(transcript->recorder->stream, event);
}

static void wake(struct transcript *transcript, struct task *task, uint64_t time_ns)
{
    tell_carried_wait(transcript, task, time_ns);
    task->polls[1].time_ns = time_ns;
    if (task->is_polling)
        add_trace(transcript, &task->polls[1]);
    task->is_asleep = task->is_polling = false;
    task->told_ns = 0;
}

static struct stream_sample sample_of(struct transcript *transcript, const struct replay_item *item,
                                      struct task *task, uint32_t event)
{
    size_t count = 0;
    if (item->wait.preempted)
        transcript->frames[count++] = (struct frame){transcript->preempted, 0};
    for (size_t i = 0; i < item->frame_count && count < REPLAY_MAX_FRAMES; i++) {
        const struct replay_frame *frame = &item->frames[i];
        // Without names, the scheduler's frames only hide the call that waited.
        if (event == transcript->running_events && is_hidden_kernel(frame->mapping->code))
            continue;
        transcript->frames[count++] = (struct frame){binary_of(transcript, frame->mapping->code),
                                                     perf_mapping_address(frame->mapping, frame->address)};
    }
    return (struct stream_sample){.time = item->time_ns,
                                  .weight = item->weight,
                                  .thread = &task->thread,
                                  .event = event,
                                  .cpu = item->sample.stamp.cpu,
                                  .frames = transcript->frames,
                                  .frame_count = count,
                                  .end = item->end};
}

static void add_wait(struct transcript *transcript, const struct replay_item *item, struct task *task)
{
    const struct recorder *recorder = transcript->recorder;
    struct stream_sample wait = sample_of(transcript, item, task, transcript->running_events);
    stream_add_sample(recorder->stream, &wait);
    if (recorder->trigger_monitor)
        trigger_monitor_notice_wait(recorder->trigger_monitor, &wait);
    if (!item->wait.ended_ns && !item->wait.preempted) {
        task->is_asleep = true;
        task->cpu = wait.cpu;
        kept_stack_set(&task->stack, &wait);
    }
    task->is_polling = recorder->sources & SOURCE_BIT(SOURCE_LOOPER) && replay_infer_polls(item, task->polls);
    task->polls[0].time_ns = MAX(item->time_ns, transcript->from_ns);
    if (task->is_polling && (!item->wait.ended_ns || item->wait.ended_ns >= transcript->from_ns))
        add_trace(transcript, &task->polls[0]);
}

static void add_item(struct transcript *transcript, const struct replay_item *item)
{
    struct task *task = task_of(transcript, item->thread);
    uint64_t time_ns = item->is_switch ? item->trace.time_ns : item->time_ns;
    reach(transcript, time_ns, false);
    // The sample of a wait comes just before the switch that begins it.
    if (!item->is_switch || item->trace.kind == TRACE_KIND(SWITCH_IN))
        wake(transcript, task, time_ns);
    if (item->is_switch) {
        add_trace(transcript, &item->trace);
    } else if (!transcript->replay->data->events.items[item->event].off_cpu) {
        struct stream_sample sample = sample_of(transcript, item, task, item->event);
        if (item->event < transcript->running_events)
            stream_add_sample(transcript->recorder->stream, &sample);
    } else if (transcript->recorder->sources & WAIT_SOURCES) {
        add_wait(transcript, item, task);
    }
}

static void add_losses(const struct transcript *transcript, uint64_t end_ns)
{
    const struct perf_data *data = transcript->replay->data;
    const struct recorder *recorder = transcript->recorder;
    VEC_EACH (loss, &data->losses)
        stream_add_loss(recorder->stream, loss->cause, loss->count, data->start_ns,
                        loss->time_ns ? loss->time_ns : end_ns);
    if (transcript->replay->tasks.dropped)
        stream_add_loss(recorder->stream, PERFD__LOSS_CAUSE__LOSS_CAUSE_TASK_RECORDS,
                        transcript->replay->tasks.dropped, data->start_ns, end_ns);
    VEC_EACH (flaw, &data->flaws)
        NOTE_PROBLEM(recorder->notes, "%s", *flaw);
}

static void copy_items(struct transcript *transcript, struct perf_data *data, uint64_t end_ns)
{
    transcript->has_switches |= data->has_switches;
    transcript->replay = replay_new(data, WEIGH_WAITS, end_ns);
    for (const struct replay_item *item; (item = replay_next(transcript->replay));) {
        stream_catch_up(transcript->recorder->stream);
        if (!item->is_switch)
            replay_read_frames(transcript->replay);
        add_item(transcript, item);
    }
    add_losses(transcript, end_ns);
    reach(transcript, end_ns, true);

    VEC_EACH (binary, &transcript->binaries)
        binary_release(*binary);
    VEC_FREE(&transcript->binaries);
    replay_free(transcript->replay);
}

bool transcript_copy(struct transcript *transcript, int fd, size_t running_events, uint64_t *end_ns,
                     struct error *error)
{
    struct perf_data *data = perf_data_open(fd, "simpleperf's file", error);
    if (!data)
        return false;
    transcript->running_events = running_events;
    *end_ns = MAX(*end_ns, data->end_ns);
    copy_items(transcript, data, *end_ns);
    // The wake-up of a thread that seems asleep may be among what was lost.
    if (data->losses.count || data->flaws.count)
        MAP_EACH (struct task, task, &transcript->tasks)
            task->is_asleep = false;
    perf_data_close(data);
    return true;
}

// The gap has made its state unknown.
static void restate_wait(const struct transcript *transcript, struct task *task)
{
    task->polls[0].time_ns = transcript->from_ns;
    if (task->is_polling)
        add_trace(transcript, &task->polls[0]);
    if (transcript->has_switches)
        add_trace(transcript,
                  &(struct trace_event){transcript->from_ns, TRACE_KIND(SWITCH_OUT), TRACE_NO_CPU,
                                        task->thread.tid, .switch_out.state = THREAD_STATE(SLEEPING)});
}

void transcript_resume(struct transcript *transcript, const struct targets *targets, uint64_t gap_end_ns)
{
    transcript->from_ns = gap_end_ns;
    if (gap_end_ns)
        stream_keep_from(transcript->recorder->stream, gap_end_ns);
    struct map living = {0};
    MAP_EACH (struct task, task, &transcript->tasks) {
        if (!targets_task_lives(task->thread.tid)) {
            free_task(task);
            continue;
        }
        map_put(&living, task->thread.tid, (uintptr_t)task);
        task->is_asleep = task->is_asleep && gap_end_ns && targets_has_not_run(targets, task->thread.tid);
        task->is_polling &= task->is_asleep;
        task->told_ns = task->is_asleep ? gap_end_ns : 0;
        if (task->is_asleep)
            restate_wait(transcript, task);
        else
            kept_stack_clear(&task->stack);
    }
    map_free(&transcript->tasks);
    transcript->tasks = living;
}

struct transcript *transcript_new(struct recorder *recorder)
{
    struct transcript *transcript = NEW(struct transcript);
    transcript->recorder = recorder;
    transcript->preempted = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_LABEL, "[preempted]");
    return transcript;
}

void transcript_free(struct transcript *transcript)
{
    if (!transcript)
        return;
    MAP_EACH (struct task, task, &transcript->tasks)
        free_task(task);
    map_free(&transcript->tasks);
    binary_release(transcript->preempted);
    free(transcript);
}
