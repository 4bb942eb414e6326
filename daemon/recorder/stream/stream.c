#include "daemon/recorder/stream/stream.h"

#include <malloc.h>

#include "common/base/clock.h"
#include "common/base/message.h"
#include "daemon/recorder/stream/writer.h"

// In batch_weight's units.
enum {
    MAX_BATCH_WEIGHT = 64 << 10,
    MAX_UNSENT_WEIGHT = 512 << 10,
    EMPTY_BATCH_WEIGHT = 64,
    // A session ends at the first chunk that would pass its size limit, so chunks must be small beside that.
    LIMIT_BYTES_PER_WEIGHT = 64,
};

enum {
    KEPT_FREE_BYTES = 128 << 10
};

struct stream {
    const Perfd__RecorderConfig *config;
    note_list *notes;
    size_t notes_stated; // in this segment
    size_t notes_at_start;
    struct stream_tap tap;
    uint64_t reached_ns; // 0 if the clock counts
    uint64_t kept_from_ns, kept_until_ns;
    bool has_late_loss; // from after that
    VEC(Perfd__Event *) events;
    source_set sources;
    bool may_write, has_own_switches;
    size_t max_batch_weight;

    struct dictionary dictionary;
    struct batch batch;
    uint64_t segment_started_ns;
    bool needs_restating;
    struct loss dropped_trace; // that no gap says yet

    struct worker *writer;
    size_t unsent_weight;
    // The writer's.
    struct namer *namer;
    struct crash_copier *copier; // only in a ring
};

struct write_job {
    struct job job;
    struct stream *stream;
    struct batch batch;
    size_t weight;
    bool has_own_switches;
};

struct stream *stream_open(const Perfd__RecorderConfig *config, note_list *notes, struct error *error)
{
    struct worker *writer = worker_start("perfd-writer", error);
    if (!writer)
        return NULL;
    // glibc raises this threshold with each large block that is freed, and malloc_trim leaves the top of a
    // thread's own heap alone. So the writer would keep all that its largest batch took.
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    struct stream *stream = NEW(struct stream);
    stream->config = config;
    stream->notes = notes;
    stream->max_batch_weight = MIN(config->spec->max_bytes / LIMIT_BYTES_PER_WEIGHT, MAX_BATCH_WEIGHT);
    stream->kept_until_ns = UINT64_MAX;
    stream->writer = writer;
    stream->namer = namer_new();
    stream->copier = config->spec->ring_ns ? crash_copier_new(config) : NULL;
    return stream;
}

void stream_add_event(struct stream *stream, const Perfd__Event *event)
{
    VEC_PUSH(&stream->events, message_copy(&event->base));
}

static void open_batch(struct stream *stream, uint32_t segment, uint32_t sequence, uint64_t now)
{
    stream->batch = (struct batch){
        .header = {
            .stream = stream->config->stream, .segment = segment, .sequence = sequence, .first_ns = now}};
    if (sequence > 0)
        return;
    Perfd__Clocks *clocks = &stream->batch.clocks;
    perfd__clocks__init(clocks);
    clocks->monotonic_ns = monotonic_ns();
    clocks->boot_ns = clock_ns(CLOCK_BOOTTIME);
    clocks->unix_ns = unix_ns();
    stream->segment_started_ns = now;
    stream->notes_stated = 0;
    stream->needs_restating = segment > 0;
    dictionary_clear(&stream->dictionary);
    if (segment > 0 && stream->config->spec->ring_ns)
        notes_drop_remarks(stream->notes, stream->notes_at_start);
    if (segment > 0 && stream->tap.restate)
        stream->tap.restate(stream->tap.context, &stream->batch.trace, now);
}

void stream_set_tap(struct stream *stream, struct stream_tap tap)
{
    stream->tap = tap;
}

void stream_reach(struct stream *stream, uint64_t time_ns)
{
    if (stream->config->spec->ring_ns)
        stream->reached_ns = MAX(MAX(stream->reached_ns, stream->batch.header.first_ns), time_ns);
}

uint64_t stream_now(const struct stream *stream)
{
    return stream->reached_ns ? stream->reached_ns : monotonic_ns();
}

void stream_submit(struct stream *stream, struct job *job)
{
    worker_submit(stream->writer, job);
}

void stream_begin(struct stream *stream)
{
    open_batch(stream, 0, 0, monotonic_ns());
}

void stream_let_write(struct stream *stream, source_set sources)
{
    stream->may_write = true;
    stream->notes_at_start = stream->notes->count;
    stream->sources = sources;
}

void stream_set_own_switches(struct stream *stream, bool are_recorded)
{
    stream->has_own_switches = are_recorded;
}

void stream_keep_from(struct stream *stream, uint64_t time_ns)
{
    stream->kept_from_ns = time_ns;
}

void stream_keep_until(struct stream *stream, uint64_t time_ns)
{
    stream->kept_until_ns = time_ns;
}

uint64_t stream_clamp_time(const struct stream *stream, uint64_t time_ns)
{
    return MIN(MAX(time_ns, stream->kept_from_ns), stream->kept_until_ns);
}

bool stream_take_new_segment(struct stream *stream)
{
    bool needed = stream->needs_restating;
    stream->needs_restating = false;
    return needed;
}

static struct trace_event gap_row(source_set sources, int32_t cpu, struct loss loss, Perfd__GapCause cause)
{
    return (struct trace_event){.time_ns = loss.first_ns,
                                .kind = TRACE_KIND(GAP),
                                .cpu = cpu,
                                .gap = {.sources = sources,
                                        .length_ns = loss.last_ns - MIN(loss.first_ns, loss.last_ns),
                                        .events = loss.count,
                                        .cause = cause}};
}

void stream_add_gap(struct stream *stream, source_set sources, int32_t cpu, uint64_t first_ns,
                    uint64_t last_ns, uint64_t events, Perfd__GapCause cause)
{
    struct trace_event gap = gap_row(sources, cpu, (struct loss){events, first_ns, last_ns}, cause);
    stream_add_trace(stream, &gap);
}

static void report_dropped_trace(struct stream *stream)
{
    if (!stream->dropped_trace.count)
        return;
    struct trace_event gap =
        gap_row(stream->sources, TRACE_NO_CPU, stream->dropped_trace, GAP_CAUSE(SLOW_WRITER));
    trace_columns_add(&stream->batch.trace, &gap);
    stream->dropped_trace = (struct loss){0};
    stream->needs_restating = true;
}

static void write_batch(struct job *job)
{
    struct write_job *write = (struct write_job *)job;
    Perfd__Segment segment = PERFD__SEGMENT__INIT;
    SET_REPEATED(&segment, events, &write->stream->events);
    Perfd__Source sources[SOURCE_COUNT];
    segment.sources = sources;
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (write->stream->sources & SOURCE_BIT(source))
            sources[segment.n_sources++] = source;
    segment.call_graph = write->stream->config->spec->call_graph;
    bool begins_segment = write->batch.header.segment > 0 && write->batch.header.sequence == 0;
    struct crash_copier *copier = write->stream->copier;
    encoder_send(
        write->stream->namer, segment, &write->batch,
        copier ? crash_copier_take(copier, &write->batch, write->stream->sources, write->has_own_switches)
               : (struct crash_copy){.is_urgent = true});
    // Both threads have now freed the last segment's tables. Without this the heap stays at its highest mark.
    if (begins_segment)
        malloc_trim(0);
}

static void finish_batch(struct job *job)
{
    struct write_job *write = (struct write_job *)job;
    write->stream->unsent_weight -= write->weight;
    free(write);
}

static bool segment_is_due(const struct stream *stream, uint64_t now)
{
    const Perfd__Spec *spec = stream->config->spec;
    return spec->ring_ns ? now / spec->segment_ns > stream->segment_started_ns / spec->segment_ns
                         : now - stream->segment_started_ns >= spec->segment_ns;
}

static void send_batch(struct stream *stream, bool last)
{
    report_dropped_trace(stream);
    struct batch *batch = &stream->batch;
    uint64_t now = batch->header.last_ns = last ? monotonic_ns() : stream_now(stream);
    batch->closes_segment = last || dictionary_is_full(&stream->dictionary) || segment_is_due(stream, now);
    for (; stream->notes_stated < stream->notes->count; stream->notes_stated++) {
        const struct note *note = &stream->notes->items[stream->notes_stated];
        notes_add(&batch->notes, note->problem, "%s", note->text);
    }

    struct write_job *write =
        NEW_WITH(struct write_job, {.run = write_batch, .finish = finish_batch}, stream, *batch,
                 batch_weight(batch) + EMPTY_BATCH_WEIGHT, stream->has_own_switches);
    stream->unsent_weight += write->weight;
    if (batch->closes_segment)
        open_batch(stream, batch->header.segment + 1, 0, now);
    else
        open_batch(stream, batch->header.segment, batch->header.sequence + 1, now);
    worker_submit(stream->writer, &write->job);
}

void stream_flush(struct stream *stream)
{
    worker_collect(stream->writer);
    if (stream->may_write && stream->unsent_weight < MAX_UNSENT_WEIGHT)
        send_batch(stream, false);
}

void stream_announce_app(struct stream *stream)
{
    stream->batch.announces_app = true;
    stream_flush(stream);
}

static void widen_loss(struct loss *loss, uint64_t count, uint64_t first_ns, uint64_t last_ns)
{
    loss->first_ns = loss->count ? MIN(loss->first_ns, first_ns) : first_ns;
    loss->last_ns = MAX(loss->last_ns, last_ns);
    loss->count += count;
}

void stream_add_loss(struct stream *stream, Perfd__LossCause cause, uint64_t count, uint64_t first_ns,
                     uint64_t last_ns)
{
    stream->has_late_loss |= last_ns > stream->kept_until_ns;
    // A record of a mapping or a name is missed for long after.
    if (cause == PERFD__LOSS_CAUSE__LOSS_CAUSE_TASK_RECORDS ||
        (last_ns >= stream->kept_from_ns && first_ns <= stream->kept_until_ns))
        widen_loss(&stream->batch.losses[cause], count, first_ns, last_ns);
}

static bool writer_is_behind(struct stream *stream)
{
    if (stream->unsent_weight >= MAX_UNSENT_WEIGHT)
        worker_collect(stream->writer);
    return stream->unsent_weight >= MAX_UNSENT_WEIGHT;
}

int stream_wait_fd(struct stream *stream)
{
    return writer_is_behind(stream) ? worker_fd(stream->writer) : -1;
}

void stream_catch_up(struct stream *stream)
{
    if (stream->unsent_weight >= MAX_UNSENT_WEIGHT / 2)
        worker_wait(stream->writer);
}

void stream_add_trace(struct stream *stream, const struct trace_event *event)
{
    if (stream->tap.take)
        stream->tap.take(stream->tap.context, event);
    if (writer_is_behind(stream)) {
        bool is_gap = event->kind == TRACE_KIND(GAP);
        widen_loss(&stream->dropped_trace, is_gap ? MAX(event->gap.events, 1) : 1, event->time_ns,
                   event->time_ns + (is_gap ? event->gap.length_ns : 0));
        return;
    }
    report_dropped_trace(stream);
    trace_columns_add(&stream->batch.trace, event);
    if (batch_weight(&stream->batch) >= stream->max_batch_weight)
        stream_flush(stream);
}

void stream_take_row(void *stream, const struct trace_event *event)
{
    stream_add_trace(stream, event);
}

void stream_add_sample(struct stream *stream, const struct stream_sample *sample)
{
    bool is_wait = stream->events.items[sample->event]->off_cpu;
    uint64_t from_ns = MAX(sample->time, stream->kept_from_ns);
    uint64_t until_ns = MIN(sample->time + (is_wait ? sample->weight : 0), stream->kept_until_ns);
    if (from_ns > until_ns)
        return;
    if (writer_is_behind(stream)) {
        stream_add_loss(stream, PERFD__LOSS_CAUSE__LOSS_CAUSE_SLOW_WRITER, 1, sample->time, sample->time);
        return;
    }

    struct batch *batch = &stream->batch;
    uint32_t stack = dictionary_stack(&stream->dictionary, batch, sample->frames, sample->frame_count);
    uint32_t thread = dictionary_thread(&stream->dictionary, batch, sample->thread);
    batch->has_running_sample |= !is_wait;
    VEC_PUSH(&batch->times, from_ns);
    VEC_PUSH(&batch->weights, is_wait ? until_ns - from_ns : sample->weight);
    VEC_PUSH(&batch->sample_threads, thread);
    VEC_PUSH(&batch->stacks, stack);
    VEC_PUSH(&batch->events, sample->event);
    VEC_PUSH(&batch->cpus, sample->cpu);
    VEC_PUSH(&batch->stack_ends, sample->end);
    if (sample->address) {
        VEC_PUSH(&batch->addresses, sample->address);
        VEC_PUSH(&batch->sizes, sample->size);
    }
    if (batch_weight(batch) >= stream->max_batch_weight)
        stream_flush(stream);
}

void stream_add_thread(struct stream *stream, struct thread *thread)
{
    if (writer_is_behind(stream))
        return;
    dictionary_thread(&stream->dictionary, &stream->batch, thread);
    if (batch_weight(&stream->batch) >= stream->max_batch_weight)
        stream_flush(stream);
}

void stream_add_unsampled(struct stream *stream, const Perfd__Unsampled *unsampled)
{
    Perfd__Unsampled *kept = message_copy(&unsampled->base);
    // A recorder that was late to stop has counted on, and samples that it then lost are no part of the
    // session.
    if (stream->has_late_loss && kept->last_ns > MAX(kept->first_ns, stream->kept_until_ns)) {
        uint64_t inside_ns = stream->kept_until_ns - MIN(stream->kept_until_ns, kept->first_ns);
        kept->weight =
            (int64_t)((double)kept->weight * (double)inside_ns / (double)(kept->last_ns - kept->first_ns));
    }
    VEC_PUSH(&stream->batch.unsampled, kept);
}

void stream_finish(struct stream *stream)
{
    send_batch(stream, true);
    worker_wait(stream->writer);
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    worker_stop(stream->writer);
    namer_free(stream->namer);
    crash_copier_free(stream->copier);
    batch_clear(&stream->batch);
    dictionary_clear(&stream->dictionary);
    FREE_MESSAGES(&stream->events);
    free(stream);
}
