#include "daemon/recorder/sources/stacks/pipeline.h"

#include "common/base/clock.h"
#include "daemon/recorder/sources/stacks/walker.h"

// Under a millisecond of work, after which the rings are drained again.
enum {
    CATCH_UP_RECORDS = 256
};

#define EXITED_THREAD_LIFE_NS (500 * NS_PER_MS)

struct pipeline {
    const event_list *events;
    size_t cpu_count;
    struct stream *stream;
    struct loader loader;
    struct tasks *tasks;
    struct walker *walker;
    struct backlog backlog;
    bool dropped_task_records; // and the backlog does not say so yet
};

struct pipeline *pipeline_open(const Perfd__Spec *spec, const event_list *events, size_t cpu_count,
                               struct stream *stream, note_list *notes, struct error *error)
{
    struct worker *worker = worker_start("perfd-loader", error);
    if (!worker)
        return NULL;
    struct pipeline *pipeline = NEW(struct pipeline);
    *pipeline = (struct pipeline){
        .events = events,
        .cpu_count = cpu_count,
        .stream = stream,
        .loader = {worker, binary_store_new(spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_DWARF)},
        .tasks = tasks_new(&pipeline->loader, notes),
        .walker = walker_new(&pipeline->loader, spec->call_graph),
    };
    return pipeline;
}

void pipeline_close(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    worker_stop(pipeline->loader.worker);
    backlog_clear(&pipeline->backlog);
    walker_free(pipeline->walker);
    tasks_free(pipeline->tasks);
    binary_store_free(pipeline->loader.store);
    free(pipeline);
}

void pipeline_read_process(struct pipeline *pipeline, pid_t pid)
{
    walker_forget(pipeline->walker);
    tasks_read_process(pipeline->tasks, pid);
}

// A thread that both inherited an event and had one opened on it is sampled by each. The first to be seen
// counts.
static bool is_duplicate(const struct pipeline *pipeline, struct thread *thread,
                         const struct pending_record *pending)
{
    size_t event_count = pipeline->events->count;
    if (!thread->accepted_ids)
        thread->accepted_ids = xcalloc(pipeline->cpu_count * event_count, sizeof *thread->accepted_ids);
    uint64_t *accepted = &thread->accepted_ids[pending->cpu_index * event_count + pending->event];
    if (!*accepted)
        *accepted = pending->record.sample.id;
    return *accepted != pending->record.sample.id;
}

static bool apply_sample(struct pipeline *pipeline, const struct pending_record *pending)
{
    const struct perf_record *record = &pending->record;
    struct stream_sample sample = {
        .time = record->time,
        .weight = record->sample.period,
        .thread = tasks_find_thread(pipeline->tasks, record->pid, record->tid),
        .event = pending->event,
        .cpu = pending->cpu,
    };
    if (!sample.thread)
        return false;
    if (is_duplicate(pipeline, sample.thread, pending))
        return true;
    if (!walker_walk(pipeline->walker, &record->sample, &sample))
        return false;
    stream_add_sample(pipeline->stream, &sample);
    return true;
}

// Returns false if the record must wait for the loader.
static bool apply(struct pipeline *pipeline, const struct pending_record *pending)
{
    if (pending->record.type == PERF_RECORD_SAMPLE)
        return apply_sample(pipeline, pending);
    walker_forget(pipeline->walker);
    if (pending->record.type == PERF_RECORD_LOST)
        tasks_doubt_all(pipeline->tasks);
    else
        tasks_apply(pipeline->tasks, &pending->record, pending->module);
    return true;
}

static void defer(struct pipeline *pipeline, const struct pending_record *pending)
{
    static const struct pending_record lost = {.record.type = PERF_RECORD_LOST};
    if (pipeline->dropped_task_records && backlog_push(&pipeline->backlog, &lost))
        pipeline->dropped_task_records = false;
    if (backlog_push(&pipeline->backlog, pending))
        return;

    bool is_sample = pending->record.type == PERF_RECORD_SAMPLE;
    pipeline->dropped_task_records |= !is_sample;
    stream_add_loss(pipeline->stream,
                    is_sample ? PERFD__LOSS_CAUSE__LOSS_CAUSE_QUEUE_FULL
                              : PERFD__LOSS_CAUSE__LOSS_CAUSE_TASK_RECORDS,
                    1, pending->record.time, pending->record.time);
}

void pipeline_add(struct pipeline *pipeline, struct pending_record *pending)
{
    const struct perf_record *record = &pending->record;
    if (record->type == PERF_RECORD_MMAP2 && !module_is_anonymous(&record->mapping)) {
        // Loading starts now, while the process and its file are likeliest to be there.
        pending->module = module_new(&record->mapping, record->time);
        module_binary(pending->module, &pipeline->loader, record->tid, record->mapping.start,
                      record->mapping.end);
    }
    if (backlog_peek(&pipeline->backlog) || pipeline->dropped_task_records || !apply(pipeline, pending))
        defer(pipeline, pending);
    module_release(pending->module);
}

bool pipeline_catch_up(struct pipeline *pipeline)
{
    worker_collect(pipeline->loader.worker);
    for (int i = 0; i < CATCH_UP_RECORDS; i++) {
        const struct pending_record *pending = backlog_peek(&pipeline->backlog);
        if (!pending || !apply(pipeline, pending))
            return false;
        backlog_pop(&pipeline->backlog);
    }
    return true;
}

int pipeline_wait_fd(const struct pipeline *pipeline)
{
    return backlog_peek(&pipeline->backlog) ? worker_fd(pipeline->loader.worker) : -1;
}

void pipeline_sweep(struct pipeline *pipeline)
{
    const struct pending_record *oldest = backlog_peek(&pipeline->backlog);
    uint64_t time = oldest ? oldest->record.time : monotonic_ns();
    walker_forget(pipeline->walker);
    tasks_sweep(pipeline->tasks, time - MIN(time, EXITED_THREAD_LIFE_NS));
}

void pipeline_finish(struct pipeline *pipeline)
{
    while (backlog_peek(&pipeline->backlog))
        if (!pipeline_catch_up(pipeline))
            worker_wait(pipeline->loader.worker);
}
