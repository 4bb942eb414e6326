#include "daemon/recorder/sampling/pipeline.h"

#include "common/base/clock.h"
#include "daemon/recorder/sampling/walker.h"

// Under a millisecond of work, after which the buffers are drained again.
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
    struct joiner *joiner;
    struct backlog backlog;
    struct pending_record dropped; // a gap that the backlog does not have yet; its type is 0 if there is none
    int writer_fd;                 // if the backlog waits for the writer; else -1
    record_handler *take;
    void *context;
};

struct pipeline *pipeline_open(const Perfd__Spec *spec, const event_list *events, size_t cpu_count,
                               struct stream *stream, note_list *notes, record_handler *take, void *context,
                               struct error *error)
{
    struct worker *worker = worker_start("perfd-loader", error);
    if (!worker)
        return NULL;
    struct pipeline *pipeline = NEW(struct pipeline);
    *pipeline = (struct pipeline){
        .events = events,
        .cpu_count = cpu_count,
        .stream = stream,
        .writer_fd = -1,
        .take = take,
        .context = context,
        .loader = {worker, binary_store_new(spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_DWARF)},
        .tasks = tasks_new(&pipeline->loader, notes),
        .walker = walker_new(&pipeline->loader, spec->call_graph),
    };
    pipeline->joiner = joiner_new(&pipeline->loader, pipeline->tasks, stream);
    return pipeline;
}

struct tasks *pipeline_tasks(const struct pipeline *pipeline)
{
    return pipeline->tasks;
}

struct joiner *pipeline_joiner(const struct pipeline *pipeline)
{
    return pipeline->joiner;
}

void pipeline_close(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    worker_stop(pipeline->loader.worker);
    backlog_clear(&pipeline->backlog);
    joiner_free(pipeline->joiner);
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
        *accepted = pending->id;
    return *accepted != pending->id;
}

bool pipeline_walk(struct pipeline *pipeline, const struct perf_sample *sample, struct stream_sample *result)
{
    return walker_walk(pipeline->walker, sample, result);
}

static void apply_task_record(struct pipeline *pipeline, const struct pending_record *pending)
{
    walker_forget(pipeline->walker);
    if (pending->record.type == PERF_RECORD_COMM || pending->record.type == PERF_RECORD_FORK)
        joiner_release_thread(pipeline->joiner, pending->record.tid);
    if (pending->record.type == PERF_RECORD_LOST)
        tasks_doubt_all(pipeline->tasks);
    else
        tasks_apply(pipeline->tasks, &pending->record, pending->module);
}

// Returns false if the record must wait for the loader.
static bool apply(struct pipeline *pipeline, const struct pending_record *pending)
{
    const struct perf_record *record = &pending->record;
    struct thread *thread = NULL;
    if (pending->id) {
        if (!(thread = tasks_find_thread(pipeline->tasks, record->pid, record->tid)))
            return false;
        if (is_duplicate(pipeline, thread, pending))
            return true;
    } else if (record->type < RECORD_GAP) {
        apply_task_record(pipeline, pending);
    }
    return pipeline->take(pipeline->context, thread, pending);
}

// Returns false if there is still no room to say what was dropped.
static bool report_dropped(struct pipeline *pipeline)
{
    const struct pending_record lost = {
        .record = {.type = PERF_RECORD_LOST, .time = pipeline->dropped.record.time}};
    if (pipeline->dropped.record.type && backlog_push(&pipeline->backlog, &lost) &&
        backlog_push(&pipeline->backlog, &pipeline->dropped))
        pipeline->dropped.record.type = 0;
    return !pipeline->dropped.record.type;
}

static void defer(struct pipeline *pipeline, const struct pending_record *pending)
{
    if (report_dropped(pipeline) && backlog_push(&pipeline->backlog, pending))
        return;

    const struct perf_record *record = &pending->record;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    stream_add_loss(pipeline->stream,
                    is_sample ? PERFD__LOSS_CAUSE__LOSS_CAUSE_QUEUE_FULL
                              : PERFD__LOSS_CAUSE__LOSS_CAUSE_TASK_RECORDS,
                    1, record->time, record->time);
    if (is_sample)
        return;
    struct pending_record *gap = &pipeline->dropped;
    if (!gap->record.type)
        *gap = (struct pending_record){.record = {.type = RECORD_GAP, .time = record->time}};
    gap->record.lost++;
    gap->until_ns = MAX(gap->until_ns, MAX(record->time, pending->until_ns));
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
    if (backlog_peek(&pipeline->backlog) || pipeline->dropped.record.type || !apply(pipeline, pending))
        defer(pipeline, pending);
    module_release(pending->module);
}

void pipeline_add_gap(struct pipeline *pipeline, uint64_t first_ns, uint64_t last_ns, uint64_t lost)
{
    pipeline_add(pipeline,
                 &(struct pending_record){.record = {.type = RECORD_GAP, .time = first_ns, .lost = lost},
                                          .until_ns = last_ns});
}

static void add_notice(struct pipeline *pipeline, uint32_t type, pid_t pid, pid_t tid)
{
    pipeline_add(pipeline, &(struct pending_record){
                               .record = {.type = type, .pid = pid, .tid = tid, .time = monotonic_ns()}});
}

void pipeline_adopt(struct pipeline *pipeline, pid_t pid, pid_t tid)
{
    add_notice(pipeline, RECORD_ADOPTION, pid, tid);
}

void pipeline_doubt_tasks(struct pipeline *pipeline)
{
    add_notice(pipeline, PERF_RECORD_LOST, 0, 0);
}

bool pipeline_catch_up(struct pipeline *pipeline)
{
    worker_collect(pipeline->loader.worker);
    for (int i = 0; i < CATCH_UP_RECORDS; i++) {
        const struct pending_record *pending = backlog_peek(&pipeline->backlog);
        // A long queue is worked off faster than its new frames are named.
        pipeline->writer_fd = pending ? stream_wait_fd(pipeline->stream) : -1;
        if (!pending || pipeline->writer_fd >= 0 || !apply(pipeline, pending))
            return false;
        backlog_pop(&pipeline->backlog);
    }
    return true;
}

int pipeline_wait_fd(const struct pipeline *pipeline)
{
    return !backlog_peek(&pipeline->backlog) ? -1
           : pipeline->writer_fd >= 0        ? pipeline->writer_fd
                                             : worker_fd(pipeline->loader.worker);
}

void pipeline_sweep(struct pipeline *pipeline)
{
    const struct pending_record *oldest = backlog_peek(&pipeline->backlog);
    uint64_t time = oldest ? oldest->record.time : monotonic_ns();
    walker_forget(pipeline->walker);
    joiner_release(pipeline->joiner);
    tasks_sweep(pipeline->tasks, time - MIN(time, EXITED_THREAD_LIFE_NS));
}

void pipeline_finish(struct pipeline *pipeline)
{
    while (backlog_peek(&pipeline->backlog))
        if (!pipeline_catch_up(pipeline)) {
            worker_wait(pipeline->loader.worker);
            stream_catch_up(pipeline->stream);
        }
    joiner_release(pipeline->joiner);
}
