#include "daemon/recorder/sources/simpleperf/simpleperf.h"

#include <stdio.h>
#include <string.h>

#include "common/perf_data/replay.h"

// A thread as the stream wants it.
struct task {
    struct thread thread;
    struct process process;
};

struct transcript {
    const struct recorder *recorder;
    struct replay *replay;
    size_t running_events;
    VEC(struct binary *) binaries; // by the code's number; NULL until it is in a stack
    struct binary *preempted;
    VEC(struct task *) tasks; // by a thread's mark, less 1
    struct frame frames[REPLAY_MAX_FRAMES];
};

static struct binary *binary_of(struct transcript *transcript, const struct perf_code *code)
{
    while (transcript->binaries.count <= code->number)
        VEC_PUSH(&transcript->binaries, NULL);
    struct binary **binary = &transcript->binaries.items[code->number];
    if (!*binary) {
        *binary = binary_new(code->kind, code->label);
        (*binary)->given = given_names_new(&code->symbols, code->build_id, perf_code_build_id_size(code));
        (*binary)->given->address_bias = perf_code_bias(code);
    }
    return *binary;
}

// simpleperf gives an app's main thread the process's whole name. As ART does, keep its end.
static void copy_name(char name[TASK_NAME_SIZE], const char *whole)
{
    size_t length = strlen(whole);
    snprintf(name, TASK_NAME_SIZE, "%s", whole + length - MIN(length, TASK_NAME_SIZE - 1));
}

static struct thread *thread_of(struct transcript *transcript, struct perf_thread *seen)
{
    if (!seen->mark) {
        struct task *task = NEW(struct task);
        task->process.pid = seen->pid;
        task->thread = (struct thread){.tid = seen->tid, .process = &task->process, .born_ns = seen->born_ns};
        copy_name(task->process.name, seen->process->name);
        copy_name(task->thread.name, seen->name);
        VEC_PUSH(&transcript->tasks, task);
        seen->mark = transcript->tasks.count;
    }
    return &transcript->tasks.items[seen->mark - 1]->thread;
}

static void add_sample(struct transcript *transcript, const struct replay_item *item, uint32_t event)
{
    size_t count = 0;
    if (item->wait.preempted)
        transcript->frames[count++] = (struct frame){transcript->preempted, 0};
    for (size_t i = 0; i < item->frame_count && count < REPLAY_MAX_FRAMES; i++) {
        const struct replay_frame *frame = &item->frames[i];
        transcript->frames[count++] = (struct frame){binary_of(transcript, frame->mapping->code),
                                                     perf_mapping_address(frame->mapping, frame->address)};
    }
    stream_add_sample(transcript->recorder->stream,
                      &(struct stream_sample){.time = item->time_ns,
                                              .weight = item->weight,
                                              .thread = thread_of(transcript, item->thread),
                                              .event = event,
                                              .cpu = item->sample.stamp.cpu,
                                              .frames = transcript->frames,
                                              .frame_count = count,
                                              .end = item->end});
}

static void add_item(struct transcript *transcript, const struct replay_item *item)
{
    struct stream *stream = transcript->recorder->stream;
    if (item->is_switch) {
        stream_add_trace(stream, &item->trace);
    } else if (!transcript->replay->data->events.items[item->event].off_cpu) {
        if (item->event < transcript->running_events)
            add_sample(transcript, item, item->event);
    } else if (transcript->recorder->sources & (SOURCE_BIT(SOURCE_OFFCPU) | SOURCE_BIT(SOURCE_LOOPER))) {
        add_sample(transcript, item, transcript->running_events);
        struct trace_event polls[2];
        size_t count =
            transcript->recorder->sources & SOURCE_BIT(SOURCE_LOOPER) ? replay_infer_polls(item, polls) : 0;
        for (size_t i = 0; i < count; i++)
            stream_add_trace(stream, &polls[i]);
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

static void copy_items(const struct recorder *recorder, struct perf_data *data, size_t running_events,
                       uint64_t end_ns)
{
    struct transcript *transcript = NEW(struct transcript);
    transcript->recorder = recorder;
    transcript->running_events = running_events;
    transcript->replay = replay_new(data, WEIGH_WAITS, end_ns);
    transcript->preempted = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_LABEL, "[preempted]");
    for (const struct replay_item *item; (item = replay_next(transcript->replay));) {
        stream_catch_up(recorder->stream);
        if (!item->is_switch)
            replay_read_frames(transcript->replay);
        add_item(transcript, item);
    }
    add_losses(transcript, end_ns);

    VEC_EACH (binary, &transcript->binaries)
        binary_release(*binary);
    VEC_FREE(&transcript->binaries);
    binary_release(transcript->preempted);
    VEC_EACH (task, &transcript->tasks)
        free(*task);
    VEC_FREE(&transcript->tasks);
    replay_free(transcript->replay);
    free(transcript);
}

bool transcript_copy(const struct recorder *recorder, int fd, size_t running_events, uint64_t end_ns,
                     struct error *error)
{
    struct perf_data *data = perf_data_open(fd, "simpleperf's file", error);
    if (data)
        copy_items(recorder, data, running_events, MAX(end_ns, data->end_ns));
    perf_data_close(data);
    return data;
}
