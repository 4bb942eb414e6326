#include "daemon/recorder/sources/phone/phone.h"

#include <stdio.h>
#include <string.h>

#include "common/perf_data/replay.h"
#include "daemon/recorder/sources/phone/sleepers.h"

struct transcript {
    struct recorder *recorder;
    struct binary *preempted;
    struct sleepers sleepers;
    bool has_switches;

    // Of the present file.
    struct replay *replay;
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

static struct sleeper *sleeper_of(struct transcript *transcript, struct perf_thread *seen)
{
    struct sleeper *sleeper = sleepers_find(&transcript->sleepers, seen->tid);
    if (sleeper && seen->mark)
        return sleeper;
    // Only the run that saw a thread's birth knows it.
    if (!sleeper || sleeper->process.pid != (pid_t)seen->pid ||
        (seen->born_ns && seen->born_ns != sleeper->thread.born_ns))
        sleeper = sleepers_add(&transcript->sleepers, seen->pid, seen->tid, seen->born_ns);
    sleeper->thread.entry = 0;
    copy_name(sleeper->process.name, seen->process->name);
    copy_name(sleeper->thread.name, seen->name);
    seen->mark = true;
    return sleeper;
}

static struct stream_sample sample_of(struct transcript *transcript, const struct replay_item *item,
                                      struct sleeper *sleeper, uint32_t event)
{
    size_t count = 0;
    if (item->wait.preempted)
        transcript->frames[count++] = (struct frame){transcript->preempted, 0};
    for (size_t i = 0; i < item->frame_count && count < REPLAY_MAX_FRAMES; i++) {
        const struct replay_frame *frame = &item->frames[i];
        // Without names, the scheduler's frames only hide the call that waited.
        if (event == transcript->sleepers.wait_event && is_hidden_kernel(frame->mapping->code))
            continue;
        transcript->frames[count++] = (struct frame){binary_of(transcript, frame->mapping->code),
                                                     perf_mapping_address(frame->mapping, frame->address)};
    }
    return (struct stream_sample){.time = item->time_ns,
                                  .weight = item->weight,
                                  .thread = &sleeper->thread,
                                  .event = event,
                                  .cpu = item->sample.stamp.cpu,
                                  .frames = transcript->frames,
                                  .frame_count = count,
                                  .end = item->end};
}

static void add_wait(struct transcript *transcript, const struct replay_item *item, struct sleeper *sleeper)
{
    const struct recorder *recorder = transcript->recorder;
    struct stream_sample wait = sample_of(transcript, item, sleeper, transcript->sleepers.wait_event);
    stream_add_sample(recorder->stream, &wait);
    if (recorder->trigger_monitor)
        trigger_monitor_notice_wait(recorder->trigger_monitor, &wait);
    if (!item->wait.ended_ns && !item->wait.preempted) {
        sleeper->is_asleep = true;
        sleeper->cpu = wait.cpu;
        kept_stack_set(&sleeper->stack, &wait);
    }
    sleeper->is_polling =
        recorder->sources & SOURCE_BIT(SOURCE_LOOPER) && replay_infer_polls(item, sleeper->polls);
    sleeper->polls[0].time_ns = MAX(item->time_ns, transcript->sleepers.from_ns);
    if (sleeper->is_polling && (!item->wait.ended_ns || item->wait.ended_ns >= transcript->sleepers.from_ns))
        sleepers_add_trace(&transcript->sleepers, &sleeper->polls[0]);
}

static void add_item(struct transcript *transcript, const struct replay_item *item)
{
    struct sleeper *sleeper = sleeper_of(transcript, item->thread);
    uint64_t time_ns = item->is_switch ? item->trace.time_ns : item->time_ns;
    sleepers_reach(&transcript->sleepers, time_ns, false);
    // The sample of a wait comes just before the switch that begins it.
    if (!item->is_switch || item->trace.kind == TRACE_KIND(SWITCH_IN))
        sleepers_wake(&transcript->sleepers, sleeper, time_ns);
    if (item->is_switch) {
        sleepers_add_trace(&transcript->sleepers, &item->trace);
    } else if (!transcript->replay->data->events.items[item->event].off_cpu) {
        struct stream_sample sample = sample_of(transcript, item, sleeper, item->event);
        if (item->event < transcript->sleepers.wait_event)
            stream_add_sample(transcript->recorder->stream, &sample);
    } else if (transcript->recorder->sources & WAIT_SOURCES) {
        add_wait(transcript, item, sleeper);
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
    sleepers_reach(&transcript->sleepers, end_ns, true);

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
    transcript->sleepers.wait_event = running_events;
    *end_ns = MAX(*end_ns, data->end_ns);
    copy_items(transcript, data, *end_ns);
    // The wake-up of a thread that seems asleep may be among what was lost.
    if (data->losses.count || data->flaws.count)
        MAP_EACH (struct sleeper, sleeper, &transcript->sleepers.by_tid)
            sleeper->is_asleep = false;
    perf_data_close(data);
    return true;
}

// The gap has made its state unknown.
static void restate_wait(const struct transcript *transcript, struct sleeper *sleeper)
{
    sleeper->polls[0].time_ns = transcript->sleepers.from_ns;
    if (sleeper->is_polling)
        sleepers_add_trace(&transcript->sleepers, &sleeper->polls[0]);
    if (transcript->has_switches)
        sleepers_add_trace(&transcript->sleepers,
                           &(struct trace_event){transcript->sleepers.from_ns, TRACE_KIND(SWITCH_OUT),
                                                 TRACE_NO_CPU, sleeper->thread.tid,
                                                 .switch_out.state = THREAD_STATE(SLEEPING)});
}

void transcript_resume(struct transcript *transcript, const struct targets *targets, uint64_t gap_end_ns)
{
    transcript->sleepers.from_ns = gap_end_ns;
    if (gap_end_ns)
        stream_keep_from(transcript->recorder->stream, gap_end_ns);
    pid_list gone = {0};
    MAP_EACH (struct sleeper, sleeper, &transcript->sleepers.by_tid) {
        sleeper->is_asleep =
            sleeper->is_asleep && gap_end_ns && targets_has_not_run(targets, sleeper->thread.tid);
        sleeper->is_polling &= sleeper->is_asleep;
        sleeper->told_ns = sleeper->is_asleep ? gap_end_ns : 0;
        if (sleeper->is_asleep)
            restate_wait(transcript, sleeper);
        else if (targets_task_lives(sleeper->thread.tid))
            kept_stack_clear(&sleeper->stack);
        else
            VEC_PUSH(&gone, sleeper->thread.tid);
    }
    VEC_EACH (tid, &gone)
        sleepers_remove(&transcript->sleepers, *tid);
    VEC_FREE(&gone);
}

struct transcript *transcript_new(struct recorder *recorder)
{
    struct transcript *transcript = NEW(struct transcript);
    transcript->recorder = transcript->sleepers.recorder = recorder;
    transcript->preempted = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_LABEL, "[preempted]");
    return transcript;
}

void transcript_free(struct transcript *transcript)
{
    if (!transcript)
        return;
    sleepers_free(&transcript->sleepers);
    binary_release(transcript->preempted);
    free(transcript);
}
